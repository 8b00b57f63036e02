/* The real disk, and the wording of what errno says about a file. */
#pragma once

#include "base/disk.h"
#include "base/error.h"

struct lg_histogram;

/* Fails with LG_ECONFIG if `path`, or a directory on the way to it, is a link to nothing. */
LG_MUST_USE bool lg_refuse_dangling_link(const char *path, struct lg_error *error);

/* Any thread may use it, and nobody frees it. */
struct lg_disk *lg_os_disk(void);
/* How long each of its syncs of a file has taken, in this process. */
const struct lg_histogram *lg_os_disk_syncs(void);

/* These turn errno into an error about a file that the user named. The macros are false. */

void lg_error_of_open(struct lg_error *error, const char *path);
void lg_error_of_write(struct lg_error *error, const char *path);

/* LG_EMISSING, LG_EEXISTS, LG_ENOSPACE or LG_ECONFIG. */
#define lg_fail_to_open(error, path) (lg_error_of_open(error, path), lg_failed())
/* LG_ECLOSED, LG_ENOSPACE or LG_EIO. */
#define lg_fail_to_write(error, path) (lg_error_of_write(error, path), lg_failed())
