/* Block requests, answered on the network thread and only when the stream can take the answer. */
#include "base/memory.h"
#include "gateway/streams.h"
#include "store/block_log.h"

#define LARGEST_BATCH ((size_t)LG_BATCH_MAX_BLOCKS * (LG_BLOCK_MAX_SIZE + 4) + 32)
#define MOST_UNSENT_PER_PEER (8 * LG_MIB)
/* Beyond this, for all peers together, an answer holds one block. */
#define MOST_UNSENT (64 * LG_MIB)
/* Nothing tells us that a batch has been acknowledged, so we look again. */
#define RETRY_MS 2
#define SLOWEST_RETRY_MS 250
#define NO_LEDGER_NOTICE_MS 60000

void lg_stream_take_request(struct lg_gateway *gateway, struct lg_stream *stream,
			    const struct lg_item *item, uint64_t now_ms)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(item->frame));
	struct lg_packet packet;

	if (!lg_gateway_take_token(gateway, item, false, now_ms) ||
	    lg_packet_decode(&frame, &packet) != LG_VALID)
		return;
	if (stream->request_count == LG_MAX_PENDING_REQUESTS) {
		stream->dropped_inbound++;
		gateway->counts.dropped_inbound++;
		return;
	}
	stream->requests[stream->request_count++] =
		(struct lg_pending_request){ packet.request_id, packet.request, now_ms };

	if (gateway->blocks == NULL && now_ms >= gateway->quiet_until_ms) {
		gateway->quiet_until_ms = now_ms + NO_LEDGER_NOTICE_MS;
		lg_log(gateway->host->log, LG_INFO,
		       "no ledger is running, so requests for blocks get an empty batch");
	}
}

static struct lg_pending_request pop_request(struct lg_stream *stream)
{
	struct lg_pending_request request = stream->requests[0];

	memmove(stream->requests, stream->requests + 1, --stream->request_count * sizeof request);
	return request;
}

/* Forgets the batches that have left, and counts the bytes of the rest. */
static size_t count_unsent(struct lg_gateway *gateway, const struct lg_peer_id *peer,
			   size_t *of_all)
{
	size_t of_peer = 0;

	*of_all = 0;
	for (size_t i = gateway->served_count; i > 0; i--) {
		struct lg_served *served = &gateway->served[i - 1];

		if (atomic_load(&served->frame->owners) == 1) {
			lg_blob_release(served->frame);
			*served = gateway->served[--gateway->served_count];
			continue;
		}
		*of_all += served->frame->len;
		if (peer != NULL && lg_peer_id_equal(&served->peer, peer))
			of_peer += served->frame->len;
	}
	return of_peer;
}

void lg_gateway_sweep_served(struct lg_gateway *gateway)
{
	size_t of_all;

	count_unsent(gateway, NULL, &of_all);
}

void lg_gateway_free_served(struct lg_gateway *gateway)
{
	for (size_t i = 0; i < gateway->served_count; i++)
		lg_blob_release(gateway->served[i].frame);
	free(gateway->served);
}

/* NULL if the first block cannot be read, since an empty batch would be held against us. */
static struct lg_blob *read_batch(const struct lg_block_log *blocks, struct lg_log *log,
				  const struct lg_pending_request *request, int32_t *count)
{
	int64_t tip = blocks != NULL ? lg_block_log_durable_height(blocks) : 0;
	int64_t from = request->wanted.from;
	struct lg_buf batch = { 0 }, block = { 0 };
	size_t begun = lg_batch_frame_begin(&batch, request->id);
	struct lg_error error;

	for (*count = 0; *count < request->wanted.max && from <= tip - *count; ++*count) {
		block.len = 0;
		if (!lg_block_log_read(blocks, from + *count, &block, &error)) {
			lg_log(log, LG_ERROR, "cannot serve a block: %s", error.text);
			break;
		}
		lg_batch_frame_add(&batch, begun, lg_buf_span(&block));
	}
	lg_buf_free(&block);
	if (*count > 0 || from > tip)
		return lg_blob_take(&batch);
	lg_buf_free(&batch);
	return NULL;
}

static struct lg_rate serve_rate(const struct lg_gateway *gateway)
{
	uint64_t per_second = LG_MIN(gateway->setup.options.serve_rate, 1000000) * 1000000;

	return (struct lg_rate){ LARGEST_BATCH + per_second / 10, per_second };
}

/* When the stream's first request can be answered. */
static uint64_t turn_ms(struct lg_gateway *gateway, struct lg_stream *stream, size_t unsent,
			uint64_t now_ms)
{
	uint64_t waited_ms = now_ms - stream->requests[0].arrived_ms;

	if (unsent + LARGEST_BATCH > MOST_UNSENT_PER_PEER)
		return now_ms + LG_MIN(RETRY_MS + waited_ms / 64, SLOWEST_RETRY_MS);
	if (lg_stream_tier(stream) != LG_TIER_GRANTS)
		return now_ms;
	return lg_bucket_ready_ms(&gateway->served_bytes, serve_rate(gateway), LARGEST_BATCH,
				  now_ms);
}

/* Without grants the asker has given up by now, and would take a late answer for none. */
static void drop_stale_requests(const struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms)
{
	while (stream->request_count > 0 && lg_stream_tier(stream) != LG_TIER_GRANTS &&
	       now_ms > stream->requests[0].arrived_ms + gateway->setup.options.request_timeout_ms)
		pop_request(stream);
}

struct lg_blob *lg_stream_serve(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms)
{
	const struct lg_block_log *blocks = gateway->blocks;
	size_t all_unsent;
	int32_t count;

	drop_stale_requests(gateway, stream, now_ms);
	if (stream->request_count == 0)
		return NULL;

	uint64_t when_ms =
		turn_ms(gateway, stream, count_unsent(gateway, &stream->neighbour->id, &all_unsent),
			now_ms);

	if (when_ms > now_ms) {
		lg_stream_wake_at(gateway, stream, when_ms);
		return NULL;
	}
	struct lg_pending_request request = pop_request(stream);

	if (all_unsent > MOST_UNSENT)
		request.wanted.max = 1;
	lg_gateway_leave(gateway);
	struct lg_blob *batch = read_batch(blocks, gateway->host->log, &request, &count);

	lg_gateway_enter(gateway, now_ms);
	lg_stream_grant(gateway, stream, now_ms);
	if (batch == NULL) {
		lg_stream_add_chore(gateway, stream);
		return NULL;
	}
	if (lg_stream_tier(stream) == LG_TIER_GRANTS)
		lg_bucket_take(&gateway->served_bytes, serve_rate(gateway), batch->len, now_ms);
	LG_GROW(gateway->served, gateway->served_capacity, gateway->served_count + 1);
	gateway->served[gateway->served_count++] =
		(struct lg_served){ lg_blob_share(batch), stream->neighbour->id };
	gateway->counts.served_blocks += (uint64_t)count;
	return batch;
}
