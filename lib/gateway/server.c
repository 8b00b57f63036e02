#include "gateway/server.h"

#include "base/memory.h"
#include "store/block_log.h"

#define MAX_BATCH_SIZE ((size_t)LG_BATCH_MAX_BLOCKS * (LG_BLOCK_MAX_SIZE + 4) + 32)
#define MAX_UNSENT_PER_PEER (8 * LG_MIB)
/* Beyond this, for all peers together, an answer holds one block. */
#define MAX_UNSENT (64 * LG_MIB)
/* Nothing tells us that a batch has been acknowledged, so we look again after a delay. */
#define MIN_RETRY_MS 2
#define MAX_RETRY_MS 250
#define NO_LEDGER_NOTICE_MS 60000

/* A batch that a stream has pulled. It is unsent for as long as anyone else owns the frame. */
struct lg_served {
	struct lg_blob *frame;
	struct lg_peer_id peer;
};

bool lg_requests_add(struct lg_requests *requests, const struct lg_item *item, uint64_t now_ms)
{
	if (requests->count == LG_MAX_PENDING_REQUESTS)
		return false;
	requests->pending[requests->count++] =
		(struct lg_pending_request){ item->request.id, item->request.wanted, now_ms };
	requests->peer = item->ticket.peer;
	requests->has_grants = item->ticket.tier == LG_TIER_GRANTS;
	return true;
}

static struct lg_pending_request pop_request(struct lg_requests *requests)
{
	struct lg_pending_request request = requests->pending[0];

	memmove(requests->pending, requests->pending + 1, --requests->count * sizeof request);
	return request;
}

void lg_server_free(struct lg_server *server)
{
	for (size_t i = 0; i < server->count; i++)
		lg_blob_release(server->served[i].frame);
	free(server->served);
}

void lg_server_sweep(struct lg_server *server)
{
	for (size_t i = server->count; i-- > 0;) {
		if (atomic_load(&server->served[i].frame->owners) == 1) {
			lg_blob_release(server->served[i].frame);
			server->served[i] = server->served[--server->count];
		}
	}
}

/* Of one peer, or with NULL of all. */
static size_t unsent_bytes(const struct lg_server *server, const struct lg_peer_id *peer)
{
	size_t bytes = 0;

	for (size_t i = 0; i < server->count; i++)
		if (peer == NULL || lg_peer_id_equal(&server->served[i].peer, peer))
			bytes += server->served[i].frame->len;
	return bytes;
}

/* NULL if the first block is unreadable, since the peer would charge us for an empty batch. */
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

static struct lg_rate serve_rate(const struct lg_server *server)
{
	uint64_t per_second = LG_MIN(server->options->serve_rate, 1000000) * 1000000;

	return (struct lg_rate){ MAX_BATCH_SIZE + per_second / 10, per_second };
}

/* When the oldest request can be answered. */
static uint64_t turn_ms(struct lg_server *server, const struct lg_requests *requests,
			uint64_t now_ms)
{
	uint64_t waited_ms = now_ms - requests->pending[0].arrived_ms;

	lg_server_sweep(server);
	if (unsent_bytes(server, &requests->peer) + MAX_BATCH_SIZE > MAX_UNSENT_PER_PEER)
		return now_ms + LG_MIN(MIN_RETRY_MS + waited_ms / 64, MAX_RETRY_MS);
	if (!requests->has_grants)
		return now_ms;
	return lg_bucket_ready_ms(&server->bytes, serve_rate(server), MAX_BATCH_SIZE, now_ms);
}

struct lg_answer lg_server_answer(struct lg_server *server, struct lg_requests *requests,
				  const struct lg_block_log *blocks, uint64_t now_ms)
{
	/* A peer without grants ignores an answer that comes after its timeout. */
	while (requests->count > 0 && !requests->has_grants &&
	       now_ms > requests->pending[0].arrived_ms + server->options->request_timeout_ms)
		pop_request(requests);

	uint64_t when_ms = requests->count > 0 ? turn_ms(server, requests, now_ms) : LG_NEVER;

	if (when_ms > now_ms)
		return (struct lg_answer){ .again_ms = when_ms };
	if (blocks == NULL && now_ms >= server->next_notice_ms) {
		server->next_notice_ms = now_ms + NO_LEDGER_NOTICE_MS;
		lg_log(server->log, LG_INFO,
		       "no ledger is running, so requests for blocks get an empty batch");
	}

	struct lg_pending_request request = pop_request(requests);
	int32_t count;

	if (unsent_bytes(server, NULL) > MAX_UNSENT)
		request.wanted.max = 1;

	struct lg_blob *batch = read_batch(blocks, server->log, &request, &count);

	if (batch == NULL)
		return (struct lg_answer){ .again_ms = now_ms + 1 };
	if (requests->has_grants)
		lg_bucket_take(&server->bytes, serve_rate(server), batch->len, now_ms);
	LG_GROW(server->served, server->capacity, server->count + 1);
	server->served[server->count++] =
		(struct lg_served){ lg_blob_share(batch), requests->peer };
	return (struct lg_answer){ batch, (uint64_t)count, LG_NEVER };
}
