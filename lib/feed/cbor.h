/*
 * The CBOR of feeds: deterministic (RFC 8949, 4.2.1), with no tags and only text for keys. What
 * departs from that is refused, never repaired, so a value has one encoding and one hash.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define LG_CBOR_MAX_DEPTH 32

enum lg_cbor_kind {
	LG_CBOR_NOTHING, /* what a reader yields once it has failed */
	LG_CBOR_UINT,
	LG_CBOR_NEGATIVE, /* -1 - number */
	LG_CBOR_BYTES,
	LG_CBOR_TEXT,
	LG_CBOR_ARRAY, /* `number` items follow */
	LG_CBOR_MAP,   /* `number` pairs follow */
	LG_CBOR_BOOL,
	LG_CBOR_NULL,
	LG_CBOR_FLOAT,
};

struct lg_cbor_item {
	enum lg_cbor_kind kind;
	uint64_t number;
	struct lg_span bytes; /* of a string, in place */
	double real;
};

/* After its first fault a reader yields zeros and remembers, so that callers check once. */
struct lg_cbor {
	struct lg_span rest;
	const uint8_t *start, *last_item;
	struct lg_error *error; /* takes that fault, with its offset; may be NULL */
	bool failed;
};

struct lg_cbor lg_cbor_reader(struct lg_span bytes, struct lg_error *error);
/* Fails the reader, with the offset of the item that was read last. */
void lg_cbor_refuse(struct lg_cbor *reader, const char *format, ...) LG_PRINTF(2);
/* True if no read has failed and no bytes are left. */
LG_MUST_USE bool lg_cbor_finish(struct lg_cbor *reader);

struct lg_cbor_item lg_cbor_next(struct lg_cbor *reader);
/* Checks the next value with all that it holds, and returns its encoding. */
struct lg_span lg_cbor_value(struct lg_cbor *reader);
/* Takes a null if that is next. */
bool lg_cbor_null(struct lg_cbor *reader);

/* Each refuses another kind, or a value or length out of range, and calls it `what`. */
uint64_t lg_cbor_uint(struct lg_cbor *reader, uint64_t min, uint64_t max, const char *what);
size_t lg_cbor_array(struct lg_cbor *reader, size_t min, size_t max, const char *what);
struct lg_span lg_cbor_bytes(struct lg_cbor *reader, size_t min, size_t max, const char *what);
struct lg_span lg_cbor_text(struct lg_cbor *reader, size_t min, size_t max, const char *what);
/* A byte string of exactly `len` bytes. */
void lg_cbor_into(struct lg_cbor *reader, void *out, size_t len, const char *what);

/* A reader of one member of a map that was checked before. It has failed if there is none. */
struct lg_cbor lg_cbor_member(struct lg_span map, const char *name, struct lg_error *error);

void lg_put_cbor_uint(struct lg_buf *buf, uint64_t value);
void lg_put_cbor_int(struct lg_buf *buf, int64_t value);
void lg_put_cbor_bytes(struct lg_buf *buf, struct lg_span bytes);
void lg_put_cbor_text(struct lg_buf *buf, struct lg_span text);
void lg_put_cbor_array(struct lg_buf *buf, size_t count);
void lg_put_cbor_bool(struct lg_buf *buf, bool value);
void lg_put_cbor_null(struct lg_buf *buf);
/* A finite value, in the shortest width that keeps it. */
void lg_put_cbor_float(struct lg_buf *buf, double value);

/* A map whose members may be added in any order. Zeroed, it is empty. */
struct lg_cbor_map {
	struct lg_buf *members;
	size_t count, capacity;
};

/* Returns where to write the value, until the next member is added. Keys must differ. */
struct lg_buf *lg_cbor_map_add(struct lg_cbor_map *map, const char *key);
/* Also frees the map. */
void lg_put_cbor_map(struct lg_buf *buf, struct lg_cbor_map *map);
