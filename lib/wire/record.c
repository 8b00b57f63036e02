#include "wire/record.h"

static uint32_t check_of_length(uint32_t length)
{
	uint8_t bytes[sizeof length];

	lg_store_be(bytes, sizeof bytes, length);
	return lg_crc32c(LG_SPAN_OF(bytes));
}

enum lg_record_verdict lg_record_judge(struct lg_span bytes, struct lg_record *record)
{
	struct lg_reader reader = { .rest = bytes };
	uint32_t length = lg_read_u32(&reader);
	uint32_t length_check = lg_read_u32(&reader);
	uint32_t block_check = lg_read_u32(&reader);

	*record = (struct lg_record){ .fault = "it is cut short" };
	if (reader.ran_out)
		return LG_RECORD_UNFINISHED;
	if (length_check != check_of_length(length)) {
		record->fault = "its length fails its check";
		/* A file can grow before its bytes are written, but only by one write. */
		return bytes.len <= LG_RECORD_MAX_SIZE && lg_span_is_zero(bytes)
			       ? LG_RECORD_UNFINISHED
			       : LG_RECORD_BROKEN;
	}
	if (length > LG_BLOCK_MAX_SIZE) {
		record->fault = "it is longer than any block";
		return LG_RECORD_TOO_LONG;
	}
	record->size = LG_RECORD_HEADER_SIZE + length;
	record->block = lg_read_span(&reader, length);
	if (reader.ran_out)
		return LG_RECORD_UNFINISHED;
	if (lg_crc32c(record->block) == block_check)
		return LG_RECORD_GOOD;
	record->fault = "its block fails its checksum";
	return reader.rest.len == 0 ? LG_RECORD_UNFINISHED : LG_RECORD_BROKEN;
}

void lg_put_record(struct lg_buf *buf, struct lg_span block)
{
	lg_put_u32(buf, (uint32_t)block.len);
	lg_put_u32(buf, check_of_length((uint32_t)block.len));
	lg_put_u32(buf, lg_crc32c(block));
	lg_put_span(buf, block);
}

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
