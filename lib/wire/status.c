#include "wire/status.h"

#include "wire/decoder.h"

enum lg_rule lg_heartbeat_decode(struct lg_span bytes, struct lg_heartbeat *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	LG_DECODE_BYTES(&decoder, out->validator);
	out->height = lg_decode_i64(&decoder, 0, LG_RULE_HEIGHT_RANGE);
	LG_DECODE_BYTES(&decoder, out->tip_hash);
	out->time = lg_decode_i64(&decoder, 0, LG_RULE_TIME_RANGE);
	LG_DECODE_BYTES(&decoder, out->signature);
	return lg_expect_end(&decoder);
}

enum lg_rule lg_status_decode(struct lg_span bytes, struct lg_status *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	LG_DECODE_BYTES(&decoder, out->chain_id);
	out->height = lg_decode_i64(&decoder, 0, LG_RULE_HEIGHT_RANGE);
	LG_DECODE_BYTES(&decoder, out->tip_hash);
	return lg_expect_end(&decoder);
}

enum lg_rule lg_block_request_decode(struct lg_span bytes, struct lg_block_request *out)
{
	struct lg_decoder decoder = { .in.rest = bytes };

	out->from = lg_decode_i64(&decoder, 1, LG_RULE_HEIGHT_RANGE);
	out->max = lg_read_i32(&decoder.in);
	lg_expect(&decoder, out->max >= 1 && out->max <= LG_BATCH_MAX_BLOCKS, LG_RULE_COUNT_RANGE);
	return lg_expect_end(&decoder);
}

void lg_put_heartbeat(struct lg_buf *buf, const struct lg_heartbeat *heartbeat)
{
	lg_put_span(buf, LG_SPAN_OF(heartbeat->validator));
	lg_put_i64(buf, heartbeat->height);
	lg_put_span(buf, LG_SPAN_OF(heartbeat->tip_hash));
	lg_put_i64(buf, heartbeat->time);
	lg_put_span(buf, LG_SPAN_OF(heartbeat->signature));
}

void lg_put_status(struct lg_buf *buf, const struct lg_status *status)
{
	lg_put_span(buf, LG_SPAN_OF(status->chain_id));
	lg_put_i64(buf, status->height);
	lg_put_span(buf, LG_SPAN_OF(status->tip_hash));
}

void lg_put_block_request(struct lg_buf *buf, const struct lg_block_request *request)
{
	lg_put_i64(buf, request->from);
	lg_put_i32(buf, request->max);
}
