/*
 * The types of field that layouts are made of: first single values, then the structure around
 * them. Each has one function that shows its bytes, and one that builds them from JSON.
 */
#include "dump/field.h"

#include <ctype.h>

#include "base/memory.h"
#include "conf/typed.h"
#include "crypto/hash.h"
#include "wire/tx.h"

bool lg_build_refuse(struct lg_build *build, const char *name, const char *cause)
{
	lg_error_set(build->error, LG_EINVALID, "%s", cause);
	return lg_fail_in_member(build->error, name);
}

static void show_number(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, field->size);
	uint64_t value = lg_load_be(bytes.p, bytes.len);
	uint64_t sign = field->min < 0 && bytes.len > 0 ? UINT64_C(1) << (8 * bytes.len - 1) : 0;

	lg_display_number(walk->display, field->name, (int64_t)((value ^ sign) - sign), bytes);
}

static bool build_number(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	int64_t value;

	if (!lg_member_int(object, field->name, field->min, field->max, &value, build->error))
		return false;
	lg_put_uint(build->out, field->size, (uint64_t)value);
	return true;
}

const struct lg_field_type lg_field_number = { show_number, build_number, "number" };

static void show_coins(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, sizeof(int64_t));
	struct lg_amount_text coins = lg_amount_text((int64_t)lg_load_be(bytes.p, bytes.len));

	lg_display_text(walk->display, field->name, lg_span_text(coins.text), bytes);
}

static bool build_coins(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	int64_t units;

	if (!lg_member_coins(object, field->name, &units, build->error))
		return false;
	lg_put_i64(build->out, units);
	return units >= field->min || lg_build_refuse(build, field->name, "must be above zero");
}

const struct lg_field_type lg_field_coins = { show_coins, build_coins, "coins" };

static void show_named(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, 1);
	int64_t value = bytes.p[0];

	if (value >= field->min && value <= field->max)
		lg_display_text(walk->display, field->name,
				lg_span_text(field->names[value - field->min]), bytes);
	else
		lg_display_number(walk->display, field->name, value, bytes);
}

struct lg_word lg_word_of(const json_t *value)
{
	struct lg_span text =
		lg_trim(lg_span_text(json_is_string(value) ? json_string_value(value) : ""));
	struct lg_word word = { "" };

	for (size_t i = 0; i < text.len && text.len < sizeof word.text; i++)
		word.text[i] = (char)tolower(text.p[i]);
	return word;
}

static bool build_named(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	const json_t *member = lg_member(object, field->name, build->error);
	struct lg_word name = lg_word_of(member);
	struct lg_buf cause = { 0 };

	if (member == NULL)
		return false;
	if (json_is_number(member))
		return build_number(build, &(struct lg_field){ field->name, .size = 1, .max = 255 },
				    object);
	for (int64_t value = field->min; value <= field->max; value++) {
		if (strcmp(name.text, field->names[value - field->min]) == 0) {
			lg_put_u8(build->out, (uint8_t)value);
			return true;
		}
	}
	for (int64_t i = 0; i <= field->max - field->min; i++)
		lg_put_format(&cause, "%s %s", i == 0 ? "must be one of" : ",", field->names[i]);
	lg_build_refuse(build, field->name, lg_buf_text(&cause));
	lg_buf_free(&cause);
	return false;
}

const struct lg_field_type lg_field_named = { show_named, build_named, "named" };

bool lg_build_hex(struct lg_build *build, const char *name, const json_t *object)
{
	const json_t *member = lg_member(object, name, build->error);

	if (member == NULL)
		return false;
	if (!json_is_string(member))
		return lg_build_refuse(build, name, "must be a string of hex digits");
	struct lg_span text = lg_trim((struct lg_span){ (const uint8_t *)json_string_value(member),
							json_string_length(member) });

	return lg_hex_parse(text, lg_buf_extend(build->out, text.len / 2), text.len / 2) ||
	       lg_build_refuse(build, name, "must be hex digits, two for each byte");
}

static void show_hex(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, field->size);

	lg_display_hex(walk->display, field->name, bytes, bytes);
}

static bool build_hex(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	return lg_member_hex(object, field->name, lg_buf_extend(build->out, field->size),
			     field->size, build->error);
}

