/* Shares out the process's descriptors, so that the store always finds some. */
#pragma once

#include <stddef.h>

/* Each is the divisor of its share. */
enum lg_descriptor_use {
	LG_DESCRIPTORS_FOR_DIALS = 2,
	LG_DESCRIPTORS_FOR_API = 4,
	LG_DESCRIPTORS_FOR_OPEN_PORT = 16,
};

/* At least 8. */
size_t lg_descriptor_share(enum lg_descriptor_use use);
