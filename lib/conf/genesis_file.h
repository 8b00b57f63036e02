/* The genesis file. Errors name the path; bad content is LG_ECONFIG. */
#pragma once

#include "chain/genesis.h"

LG_MUST_USE bool lg_genesis_file_read(const char *path, struct lg_genesis *genesis,
				      struct lg_error *error);
/* Never over another file. */
LG_MUST_USE bool lg_genesis_file_create(const char *path, const struct lg_genesis *genesis,
					struct lg_error *error);
