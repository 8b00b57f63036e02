/*
 * Bytes in three forms: a span borrows them, a buffer owns them and grows, and a blob shares them
 * among owners. Numbers are read from a span and written to a buffer in big-endian order.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base/common.h"

/* Always borrowed. */
struct lg_span {
	const uint8_t *p;
	size_t len;
};

/* The bytes of an array or of a struct that holds only bytes. */
#define LG_SPAN_OF(object) ((struct lg_span){ (const uint8_t *)&(object), sizeof(object) })

static inline struct lg_span lg_span_text(const char *text)
{
	return (struct lg_span){ (const uint8_t *)text, strlen(text) };
}

/* All but the first `count` bytes, which the span must have. */
static inline struct lg_span lg_span_after(struct lg_span span, size_t count)
{
	return count == 0 ? span : (struct lg_span){ span.p + count, span.len - count };
}

static inline bool lg_span_equal(struct lg_span a, struct lg_span b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.p, b.p, a.len) == 0);
}

/* As memcmp, with a prefix first. */
int lg_span_compare(struct lg_span a, struct lg_span b);
bool lg_span_is_zero(struct lg_span span);

static inline uint64_t lg_load_be(const uint8_t *p, size_t width)
{
	uint64_t value = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < width; i++)
		value = value << 8 | p[i];
	return value;
}

static inline void lg_store_be(uint8_t *p, size_t width, uint64_t value)
{
	for (size_t i = width; i > 0; i--, value >>= 8)
		p[i - 1] = (uint8_t)value;
}

/* Past the end a reader yields zeros and remembers, so that callers check once. */
struct lg_reader {
	struct lg_span rest;
	bool ran_out;
};

/* The next `len` bytes in place, or an empty span. */
static inline struct lg_span lg_read_span(struct lg_reader *reader, size_t len)
{
	reader->ran_out |= len > reader->rest.len;
	struct lg_span taken = { reader->rest.p, reader->ran_out ? 0 : len };

	reader->rest = lg_span_after(reader->rest, taken.len);
	return taken;
}

static inline void lg_read_into(struct lg_reader *reader, void *out, size_t len)
{
	struct lg_span taken = lg_read_span(reader, len);

	if (taken.len > 0)
		memcpy(out, taken.p, len);
	else
		memset(out, 0, len);
}

static inline uint64_t lg_read_uint(struct lg_reader *reader, size_t width)
{
	struct lg_span taken = lg_read_span(reader, width);

	return reader->ran_out ? 0 : lg_load_be(taken.p, width);
}

static inline uint8_t lg_read_u8(struct lg_reader *reader)
{
	return (uint8_t)lg_read_uint(reader, 1);
}

static inline uint16_t lg_read_u16(struct lg_reader *reader)
{
	return (uint16_t)lg_read_uint(reader, 2);
}

static inline uint32_t lg_read_u32(struct lg_reader *reader)
{
	return (uint32_t)lg_read_uint(reader, 4);
}

static inline uint64_t lg_read_u64(struct lg_reader *reader)
{
	return lg_read_uint(reader, 8);
}

static inline int32_t lg_read_i32(struct lg_reader *reader)
{
	return (int32_t)lg_read_u32(reader);
}

static inline int64_t lg_read_i64(struct lg_reader *reader)
{
	return (int64_t)lg_read_u64(reader);
}

/* The bytes after a 16-bit length. */
struct lg_span lg_read_sized(struct lg_reader *reader);
/* The bytes up to a zero, which it skips. */
struct lg_span lg_read_terminated(struct lg_reader *reader);

/* Whether exactly all of its bytes were read. */
static inline bool lg_reader_is_done(const struct lg_reader *reader)
{
	return !reader->ran_out && reader->rest.len == 0;
}

/* Owns its bytes. Zeroed, it is empty; any write may move `p`. */
struct lg_buf {
	uint8_t *p;
	size_t len;
	size_t capacity;
};

static inline struct lg_span lg_buf_span(const struct lg_buf *buf)
{
	return (struct lg_span){ buf->p, buf->len };
}

void lg_buf_free(struct lg_buf *buf);
/* Adds `len` bytes for the caller to fill, and returns where they start. */
uint8_t *lg_buf_extend(struct lg_buf *buf, size_t len);
/* Removes the first `len` bytes. */
void lg_buf_drop(struct lg_buf *buf, size_t len);
/* The bytes as a C string, valid until the next write. The terminator is not counted in `len`. */
const char *lg_buf_text(struct lg_buf *buf);

void lg_put(struct lg_buf *buf, const void *bytes, size_t len);
void lg_put_span(struct lg_buf *buf, struct lg_span span);
void lg_put_zeros(struct lg_buf *buf, size_t len);
/* After a 16-bit length, which they must fit. */
void lg_put_sized(struct lg_buf *buf, struct lg_span span);
void lg_put_uint(struct lg_buf *buf, size_t width, uint64_t value);
void lg_put_u8(struct lg_buf *buf, uint8_t value);
void lg_put_u16(struct lg_buf *buf, uint16_t value);
void lg_put_u32(struct lg_buf *buf, uint32_t value);
void lg_put_u64(struct lg_buf *buf, uint64_t value);
void lg_put_i32(struct lg_buf *buf, int32_t value);
void lg_put_i64(struct lg_buf *buf, int64_t value);

/* Text is written without a terminator. */
void lg_put_text(struct lg_buf *buf, const char *text);
void lg_put_format(struct lg_buf *buf, const char *format, ...) LG_PRINTF(2);

/* Writes a 32-bit length before some bytes: call begin, write them, and pass its result to end. */
size_t lg_length_begin(struct lg_buf *buf);
void lg_length_end(struct lg_buf *buf, size_t begun);

/* Bytes that never change and have several owners, such as one frame in many send queues. */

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