const struct lg_field_type lg_field_hex = { show_hex, build_hex, "hex" };

static void show_rest(struct lg_walk *walk, const struct lg_field *field)
{
	lg_display_rest(walk->display, field->name, lg_read_span(&walk->in, walk->in.rest.len));
}

static bool build_rest(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	return lg_build_hex(build, field->name, object);
}

const struct lg_field_type lg_field_rest = { show_rest, build_rest, "rest" };

static struct lg_span read_counted(struct lg_walk *walk)
{
	struct lg_span length = lg_read_span(&walk->in, 2);

	lg_display_structure(walk->display, "length", length);
	return lg_read_span(&walk->in, lg_load_be(length.p, length.len));
}

/* Fills in the u16 length that stands before `start`. */
static bool end_counted(struct lg_build *build, const char *name, size_t start)
{
	size_t len = build->out->len - start;

	lg_store_be(build->out->p + start - 2, 2, len);
	return len <= UINT16_MAX || lg_build_refuse(build, name, "is longer than 65535 bytes");
}

static void show_counted(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = read_counted(walk);

	lg_display_hex(walk->display, field->name, bytes, bytes);
}

static bool build_counted(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	lg_put_u16(build->out, 0);
	size_t start = build->out->len;

	return lg_build_hex(build, field->name, object) && end_counted(build, field->name, start);
}

const struct lg_field_type lg_field_counted = { show_counted, build_counted, "counted" };

static void show_address(struct lg_walk *walk, const struct lg_field *field)
{
	bool is_legacy = walk->in.rest.p[0] == LG_ADDRESS_LEGACY;
	struct lg_span bytes = lg_read_span(
		&walk->in, 1 + (is_legacy ? LG_LEGACY_ADDRESS_SIZE : sizeof(struct lg_key)));

	if (!is_legacy) {
		lg_display_hex(walk->display, field->name, lg_span_after(bytes, 1), bytes);
		return;
	}
	struct lg_address address = lg_legacy_address(bytes.p + 1);

	lg_display_text(walk->display, field->name, lg_span_text(lg_address_text(&address).text),
			bytes);
}

static bool build_address(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	struct lg_address address;

	if (!lg_member_address(object, field->name, &address, build->error))
		return false;
	lg_put_span(build->out, lg_address_span(&address));
	return true;
}

const struct lg_field_type lg_field_address = { show_address, build_address, "address" };

static size_t sec1_size(uint8_t first)
{
	return first == 4 ? 65 : 33;
}

static void show_sec1_key(struct lg_walk *walk, const struct lg_field *field)
{
	show_hex(walk, &(struct lg_field){ field->name, .size = sec1_size(walk->in.rest.p[0]) });
}

static bool build_sec1_key(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	size_t start = build->out->len;

	return lg_build_hex(build, field->name, object) &&
	       ((build->out->len > start &&
		 build->out->len - start == sec1_size(build->out->p[start])) ||
		lg_build_refuse(build, field->name, "must be 33 bytes, or 65 if the first is 04"));
}

const struct lg_field_type lg_field_sec1_key = { show_sec1_key, build_sec1_key, "sec1_key" };

static void display_foreign(struct lg_display *display, const char *name, struct lg_span text,
			    struct lg_span bytes)
{
	if (display->form != LG_DISPLAY_JSON ||
	    (lg_utf8_valid(text) && !memchr(text.p, 0, text.len))) {
		lg_display_text(display, name, text, bytes);
		return;
	}
	char *hex_name = lg_format("%sHex", name);

	lg_display_hex(display, hex_name, text, bytes);
	free(hex_name);
}

static bool build_foreign(struct lg_build *build, const char *name, json_t *object)
{
	const json_t *text = json_object_get(object, name);

	if (text != NULL) {
		lg_put(build->out, json_string_value(text), json_string_length(text));
		return json_is_string(text) || lg_build_refuse(build, name, "must be a string");
	}
	char *hex_name = lg_format("%sHex", name);
	bool built =
		lg_build_hex(build, json_object_get(object, hex_name) ? hex_name : name, object);

	json_object_del(object, hex_name);
	free(hex_name);
	return built;
}

