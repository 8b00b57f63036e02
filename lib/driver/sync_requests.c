/* Whom sync asks for which blocks, and what follows when a request is answered or fails. */
#include "base/memory.h"
#include "driver/core.h"

#define RETRY_MS 1000
/* A step this much later than any tick means that we were stopped, and not that a peer is slow. */
#define OVERSLEPT_MS 1000

void lg_sync_remove(struct lg_driver *driver, size_t index)
{
	struct lg_sync *sync = &driver->sync;
	struct lg_sync_request *request = &sync->window[index];

	if (request->batch == NULL)
		lg_gateway_cancel(driver->gateway, request->wait.stream, request->id);
	lg_blob_release(request->frame);
	free(request->batch);
	sync->count--;
	memmove(request, request + 1, (sync->count - index) * sizeof *request);
}

/* Failures */

static void withdraw_from(struct lg_driver *driver, struct lg_peer_id peer, bool answered_too)
{
	struct lg_sync *sync = &driver->sync;

	for (size_t i = sync->count; i-- > 0;)
		if (lg_peer_id_equal(&sync->window[i].peer, &peer) &&
		    (answered_too || sync->window[i].batch == NULL))
			lg_sync_remove(driver, i);
	sync->holds_promotion = false;
}

void lg_sync_blame(struct lg_driver *driver, struct lg_peer_id peer, uint32_t charge,
		   const char *cause)
{
	lg_gateway_charge(driver->gateway, &peer, charge, cause, driver->now.ms);
	lg_claims_doubt_liar(&driver->claims, &peer, driver->now.ms);
	withdraw_from(driver, peer, true);
}

static void give_up_on(struct lg_driver *driver, struct lg_peer_id peer)
{
	lg_claims_doubt_silent(&driver->claims, &peer, driver->now.ms);
	lg_log(driver->log, LG_WARN,
	       "peer %s did not answer a request for blocks, and is doubted for %" PRIu64 " s",
	       lg_peer_id_text(&peer).text,
	       lg_claims_doubted_for_ms(&driver->claims, &peer, driver->now.ms) / 1000);
	withdraw_from(driver, peer, false);
}

static void transport_failed(struct lg_driver *driver, struct lg_peer_id peer)
{
	if (driver->sync.has_retried) {
		give_up_on(driver, peer);
		return;
	}
	driver->sync.has_retried = true;
	driver->sync.pause_until_ms = driver->now.ms + RETRY_MS;
	withdraw_from(driver, peer, false);
}

void lg_sync_notice_closed_streams(struct lg_driver *driver)
{
	for (size_t i = 0; i < driver->sync.count;) {
		const struct lg_sync_request *request = &driver->sync.window[i++];

		if (request->batch == NULL &&
		    !lg_gateway_is_open(driver->gateway, request->wait.stream)) {
			transport_failed(driver, request->peer);
			i = 0;
		}
	}
}

static void start_clock(struct lg_driver *driver, struct lg_sync_request *request)
{
	request->wait = lg_wait_begin(driver->gateway, request->wait.stream, driver->now.ms);
}

void lg_sync_expire(struct lg_driver *driver)
{
	struct lg_sync *sync = &driver->sync;
	bool overslept =
		driver->now.ms > sync->stepped_ms + driver->options->tick_ms + OVERSLEPT_MS;

	for (size_t i = 0; i < sync->count;) {
		struct lg_sync_request *request = &sync->window[i++];

		if (overslept)
			start_clock(driver, request);
		if (request->batch == NULL &&
		    driver->now.ms >=
			    lg_wait_deadline(&request->wait, driver->gateway, driver->now.ms)) {
			give_up_on(driver, request->peer);
			i = 0;
		}
	}
}

/* Answers */

static void keep_answer(struct lg_driver *driver, struct lg_sync_request *request,
			struct lg_blob *frame, const struct lg_batch *batch)
{
	struct lg_sync *sync = &driver->sync;
	bool slowly =
		batch->count < request->count ||
		driver->now.ms > request->wait.since_ms + driver->options->request_timeout_ms / 3;
	bool is_short_of_claim = lg_claims_height(&driver->claims, &request->peer,
						  driver->now.ms) >= request->from + batch->count;

	lg_claims_delivered(&driver->claims, &request->peer, slowly && is_short_of_claim,
			    driver->now.ms);
	request->frame = lg_blob_share(frame);
	request->batch = lg_memdup(batch, sizeof *batch);
	request->count = LG_MIN(request->count, batch->count);
	sync->has_retried = false;
	for (size_t i = 0; i < sync->count; i++)
		if (sync->window[i].wait.stream == request->wait.stream)
			start_clock(driver, &sync->window[i]);
}

