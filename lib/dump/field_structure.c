#include "crypto/hash.h"
#include "dump/field.h"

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
	/* What ledger-decode says of where it found a thing, and of what it thinks of it. */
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
	lg_put_u8(build->out, (uint8_t)field->least);
	return true;
}

const struct lg_field_type lg_field_tag = { show_tag, build_tag };

static void show_group(struct lg_walk *walk, const struct lg_field *field)
{
	lg_fields_show(walk, field->fields);
}

static bool build_group(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	return lg_fields_build(build, field->fields, object);
}

const struct lg_field_type lg_field_group = { show_group, build_group };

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

const struct lg_field_type lg_field_sized = { show_sized, build_sized };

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

const struct lg_field_type lg_field_object = { show_object, build_object };

static void show_choice(struct lg_walk *walk, const struct lg_field *field)
{
	const struct lg_field *chosen = &field->fields[walk->in.rest.p[0] - field->least];

	lg_field_named.show(walk, field);
	show_group(walk, chosen);
}

static bool build_choice(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	if (!lg_field_named.build(build, field, object))
		return false;
	int64_t value = build->out->p[build->out->len - 1];

	if (value < field->least || value > field->most)
		return lg_fail(build->error, LG_EINVALID, "member \"%s\": there is no such %s",
			       field->name, field->name);
	return build_group(build, &field->fields[value - field->least], object);
}

const struct lg_field_type lg_field_choice = { show_choice, build_choice };

static void show_count(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, 2);
	(void)field;

	walk->count = lg_load_be(bytes.p, bytes.len);
	lg_display_structure(walk->display, "count", bytes);
}

static bool build_count(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	json_t *list = lg_member_array(object, field->name, (size_t)field->most, build->error);

	lg_put_u16(build->out, (uint16_t)json_array_size(list));
	return list != NULL;
}

const struct lg_field_type lg_field_count = { show_count, build_count };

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

const struct lg_field_type lg_field_list = { show_list, build_list };

static void show_digest(struct lg_walk *walk, const struct lg_field *field)
{
	struct lg_span bytes = lg_read_span(&walk->in, sizeof(struct lg_hash));

	lg_display_hex(walk->display, field->name, bytes, bytes);
}

static bool build_digest(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	(void)field, (void)object;
	build->digest_at = build->out->len;
	lg_put_zeros(build->out, sizeof(struct lg_hash));
	return true;
}

const struct lg_field_type lg_field_digest = { show_digest, build_digest };

static bool build_digested(struct lg_build *build, const struct lg_field *field, json_t *object)
{
	size_t start = build->out->len;

	if (!build_object(build, field, object))
		return false;
	struct lg_hash hash = lg_hash_of(lg_span_after(lg_buf_span(build->out), start));

	memcpy(build->out->p + build->digest_at, &hash, sizeof hash);
	return true;
}

const struct lg_field_type lg_field_digested = { show_object, build_digested };
