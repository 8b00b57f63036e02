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
