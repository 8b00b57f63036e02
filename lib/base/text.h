/*
 * Bytes as text: hex, UTF-8, and JSON. Text from a peer or a user passes through lg_put_escaped or
 * lg_json_text before it is shown, so that it cannot act on a terminal or break a line.
 */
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

/*
 * Writes compact JSON into a buffer. Each call takes the member's name, which must need no
 * escaping, or NULL for a value in an array or at the top.
 */

/* Start one as { .out = &buf }. */
struct lg_json {
	struct lg_buf *out;
	bool needs_comma;
};

void lg_json_object(struct lg_json *json, const char *name);
void lg_json_object_end(struct lg_json *json);
void lg_json_array(struct lg_json *json, const char *name);
void lg_json_array_end(struct lg_json *json);
/* Ends a line of JSON Lines. */
void lg_json_newline(struct lg_json *json);

/* Control characters are escaped, and broken UTF-8 becomes U+FFFD. */
void lg_json_text(struct lg_json *json, const char *name, struct lg_span text);
void lg_json_string(struct lg_json *json, const char *name, const char *text);
void lg_json_hex(struct lg_json *json, const char *name, struct lg_span bytes);
void lg_json_int(struct lg_json *json, const char *name, int64_t value);
void lg_json_uint(struct lg_json *json, const char *name, uint64_t value);
void lg_json_bool(struct lg_json *json, const char *name, bool value);
/* `literal` must be JSON already: null, or a number with a fraction. */
void lg_json_raw(struct lg_json *json, const char *name, const char *literal);
