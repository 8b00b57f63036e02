/*
 * Reads a block log from its start, judging each record. It takes no lock and writes nothing, so
 * it may run beside the node that appends.
 */
#pragma once

#include "store/directory.h"
#include "wire/block.h"

struct lg_log_reader;

enum lg_log_step {
	LG_LOG_BLOCK,
	LG_LOG_END,    /* no whole record follows, for now: ask again to follow a running node */
	LG_LOG_FAILED, /* LG_ECORRUPT, naming file, byte and height; or a failed read */
};

/* NULL with LG_EMISSING if the directory has no log. Borrows `directory`. */
struct lg_log_reader *lg_log_reader_open(const struct lg_directory *directory,
					 struct lg_error *error);
/* Takes NULL too. */
void lg_log_reader_close(struct lg_log_reader *reader);

/* Goes on from the record at `offset`, which follows the block of `height`. */
void lg_log_reader_seek(struct lg_log_reader *reader, uint64_t offset, int64_t height);

/* `block` points into the reader until the next call. Of the rules, only its height is checked. */
LG_MUST_USE enum lg_log_step lg_log_reader_next(struct lg_log_reader *reader,
						struct lg_block *block, struct lg_error *error);

/* Where the last block that was read ends, and so where any torn or damaged record starts. */
uint64_t lg_log_reader_offset(const struct lg_log_reader *reader);
/* After LG_LOG_END, how many bytes of a torn tail follow. */
uint64_t lg_log_reader_torn_bytes(const struct lg_log_reader *reader);

/* Sets LG_ECORRUPT in the words that all damage to a log is told in. Always false. */
bool lg_log_damaged(const struct lg_directory *directory, uint64_t offset, int64_t height,
		    const char *cause, struct lg_error *error);
