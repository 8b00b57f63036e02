#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

int lg_span_compare(struct lg_span a, struct lg_span b)
{
	size_t common = LG_MIN(a.len, b.len);
	int order = common > 0 ? memcmp(a.p, b.p, common) : 0;

	return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

bool lg_span_is_zero(struct lg_span span)
{
	for (size_t i = 0; i < span.len; i++)
		if (span.p[i] != 0)
			return false;
	return true;
}

struct lg_span lg_read_sized(struct lg_reader *reader)
{
	return lg_read_span(reader, lg_read_u16(reader));
}

struct lg_span lg_read_terminated(struct lg_reader *reader)
{
	struct lg_span rest = reader->rest;
	struct lg_span text =
		lg_read_span(reader, rest.len > 0 ? strnlen((const char *)rest.p, rest.len) : 0);

	lg_read_u8(reader);
	return text;
}

void lg_buf_free(struct lg_buf *buf)
{
	free(buf->p);
	*buf = (struct lg_buf){ 0 };
}

uint8_t *lg_buf_extend(struct lg_buf *buf, size_t len)
{
	if (buf->p == NULL || len > buf->capacity - buf->len)
		LG_GROW(buf->p, buf->capacity, LG_MAX(buf->len + len, 256));
	buf->len += len;
	return buf->p + buf->len - len;
}

void lg_buf_drop(struct lg_buf *buf, size_t len)
{
	buf->len -= len;
	if (len > 0 && buf->len > 0)
		memmove(buf->p, buf->p + len, buf->len);
}

const char *lg_buf_text(struct lg_buf *buf)
{
	lg_put_u8(buf, 0);
	buf->len--;
	return (const char *)buf->p;
}

void lg_put(struct lg_buf *buf, const void *bytes, size_t len)
{
	if (len > 0)
		memcpy(lg_buf_extend(buf, len), bytes, len);
}

void lg_put_span(struct lg_buf *buf, struct lg_span span)
{
	lg_put(buf, span.p, span.len);
}

void lg_put_zeros(struct lg_buf *buf, size_t len)
{
	memset(lg_buf_extend(buf, len), 0, len);
}

void lg_put_sized(struct lg_buf *buf, struct lg_span span)
{
	lg_put_u16(buf, (uint16_t)span.len);
	lg_put_span(buf, span);
}

/* Inline, so that the writers below have a constant width. */
inline void lg_put_uint(struct lg_buf *buf, size_t width, uint64_t value)
{
	lg_store_be(lg_buf_extend(buf, width), width, value);
}

void lg_put_u8(struct lg_buf *buf, uint8_t value)
{
	lg_put_uint(buf, sizeof value, value);
}

void lg_put_u16(struct lg_buf *buf, uint16_t value)
{
	lg_put_uint(buf, sizeof value, value);
}

void lg_put_u32(struct lg_buf *buf, uint32_t value)
{
	lg_put_uint(buf, sizeof value, value);
}

void lg_put_u64(struct lg_buf *buf, uint64_t value)
{
	lg_put_uint(buf, sizeof value, value);
}

void lg_put_i32(struct lg_buf *buf, int32_t value)
{
	lg_put_u32(buf, (uint32_t)value);
}

void lg_put_i64(struct lg_buf *buf, int64_t value)
{
	lg_put_u64(buf, (uint64_t)value);
}

void lg_put_text(struct lg_buf *buf, const char *text)
{
	lg_put(buf, text, strlen(text));
}

void lg_put_format(struct lg_buf *buf, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int len = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (len <= 0)
		return;

	va_start(arguments, format);
	vsnprintf((char *)lg_buf_extend(buf, (size_t)len + 1), (size_t)len + 1, format, arguments);
	va_end(arguments);
	buf->len--;
}

size_t lg_length_begin(struct lg_buf *buf)
{
	lg_put_u32(buf, 0);
	return buf->len;
}

void lg_length_end(struct lg_buf *buf, size_t begun)
{
	lg_store_be(buf->p + begun - 4, 4, buf->len - begun);
}

struct lg_blob *lg_blob_new(struct lg_span bytes)
{
	struct lg_blob *blob = lg_realloc(NULL, 1, sizeof *blob + bytes.len);

	atomic_init(&blob->owners, 1);
	blob->len = bytes.len;
	if (bytes.len > 0)
		memcpy(blob->bytes, bytes.p, bytes.len);
	return blob;
}

struct lg_blob *lg_blob_take(struct lg_buf *buf)
{
	struct lg_blob *blob = lg_blob_new(lg_buf_span(buf));

	lg_buf_free(buf);
	return blob;
}

struct lg_blob *lg_blob_share(struct lg_blob *blob)
{
	atomic_fetch_add_explicit(&blob->owners, 1, memory_order_relaxed);
	return blob;
}

void lg_blob_release(struct lg_blob *blob)
{
	if (blob != NULL && atomic_fetch_sub_explicit(&blob->owners, 1, memory_order_acq_rel) == 1)
		free(blob);
}
