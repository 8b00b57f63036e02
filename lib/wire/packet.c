#include "wire/packet.h"

#include <assert.h>

#include "wire/decoder.h"

#define REQUEST_ID_SIZE 8

static bool has_request_id(uint16_t type)
{
	return type == LG_FRAME_BLOCK_REQUEST || type == LG_FRAME_BLOCK_BATCH;
}

static bool has_inner_length(uint16_t type)
{
	return type == LG_FRAME_TRANSACTION || type == LG_FRAME_CONSENSUS ||
	       type == LG_FRAME_BLOCK_BATCH;
}

enum lg_rule lg_packet_decode(const struct lg_frame *frame, struct lg_packet *packet)
{
	struct lg_reader reader = { .rest = frame->body };

	packet->type = frame->type;
	packet->request_id = has_request_id(frame->type) ? lg_read_u64(&reader) : 0;
	if (has_inner_length(frame->type)) {
		uint32_t length = lg_read_u32(&reader);

		if (length != reader.rest.len)
			return LG_RULE_FRAME_LENGTH;
	}
	packet->object = reader.rest;

	switch (frame->type) {
	case LG_FRAME_TRANSACTION:
		return lg_tx_decode(packet->object, &packet->tx);
	case LG_FRAME_CONSENSUS:
		return lg_message_decode(packet->object, &packet->message);
	case LG_FRAME_HEARTBEAT:
		return lg_heartbeat_decode(packet->object, &packet->heartbeat);
	case LG_FRAME_STATUS:
		return lg_status_decode(packet->object, &packet->status);
	case LG_FRAME_BLOCK_REQUEST:
		return lg_block_request_decode(packet->object, &packet->request);
	default:
		assert(frame->type == LG_FRAME_BLOCK_BATCH);
		return lg_batch_decode(packet->object, &packet->batch);
	}
}

size_t lg_packet_blocks(const struct lg_packet *packet, const struct lg_block **blocks)
{
	bool is_batch = packet->type == LG_FRAME_BLOCK_BATCH;

	*blocks = is_batch ? packet->batch.blocks : &packet->message.decision;
	if (is_batch)
		return packet->batch.count;
	return packet->type == LG_FRAME_CONSENSUS && packet->message.kind == LG_DECISION;
}

struct lg_message_outline lg_message_frame_outline(const struct lg_frame *frame)
{
	struct lg_reader reader = { .rest = frame->body };
	struct lg_message_outline outline;

	lg_read_u32(&reader);
	outline.kind = lg_read_u8(&reader);
	if (outline.kind == LG_BALLOT)
		lg_read_u8(&reader); /* its type */
	else if (outline.kind == LG_DECISION)
		lg_read_u32(&reader); /* its block's length */
	outline.height = lg_read_i64(&reader);
	return reader.ran_out ? (struct lg_message_outline){ 0 } : outline;
}

uint64_t lg_batch_frame_id(const struct lg_frame *frame)
{
	return lg_load_be(frame->body.p, REQUEST_ID_SIZE);
}

void lg_put_tx_frame(struct lg_buf *buf, const struct lg_tx *tx)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_TRANSACTION);
	size_t object = lg_length_begin(buf);

	lg_put_tx(buf, tx);
	lg_length_end(buf, object);
	lg_length_end(buf, frame);
}

void lg_put_message_frame(struct lg_buf *buf, const struct lg_message *message)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_CONSENSUS);
	size_t object = lg_length_begin(buf);

	lg_put_message(buf, message);
	lg_length_end(buf, object);
	lg_length_end(buf, frame);
}

void lg_put_heartbeat_frame(struct lg_buf *buf, const struct lg_heartbeat *heartbeat)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_HEARTBEAT);

	lg_put_heartbeat(buf, heartbeat);
	lg_length_end(buf, frame);
}

void lg_put_status_frame(struct lg_buf *buf, const struct lg_status *status)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_STATUS);

	lg_put_span(buf, LG_SPAN_OF(status->chain_id));
	lg_put_i64(buf, status->height);
	lg_put_span(buf, LG_SPAN_OF(status->tip_hash));
	lg_length_end(buf, frame);
}

void lg_put_block_request_frame(struct lg_buf *buf, uint64_t request_id,
				const struct lg_block_request *request)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_BLOCK_REQUEST);

	lg_put_u64(buf, request_id);
	lg_put_i64(buf, request->from);
	lg_put_i32(buf, request->max);
	lg_length_end(buf, frame);
}

size_t lg_batch_frame_begin(struct lg_buf *buf, uint64_t request_id)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_BLOCK_BATCH);

	lg_put_u64(buf, request_id);
	size_t batch = lg_length_begin(buf);

	lg_put_u16(buf, 0);
	lg_length_end(buf, batch);
	lg_length_end(buf, frame);
	return frame;
}

void lg_batch_frame_add(struct lg_buf *buf, size_t begun, struct lg_span block)
{
	size_t batch = begun + REQUEST_ID_SIZE + 4;

	lg_store_be(buf->p + batch, 2, lg_load_be(buf->p + batch, 2) + 1);
	lg_put_u32(buf, (uint32_t)block.len);
	lg_put_span(buf, block);
	lg_length_end(buf, batch);
	lg_length_end(buf, begun);
}

enum lg_rule lg_package_frame_decode(const struct lg_frame *frame, struct lg_package_frame *out)
{
	struct lg_decoder decoder = { .in.rest = frame->body };

	*out = (struct lg_package_frame){ .type = frame->type };
	LG_DECODE_BYTES(&decoder, out->orphan);
	if (frame->type == LG_FRAME_GETANCPKGINFO) {
		out->from_nonce = lg_decode_i64(&decoder, 0, LG_RULE_NONCE_RANGE);
	} else if (frame->type == LG_FRAME_NOTFOUND) {
		out->asked = lg_read_u16(&decoder.in);
	} else if (frame->type == LG_FRAME_PKGTXNS) {
		out->count = lg_decode_count(&decoder, UINT16_MAX);
		out->txs = lg_decode_txs(&decoder, out->count);
	} else {
		out->count = lg_decode_count(&decoder, UINT16_MAX);
		out->ids = (const void *)lg_read_span(&decoder.in, out->count * sizeof *out->ids).p;
	}
	return lg_expect_end(&decoder);
}

void lg_put_package_frame(struct lg_buf *buf, const struct lg_package_frame *package)
{
	size_t begun = lg_frame_begin(buf, package->type);

	lg_put_span(buf, LG_SPAN_OF(package->orphan));
	if (package->type == LG_FRAME_GETANCPKGINFO) {
		lg_put_i64(buf, package->from_nonce);
	} else if (package->type == LG_FRAME_NOTFOUND) {
		lg_put_u16(buf, package->asked);
	} else if (package->type == LG_FRAME_PKGTXNS) {
		lg_put_u16(buf, package->count);
		lg_put_span(buf, package->txs);
	} else {
		lg_put_u16(buf, package->count);
		lg_put(buf, package->ids, package->count * sizeof *package->ids);
	}
	lg_length_end(buf, begun);
}
