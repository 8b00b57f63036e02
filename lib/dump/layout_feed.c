/* The layouts of the ten feed frames, and the types of CBOR field that they are made of. */
#include <stdio.h>
#include <stdlib.h>

#include "conf/typed.h"
#include "dump/field.h"
#include "feed/entry.h"
#include "feed/message.h"

#define EXACT_IN_JSON (UINT64_C(1) << 53)

static struct lg_cbor reader_at(const struct lg_walk *walk)
{
	return lg_cbor_reader(walk->in.rest, NULL);
}

/* Moves the walk past what `reader` has read, and returns those bytes. */
static struct lg_span skip_to(struct lg_walk *walk, const struct lg_cbor *reader)
{
	return lg_read_span(&walk->in, walk->in.rest.len - reader->rest.len);
}

static struct lg_cbor_item next_item(struct lg_walk *walk, struct lg_span *bytes)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_cbor_item item = lg_cbor_next(&reader);

	*bytes = skip_to(walk, &reader);
	return item;
}

static void show_array(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes;
	(void)field;

	walk->count = next_item(walk, &bytes).number;
	lg_display_structure(walk->display, "array", bytes);
}

static bool build_array(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	(void)object;
	lg_put_cbor_array(build->out, field->size);
	return true;
}

static bool build_count(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	json_t *list = lg_member_array(object, field->name, (size_t)field->max, build->error);

	lg_put_cbor_array(build->out, json_array_size(list));
	return list != NULL;
}

static const struct lg_field_type array_field = { show_array, build_array, "cbor_array" };
static const struct lg_field_type count_field = { show_array, build_count, "cbor_array" };

/* From 2^53 on a number is shown as digits in quotes, since jq would round it. */
static void show_number(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes;
	uint64_t number = next_item(walk, &bytes).number;
	char digits[24];

	snprintf(digits, sizeof digits, "%" PRIu64, number);
	if (number < EXACT_IN_JSON)
		lg_display_number(walk->display, field->name, (int64_t)number, bytes);
	else
		lg_display_text(walk->display, field->name, lg_span_text(digits), bytes);
}

static bool build_number(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	char *text = lg_member_text(object, field->name, build->error);
	uint64_t number = 0;
	bool parsed =
		text != NULL && (lg_typed_number(text, 0, UINT64_MAX, &number, build->error) ||
				 lg_fail_in_member(build->error, field->name));

	free(text);
	lg_put_cbor_uint(build->out, number);
	return parsed;
}

static const struct lg_field_type number_field = { show_number, build_number, "cbor_number" };

/* A request id is a number that is shown as 8 bytes of hex. */
static void show_request(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes;
	uint8_t id[8];

	lg_store_be(id, sizeof id, next_item(walk, &bytes).number);
	lg_display_hex(walk->display, field->name, LG_SPAN_OF(id), bytes);
}

static bool build_request(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	uint8_t id[8];

	if (!lg_member_hex(object, field->name, id, sizeof id, build->error))
		return false;
	lg_put_cbor_uint(build->out, lg_load_be(id, sizeof id));
	return true;
}

static const struct lg_field_type request_field = { show_request, build_request, "cbor_request" };

static void show_bytes(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes;
	struct lg_span value = next_item(walk, &bytes).bytes;

	lg_display_hex(walk->display, field->name, value, bytes);
}

static bool build_bytes(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	struct lg_buf bytes = { 0 };
	bool built = lg_build_hex(&(struct lg_build){ &bytes, .error = build->error }, field->name,
				  object);

	lg_put_cbor_bytes(build->out, lg_buf_span(&bytes));
	lg_buf_free(&bytes);
	return built;
}

static const struct lg_field_type bytes_field = { show_bytes, build_bytes, "cbor_bytes" };

static void show_digest(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_digest digest = lg_digest_read(&reader);

	lg_display_text(walk->display, field->name, lg_span_text(lg_digest_text(&digest).text),
			skip_to(walk, &reader));
}

static bool build_digest(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	char *text = lg_member_text(object, field->name, build->error);
	struct lg_digest digest;

	if (text == NULL)
		return false;
	bool parsed = lg_digest_parse(text, &digest);

	free(text);
	if (parsed)
		lg_put_digest(build->out, &digest);
	return parsed || lg_build_refuse(build, field->name, "must be blake2b:HEX or sha256:HEX");
}

static const struct lg_field_type digest_field = { show_digest, build_digest, "cbor_digest" };

static void show_key(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_feed_key key = lg_feed_key_read(&reader);

	lg_display_text(walk->display, field->name, lg_span_text(lg_feed_key_text(&key).text),
			skip_to(walk, &reader));
}

static bool build_key(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	char *text = lg_member_text(object, field->name, build->error);
	struct lg_feed_key key;

	if (text == NULL)
		return false;
	bool parsed = lg_feed_key_parse(text, &key, build->error);

	free(text);
	if (parsed)
		lg_put_feed_key(build->out, &key);
	return parsed || lg_build_refuse(build, field->name, "must be ed25519:HEX or ed448:HEX");
}

static const struct lg_field_type key_field = { show_key, build_key, "cbor_key" };

/* Null, or else the one field in `fields`, which has the same name. */
static void show_optional(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);

	if (lg_cbor_null(&reader))
		lg_display_literal(walk->display, field->name, "null", skip_to(walk, &reader));
	else
		lg_fields_show(walk, field->fields);
}

static bool build_optional(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	const json_t *member = field->name != NULL ? json_object_get(object, field->name) : object;

	if (member != NULL && !json_is_null(member))
		return lg_fields_build(build, field->fields, object);
	lg_put_cbor_null(build->out);
	return true;
}

static const struct lg_field_type optional_field = { show_optional, build_optional,
						     "cbor_optional" };

/* clang-format off */
#define ARRAY(items) { NULL, &array_field, .size = (items) }
#define NUMBER(name) { (name), .type = &number_field }
#define BYTES(name) { (name), .type = &bytes_field }
#define DIGEST(name) { (name), .type = &digest_field }
#define AUTHOR { "author", .type = &key_field }
#define REQUEST(items) ARRAY(items), { "requestId", .type = &request_field }
#define OPTIONAL(name, ...) { (name), &optional_field, .fields = LG_FIELDS(__VA_ARGS__) }
#define LIST(name, limit, ...) { (name), &count_field, .max = (limit) }, ITEMS(name, __VA_ARGS__)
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
	DERIVED("id", derive_entry_id),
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
	{ LG_FRAME_FEED_ENTRY, LG_FIELDS(REQUEST(2), GROUP(entry)) },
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
