/* Turns JSON into the canonical CBOR of a feed's content, and checked CBOR back into JSON. */
#include "dump/content_json.h"

#include <stdio.h>

static bool put_value(struct lg_buf *out, json_t *value, size_t depth);

static bool add_members(struct lg_cbor_map *map, json_t *object, size_t depth)
{
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value)
		if (!put_value(lg_cbor_map_add(map, key), value, depth))
			return false;
	return true;
}

static bool put_container(struct lg_buf *out, json_t *value, size_t depth)
{
	struct lg_cbor_map map = { 0 };
	bool fits = depth <= LG_CBOR_MAX_DEPTH;

	if (json_is_object(value)) {
		fits = fits && add_members(&map, value, depth);
		lg_put_cbor_map(out, &map);
		return fits;
	}
	lg_put_cbor_array(out, json_array_size(value));
	for (size_t i = 0; fits && i < json_array_size(value); i++)
		fits = put_value(out, json_array_get(value, i), depth);
	return fits;
}

static bool put_value(struct lg_buf *out, json_t *value, size_t depth)
{
	if (json_is_object(value) || json_is_array(value))
		return put_container(out, value, depth + 1);
	if (json_is_string(value))
		lg_put_cbor_text(out, (struct lg_span){ (const uint8_t *)json_string_value(value),
							json_string_length(value) });
	else if (json_is_integer(value))
		lg_put_cbor_int(out, json_integer_value(value));
	else if (json_is_real(value))
		lg_put_cbor_float(out, json_real_value(value));
	else if (json_is_boolean(value))
		lg_put_cbor_bool(out, json_is_true(value));
	else
		lg_put_cbor_null(out);
	return true;
}

bool lg_cbor_map_add_json(struct lg_cbor_map *map, json_t *object, struct lg_error *error)
{
	return add_members(map, object, 1) ||
	       lg_fail(error, LG_EINVALID, "arrays and objects nest more than %d deep",
		       LG_CBOR_MAX_DEPTH);
}

/* The shortest digits that read back as the same value, and never as an integer. */
static void show_float(struct lg_json *json, const char *name, double value)
{
	char text[40];
	int digits = 15, len;

	do
		len = snprintf(text, sizeof text, "%.*g", digits++, value);
	while (strtod(text, NULL) != value);
	if (strpbrk(text, ".e") == NULL)
		memcpy(text + len, ".0", sizeof ".0");
	lg_json_raw(json, name, text);
}

static void show_negative(struct lg_json *json, const char *name, uint64_t number)
{
	char text[24] = "-18446744073709551616";

	if (number < UINT64_MAX)
		snprintf(text, sizeof text, "-%" PRIu64, number + 1);
	lg_json_raw(json, name, text);
}

static void show_next(struct lg_json *json, const char *name, struct lg_cbor *reader);

static void show_map(struct lg_json *json, const char *name, struct lg_cbor *reader, uint64_t count)
{
	lg_json_object(json, name);
	for (; count > 0; count--) {
		/* The author chose the name, so it is written as a value is: escaped. */
		lg_json_text(json, NULL, lg_cbor_next(reader).bytes);
		lg_put_u8(json->out, ':');
		json->needs_comma = false;
		show_next(json, NULL, reader);
	}
	lg_json_object_end(json);
}

static void show_next(struct lg_json *json, const char *name, struct lg_cbor *reader)
{
	struct lg_cbor_item item = lg_cbor_next(reader);

	switch (item.kind) {
	case LG_CBOR_UINT:
		lg_json_uint(json, name, item.number);
		break;
	case LG_CBOR_NEGATIVE:
		show_negative(json, name, item.number);
		break;
	case LG_CBOR_BYTES:
		lg_json_hex(json, name, item.bytes);
		break;
	case LG_CBOR_TEXT:
		lg_json_text(json, name, item.bytes);
		break;
	case LG_CBOR_ARRAY:
		lg_json_array(json, name);
		for (; item.number > 0; item.number--)
			show_next(json, NULL, reader);
		lg_json_array_end(json);
		break;
	case LG_CBOR_MAP:
		show_map(json, name, reader, item.number);
		break;
	case LG_CBOR_BOOL:
		lg_json_bool(json, name, item.number != 0);
		break;
	case LG_CBOR_FLOAT:
		show_float(json, name, item.real);
		break;
	default:
		lg_json_raw(json, name, "null");
	}
}

void lg_json_cbor(struct lg_json *json, const char *name, struct lg_span value)
{
	struct lg_cbor reader = lg_cbor_reader(value, NULL);

	show_next(json, name, &reader);
}
