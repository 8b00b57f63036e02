/* Bytes that never change and have several owners, such as one frame in many send queues. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"

struct lg_blob {
	_Atomic uint32_t owners;
	size_t len;
	uint8_t bytes[];
};

/* A copy of `bytes` that the caller owns. Owners may be on different threads. */
struct lg_blob *lg_blob_new(struct lg_span bytes);
/* The same from a buffer, which it frees. */
struct lg_blob *lg_blob_take(struct lg_buf *buf);
/* Adds an owner, and returns `blob`. */
struct lg_blob *lg_blob_share(struct lg_blob *blob);
/* Takes NULL too. */
void lg_blob_release(struct lg_blob *blob);

static inline struct lg_span lg_blob_span(const struct lg_blob *blob)
{
	return (struct lg_span){ blob->bytes, blob->len };
}
