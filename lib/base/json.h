/*
 * Writes compact JSON into a buffer. Each call takes the member's name, which must need no
 * escaping, or NULL for a value in an array or at the top.
 */
#pragma once

#include "base/bytes.h"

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
