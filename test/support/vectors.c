#include "support/vectors.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "support/unit.h"

struct lg_buf vector_file(const char *path)
{
	char *full_path = lg_format("test/data/%s", path);
	FILE *file = fopen(full_path, "rb");
	struct lg_buf content = { 0 };
	uint8_t chunk[4096];

	free(full_path);
	if (file == NULL) {
		fail_msg("cannot open test/data/%s", path);
		return content;
	}
	for (size_t len; (len = fread(chunk, 1, sizeof chunk, file)) > 0;)
		lg_put(&content, chunk, len);
	fclose(file);
	return content;
}

json_t *vector_json(const char *path)
{
	struct lg_buf text = vector_file(path);
	json_t *json = json_loadb((const char *)text.p, text.len, 0, NULL);

	lg_buf_free(&text);
	assert_non_null(json);
	return json;
}

static json_t *member(const json_t *object, const char *name)
{
	json_t *value = name != NULL ? json_object_get(object, name) : (json_t *)object;

	if (value == NULL)
		fail_msg("the vector has no member %s", name != NULL ? name : "here");
	return value;
}

const char *vector_text(const json_t *object, const char *name)
{
	const char *text = json_string_value(member(object, name));

	assert_non_null(text);
	return text;
}

int64_t vector_int(const json_t *object, const char *name)
{
	const json_t *value = member(object, name);

	return json_is_integer(value) ? json_integer_value(value)
				      : strtoll(vector_text(value, NULL), NULL, 10);
}

struct lg_buf vector_bytes(const json_t *object, const char *name)
{
	size_t len = strlen(vector_text(object, name)) / 2;
	struct lg_buf bytes = { 0 };

	vector_fill(object, name, lg_buf_extend(&bytes, len), len);
	return bytes;
}

void vector_fill(const json_t *object, const char *name, void *out, size_t len)
{
	assert_true(lg_hex_parse(lg_span_text(vector_text(object, name)), out, len));
}

const char *vector_verdict(const json_t *object, const char *name)
{
	return json_is_null(member(object, name)) ? "valid" : vector_text(object, name);
}

json_t *vector_array(const json_t *object, const char *name)
{
	json_t *array = member(object, name);

	assert_true(json_array_size(array) > 0);
	return array;
}

void assert_vector_bytes(const json_t *object, const char *name, struct lg_span actual)
{
	struct lg_buf hex = { 0 };

	lg_put_hex(&hex, actual);
	assert_string_equal(lg_buf_text(&hex), vector_text(object, name));
	lg_buf_free(&hex);
}
