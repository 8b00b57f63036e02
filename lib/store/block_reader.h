/*
 * Reads a block log in order, and tells the end of an unfinished write from damage. A reader takes
 * no lock and writes nothing, so it may run beside the node that appends.
 */
#pragma once

#include "store/directory.h"
#include "wire/block.h"

struct lg_block_reader;

enum lg_block_reader_step {
	LG_READER_BLOCK,
	LG_READER_END,	  /* no whole record follows, for now: ask again to follow a running node */
	LG_READER_FAILED, /* LG_ECORRUPT, naming file, byte and height; or a failed read */
};

/* NULL with LG_EMISSING if the directory has no log. Borrows `directory`. */
struct lg_block_reader *lg_block_reader_open(const struct lg_directory *directory,
					     struct lg_error *error);
/* Takes NULL too. */
void lg_block_reader_close(struct lg_block_reader *reader);

/* Goes on from the record at `offset`, which follows the block of `height`. */
void lg_block_reader_seek(struct lg_block_reader *reader, uint64_t offset, int64_t height);

/* `block` points into the reader until the next call. Of the rules, only its height is checked. */
LG_MUST_USE enum lg_block_reader_step lg_block_reader_next(struct lg_block_reader *reader,
							   struct lg_block *block,
							   struct lg_error *error);

/* Where the last block that was read ends, and so where any torn or damaged record starts. */
uint64_t lg_block_reader_offset(const struct lg_block_reader *reader);
/* After LG_READER_END, how many bytes of a torn tail follow. */
uint64_t lg_block_reader_torn_bytes(const struct lg_block_reader *reader);

/* Sets LG_ECORRUPT with the message that all damage to a log shares. Always false. */
bool lg_block_log_damaged(const struct lg_directory *directory, uint64_t offset, int64_t height,
			  const char *cause, struct lg_error *error);

/*
 * A group is several records that share one sync, so a power cut may leave holes anywhere in it.
 * Its bounds are saved before it is written, and a fault inside them is not damage.
 */
#define LG_GROUP_FILE "open.group"

/* Bytes of the log, from `start` up to but not including `end`. */
struct lg_group {
	uint64_t start, end;
};

LG_MUST_USE bool lg_group_save(const struct lg_directory *directory, struct lg_group group,
			       struct lg_error *error);
/* Sets *covers if the saved group holds all of `bytes`. A missing or damaged file holds none. */
LG_MUST_USE bool lg_group_covers(const struct lg_directory *directory, struct lg_group bytes,
				 bool *covers, struct lg_error *error);
