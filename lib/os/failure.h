/* errno as an error, for a file that the user named. Each is false, as lg_fail is. */
#pragma once

#include "base/error.h"

void lg_error_of_open(struct lg_error *error, const char *path);
void lg_error_of_write(struct lg_error *error, const char *path);

/* LG_EMISSING, LG_EEXISTS, LG_ENOSPACE or LG_ECONFIG. */
#define lg_fail_to_open(error, path) (lg_error_of_open(error, path), lg_failed())
/* LG_ECLOSED, LG_ENOSPACE or LG_EIO. */
#define lg_fail_to_write(error, path) (lg_error_of_write(error, path), lg_failed())
