/* Reading the vectors in test/data/. Whatever is missing or malformed fails the running test. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

/* Paths are below test/data/. The caller frees the buffer, or releases the JSON. */
struct lg_buf vector_file(const char *path);
json_t *vector_json(const char *path);

/* These read a member of `object`, or with NULL for `name` the value itself. */
const char *vector_text(const json_t *object, const char *name);
/* A number, or a decimal string. */
int64_t vector_int(const json_t *object, const char *name);
/* Hex, as bytes that the caller frees. */
struct lg_buf vector_bytes(const json_t *object, const char *name);
/* Hex of exactly `len` bytes. */
void vector_fill(const json_t *object, const char *name, void *out, size_t len);
/* A rule's name, where null reads as "valid". */
const char *vector_verdict(const json_t *object, const char *name);
/* An array that is not empty, so that a loop over it tests something. */
json_t *vector_array(const json_t *object, const char *name);

void assert_vector_bytes(const json_t *object, const char *name, struct lg_span actual);