static void show_text(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span text =
		field->size > 0 ? read_counted(walk) : lg_read_span(&walk->in, walk->in.rest.len);

	display_foreign(walk->display, field->name, text, text);
}

static bool build_text(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	lg_put_zeros(build->out, field->size);
	size_t start = build->out->len;

	return build_foreign(build, field->name, object) &&
	       (field->size == 0 || end_counted(build, field->name, start));
}

const struct lg_field_type lg_field_text = { show_text, build_text, "text" };

static void show_terminated_text(struct lg_walk *walk, const struct lg_field *field)
{
	size_t len = strlen((const char *)walk->in.rest.p);
	struct lg_span bytes = lg_read_span(&walk->in, len + 1);

	display_foreign(walk->display, field->name, (struct lg_span){ bytes.p, len }, bytes);
}

static bool build_terminated_text(struct lg_build *build, const struct lg_field *field,
				  json_t *object)
{
	bool built = build_foreign(build, field->name, object);

	lg_put_u8(build->out, 0);
	return built;
}

const struct lg_field_type lg_field_terminated_text = { show_terminated_text, build_terminated_text,
							"terminated_text" };

static void show_flag(struct lg_walk *walk, const struct lg_field *field)
{
	lg_display_literal(walk->display, field->name,
			   walk->in.rest.p[0] & field->max ? "true" : "false", LG_DERIVED);
}

static bool build_flag(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	const json_t *flag = lg_member(object, field->name, build->error);

	if (json_is_true(flag))
		build->flags |= (uint8_t)field->max;
	return flag != NULL && (json_is_boolean(flag) ||
				lg_build_refuse(build, field->name, "must be true or false"));
}

const struct lg_field_type lg_field_flag = { show_flag, build_flag, "flag" };

static void show_reserved(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, field->size);
	uint8_t copy[16] = { 0 };
	struct lg_span reserved = { copy, bytes.len };

	memcpy(copy, bytes.p, bytes.len);
	copy[0] &= (uint8_t)~field->max;
	if (lg_span_is_zero(reserved))
		lg_display_structure(walk->display, field->max ? "flags, reserved" : "reserved",
				     bytes);
	else
		lg_display_hex(walk->display, field->name, reserved, bytes);
}

static bool build_reserved(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	size_t start = build->out->len;

	if (json_object_get(object, field->name) == NULL)
		lg_put_zeros(build->out, field->size);
	else if (!build_hex(build, field, object))
		return false;
	build->out->p[start] = (uint8_t)((build->out->p[start] & ~field->max) | build->flags);
	build->flags = 0;
	return true;
}

const struct lg_field_type lg_field_reserved = { show_reserved, build_reserved, "reserved" };

static void show_derived(struct lg_walk *walk, const struct lg_field *field)
{
	field->derive(walk->display, field->name, walk->in.rest);
}

static bool build_nothing(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	(void)build, (void)field, (void)object;
	return true;
}

const struct lg_field_type lg_field_derived = { show_derived, build_nothing, "derived" };

void lg_fields_show(struct lg_walk *walk, const struct lg_field *fields)
{
	for (; fields->type != NULL; fields++)
		fields->type->show(walk, fields);
}

static bool is_used_later(const struct lg_field *field)
{
	for (const struct lg_field *later = field + 1; later->type != NULL; later++)
		if (later->type == &lg_field_list && strcmp(later->name, field->name) == 0)
			return true;
	return false;
}

bool lg_fields_build(struct lg_build *build, const struct lg_field *fields, json_t *object)
{
	for (; fields->type != NULL; fields++) {
		if (!fields->type->build(build, fields, object))
			return false;
		if (fields->name != NULL && !is_used_later(fields))
			json_object_del(object, fields->name);
	}
	return true;
}

void lg_build_note_stray(struct lg_build *build, json_t *object)
{
	/* ledger-decode adds these members, which are no part of a frame's bytes. */
	static const char *const remarks[] = { "type", "mark", "in", "height", "faults" };

	for (size_t i = 0; i < LG_COUNT(remarks) && json_object_size(object) > 0; i++)
		json_object_del(object, remarks[i]);
	if (json_object_size(object) > 0 && build->stray->len == 0)
		lg_put_text(build->stray, json_object_iter_key(json_object_iter(object)));
}

