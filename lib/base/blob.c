#include "base/blob.h"

#include "base/memory.h"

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
