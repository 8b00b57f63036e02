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
	static const uint32_t least_of_length[] = { 0, 0, 0x80, 0x800, 0x10000 };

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
	if (value < least_of_length[len] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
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

void lg_put_escaped(struct lg_buf *buf, struct lg_span text)
{
	while (text.len > 0) {
		uint32_t character;
		size_t len = lg_utf8_next(text, &character);

		if (len > 0 && !lg_is_control(character)) {
			lg_put(buf, text.p, len);
		} else {
			lg_put_format(buf, "\\x%02x", text.p[0]);
			len = 1;
		}
		text = lg_span_after(text, len);
	}
}
