#include "base/json.h"

#include "base/text.h"

static void begin_value(struct lg_json *json, const char *name)
{
	if (json->needs_comma)
		lg_put_u8(json->out, ',');
	json->needs_comma = true;
	if (name != NULL) {
		lg_put_u8(json->out, '"');
		lg_put_text(json->out, name);
		lg_put(json->out, "\":", 2);
	}
}

static void punctuate(struct lg_json *json, uint8_t mark, bool needs_comma)
{
	lg_put_u8(json->out, mark);
	json->needs_comma = needs_comma;
}

void lg_json_object(struct lg_json *json, const char *name)
{
	begin_value(json, name);
	punctuate(json, '{', false);
}

void lg_json_object_end(struct lg_json *json)
{
	punctuate(json, '}', true);
}

void lg_json_array(struct lg_json *json, const char *name)
{
	begin_value(json, name);
	punctuate(json, '[', false);
}

void lg_json_array_end(struct lg_json *json)
{
	punctuate(json, ']', true);
}

void lg_json_newline(struct lg_json *json)
{
	punctuate(json, '\n', false);
}

void lg_json_text(struct lg_json *json, const char *name, struct lg_span text)
{
	begin_value(json, name);
	lg_put_u8(json->out, '"');
	while (text.len > 0) {
		uint32_t character;
		size_t len = lg_utf8_next(text, &character);

		if (len == 0)
			lg_put_text(json->out, "\\ufffd");
		else if (lg_is_control(character))
			lg_put_format(json->out, "\\u%04x", character);
		else if (character == '"' || character == '\\')
			lg_put_format(json->out, "\\%c", text.p[0]);
		else
			lg_put(json->out, text.p, len);
		text = lg_span_after(text, LG_MAX(len, 1));
	}
	lg_put_u8(json->out, '"');
}

void lg_json_string(struct lg_json *json, const char *name, const char *text)
{
	lg_json_text(json, name, lg_span_text(text));
}

void lg_json_hex(struct lg_json *json, const char *name, struct lg_span bytes)
{
	begin_value(json, name);
	lg_put_u8(json->out, '"');
	lg_put_hex(json->out, bytes);
	lg_put_u8(json->out, '"');
}

void lg_json_int(struct lg_json *json, const char *name, int64_t value)
{
	begin_value(json, name);
	lg_put_format(json->out, "%" PRId64, value);
}

void lg_json_uint(struct lg_json *json, const char *name, uint64_t value)
{
	begin_value(json, name);
	lg_put_format(json->out, "%" PRIu64, value);
}

void lg_json_bool(struct lg_json *json, const char *name, bool value)
{
	lg_json_raw(json, name, value ? "true" : "false");
}

void lg_json_raw(struct lg_json *json, const char *name, const char *literal)
{
	begin_value(json, name);
	lg_put_text(json->out, literal);
}
