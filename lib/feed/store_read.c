#include "feed/store_parts.h"

const struct lg_feed_summary *lg_feed_store_summary(const struct lg_feed_store *store)
{
	return &store->summary;
}

static uint64_t locate_seqno(struct lg_feed_store *store, uint64_t seqno)
{
	struct lg_seqno_key key = lg_seqno_key(seqno);

	if (seqno == 0 || seqno > store->now.head)
		return 0;
	return lg_feed_store_locate(store, LG_BY_SEQNO, LG_SPAN_OF(key));
}

bool lg_feed_store_get(struct lg_feed_store *store, uint64_t seqno, struct lg_feed_entry *entry)
{
	return lg_feed_store_entries_at(store, locate_seqno(store, seqno), entry, 1) &&
	       entry->self.seqno == seqno;
}

bool lg_feed_store_find(struct lg_feed_store *store, const struct lg_digest *id,
			struct lg_feed_entry *entry)
{
	uint64_t offset = lg_feed_store_locate(store, LG_BY_ID, LG_SPAN_OF(*id));

	return lg_feed_store_entries_at(store, offset, entry, 1) &&
	       lg_digest_equal(&entry->self.id, id);
}

/*
 * Whatever a held entry skips to is held. So the first one beyond a gap skips over `from`, and
 * since links never cross, it is in the pool of `from`.
 */
bool lg_feed_store_next(struct lg_feed_store *store, uint64_t from, struct lg_feed_entry *entry)
{
	struct lg_seqnos pool;

	if (from > store->now.head)
		return false;
	if (lg_feed_store_get(store, from, entry))
		return true;
	lg_lipmaa_pool(from, &pool);
	for (size_t i = 0; i < pool.count; i++)
		if (pool.at[i] > from && lg_feed_store_get(store, pool.at[i], entry))
			return true;
	return false;
}

uint64_t lg_feed_store_first_missing(struct lg_feed_store *store, uint64_t from)
{
	uint64_t seqno = LG_MAX(from, store->now.whole + 1);

	for (; locate_seqno(store, seqno) != 0; seqno++)
		if (seqno == store->now.whole + 1)
			store->now.whole++;
	return seqno;
}

void lg_feed_store_trail(struct lg_feed_store *store, struct lg_feed_trail *trail)
{
	struct lg_feed_entry entry;
	struct lg_seqnos path = { 0 };

	*trail = (struct lg_feed_trail){ 0 };
	if (store->now.head > 0)
		lg_lipmaa_path(store->now.head, 1, &path);
	for (size_t i = path.count; i > 0; i--) {
		if (lg_feed_store_get(store, path.at[i - 1], &entry))
			lg_feed_trail_extend(trail, &entry);
		else if (lg_feed_store_is_sound(store))
			lg_error_set(&store->failure, LG_EIO,
				     "%s lacks entry %" PRIu64 "; remove it, and it is made again",
				     store->index.path, path.at[i - 1]);
	}
}

const struct lg_same_as *lg_feed_store_voucher(struct lg_feed_store *store)
{
	struct lg_feed_entry first;
	struct lg_feed_content content;
	struct lg_feed_parcel parcel;

	if (!store->has_voucher && lg_feed_store_get(store, 1, &first)) {
		store->has_voucher =
			lg_feed_store_payload(store, &first, 0, &parcel, &content) &&
			lg_same_as_proved(&first, &content, &store->summary.cap, &store->voucher);
		lg_feed_parcel_free(&parcel);
	}
	return store->has_voucher ? &store->voucher : NULL;
}

static enum lg_blob_state peek_blob(struct lg_feed_store *store, const struct lg_digest *digest,
				    uint64_t *offset, struct lg_feed_record *record)
{
	*offset = lg_feed_store_locate(store, LG_BY_BLOB, LG_SPAN_OF(*digest));
	if (*offset == 0 || !lg_feed_log_peek(&store->log, *offset, record, &store->failure))
		return LG_BLOB_ABSENT;
	return record->kind == LG_RECORD_BLOB ? LG_BLOB_HELD : LG_BLOB_REMOVED;
}

enum lg_blob_state lg_feed_store_blob(struct lg_feed_store *store, const struct lg_digest *digest,
				      uint64_t *size)
{
	struct lg_feed_record record;
	uint64_t offset;
	enum lg_blob_state state = peek_blob(store, digest, &offset, &record);

	*size = state == LG_BLOB_HELD ? record.body.len - sizeof *digest : 0;
	return state;
}

bool lg_feed_store_load(struct lg_feed_store *store, const struct lg_digest *digest,
			struct lg_buf *out)
{
	uint64_t offset = lg_feed_store_locate(store, LG_BY_BLOB, LG_SPAN_OF(*digest));
	struct lg_feed_record record;

	if (offset == 0 || !lg_feed_log_read(&store->log, offset, &record, &store->failure) ||
	    record.kind != LG_RECORD_BLOB || memcmp(record.body.p, digest, sizeof *digest) != 0)
		return false;

	struct lg_span bytes = lg_span_after(record.body, sizeof *digest);

	/* Unlike lg_put, this gives even an empty blob an address, which tells it from none. */
	memcpy(lg_buf_extend(out, bytes.len), bytes.p, bytes.len);
	return true;
}

bool lg_feed_store_slice(struct lg_feed_store *store, const struct lg_digest *digest,
			 uint64_t offset, size_t most, struct lg_buf *out)
{
	struct lg_feed_record record;
	uint64_t record_offset;

	if (peek_blob(store, digest, &record_offset, &record) != LG_BLOB_HELD ||
	    offset >= record.body.len - sizeof *digest)
		return false;

	size_t len = LG_MIN(most, record.body.len - sizeof *digest - offset);

	return store->disk->read(store->log.file, record.body_offset + sizeof *digest + offset,
				 lg_buf_extend(out, len), len, &store->failure);
}

/* Bytes that match the hash but not the size are the author's fault, and are not delivered. */
static struct lg_span load_as_named(struct lg_feed_store *store, const struct lg_feed_blob *blob,
				    struct lg_buf *out)
{
	bool is_good = lg_feed_store_load(store, &blob->digest, out) && out->len == blob->size;

	return is_good ? lg_buf_span(out) : (struct lg_span){ 0 };
}

bool lg_feed_store_payload(struct lg_feed_store *store, const struct lg_feed_entry *entry,
			   size_t attachment_bytes, struct lg_feed_parcel *parcel,
			   struct lg_feed_content *content)
{
	struct lg_feed_payload *payload = &parcel->payload;

	*parcel = (struct lg_feed_parcel){ 0 };

	struct lg_span bytes = load_as_named(store, &entry->content_hash, &parcel->content);

	if (bytes.p == NULL || !lg_feed_content_decode(bytes, content, NULL))
		return false;
	payload->content = bytes;
	payload->attachment_count = attachment_bytes > 0 ? content->attachment_count : 0;
	for (size_t i = 0; i < payload->attachment_count; i++) {
		if (content->attachments[i].size > attachment_bytes)
			continue;
		payload->attachments[i] =
			load_as_named(store, &content->attachments[i], &parcel->attachments[i]);
		attachment_bytes -= payload->attachments[i].len;
	}
	return true;
}
