/* Bytes as text: hex, and foreign text made safe to show. */
#pragma once

#include "base/bytes.h"

/* Lower case. */
void lg_put_hex(struct lg_buf *buf, struct lg_span bytes);

/* Takes either case. False unless `text` is exactly 2 * len hex digits. */
LG_MUST_USE bool lg_hex_parse(struct lg_span text, void *out, size_t len);

/* Hex of up to 64 bytes, for a message: printf("%s", LG_HEX(hash)). */
struct lg_hex {
	char text[129];
};
struct lg_hex lg_hex(struct lg_span bytes);
#define LG_HEX(object) (lg_hex(LG_SPAN_OF(object)).text)
/* The first four bytes, enough to tell hashes or keys apart in a log. */
#define LG_HEX_SHORT(object) (lg_hex((struct lg_span){ (const uint8_t *)&(object), 4 }).text)

/* The length of the well-formed UTF-8 character at the front of `text`, or 0. */
size_t lg_utf8_next(struct lg_span text, uint32_t *character);
bool lg_utf8_valid(struct lg_span text);

/* Whether a terminal would act on the character, or reorder or break the line for it. */
bool lg_is_control(uint32_t character);

/* Writes `text` with control characters and broken UTF-8 as \xNN. */
void lg_put_escaped(struct lg_buf *buf, struct lg_span text);
