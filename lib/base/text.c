#include "base/text.h"

#include <assert.h>
#include <sodium.h>

void lg_put_hex(struct lg_buf *buf, struct lg_span bytes)
{
	size_t size = 2 * bytes.len + 1;

	if (bytes.len == 0)
		return;
	sodium_bin2hex((char *)lg_buf_extend(buf, size), size, bytes.p, bytes.len);
	buf->len--;
}

bool lg_hex_parse(struct lg_span text, void *out, size_t len)
{
	if (text.len != 2 * len)
		return false;
	return len == 0 ||
	       sodium_hex2bin(out, len, (const char *)text.p, text.len, NULL, NULL, NULL) == 0;
}

struct lg_hex lg_hex(struct lg_span bytes)
{
	struct lg_hex hex;

	assert(2 * bytes.len < sizeof hex.text);
	sodium_bin2hex(hex.text, sizeof hex.text, bytes.p, bytes.len);
	return hex;
}

size_t lg_utf8_next(struct lg_span text, uint32_t *character)
{
	static const uint32_t min_of_length[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (text.len == 0)
		return 0;
	uint32_t value = text.p[0];
	size_t len = value < 0x80 ? 1 : value < 0xc0 ? 0 : value < 0xe0 ? 2 : value < 0xf0 ? 3 : 4;

	if (len == 0 || len > text.len || value > 0xf4)
		return 0;
	if (len > 1)
		value &= 0x7fu >> len;
	for (size_t i = 1; i < len; i++) {
		if ((text.p[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (text.p[i] & 0x3fu);
	}
	if (value < min_of_length[len] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*character = value;
	return len;
}

bool lg_utf8_valid(struct lg_span text)
{
	uint32_t character;
	size_t len;

	while ((len = lg_utf8_next(text, &character)) > 0)
		text = lg_span_after(text, len);
	return text.len == 0;
}

bool lg_is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Copies the characters at the front of *text that need no escape. False if that was all of it. */
static bool put_plain(struct lg_buf *buf, struct lg_span *text, bool in_json)
{
	uint32_t character;
	size_t plain = 0, len;

	while ((len = lg_utf8_next(lg_span_after(*text, plain), &character)) > 0 &&
	       !lg_is_control(character) && !(in_json && (character == '"' || character == '\\')))
		plain += len;
	lg_put(buf, text->p, plain);
	*text = lg_span_after(*text, plain);
	return text->len > 0;
}

void lg_put_escaped(struct lg_buf *buf, struct lg_span text)
{
	for (; put_plain(buf, &text, false); text = lg_span_after(text, 1))
		lg_put_format(buf, "\\x%02x", text.p[0]);
}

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
	while (put_plain(json->out, &text, true)) {
		uint32_t character;
		size_t len = lg_utf8_next(text, &character);

		if (len == 0)
			lg_put_text(json->out, "\\ufffd");
		else if (lg_is_control(character))
			lg_put_format(json->out, "\\u%04x", character);
		else
			lg_put_format(json->out, "\\%c", text.p[0]);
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
