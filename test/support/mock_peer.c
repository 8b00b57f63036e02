/* One connection of mock-peer: what it counts, and what it sends. */
#include "base/memory.h"
#include "gateway/link.h"
#include "support/mock.h"

struct queued {
	struct lg_list_node node;
	struct lg_blob *bytes;
	uint64_t due_ms;
	bool is_answer, is_last;
};

static uint64_t now_ms(void)
{
	return uv_now(uv_default_loop());
}

static struct queued *enqueue(struct mock_peer *peer, struct lg_blob *bytes)
{
	struct queued *entry = LG_NEW(struct queued);

	entry->bytes = bytes;
	lg_list_append(&peer->queue, &entry->node);
	lg_quic_wake(peer->conn);
	return entry;
}

static enum lg_protocol protocol_of(const struct mock_peer *peer)
{
	return lg_protocol_named(lg_quic_protocol(peer->conn));
}

void mock_peer_send_status(struct mock_peer *peer)
{
	struct lg_status status;
	struct lg_buf frame = { 0 };

	if (peer->mock->script.no_status || !lg_protocol_has_ledger(protocol_of(peer)) ||
	    !mock_status(peer, &status))
		return;
	peer->has_greeted = true;
	lg_put_status_frame(&frame, &status);
	enqueue(peer, lg_blob_take(&frame));
}

struct mock_peer *mock_peer_new(struct mock *mock, struct lg_quic_conn *conn)
{
	const struct mock_script *script = &mock->script;
	struct mock_peer *peer = LG_NEW(struct mock_peer);
	struct lg_buf opening = { 0 };

	*peer = (struct mock_peer){
		.mock = mock, .conn = conn, .opened_ms = now_ms(), .is_mute = script->silent
	};
	lg_list_append(&mock->peers, &peer->node);
	if (script->hello_port != 0)
		lg_put_hello_frame(&opening, script->hello_port);
	lg_put_ping_frame(&opening, (struct lg_ping){ 0 });
	if (protocol_of(peer) == LG_PROTOCOL_LEDGERKIT) {
		lg_put_features_frame(&opening,
				      LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST |
					      (script->offers_feeds ? LG_FEATURE_FEEDS : 0));
		for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
			lg_put_grant_frame(&opening, (struct lg_grant){ (uint8_t)kind,
									(uint32_t)script->grant });
	}
	enqueue(peer, lg_blob_take(&opening));
	mock_peer_send_status(peer);
	if (script->to_send != NULL)
		enqueue(peer, lg_blob_share(script->to_send));
	return peer;
}

void mock_peer_free(struct mock_peer *peer)
{
	LG_LIST_FOR_EACH (struct queued, entry, &peer->queue, node) {
		lg_blob_release(entry->bytes);
		free(entry);
	}
	lg_list_remove(&peer->mock->peers, &peer->node);
	lg_cutter_free(&peer->cutter);
	lg_buf_free(&peer->dripping);
	lg_buf_free(&peer->torn_off);
	free(peer);
}

static void tear(struct mock_peer *peer, struct lg_buf *frame)
{
	if (peer->requests == 1) {
		lg_put_span(&peer->torn_off, lg_span_after(lg_buf_span(frame), frame->len / 2));
		frame->len /= 2;
	} else if (peer->requests == 2) {
		enqueue(peer, lg_blob_take(&peer->torn_off));
	} else {
		frame->len = 0;
	}
}

static void answer_request(struct mock_peer *peer, const struct lg_packet *request)
{
	struct mock_tally *tally = &peer->mock->tally;
	struct lg_buf frame = { 0 };
	enum mock_answer answer = mock_put_answer(peer->mock, request, &frame);

	peer->requests++;
	if (answer == MOCK_NONE)
		return;
	if (answer == MOCK_TORN)
		tear(peer, &frame);
	struct queued *entry = enqueue(peer, lg_blob_take(&frame));
	entry->due_ms = now_ms() + peer->mock->script.delay_ms;
	entry->is_answer = true;
	entry->is_last = answer == MOCK_HALF;
	peer->requests_waiting++;
	tally->most_requests_waiting = LG_MAX(tally->most_requests_waiting, peer->requests_waiting);
}

static void take_packet(struct mock_peer *peer, const struct lg_frame *frame)
{
	struct mock_tally *tally = &peer->mock->tally;
	struct lg_packet packet;

	if (lg_packet_decode(frame, &packet) != LG_VALID) {
		lg_quic_close(peer->conn, "a ledger frame does not decode");
	} else if (packet.type == LG_FRAME_BLOCK_REQUEST) {
		answer_request(peer, &packet);
	} else if (packet.type == LG_FRAME_BLOCK_BATCH) {
		tally->batches++;
		tally->blocks += packet.batch.count;
	} else if (packet.type == LG_FRAME_STATUS) {
		peer->status = packet.status;
		peer->has_status = true;
		tally->peer_height = packet.status.height;
		if (!peer->has_greeted)
			mock_peer_send_status(peer);
		lg_quic_wake(peer->conn);
	}
}

