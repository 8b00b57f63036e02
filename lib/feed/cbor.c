/*
 * Writes and reads deterministic CBOR through libcbor's streaming calls, which allocate nothing.
 * libcbor accepts any encoding of a value, so the check of the canonical form is ours.
 */
#include "feed/cbor.h"

#include <cbor.h>
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

#define LONGEST_HEAD 9

#define HALF_HEAD 0xf9
#define HALF_SIGN 0x8000
#define HALF_MAX 65504.0
#define HALF_FRACTION_BITS 10
#define HALF_MIN_EXPONENT (-14)

/* libcbor's encoders for a head all have this shape. */
#define PUT_HEAD(buf, encode, value)                                                               \
	do {                                                                                       \
		uint8_t head[LONGEST_HEAD];                                                        \
                                                                                                   \
		lg_put((buf), head, encode((value), head, sizeof head));                           \
	} while (false)

/* Writing */

void lg_put_cbor_uint(struct lg_buf *buf, uint64_t value)
{
	PUT_HEAD(buf, cbor_encode_uint, value);
}

void lg_put_cbor_int(struct lg_buf *buf, int64_t value)
{
	if (value >= 0)
		lg_put_cbor_uint(buf, (uint64_t)value);
	else
		PUT_HEAD(buf, cbor_encode_negint, (uint64_t)(-1 - value));
}

void lg_put_cbor_bytes(struct lg_buf *buf, struct lg_span bytes)
{
	PUT_HEAD(buf, cbor_encode_bytestring_start, bytes.len);
	lg_put_span(buf, bytes);
}

void lg_put_cbor_text(struct lg_buf *buf, struct lg_span text)
{
	PUT_HEAD(buf, cbor_encode_string_start, text.len);
	lg_put_span(buf, text);
}

void lg_put_cbor_array(struct lg_buf *buf, size_t count)
{
	PUT_HEAD(buf, cbor_encode_array_start, count);
}

void lg_put_cbor_bool(struct lg_buf *buf, bool value)
{
	PUT_HEAD(buf, cbor_encode_bool, value);
}

void lg_put_cbor_null(struct lg_buf *buf)
{
	uint8_t head[LONGEST_HEAD];

	lg_put(buf, head, cbor_encode_null(head, sizeof head));
}

/* False if 16 bits would round the value. libcbor's own encoder loses subnormal ones. */
static bool to_half(double value, uint16_t *bits)
{
	double size = fabs(value);

	if (size > HALF_MAX)
		return false;

	int exponent = size > 0 ? LG_MAX(ilogb(size), HALF_MIN_EXPONENT) : HALF_MIN_EXPONENT;
	double digits = ldexp(size, HALF_FRACTION_BITS - exponent);

	/* The leading one of a normal value carries into the exponent, and so gives its bias. */
	*bits = (uint16_t)(((exponent - HALF_MIN_EXPONENT) << HALF_FRACTION_BITS) + (int)digits +
			   (signbit(value) ? HALF_SIGN : 0));
	return digits == floor(digits);
}

static bool fits_single(double value)
{
	return fabs(value) <= FLT_MAX && (double)(float)value == value;
}

static size_t float_size(double value)
{
	uint16_t half;

	if (to_half(value, &half))
		return 1 + sizeof half;
	return 1 + (fits_single(value) ? sizeof(float) : sizeof(double));
}

void lg_put_cbor_float(struct lg_buf *buf, double value)
{
	uint16_t half;

	if (to_half(value, &half)) {
		lg_put_u8(buf, HALF_HEAD);
		lg_put_u16(buf, half);
	} else if (fits_single(value)) {
		PUT_HEAD(buf, cbor_encode_single, (float)value);
	} else {
		PUT_HEAD(buf, cbor_encode_double, value);
	}
}

struct lg_buf *lg_cbor_map_add(struct lg_cbor_map *map, const char *key)
{
	LG_GROW(map->members, map->capacity, map->count + 1);

