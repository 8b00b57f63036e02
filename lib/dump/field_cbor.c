#include "dump/field_cbor.h"

#include <stdio.h>
#include <stdlib.h>

#include "conf/typed.h"
#include "feed/entry.h"

#define EXACT_IN_JSON (UINT64_C(1) << 53)

static struct lg_cbor reader_at(const struct lg_walk *walk)
{
	return lg_cbor_reader(walk->in.rest, NULL);
}

/* Moves the walk past what `reader` has read, and returns those bytes. */
static struct lg_span catch_up(struct lg_walk *walk, const struct lg_cbor *reader)
{
	return lg_read_span(&walk->in, walk->in.rest.len - reader->rest.len);
}

static struct lg_cbor_item next_item(struct lg_walk *walk, struct lg_span *bytes)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_cbor_item item = lg_cbor_next(&reader);

	*bytes = catch_up(walk, &reader);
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
	json_t *list = lg_member_array(object, field->name, (size_t)field->most, build->error);

	lg_put_cbor_array(build->out, json_array_size(list));
	return list != NULL;
}

const struct lg_field_type lg_cbor_field_array = { show_array, build_array };
const struct lg_field_type lg_cbor_field_count = { show_array, build_count };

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

const struct lg_field_type lg_cbor_field_number = { show_number, build_number };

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

const struct lg_field_type lg_cbor_field_request = { show_request, build_request };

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

const struct lg_field_type lg_cbor_field_bytes = { show_bytes, build_bytes };

static void show_digest(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_digest digest = lg_digest_read(&reader);

	lg_display_text(walk->display, field->name, lg_span_text(lg_digest_text(&digest).text),
			catch_up(walk, &reader));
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
	else
		lg_error_set(build->error, LG_EINVALID, "must be blake2b:HEX or sha256:HEX");
	return parsed || lg_fail_in_member(build->error, field->name);
}

const struct lg_field_type lg_cbor_field_digest = { show_digest, build_digest };

static void show_key(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);
	struct lg_feed_key key = lg_feed_key_read(&reader);

	lg_display_text(walk->display, field->name, lg_span_text(lg_feed_key_text(&key).text),
			catch_up(walk, &reader));
}

static bool build_key(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	char *text = lg_member_text(object, field->name, build->error);
	struct lg_feed_key key;

	if (text == NULL)
		return false;
	bool parsed = lg_feed_key_parse(text, &key);

	free(text);
	if (parsed)
		lg_put_feed_key(build->out, &key);
	else
		lg_error_set(build->error, LG_EINVALID, "must be ed25519:HEX or ed448:HEX");
	return parsed || lg_fail_in_member(build->error, field->name);
}

const struct lg_field_type lg_cbor_field_key = { show_key, build_key };

static void show_optional(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_cbor reader = reader_at(walk);

	if (lg_cbor_null(&reader))
		lg_display_literal(walk->display, field->name, "null", catch_up(walk, &reader));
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

const struct lg_field_type lg_cbor_field_optional = { show_optional, build_optional };