static void take_frame(struct mock_peer *peer, const struct lg_frame *frame)
{
	struct mock *mock = peer->mock;
	struct lg_rates rates = lg_rates_for_network((uint32_t)mock->script.founders);
	enum lg_kind kind = lg_kind_of(frame->type);

	mock->tally.frames[kind]++;
	mock->tally.hellos += frame->type == LG_FRAME_HELLO;
	mock->tally.extensions += lg_frame_is_extension(frame->type);
	if (kind != LG_KINDS &&
	    !lg_bucket_take(&mock->buckets[kind], rates.peer[kind], 1, now_ms()))
		mock->tally.overruns++;

	if (lg_frame_spec(frame->type).family == LG_FAMILY_LEDGER) {
		take_packet(peer, frame);
	} else if (frame->type == LG_FRAME_PING && !lg_ping_decode(frame->body).answer) {
		struct lg_buf answer = { 0 };

		mock->tally.pings++;
		lg_put_ping_frame(&answer,
				  (struct lg_ping){ lg_ping_decode(frame->body).token, true });
		enqueue(peer, lg_blob_take(&answer));
	}
}

size_t mock_peer_read(void *owner, struct lg_span bytes)
{
	struct mock_peer *peer = owner;
	struct mock *mock = peer->mock;
	size_t len = (size_t)LG_MIN(bytes.len, mock->script.read_limit - peer->consumed);
	struct lg_span rest = { bytes.p, len };
	struct lg_span whole;
	struct lg_error error;
	enum lg_cutter_step found;

	peer->consumed += len;
	mock->tally.bytes += len;
	while ((found = lg_cutter_next(&peer->cutter, &rest, &whole)) != LG_CUTTER_MORE) {
		if (found == LG_CUTTER_BROKEN) {
			lg_cutter_fail(&peer->cutter, &error);
			lg_quic_close(peer->conn, error.text);
			break;
		}
		if (found != LG_CUTTER_FRAME)
			continue;
		if (mock->record != NULL && fwrite(whole.p, whole.len, 1, mock->record) == 1)
			fflush(mock->record);
		struct lg_frame frame = lg_frame_of(whole);
		take_frame(peer, &frame);
	}
	return len;
}

static struct lg_blob *next_queued(struct mock_peer *peer)
{
	struct queued *entry = LG_LIST_ITEM(peer->queue.first, struct queued, node);

	if (entry == NULL || entry->due_ms > now_ms())
		return NULL;
	struct lg_blob *bytes = entry->bytes;

	peer->requests_waiting -= entry->is_answer;
	peer->is_mute = entry->is_last;
	lg_list_remove(&peer->queue, &entry->node);
	free(entry);
	return bytes;
}

static struct lg_blob *next_of_flood(struct mock_peer *peer)
{
	const struct mock_script *script = &peer->mock->script;
	struct lg_buf frame = { 0 };

	if (peer->flooded >= script->count ||
	    (script->rate > 0 &&
	     peer->flooded * 1000 > script->rate * (now_ms() - peer->opened_ms)))
		return NULL;
	mock_put_flood(peer, &frame);
	if (frame.len == 0)
		return NULL;
	peer->flooded++;
	peer->mock->tally.flooded++;
	return lg_blob_take(&frame);
}

static struct lg_blob *next_whole(struct mock_peer *peer)
{
	if (peer->is_mute)
		return NULL;
	struct lg_blob *bytes = next_queued(peer);

	return bytes != NULL ? bytes : next_of_flood(peer);
}

static struct lg_blob *next_byte(struct mock_peer *peer)
{
	if (peer->dripped * 1000 > now_ms() - peer->opened_ms)
		return NULL;
	if (peer->dripping.len == 0) {
		struct lg_blob *whole = next_whole(peer);

		if (whole == NULL)
			return NULL;
		lg_put_span(&peer->dripping, lg_blob_span(whole));
		lg_blob_release(whole);
	}
	struct lg_blob *byte = lg_blob_new((struct lg_span){ peer->dripping.p, 1 });

	lg_buf_drop(&peer->dripping, 1);
	peer->dripped++;
	return byte;
}

struct lg_blob *mock_peer_next(void *owner)
{
	struct mock_peer *peer = owner;

	return peer->mock->script.drip ? next_byte(peer) : next_whole(peer);
}
