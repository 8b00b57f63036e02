#include "wire/record.h"

#include "wire/block.h"
#include "wire/crc32c.h"

static uint32_t check_of_length(uint32_t length)
{
	uint8_t bytes[sizeof length];

	lg_store_be(bytes, sizeof bytes, length);
	return lg_crc32c(LG_SPAN_OF(bytes));
}

enum lg_record_verdict lg_record_header_decode(const uint8_t bytes[LG_RECORD_HEADER_SIZE],
					       struct lg_record_header *header)
{
	struct lg_reader reader = { .rest = { bytes, LG_RECORD_HEADER_SIZE } };

	header->length = lg_read_u32(&reader);
	uint32_t length_check = lg_read_u32(&reader);
	header->block_check = lg_read_u32(&reader);

	if (length_check != check_of_length(header->length))
		return LG_RECORD_LENGTH_CHECK;
	return header->length > LG_BLOCK_MAX_SIZE ? LG_RECORD_LENGTH_RANGE : LG_RECORD_GOOD;
}

bool lg_record_holds(const struct lg_record_header *header, struct lg_span block)
{
	return lg_crc32c(block) == header->block_check;
}

void lg_put_record(struct lg_buf *buf, struct lg_span block)
{
	lg_put_u32(buf, (uint32_t)block.len);
	lg_put_u32(buf, check_of_length((uint32_t)block.len));
	lg_put_u32(buf, lg_crc32c(block));
	lg_put_span(buf, block);
}
