/*
 * One chain's directory, DATA/ledger/ID: its lock, and the small files in it, which are read whole
 * and replaced whole.
 */
#pragma once

#include "base/disk.h"
#include "crypto/hash.h"

#define LG_BLOCKS_FILE "blocks.log"

/* Start one with lg_directory_of, or as { disk, path } to borrow a path. */
struct lg_directory {
	struct lg_disk *disk;
	char *path;
	struct lg_file *lock; /* NULL unless this process holds it */
};

/* Names the directory of a chain below `data`, and touches nothing. */
struct lg_directory lg_directory_of(struct lg_disk *disk, const char *data,
				    const struct lg_hash *chain_id);
/* Makes the directory if need be, and takes its lock: LG_ELOCKED if a process uses it. */
LG_MUST_USE bool lg_directory_lock(struct lg_directory *directory, struct lg_error *error);
/* The same for a reader, which makes nothing and so may be on a read-only disk. */
LG_MUST_USE bool lg_directory_lock_to_read(struct lg_directory *directory, struct lg_error *error);
/* Also gives up the lock. Not for one that borrows its path. */
void lg_directory_free(struct lg_directory *directory);

/* The caller frees the path. */
char *lg_directory_path(const struct lg_directory *directory, const char *name);
struct lg_file *lg_directory_open(const struct lg_directory *directory, const char *name,
				  enum lg_open_mode mode, struct lg_error *error);
/* False with LG_EMISSING if it is not there, or with the reason why it cannot be read. */
bool lg_directory_has(const struct lg_directory *directory, const char *name,
		      struct lg_error *error);
/* Opens a lock file and locks it until it is closed. NULL with LG_ELOCKED if it is taken. */
struct lg_file *lg_directory_take_lock(const struct lg_directory *directory, const char *name,
				       struct lg_error *error);

/* Appends a whole file to `out`. LG_EMISSING if it is not there; LG_ECORRUPT above `max` bytes. */
LG_MUST_USE bool lg_directory_load(const struct lg_directory *directory, const char *name,
				   uint64_t max, struct lg_buf *out, struct lg_error *error);
/*
 * Durably, by way of NAME.tmp. After a failure or a crash the file is wholly old or wholly new.
 * If NAME is a link, its target is replaced and the link stays.
 */
LG_MUST_USE bool lg_directory_save(const struct lg_directory *directory, const char *name,
				   struct lg_span bytes, struct lg_error *error);
/* Durably. A file that is not there is no failure. */
LG_MUST_USE bool lg_directory_remove(const struct lg_directory *directory, const char *name,
				     struct lg_error *error);

/*
 * The name under which a file is kept whole when some of its content is left out. It follows from
 * the content, so that each start does not make another copy. The caller frees it.
 */
char *lg_left_out_name(const char *name, struct lg_span content);

/* The record of a halt that must outlast a restart, until the operator clears it. */

#define LG_HALT_FILE "halted"

/* Durably. `reason` is one line. */
LG_MUST_USE bool lg_halt_save(const struct lg_directory *directory, const char *reason,
			      struct lg_error *error);
/* Sets *reason to text that the caller frees, or to NULL if no halt is recorded. */
LG_MUST_USE bool lg_halt_load(const struct lg_directory *directory, char **reason,
			      struct lg_error *error);
LG_MUST_USE bool lg_halt_clear(const struct lg_directory *directory, struct lg_error *error);
