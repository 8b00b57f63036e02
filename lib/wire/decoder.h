/* For lib/wire alone: a reader that remembers the first fault, so decoders read straight on. */
#pragma once

#include "wire/block.h"

struct lg_decoder {
	struct lg_reader in;
	enum lg_rule fault;
};

/* Records `otherwise` as the fault unless `holds`. Running out of bytes takes precedence. */
static inline void lg_expect(struct lg_decoder *decoder, bool holds, enum lg_rule otherwise)
{
	if (decoder->fault != LG_VALID)
		return;
	if (decoder->in.ran_out)
		decoder->fault = LG_RULE_TRUNCATED;
	else if (!holds)
		decoder->fault = otherwise;
}

/* The final verdict, for bytes that must be exactly one object. */
static inline enum lg_rule lg_expect_end(struct lg_decoder *decoder)
{
	lg_expect(decoder, decoder->in.rest.len == 0, LG_RULE_TRAILING);
	return decoder->fault;
}

static inline int64_t lg_decode_i64(struct lg_decoder *decoder, int64_t min, enum lg_rule below)
{
	int64_t value = lg_read_i64(&decoder->in);

	lg_expect(decoder, value >= min, below);
	return value;
}

static inline int32_t lg_decode_view(struct lg_decoder *decoder)
{
	int32_t view = lg_read_i32(&decoder->in);

	lg_expect(decoder, view >= 0, LG_RULE_VIEW_RANGE);
	return view;
}

/* Yields 0 after any fault, so that no loop runs on a false count. */
static inline uint16_t lg_decode_count(struct lg_decoder *decoder, uint16_t max)
{
	uint16_t count = lg_read_u16(&decoder->in);

	lg_expect(decoder, count <= max, LG_RULE_COUNT_RANGE);
	return decoder->fault == LG_VALID ? count : 0;
}

/* Fills an array, or a struct that holds only bytes. */
#define LG_DECODE_BYTES(decoder, field) lg_read_into(&(decoder)->in, &(field), sizeof(field))

/* Checks the form of so many transactions, which must be all that is left, and returns them. */
struct lg_span lg_decode_txs(struct lg_decoder *decoder, size_t count);
void lg_decode_sized_block(struct lg_decoder *decoder, struct lg_block *block);
