/*
 * Buffered output in whole units: frames, or lines. Append to `buffer`, and commit after each unit.
 * Writing waits for the reader, so memory stays flat. Use an output from one thread only.
 *
 * Errors name the output: LG_ECLOSED if the reader has gone, LG_ENOSPACE or LG_EIO. After one, a
 * regular file is cut back to its last whole unit, and every later call fails in the same way.
 */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "base/error.h"

struct lg_output {
	struct lg_buf buffer;

	/* The rest is private. */
	int fd;
	char *name;
	bool owns_fd, is_file;
	size_t committed; /* how much of the buffer ends with a whole unit */
	off_t unfinished; /* bytes written of a unit that is not yet whole */
	struct lg_error failure;
};

/* Borrows the descriptor, and copies the name. */
struct lg_output *lg_output_of(int fd, const char *name);
/* Creates the file if need be, keeps its first `keep` bytes and writes on from there. Or NULL. */
struct lg_output *lg_output_open(const char *path, uint64_t keep, struct lg_error *error);
/* Flushes, and frees the output whatever the result. */
LG_MUST_USE bool lg_output_close(struct lg_output *output, struct lg_error *error);

/* Fails with LG_ECONFIG if the output is a terminal. */
LG_MUST_USE bool lg_output_takes_frames(const struct lg_output *output, struct lg_error *error);

/*
 * From now on SIGINT, SIGTERM and SIGHUP, where the program has no handler of its own, end the
 * process only between units of this output. A reader that has stopped is given one second.
 */
void lg_output_guard(struct lg_output *output);

/* Whether it is a pipe whose reader has gone, which otherwise only the next write would show. */
bool lg_output_has_lost_reader(const struct lg_output *output);

/* The buffer ends with a whole unit. Writes it if it has grown large. */
LG_MUST_USE bool lg_output_commit(struct lg_output *output, struct lg_error *error);
/* Writes what has been committed. Call it before waiting for anything. */
LG_MUST_USE bool lg_output_flush(struct lg_output *output, struct lg_error *error);
/* Writes the whole buffer, although it ends inside a unit that is too large to hold. */
LG_MUST_USE bool lg_output_spill(struct lg_output *output, struct lg_error *error);
/* Drops the unit in progress, and takes what was spilled of it out of a regular file. */
void lg_output_abandon(struct lg_output *output);
