/* Finishes a draft's content, and links and signs the entry that carries it. */
#include "feed/writer.h"

static bool sign(struct lg_feed_writer *writer, struct lg_span content, enum lg_feed_status status,
		 struct lg_feed_entry *entry, struct lg_error *error)
{
	struct lg_feed_link head = lg_feed_trail_head(&writer->trail);
	struct lg_feed_content checked;

	if (writer->trail.ended || head.seqno == LG_FEED_MAX_SEQNO)
		return lg_fail(error, LG_EINVALID,
			       "the feed ended at entry %" PRIu64 "; start one with another key",
			       head.seqno);
	if (content.len > LG_FEED_MAX_CONTENT)
		return lg_fail(error, LG_EINVALID,
			       "the content takes %zu bytes, and the limit is %d; make the bulk of "
			       "it an attachment",
			       content.len, LG_FEED_MAX_CONTENT);
	if (!lg_feed_content_decode(content, &checked, error))
		return false;

	uint64_t target = lg_lipmaa(head.seqno + 1);

	*entry = (struct lg_feed_entry){
		.backlink = head,
		.content_hash = lg_feed_blob_of(writer->alg, content),
		.status = (uint8_t)status,
	};
	if (target != head.seqno)
		entry->lipmaalink = lg_feed_trail_find(&writer->trail, target);
	lg_feed_entry_sign(entry, &writer->cap, writer->signer);
	lg_feed_trail_extend(&writer->trail, entry);
	return true;
}

static void pack_public(const struct lg_feed_writer *writer, struct lg_feed_draft *draft,
			struct lg_owned_payload *owned)
{
	*owned = (struct lg_owned_payload){ .payload = draft->attached };
	lg_feed_content_attach(&draft->content, writer->alg, &draft->attached);
	lg_put_cbor_map(&owned->content, &draft->content);
	owned->payload.content = lg_buf_span(&owned->content);
}

static bool pack_private(const struct lg_feed_writer *writer, struct lg_feed_draft *draft,
			 struct lg_owned_payload *owned, struct lg_error *error)
{
	struct lg_box_place place = { &writer->signer->key,
				      lg_feed_trail_head(&writer->trail).seqno + 1 };
	struct lg_feed_payload inner = draft->attached;
	struct lg_buf content = { 0 };

	lg_put_cbor_map(&content, &draft->content);
	inner.content = lg_buf_span(&content);

	bool wrapped = lg_private_wrap(&inner, draft->audience, place, writer->alg, owned, error);

	lg_buf_free(&content);
	return wrapped;
}

bool lg_feed_writer_compose(struct lg_feed_writer *writer, struct lg_feed_draft *draft,
			    struct lg_feed_entry *entry, struct lg_owned_payload *owned,
			    struct lg_error *error)
{
	if (draft->audience == NULL || draft->audience->count == 0)
		pack_public(writer, draft, owned);
	else if (!pack_private(writer, draft, owned, error))
		return false;
	return sign(writer, owned->payload.content, draft->status, entry, error);
}
