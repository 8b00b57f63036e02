#include "feed/content.h"

static bool read_attachments(struct lg_feed_content *content, struct lg_error *error)
{
	struct lg_cbor list = lg_cbor_member(content->bytes, "attachments", NULL);

	content->attachment_count = 0;
	if (list.failed)
		return true;
	list.error = error;
	content->attachment_count =
		lg_cbor_array(&list, 1, LG_FEED_MAX_ATTACHMENTS, "the list of attachments");
	for (size_t i = 0; i < content->attachment_count; i++)
		content->attachments[i] = lg_feed_blob_read(&list, 0, LG_FEED_MAX_BLOB);
	return !list.failed;
}

bool lg_feed_content_decode(struct lg_span bytes, struct lg_feed_content *content,
			    struct lg_error *error)
{
	struct lg_cbor whole = lg_cbor_reader(bytes, error), head = whole;

	if (lg_cbor_next(&head).kind != LG_CBOR_MAP && !head.failed)
		lg_cbor_refuse(&whole, "the content is not a map");
	content->bytes = lg_cbor_value(&whole);
	if (!lg_cbor_finish(&whole))
		return false;

	struct lg_cbor type = lg_cbor_member(bytes, "type", error);
	struct lg_cbor timestamp = lg_cbor_member(bytes, "timestamp", error);

	content->type = lg_cbor_text(&type, 1, LG_FEED_MAX_TYPE, "the type");
	content->timestamp = lg_cbor_uint(&timestamp, 0, UINT64_MAX, "the timestamp");
	return !type.failed && !timestamp.failed && read_attachments(content, error);
}

struct lg_cbor_map lg_feed_content_begin(const char *type, uint64_t timestamp)
{
	struct lg_cbor_map map = { 0 };

	lg_put_cbor_text(lg_cbor_map_add(&map, "type"), lg_span_text(type));
	lg_put_cbor_uint(lg_cbor_map_add(&map, "timestamp"), timestamp);
	return map;
}

void lg_feed_content_attach(struct lg_cbor_map *map, enum lg_digest_alg alg,
			    const struct lg_feed_payload *payload)
{
	if (payload->attachment_count == 0)
		return;

	struct lg_buf *list = lg_cbor_map_add(map, "attachments");

	lg_put_cbor_array(list, payload->attachment_count);
	for (size_t i = 0; i < payload->attachment_count; i++) {
		struct lg_feed_blob blob = lg_feed_blob_of(alg, payload->attachments[i]);

		lg_put_feed_blob(list, &blob);
	}
}

static bool check_attachments(struct lg_feed_payload *payload,
			      const struct lg_feed_content *content, struct lg_error *error)
{
	if (payload->attachment_count > 0 && payload->attachment_count != content->attachment_count)
		return lg_fail(error, LG_EINVALID, "it comes with %zu attachments, but lists %zu",
			       payload->attachment_count, content->attachment_count);
	for (size_t i = 0; i < payload->attachment_count; i++) {
		struct lg_span *bytes = &payload->attachments[i];

		if (bytes->p != NULL && !lg_digest_matches(&content->attachments[i].digest, *bytes))
			return lg_fail(error, LG_EINVALID, "attachment %zu does not match its hash",
				       i + 1);
		if (bytes->len != content->attachments[i].size)
			*bytes = (struct lg_span){ 0 };
	}
	return true;
}

static bool decode_as_signed(const struct lg_feed_entry *entry, struct lg_span bytes,
			     struct lg_feed_content *content, struct lg_error *error)
{
	if (bytes.len != entry->content_hash.size)
		return lg_fail(error, LG_EINVALID,
			       "the content is not of the size that was signed");
	return lg_feed_content_decode(bytes, content, error) || lg_fail_in(error, "its content");
}

enum lg_feed_payload_verdict lg_feed_payload_check(const struct lg_feed_entry *entry,
						   struct lg_feed_payload *payload,
						   struct lg_feed_content *content,
						   struct lg_error *error)
{
	if (payload->content.p == NULL && payload->attachment_count == 0)
		return LG_PAYLOAD_ABSENT;
	if (payload->content.p == NULL) {
		lg_error_set(error, LG_EINVALID, "attachments come without their content");
		return LG_PAYLOAD_FORGED;
	}
	if (!lg_digest_matches(&entry->content_hash.digest, payload->content)) {
		lg_error_set(error, LG_EINVALID, "the content does not match its hash");
		return LG_PAYLOAD_FORGED;
	}
	if (!decode_as_signed(entry, payload->content, content, error)) {
		*payload = (struct lg_feed_payload){ 0 };
		return LG_PAYLOAD_VOID;
	}
	return check_attachments(payload, content, error) ? LG_PAYLOAD_GOOD : LG_PAYLOAD_FORGED;
}

bool lg_feed_payload_is_complete(const struct lg_feed_payload *payload,
				 const struct lg_feed_content *content)
{
	for (size_t i = 0; i < payload->attachment_count; i++)
		if (payload->attachments[i].p == NULL)
			return false;
	return payload->attachment_count == content->attachment_count;
}
