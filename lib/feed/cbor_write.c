#include <cbor.h>
#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "feed/cbor.h"

#define LONGEST_HEAD 9

#define HALF_HEAD 0xf9
#define HALF_SIGN 0x8000
#define HALF_MOST 65504.0
#define HALF_FRACTION_BITS 10
#define HALF_LEAST_EXPONENT (-14)

/* libcbor's encoders for a head all have this shape. */
#define PUT_HEAD(buf, encode, value)                                                               \
	do {                                                                                       \
		uint8_t head[LONGEST_HEAD];                                                        \
                                                                                                   \
		lg_put((buf), head, encode((value), head, sizeof head));                           \
	} while (false)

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

	if (size > HALF_MOST)
		return false;

	int exponent = size > 0 ? LG_MAX(ilogb(size), HALF_LEAST_EXPONENT) : HALF_LEAST_EXPONENT;
	double digits = ldexp(size, HALF_FRACTION_BITS - exponent);

	/* The leading one of a normal value carries into the exponent, and so gives its bias. */
	*bits = (uint16_t)(((exponent - HALF_LEAST_EXPONENT) << HALF_FRACTION_BITS) + (int)digits +
			   (signbit(value) ? HALF_SIGN : 0));
	return digits == floor(digits);
}

static bool fits_single(double value)
{
	return fabs(value) <= FLT_MAX && (double)(float)value == value;
}

size_t lg_cbor_float_size(double value)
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