static void show_tag(struct lg_walk *walk, const struct lg_field *field)
{
	(void)field;
	lg_display_structure(walk->display, "kind", lg_read_span(&walk->in, 1));
}

static bool build_tag(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	(void)object;
	lg_put_u8(build->out, (uint8_t)field->min);
	return true;
}

const struct lg_field_type lg_field_tag = { show_tag, build_tag, "tag" };

static void show_group(struct lg_walk *walk, const struct lg_field *field)
{
	lg_fields_show(walk, field->fields);
}

static bool build_group(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	return lg_fields_build(build, field->fields, object);
}

const struct lg_field_type lg_field_group = { show_group, build_group, "group" };

static void show_sized(struct lg_walk *walk, const struct lg_field *field)
{
	lg_display_structure(walk->display, "length", lg_read_span(&walk->in, 4));
	show_group(walk, field);
}

static bool build_sized(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	size_t begun = lg_length_begin(build->out);
	bool built = build_group(build, field, object);

	lg_length_end(build->out, begun);
	return built;
}

const struct lg_field_type lg_field_sized = { show_sized, build_sized, "sized" };

static void show_object(struct lg_walk *walk, const struct lg_field *field)
{
	lg_display_object(walk->display, field->name);
	show_group(walk, field);
	lg_display_object_end(walk->display);
}

static bool build_object(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	json_t *inner = lg_member(object, field->name, build->error);

	if (inner == NULL)
		return false;
	if (!(json_is_object(inner) ? build_group(build, field, inner)
				    : lg_fail(build->error, LG_EINVALID, "must be an object")))
		return lg_fail_in_member(build->error, field->name);
	lg_build_note_stray(build, inner);
	return true;
}

const struct lg_field_type lg_field_object = { show_object, build_object, "object" };

static void show_choice(struct lg_walk *walk, const struct lg_field *field)
{
	const struct lg_field *chosen = &field->fields[walk->in.rest.p[0] - field->min];

	show_named(walk, field);
	show_group(walk, chosen);
}

static bool build_choice(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	if (!build_named(build, field, object))
		return false;
	int64_t value = build->out->p[build->out->len - 1];

	if (value < field->min || value > field->max)
		return lg_fail(build->error, LG_EINVALID, "member \"%s\": there is no such %s",
			       field->name, field->name);
	return build_group(build, &field->fields[value - field->min], object);
}

const struct lg_field_type lg_field_choice = { show_choice, build_choice, "choice" };

static void show_count(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, 2);
	(void)field;

	walk->count = lg_load_be(bytes.p, bytes.len);
	lg_display_structure(walk->display, "count", bytes);
}

static bool build_count(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	json_t *list = lg_member_array(object, field->name, (size_t)field->max, build->error);

	lg_put_u16(build->out, (uint16_t)json_array_size(list));
	return list != NULL;
}

const struct lg_field_type lg_field_count = { show_count, build_count, "count" };

static void show_list(struct lg_walk *walk, const struct lg_field *field)
{
	size_t count = walk->count;

	lg_display_list(walk->display, field->name, count);
	while (count-- > 0)
		show_group(walk, field);
	lg_display_list_end(walk->display);
}

static bool build_list(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	const json_t *list = json_object_get(object, field->name);

	for (size_t i = 0; i < json_array_size(list); i++)
		if (!build_group(build, field, json_array_get(list, i)))
			return lg_fail_in(build->error, "member \"%s\"[%zu]", field->name, i);
	return true;
}

const struct lg_field_type lg_field_list = { show_list, build_list, "list" };

static bool build_digest(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	(void)field, (void)object;
	build->digest_at = build->out->len;
	lg_put_zeros(build->out, sizeof(struct lg_hash));
	return true;
}

const struct lg_field_type lg_field_digest = { show_hex, build_digest, "hex" };

static bool build_digested(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	size_t start = build->out->len;

	if (!build_object(build, field, object))
		return false;
	struct lg_hash hash = lg_hash_of(lg_span_after(lg_buf_span(build->out), start));

	memcpy(build->out->p + build->digest_at, &hash, sizeof hash);
	return true;
}

const struct lg_field_type lg_field_digested = { show_object, build_digested, "object" };