	struct lg_buf *member = &map->members[map->count++];

	*member = (struct lg_buf){ 0 };
	lg_put_cbor_text(member, lg_span_text(key));
	return member;
}

/* No encoded key begins with another, so the keys alone decide. */
static int compare_members(const void *left, const void *right)
{
	const struct lg_buf *a = left, *b = right;

	return memcmp(a->p, b->p, LG_MIN(a->len, b->len));
}

void lg_put_cbor_map(struct lg_buf *buf, struct lg_cbor_map *map)
{
	PUT_HEAD(buf, cbor_encode_map_start, map->count);
	if (map->count > 1)
		qsort(map->members, map->count, sizeof *map->members, compare_members);
	for (size_t i = 0; i < map->count; i++) {
		lg_put_span(buf, lg_buf_span(&map->members[i]));
		lg_buf_free(&map->members[i]);
	}
	free(map->members);
	*map = (struct lg_cbor_map){ 0 };
}

/* Reading. libcbor reports each item to a callback; a forbidden kind stays LG_CBOR_NOTHING. */

static void found(void *item, enum lg_cbor_kind kind, uint64_t number)
{
	*(struct lg_cbor_item *)item = (struct lg_cbor_item){ .kind = kind, .number = number };
}

#define ON_NUMBER(name, type, kind)                                                                \
	static void name(void *item, type number)                                                  \
	{                                                                                          \
		found(item, kind, number);                                                         \
	}

ON_NUMBER(on_uint8, uint8_t, LG_CBOR_UINT)
ON_NUMBER(on_uint16, uint16_t, LG_CBOR_UINT)
ON_NUMBER(on_uint32, uint32_t, LG_CBOR_UINT)
ON_NUMBER(on_uint64, uint64_t, LG_CBOR_UINT)
ON_NUMBER(on_negative8, uint8_t, LG_CBOR_NEGATIVE)
ON_NUMBER(on_negative16, uint16_t, LG_CBOR_NEGATIVE)
ON_NUMBER(on_negative32, uint32_t, LG_CBOR_NEGATIVE)
ON_NUMBER(on_negative64, uint64_t, LG_CBOR_NEGATIVE)
ON_NUMBER(on_array, size_t, LG_CBOR_ARRAY)
ON_NUMBER(on_map, size_t, LG_CBOR_MAP)
ON_NUMBER(on_bool, bool, LG_CBOR_BOOL)

static void on_bytes(void *item, cbor_data bytes, size_t len)
{
	*(struct lg_cbor_item *)item = (struct lg_cbor_item){ .kind = LG_CBOR_BYTES,
							      .number = len,
							      .bytes = { bytes, len } };
}

static void on_text(void *item, cbor_data bytes, size_t len)
{
	on_bytes(item, bytes, len);
	((struct lg_cbor_item *)item)->kind = LG_CBOR_TEXT;
}

static void on_null(void *item)
{
	found(item, LG_CBOR_NULL, 0);
}

static void on_double(void *item, double real)
{
	*(struct lg_cbor_item *)item = (struct lg_cbor_item){ .kind = LG_CBOR_FLOAT, .real = real };
}

static void on_float(void *item, float real)
{
	on_double(item, real);
}

static const struct cbor_callbacks callbacks = {
	.uint8 = on_uint8,
	.uint16 = on_uint16,
	.uint32 = on_uint32,
	.uint64 = on_uint64,
	.negint8 = on_negative8,
	.negint16 = on_negative16,
	.negint32 = on_negative32,
	.negint64 = on_negative64,
	.byte_string = on_bytes,
	.string = on_text,
	.array_start = on_array,
	.map_start = on_map,
	.boolean = on_bool,
	.null = on_null,
	.float2 = on_float,
	.float4 = on_float,
	.float8 = on_double,
	.byte_string_start = cbor_null_byte_string_start_callback,
	.string_start = cbor_null_string_start_callback,
	.indef_array_start = cbor_null_indef_array_start_callback,
	.indef_map_start = cbor_null_indef_map_start_callback,
	.indef_break = cbor_null_indef_break_callback,
	.tag = cbor_null_tag_callback,
	.undefined = cbor_null_undefined_callback,
};

