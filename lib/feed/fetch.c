#include "feed/fetch.h"

#define PARTS_PER_STEP 256

static bool is_missing(const struct lg_feed_fetch *fetch, const struct lg_digest *digest)
{
	uint64_t size;
	enum lg_blob_state state = lg_feed_store_blob(fetch->store, digest, &size);

	return state == LG_BLOB_ABSENT ||
	       (state == LG_BLOB_REMOVED && fetch->wish->source == LG_FROM_RESTORING);
}

static enum lg_pull_state ask(struct lg_feed_fetch *fetch, struct lg_buf *out)
{
	struct lg_feed_message get = { LG_FRAME_BLOB_GET, ++*fetch->last_request,
				       .get = { fetch->blob.digest, 0, fetch->blob.size } };

	fetch->request = get.request;
	lg_put_feed_frame(out, &get);
	return LG_PULL_WAITING;
}

static bool find_attachment(struct lg_feed_fetch *fetch, const struct lg_feed_entry *entry)
{
	struct lg_feed_parcel parcel;
	struct lg_feed_content content;
	bool exists = lg_feed_store_payload(fetch->store, entry, 0, &parcel, &content) &&
		      fetch->part <= content.attachment_count;

	if (exists)
		fetch->blob = content.attachments[fetch->part - 1];
	lg_feed_parcel_free(&parcel);
	return exists;
}

/* Moves on by one part, and tells whether it must be fetched. */
static bool visit_part(struct lg_feed_fetch *fetch, const struct lg_feed_entry *entry)
{
	fetch->seqno = entry->self.seqno;
	fetch->is_content = fetch->part == 0;
	if (fetch->is_content) {
		fetch->blob = entry->content_hash;
	} else if (!fetch->wish->with_attachments || !find_attachment(fetch, entry)) {
		fetch->seqno++;
		fetch->part = 0;
		return false;
	}
	fetch->part++;
	if (!is_missing(fetch, &fetch->blob.digest))
		return false;
	if (fetch->is_content || fetch->blob.size <= fetch->wish->max_blob)
		return true;
	fetch->haul->oversized_blobs++;
	return false;
}

static enum lg_pull_state walk(struct lg_feed_fetch *fetch, struct lg_buf *out)
{
	const struct lg_feed_wish *wish = fetch->wish;
	struct lg_feed_entry entry;

	for (size_t step = 0; step < PARTS_PER_STEP; step++) {
		if (wish->without_content ||
		    !lg_feed_store_next(fetch->store, fetch->seqno, &entry) ||
		    (wish->to != 0 && entry.self.seqno > wish->to))
			return LG_PULL_FINISHED;
		if (visit_part(fetch, &entry))
			return ask(fetch, out);
	}
	return LG_PULL_WORKING;
}

static enum lg_pull_state ask_for_named_blob(struct lg_feed_fetch *fetch, struct lg_buf *out)
{
	if (fetch->part++ > 0 || !is_missing(fetch, &fetch->wish->digest))
		return LG_PULL_FINISHED;
	fetch->blob = (struct lg_feed_blob){ fetch->wish->digest, fetch->wish->max_blob };
	return ask(fetch, out);
}

enum lg_pull_state lg_feed_fetch_step(struct lg_feed_fetch *fetch, struct lg_buf *out)
{
	if (fetch->request != 0)
		return LG_PULL_WAITING;
	if (fetch->wish->kind == LG_WISH_BLOB)
		return ask_for_named_blob(fetch, out);
	if (fetch->owes_want) {
		fetch->owes_want = false;
		lg_put_feed_frame(out, &(struct lg_feed_message){ LG_FRAME_BLOB_WANT,
								  .list = { 1, { fetch->blob } } });
		return LG_PULL_WORKING;
	}
	if (fetch->must_walk_again) {
		fetch->must_walk_again = false;
		fetch->haul->has_searched_again = true;
		fetch->seqno = fetch->wanted_from;
		fetch->part = 0;
		fetch->wanted_from = 0;
	}
	return walk(fetch, out);
}

static void note_missing(struct lg_feed_fetch *fetch, enum lg_feed_outcome code)
{
	if (code == LG_FEED_REFUSED && fetch->wish->kind == LG_WISH_BLOB)
		fetch->haul->oversized_blobs++;
	else
		fetch->haul->missing_blobs++;
	fetch->owes_want = fetch->wish->live && code == LG_FEED_NOT_HELD;
	if (fetch->owes_want && fetch->wanted_from == 0)
		fetch->wanted_from = fetch->seqno;
}

/* Bytes that match their hash may still not be what the author said they are. */
static bool is_as_promised(const struct lg_feed_fetch *fetch, struct lg_span bytes)
{
	struct lg_feed_content content;

	return fetch->wish->kind == LG_WISH_BLOB ||
	       (bytes.len == fetch->blob.size &&
		(!fetch->is_content || lg_feed_content_decode(bytes, &content, NULL)));
}

static bool take_done(struct lg_feed_fetch *fetch, enum lg_feed_outcome code,
		      struct lg_error *error)
{
	struct lg_span bytes = lg_buf_span(&fetch->bytes);

	if (code == LG_FEED_COMPLETE && !lg_digest_matches(&fetch->blob.digest, bytes))
		return lg_fail(error, LG_EINVALID, "its bytes do not match the hash");
	if (code == LG_FEED_COMPLETE && is_as_promised(fetch, bytes)) {
		lg_feed_store_take_blob(fetch->store, &fetch->blob.digest, bytes,
					fetch->wish->source);
		fetch->haul->blobs++;
	} else {
		note_missing(fetch, code);
	}
	fetch->request = 0;
	lg_buf_free(&fetch->bytes);
	return true;
}

static bool take_data(struct lg_feed_fetch *fetch, const struct lg_feed_message *message,
		      struct lg_error *error)
{
	if (message->data.offset != fetch->bytes.len)
		return lg_fail(error, LG_EINVALID, "its pieces are out of order");
	if (message->data.bytes.len > fetch->blob.size - fetch->bytes.len)
		return lg_fail(error, LG_EINVALID, "it runs past the limit of %" PRIu64 " bytes",
			       fetch->blob.size);
	lg_put_span(&fetch->bytes, message->data.bytes);
	return true;
}

bool lg_feed_fetch_receive(struct lg_feed_fetch *fetch, const struct lg_feed_message *message,
			   struct lg_error *error)
{
	bool is_good = true;

	if (message->type == LG_FRAME_BLOB_HAVE)
		fetch->must_walk_again = fetch->wanted_from != 0;
	if (fetch->request == 0 || message->request != fetch->request)
		return true;
	if (message->type == LG_FRAME_BLOB_DATA)
		is_good = take_data(fetch, message, error);
	if (message->type == LG_FRAME_FEED_DONE)
		is_good = take_done(fetch, message->done.code, error);
	return is_good || lg_fail_in(error, "blob %s", lg_digest_text(&fetch->blob.digest).text);
}
