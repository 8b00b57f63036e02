/* SHA-512, the ledger's one hash: of one input, or of many short ones through a hasher. */
#pragma once

#include "base/bytes.h"

struct lg_hash {
	uint8_t bytes[64];
};

struct lg_hash lg_hash_of(struct lg_span bytes);
/* The same of a buffer, which it frees. */
struct lg_hash lg_hash_take(struct lg_buf *buf);
/* The hash of the parts joined together. */
struct lg_hash lg_hash_of_parts(const struct lg_span *parts, size_t count);

static inline bool lg_hash_equal(const struct lg_hash *a, const struct lg_hash *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

static inline bool lg_hash_is_zero(const struct lg_hash *hash)
{
	return lg_span_is_zero(LG_SPAN_OF(*hash));
}

/* A hasher takes several inputs at once where the processor has wide vectors. */

#define LG_HASHER_LANES 8
#define LG_HASHER_BLOCKS 2
/* What fits into two blocks beside the padding. */
#define LG_HASHER_MAX_INPUT 239

struct lg_hash_input {
	uint64_t words[16 * LG_HASHER_BLOCKS]; /* the bytes, padded */
	size_t len;
	struct lg_hash *out;
};

struct lg_hash_queue {
	size_t count;
	struct lg_hash_input inputs[LG_HASHER_LANES];
};

/* Zeroed, it is ready. It owns nothing, and belongs to one thread. */
struct lg_hasher {
	struct lg_hash_queue by_blocks[LG_HASHER_BLOCKS];
};

/* Copies `head` and `tail`, joined. Their hash is in *out once lg_hasher_flush has returned. */
void lg_hasher_add(struct lg_hasher *hasher, struct lg_span head, struct lg_span tail,
		   struct lg_hash *out);
void lg_hasher_flush(struct lg_hasher *hasher);
