#include "wire/crc32c.h"

#define REVERSED_POLYNOMIAL UINT32_C(0x82f63b78)

/* remainders[n][b] is that of the byte b followed by n zero bytes. */
static uint32_t remainders[8][256];

__attribute__((constructor)) static void fill_remainders(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (size_t zeros = 0; zeros < LG_COUNT(remainders); zeros++) {
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? REVERSED_POLYNOMIAL : 0);
			remainders[zeros][byte] = crc;
		}
	}
}

static uint32_t add_tail(uint32_t crc, struct lg_span bytes)
{
	for (size_t i = 0; i < bytes.len; i++)
		crc = crc >> 8 ^ remainders[0][(uint8_t)crc ^ bytes.p[i]];
	return crc;
}

uint32_t lg_crc32c_portable(struct lg_span bytes)
{
	uint32_t crc = UINT32_MAX;

	for (; bytes.len >= 8; bytes = lg_span_after(bytes, 8)) {
		uint32_t carried = crc;

		crc = 0;
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++, carried >>= 8)
			crc ^= remainders[7 - i][(uint8_t)carried ^ bytes.p[i]];
	}
	return ~add_tail(crc, bytes);
}

#ifdef __x86_64__
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(struct lg_span bytes)
{
	uint64_t crc = UINT32_MAX;
	uint64_t word;

	for (; bytes.len >= sizeof word; bytes = lg_span_after(bytes, sizeof word)) {
		memcpy(&word, bytes.p, sizeof word);
		crc = _mm_crc32_u64(crc, word);
	}
	return ~add_tail((uint32_t)crc, bytes);
}
#endif

uint32_t lg_crc32c(struct lg_span bytes)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("sse4.2"))
		return crc32c_sse42(bytes);
#endif
	return lg_crc32c_portable(bytes);
}