struct lg_cbor lg_cbor_reader(struct lg_span bytes, struct lg_error *error)
{
	return (struct lg_cbor){ bytes, bytes.p, bytes.p, error, false };
}

void lg_cbor_refuse(struct lg_cbor *reader, const char *format, ...)
{
	if (!reader->failed && reader->error != NULL) {
		char cause[sizeof reader->error->text];
		va_list arguments;

		va_start(arguments, format);
		vsnprintf(cause, sizeof cause, format, arguments);
		va_end(arguments);
		lg_error_set(reader->error, LG_EINVALID, "CBOR byte %td: %s",
			     reader->last_item - reader->start, cause);
	}
	reader->failed = true;
}

bool lg_cbor_finish(struct lg_cbor *reader)
{
	reader->last_item = reader->rest.p;
	if (reader->rest.len > 0)
		lg_cbor_refuse(reader, "trailing bytes follow the value");
	return !reader->failed;
}

static size_t shortest_head(uint64_t number)
{
	uint8_t head[LONGEST_HEAD];

	return cbor_encode_uint(number, head, sizeof head);
}

/* Why an item that took `size` bytes is not allowed, or NULL. */
static const char *fault_of(const struct lg_cbor_item *item, size_t size)
{
	if (item->kind == LG_CBOR_NOTHING)
		return "not canonical: a tag, an indefinite length or an unknown simple value";
	if (item->kind == LG_CBOR_FLOAT && !isfinite(item->real))
		return "not canonical: a float is not finite";
	if (item->kind == LG_CBOR_FLOAT)
		return size == float_size(item->real)
			       ? NULL
			       : "not canonical: a float is wider than its value needs";
	if (size - item->bytes.len != shortest_head(item->number))
		return "not canonical: a number or length is not in its shortest form";
	if (item->kind == LG_CBOR_TEXT && !lg_utf8_valid(item->bytes))
		return "text is not valid UTF-8";
	return NULL;
}

struct lg_cbor_item lg_cbor_next(struct lg_cbor *reader)
{
	struct lg_cbor_item item = { 0 };
	struct cbor_decoder_result result = { .status = CBOR_DECODER_NEDATA };

	if (reader->failed)
		return item;
	reader->last_item = reader->rest.p;
	if (reader->rest.len > 0)
		result = cbor_stream_decode(reader->rest.p, reader->rest.len, &callbacks, &item);

	/* Some releases of libcbor let a length near 2^64 wrap, so we compare it too. */
	bool is_cut = result.status == CBOR_DECODER_NEDATA || item.bytes.len > reader->rest.len;
	const char *fault = is_cut ? "it ends inside a value" : fault_of(&item, result.read);

	if (fault != NULL) {
		lg_cbor_refuse(reader, "%s", fault);
		return (struct lg_cbor_item){ 0 };
	}
	reader->rest = lg_span_after(reader->rest, result.read);
	return item;
}

/* Encoded text sorts by its length first. */
static bool key_rises(struct lg_span previous, struct lg_span key)
{
	if (previous.p == NULL || previous.len != key.len)
		return previous.p == NULL || previous.len < key.len;
	return memcmp(previous.p, key.p, key.len) < 0;
}