void lg_sync_take_batch(struct lg_driver *driver, const struct lg_item *item)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(item->frame));
	struct lg_sync_request *request = NULL;
	struct lg_packet packet;

	for (size_t i = 0; i < driver->sync.count; i++)
		if (driver->sync.window[i].id == lg_batch_frame_id(&frame))
			request = &driver->sync.window[i];
	if (request == NULL || request->wait.stream != item->stream || request->batch != NULL)
		return;
	if (lg_packet_decode(&frame, &packet) != LG_VALID) {
		lg_gateway_hang_up(driver->gateway, item->stream, "it sent a malformed batch");
		transport_failed(driver, request->peer);
	} else if (packet.batch.count == 0) {
		lg_sync_blame(driver, request->peer, LG_CHARGE_EMPTY_BATCH, "an empty batch");
	} else if (packet.batch.blocks[0].header.height != request->from) {
		lg_sync_blame(driver, request->peer, LG_CHARGE_WRONG_BLOCK,
			      "a batch that starts at another height than asked");
	} else {
		keep_answer(driver, request, item->frame, &packet.batch);
	}
}

/* Asking */

/* Compared member by member; the higher is asked. */
struct rank {
	uint64_t by[6];
};

static struct rank rank_of(const struct lg_driver *driver, const struct lg_contact *peer)
{
	struct lg_delivery delivery = lg_claims_delivery(&driver->claims, &peer->view.id);
	uint64_t idleness = LG_SYNC_WINDOW;

	for (size_t i = 0; i < driver->sync.count; i++)
		idleness -= lg_peer_id_equal(&driver->sync.window[i].peer, &peer->view.id);
	return (struct rank){ { peer->view.dialled, !peer->view.grants || delivery.slowness == 0,
				peer->view.grants, idleness, delivery.last_ms, peer->tag } };
}

static bool outranks(struct rank a, struct rank b)
{
	for (size_t i = 0; i < LG_COUNT(a.by); i++)
		if (a.by[i] != b.by[i])
			return a.by[i] > b.by[i];
	return false;
}

static const struct lg_contact *best_supplier(const struct lg_driver *driver, int64_t from)
{
	bool any_peer_will_do =
		from == driver->tip->height + 1 && driver->now.ms >= driver->sync.pause_until_ms;
	const struct lg_contact *best = NULL;

	for (size_t i = 0; i < driver->roster.count; i++) {
		const struct lg_contact *peer = &driver->roster.peers[i];

		if ((peer->view.grants || any_peer_will_do) &&
		    lg_claims_height(&driver->claims, &peer->view.id, driver->now.ms) >= from &&
		    (best == NULL || outranks(rank_of(driver, peer), rank_of(driver, best))))
			best = peer;
	}
	return best;
}

static bool send_request(struct lg_driver *driver, const struct lg_sync_request *request)
{
	struct lg_buf buf = { 0 };

	lg_put_block_request_frame(
		&buf, request->id,
		&(struct lg_block_request){ request->from, (int32_t)request->count });

	struct lg_blob *frame = lg_blob_take(&buf);
	bool sent = lg_gateway_send(driver->gateway, request->wait.stream, &frame, 1);

	lg_blob_release(frame);
	return sent;
}

/* Asks for the lowest blocks that no request covers. */
static bool ask_once(struct lg_driver *driver)
{
	struct lg_sync *sync = &driver->sync;
	int64_t from = driver->tip->height + 1;
	size_t place = 0;

	for (; place < sync->count && sync->window[place].from <= from; place++)
		from = LG_MAX(from, sync->window[place].from + sync->window[place].count);

	const struct lg_contact *peer = best_supplier(driver, from);

	if (peer == NULL)
		return false;

	struct lg_sync_request request = {
		.id = ++sync->last_id,
		.wait.stream = peer->view.stream,
		.peer = peer->view.id,
		.has_grants = peer->view.grants,
		.from = from,
		.count = LG_BATCH_MAX_BLOCKS,
	};

	if (request.has_grants)
		request.count >>= lg_claims_delivery(&driver->claims, &request.peer).slowness;
	if (place < sync->count)
		request.count = LG_MIN(request.count, sync->window[place].from - from);
	if (!send_request(driver, &request)) {
		transport_failed(driver, request.peer);
		return false;
	}
	start_clock(driver, &request);
	memmove(&sync->window[place + 1], &sync->window[place],
		(sync->count++ - place) * sizeof request);
	sync->window[place] = request;
	return true;
}

void lg_sync_ask(struct lg_driver *driver)
{
	while (driver->sync.count < LG_SYNC_WINDOW && ask_once(driver))
		continue;
}
