/*
 * The disk as a table of functions, so that the simulator can lose, tear and fail writes. Embed it
 * in the implementation. Errors name the path; any call may give LG_EIO or LG_ENOSPACE.
 *
 * Symbolic links are followed. A dangling one is refused with LG_ECONFIG and never counts as a
 * missing file, because its target may lie on a volume that is not mounted.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Defined by each implementation as it likes, and owned by whoever opened it. */
struct lg_file;

enum lg_open_mode {
	LG_OPEN_READ,	/* LG_EMISSING if it is not there */
	LG_OPEN_UPDATE, /* read and write; created if it is not there */
	LG_OPEN_EMPTY,	/* the same, and cut to nothing */
};

struct lg_disk {
	/* NULL on failure. */
	struct lg_file *(*open)(struct lg_disk *disk, const char *path, enum lg_open_mode mode,
				struct lg_error *error);
	/* Also gives up the file's lock. */
	void (*close)(struct lg_file *file);
	/* The whole file, without waiting, or LG_ELOCKED. Only readers may share a lock. */
	bool (*lock)(struct lg_file *file, struct lg_error *error);
	bool (*size)(struct lg_file *file, uint64_t *size, struct lg_error *error);
	/* All `len` bytes or an error. Other threads may read while one writes further on. */
	bool (*read)(struct lg_file *file, uint64_t offset, void *out, size_t len,
		     struct lg_error *error);
	/* After a failure any part of the bytes may have been written. */
	bool (*write)(struct lg_file *file, uint64_t offset, struct lg_span bytes,
		      struct lg_error *error);
	bool (*truncate)(struct lg_file *file, uint64_t size, struct lg_error *error);
	/* LG_EMISSING if the path by which the file was opened no longer leads to it. */
	bool (*check_name)(struct lg_file *file, struct lg_error *error);
	/* Makes the content and size durable, but not the name. */
	bool (*sync)(struct lg_file *file, struct lg_error *error);

	/* The path that a link leads to, or a copy of any other. The caller frees it. Or NULL. */
	char *(*resolve)(struct lg_disk *disk, const char *path, struct lg_error *error);
	/* These two act on a link itself. To replace a file, resolve its path first. */
	bool (*rename)(struct lg_disk *disk, const char *from, const char *to,
		       struct lg_error *error);
	/* A file that is not there is no failure. */
	bool (*remove)(struct lg_disk *disk, const char *path, struct lg_error *error);
	/* With its parents, durably. One that is there is no failure. */
	bool (*make_directory)(struct lg_disk *disk, const char *path, struct lg_error *error);
	/* Makes what was created, renamed and removed in it durable. */
	bool (*sync_directory)(struct lg_disk *disk, const char *path, struct lg_error *error);
};

/* Syncs the directory in which `path` lies. */
LG_MUST_USE bool lg_disk_sync_name(struct lg_disk *disk, const char *path, struct lg_error *error);
/*
 * Durably drops a file that can be made again. A link stays and its target is emptied, since to
 * remove the target would leave the link dangling.
 */
LG_MUST_USE bool lg_disk_discard(struct lg_disk *disk, const char *path, struct lg_error *error);
