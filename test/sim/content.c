/* A file is its durable bytes and a list of changes that are not yet synced. */
#include "sim/content.h"

#include "base/memory.h"

#define SECTOR_SIZE ((size_t)512)

enum change { WRITE, RESIZE, EXTEND };

struct lg_unsynced {
	enum change change;
	size_t offset; /* or the new size */
	struct lg_buf bytes;
};

static void extend(struct lg_buf *buf, size_t size)
{
	if (size > buf->len)
		lg_put_zeros(buf, size - buf->len);
}

static void resize(struct lg_buf *buf, size_t size)
{
	extend(buf, size);
	buf->len = size;
}

static void overwrite(struct lg_buf *buf, size_t offset, const uint8_t *bytes, size_t len)
{
	if (len == 0)
		return;
	extend(buf, offset + len);
	memcpy(buf->p + offset, bytes, len);
}

static void apply(struct lg_buf *buf, const struct lg_unsynced *unsynced)
{
	if (unsynced->change == WRITE)
		overwrite(buf, unsynced->offset, unsynced->bytes.p, unsynced->bytes.len);
	else if (unsynced->change == RESIZE)
		resize(buf, unsynced->offset);
	else
		extend(buf, unsynced->offset);
}

static void forget_unsynced(struct lg_content *content)
{
	for (size_t i = 0; i < content->unsynced_count; i++)
		lg_buf_free(&content->unsynced[i].bytes);
	content->unsynced_count = 0;
}

struct lg_content *lg_content_new(void)
{
	return lg_content_share(LG_NEW(struct lg_content));
}

struct lg_content *lg_content_share(struct lg_content *content)
{
	if (content != NULL)
		content->owners++;
	return content;
}

void lg_content_release(struct lg_content *content)
{
	if (content == NULL || --content->owners > 0)
		return;
	forget_unsynced(content);
	free(content->unsynced);
	lg_buf_free(&content->present);
	lg_buf_free(&content->durable);
	free(content);
}

static void change(struct lg_content *content, struct lg_unsynced unsynced)
{
	apply(&content->present, &unsynced);
	LG_GROW(content->unsynced, content->unsynced_capacity, content->unsynced_count + 1);
	content->unsynced[content->unsynced_count++] = unsynced;
}

void lg_content_write(struct lg_content *content, size_t offset, struct lg_span bytes)
{
	struct lg_unsynced write = { .change = WRITE, .offset = offset };

	if (bytes.len == 0)
		return;
	lg_put_span(&write.bytes, bytes);
	change(content, write);
}

void lg_content_resize(struct lg_content *content, size_t size)
{
	change(content, (struct lg_unsynced){ .change = RESIZE, .offset = size });
}

void lg_content_sync(struct lg_content *content)
{
	for (size_t i = 0; i < content->unsynced_count; i++)
		apply(&content->durable, &content->unsynced[i]);
	forget_unsynced(content);
}

void lg_content_fail_sync(struct lg_content *content)
{
	for (size_t i = 0; i < content->unsynced_count; i++) {
		struct lg_unsynced *unsynced = &content->unsynced[i];

		if (unsynced->change == WRITE) {
			unsynced->change = EXTEND;
			unsynced->offset += unsynced->bytes.len;
		}
	}
}

/* Either the file ends inside the write, or its size was saved ahead of the last sectors. */
static void apply_torn(struct lg_buf *buf, const struct lg_unsynced *write, struct lg_rng *rng)
{
	size_t kept = (size_t)lg_rng_below(rng, write->bytes.len);

	if (lg_rng_below(rng, 2) == 0) {
		kept -= kept % SECTOR_SIZE;
		extend(buf, write->offset + write->bytes.len);
	}
	overwrite(buf, write->offset, write->bytes.p, kept);
}

static void tear(struct lg_content *content, struct lg_rng *rng)
{
	size_t whole = (size_t)lg_rng_below(rng, content->unsynced_count + 1);

	for (size_t i = 0; i < whole; i++)
		apply(&content->durable, &content->unsynced[i]);
	if (whole < content->unsynced_count && content->unsynced[whole].change == WRITE)
		apply_torn(&content->durable, &content->unsynced[whole], rng);
}

static void apply_scattered(struct lg_buf *buf, const struct lg_unsynced *write, struct lg_rng *rng)
{
	for (size_t done = 0; done < write->bytes.len; done += SECTOR_SIZE)
		if (lg_rng_below(rng, 4) != 0)
			overwrite(buf, write->offset + done, write->bytes.p + done,
				  LG_MIN(SECTOR_SIZE, write->bytes.len - done));
}

static void scatter(struct lg_content *content, struct lg_rng *rng)
{
	for (size_t i = 0; i < content->unsynced_count; i++) {
		if (content->unsynced[i].change == WRITE)
			apply_scattered(&content->durable, &content->unsynced[i], rng);
		else
			apply(&content->durable, &content->unsynced[i]);
	}
}

void lg_content_cut(struct lg_content *content, enum lg_power_cut cut, struct lg_rng *rng)
{
	if (cut == LG_CUT_TEAR)
		tear(content, rng);
	else if (cut == LG_CUT_SCATTER)
		scatter(content, rng);
	forget_unsynced(content);
	content->present.len = 0;
	lg_put_span(&content->present, lg_buf_span(&content->durable));
	content->locked_by = NULL;
}
