/*
 * The records of a block log: a length, a check of the length, a check of the block, and the block.
 * Every reader of a log, in a node or in a tool, gets its verdict from lg_record_judge.
 */
#pragma once

#include "wire/block.h"
#include "wire/crc32c.h"

#define LG_RECORD_HEADER_SIZE 12
/* Outside a group, this is also the most that is ever written and not yet synced. */
#define LG_RECORD_MAX_SIZE (LG_RECORD_HEADER_SIZE + LG_BLOCK_MAX_SIZE)

enum lg_record_verdict {
	LG_RECORD_GOOD,
	/* If the log ends here, an unfinished write. If it goes on, judge again with more bytes. */
	LG_RECORD_UNFINISHED,
	/* It fails a check and is not the last. Only an open group of records can excuse that. */
	LG_RECORD_BROKEN,
	LG_RECORD_TOO_LONG,
};

struct lg_record {
	size_t size;	      /* with its header; 0 unless the length passes its check */
	struct lg_span block; /* of a good one; it points into the bytes */
	const char *fault;    /* of any other, such as "its length fails its check" */
};

/*
 * Judges the record at the front of `bytes`. More than LG_RECORD_MAX_SIZE bytes are never
 * unfinished. The block is not decoded.
 */
LG_MUST_USE enum lg_record_verdict lg_record_judge(struct lg_span bytes, struct lg_record *record);

void lg_put_record(struct lg_buf *buf, struct lg_span block);
