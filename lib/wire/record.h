/* One record of a block log: a length, a check of the length, a check of the block, the block. */
#pragma once

#include "base/bytes.h"

#define LG_RECORD_HEADER_SIZE 12

struct lg_record_header {
	uint32_t length; /* of the block */
	uint32_t block_check;
};

enum lg_record_verdict {
	LG_RECORD_GOOD,
	LG_RECORD_LENGTH_CHECK, /* also what a stream of frames gives */
	LG_RECORD_LENGTH_RANGE, /* longer than any block */
};

/* Fills *header whatever the verdict. */
LG_MUST_USE enum lg_record_verdict
lg_record_header_decode(const uint8_t bytes[LG_RECORD_HEADER_SIZE],
			struct lg_record_header *header);

/* Whether `block`, of the header's length, passes the header's check. */
LG_MUST_USE bool lg_record_holds(const struct lg_record_header *header, struct lg_span block);

void lg_put_record(struct lg_buf *buf, struct lg_span block);

/* CRC-32C (Castagnoli), which none of our libraries offers. */

uint32_t lg_crc32c(struct lg_span bytes);

/* What lg_crc32c runs on a processor that has no instruction for it. */
uint32_t lg_crc32c_portable(struct lg_span bytes);
