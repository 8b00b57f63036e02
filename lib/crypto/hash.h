/* SHA-512, the ledger's one hash. */
#pragma once

#include "base/bytes.h"

struct lg_hash {
	uint8_t bytes[64];
};

struct lg_hash lg_hash_of(struct lg_span bytes);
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
