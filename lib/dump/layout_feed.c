/* The layouts of the ten feed frames. */
#include "dump/field_cbor.h"
#include "feed/message.h"

/* clang-format off */
#define ARRAY(items) { NULL, &lg_cbor_field_array, .size = (items) }
#define NUMBER(name) { (name), .type = &lg_cbor_field_number }
#define BYTES(name) { (name), .type = &lg_cbor_field_bytes }
#define DIGEST(name) { (name), .type = &lg_cbor_field_digest }
#define AUTHOR { "author", .type = &lg_cbor_field_key }
#define REQUEST(items) ARRAY(items), { "requestId", .type = &lg_cbor_field_request }
#define OBJECT(name, layout) { (name), &lg_field_object, .fields = (layout) }
#define OPTIONAL(name, ...) { (name), &lg_cbor_field_optional, .fields = LG_FIELDS(__VA_ARGS__) }
#define LIST(name, limit, ...) \
	{ (name), &lg_cbor_field_count, .most = (limit) }, \
	{ (name), &lg_field_list, .fields = LG_FIELDS(__VA_ARGS__) }
/* clang-format on */

static void derive_entry_id(struct lg_display *display, const char *name, struct lg_span rest)
{
	struct lg_cbor reader = lg_cbor_reader(rest, NULL);
	struct lg_feed_entry entry;
	struct lg_feed_payload payload;

	lg_feed_entry_read(&reader, &entry, &payload);
	lg_display_text(display, name, lg_span_text(lg_digest_text(&entry.self.id).text),
			LG_DERIVED);
}

static const struct lg_field link[] = { ARRAY(3), DIGEST("id"), NUMBER("seqno"), { 0 } };
static const struct lg_field blob[] = { ARRAY(3), DIGEST("hash"), NUMBER("size"), { 0 } };

static const struct lg_field entry[] = {
	{ "id", &lg_field_derived, .derive = derive_entry_id },
	ARRAY(7),
	NUMBER("version"),
	NUMBER("seqno"),
	NUMBER("size"),
	ARRAY(5),
	OPTIONAL("backlink", OBJECT("backlink", link)),
	OPTIONAL("lipmaalink", OBJECT("lipmaalink", link)),
	OBJECT("contentHash", blob),
	NUMBER("status"),
	AUTHOR,
	BYTES("signature"),
	OPTIONAL("content", BYTES("content")),
	LIST("attachments", LG_FEED_MAX_ATTACHMENTS, OPTIONAL(NULL, BYTES(NULL))),
	{ 0 },
};

static const struct {
	uint16_t type;
	const struct lg_field *fields;
} layouts[] = {
	{ LG_FRAME_FEED_ENTRY, LG_FIELDS(REQUEST(2), { NULL, &lg_field_group, .fields = entry }) },
	{ LG_FRAME_FEED_REQUEST_RANGE,
	  LG_FIELDS(REQUEST(5), AUTHOR, NUMBER("from"), NUMBER("to"), NUMBER("flags")) },
	{ LG_FRAME_FEED_REQUEST_BY_ID,
	  LG_FIELDS(REQUEST(3), ARRAY(2), DIGEST("id"), NUMBER("flags")) },
	{ LG_FRAME_FEED_DONE, LG_FIELDS(REQUEST(3), NUMBER("code"), NUMBER("head")) },
	{ LG_FRAME_FEED_CANCEL, LG_FIELDS(REQUEST(1)) },
	{ LG_FRAME_FEED_FORK, LG_FIELDS(LIST("entries", 2, OBJECT(NULL, entry))) },
	{ LG_FRAME_BLOB_WANT,
	  LG_FIELDS(LIST("hashes", LG_FEED_MAX_LISTED, ARRAY(2), DIGEST(NULL))) },
	{ LG_FRAME_BLOB_HAVE, LG_FIELDS(LIST("blobs", LG_FEED_MAX_LISTED, OBJECT(NULL, blob))) },
	{ LG_FRAME_BLOB_GET,
	  LG_FIELDS(REQUEST(5), DIGEST("hash"), NUMBER("offset"), NUMBER("maxSize")) },
	{ LG_FRAME_BLOB_DATA, LG_FIELDS(REQUEST(3), NUMBER("offset"), BYTES("data")) },
};

const struct lg_field *lg_feed_layout_of(uint16_t type)
{
	for (size_t i = 0; i < LG_COUNT(layouts); i++)
		if (layouts[i].type == type)
			return layouts[i].fields;
	return NULL;
}