static void check_value(struct lg_cbor *reader, unsigned depth)
{
	struct lg_cbor_item item = lg_cbor_next(reader);
	struct lg_span previous = { 0 };

	if (item.kind != LG_CBOR_ARRAY && item.kind != LG_CBOR_MAP)
		return;
	if (depth == LG_CBOR_MAX_DEPTH)
		lg_cbor_refuse(reader, "arrays and maps are nested more than %d deep",
			       LG_CBOR_MAX_DEPTH);
	for (uint64_t i = 0; i < item.number && !reader->failed; i++) {
		if (item.kind == LG_CBOR_MAP) {
			struct lg_span key = lg_cbor_text(reader, 0, SIZE_MAX, "a map's key");

			if (!reader->failed && !key_rises(previous, key))
				lg_cbor_refuse(reader,
					       "not canonical: a key is repeated or out of order");
			previous = key;
		}
		check_value(reader, depth + 1);
	}
}

struct lg_span lg_cbor_value(struct lg_cbor *reader)
{
	struct lg_span before = reader->rest;

	check_value(reader, 0);
	return (struct lg_span){ before.p, before.len - reader->rest.len };
}

bool lg_cbor_null(struct lg_cbor *reader)
{
	struct lg_cbor ahead = *reader;

	if (lg_cbor_next(&ahead).kind != LG_CBOR_NULL)
		return false;
	*reader = ahead;
	return true;
}

static struct lg_cbor_item expect(struct lg_cbor *reader, enum lg_cbor_kind kind, uint64_t min,
				  uint64_t max, const char *what)
{
	static const struct {
		const char *name, *unit;
	} words[] = {
		[LG_CBOR_UINT] = { "an unsigned integer", "" },
		[LG_CBOR_BYTES] = { "a byte string", " bytes" },
		[LG_CBOR_TEXT] = { "text", " bytes" },
		[LG_CBOR_ARRAY] = { "an array", " items" },
	};
	struct lg_cbor_item item = lg_cbor_next(reader);

	if (item.kind != kind)
		lg_cbor_refuse(reader, "%s is not %s", what, words[kind].name);
	else if (min == max && item.number != max)
		lg_cbor_refuse(reader, "%s must be %" PRIu64 "%s, not %" PRIu64, what, max,
			       words[kind].unit, item.number);
	else if (item.number < min || item.number > max)
		lg_cbor_refuse(reader, "%s must be %" PRIu64 " to %" PRIu64 "%s, not %" PRIu64,
			       what, min, max, words[kind].unit, item.number);
	return reader->failed ? (struct lg_cbor_item){ 0 } : item;
}

uint64_t lg_cbor_uint(struct lg_cbor *reader, uint64_t min, uint64_t max, const char *what)
{
	return expect(reader, LG_CBOR_UINT, min, max, what).number;
}

size_t lg_cbor_array(struct lg_cbor *reader, size_t min, size_t max, const char *what)
{
	return expect(reader, LG_CBOR_ARRAY, min, max, what).number;
}

struct lg_span lg_cbor_bytes(struct lg_cbor *reader, size_t min, size_t max, const char *what)
{
	return expect(reader, LG_CBOR_BYTES, min, max, what).bytes;
}

struct lg_span lg_cbor_text(struct lg_cbor *reader, size_t min, size_t max, const char *what)
{
	return expect(reader, LG_CBOR_TEXT, min, max, what).bytes;
}

void lg_cbor_into(struct lg_cbor *reader, void *out, size_t len, const char *what)
{
	struct lg_reader bytes = { .rest = lg_cbor_bytes(reader, len, len, what) };

	lg_read_into(&bytes, out, len);
}

struct lg_cbor lg_cbor_member(struct lg_span map, const char *name, struct lg_error *error)
{
	struct lg_cbor reader = lg_cbor_reader(map, error);

	for (uint64_t left = lg_cbor_next(&reader).number; left > 0 && !reader.failed; left--) {
		if (lg_span_equal(lg_cbor_next(&reader).bytes, lg_span_text(name)))
			return reader;
		lg_cbor_value(&reader);
	}
	reader.last_item = reader.start;
	lg_cbor_refuse(&reader, "the map has no \"%s\"", name);
	return reader;
}
