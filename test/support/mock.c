/* Each connection of a mock peer counts what it reads, and sends its queue and then its flood. */
#include "support/mock.h"

#include "base/memory.h"
#include "gateway/link.h"
#include "os/input.h"
#include "wire/cutter.h"

#define STATE_ROOT_OFFSET 84
#define FAR_AHEAD 1000
#define SPORK_SIZE (10 * LG_MIB)
#define YEAR_2100_MS INT64_C(4102444800000)

#define RANDOMISE(mock, field) lg_rng_fill(&(mock)->rng, &(field), sizeof(field))

struct mock_peer {
	struct lg_list_node node;
	struct mock *mock;
	struct lg_quic_conn *conn;
	uint64_t opened_ms;

	struct lg_cutter cutter;
	uint64_t consumed;
	bool has_status, has_greeted;
	struct lg_status status; /* the peer's */

	struct lg_list queue;
	uint64_t requests_waiting;
	bool is_mute;
	size_t opening_left; /* entries of the queue, up to the first status */
	uint64_t flooded, dripped;
	struct lg_buf dripping;
	struct lg_buf torn_off;
	uint64_t requests;
};

/* The chain, and lies about it */

static bool add_batch(struct mock_chain *chain, const struct lg_frame *frame,
		      struct lg_error *error)
{
	struct lg_packet packet;

	if (frame->type != LG_FRAME_BLOCK_BATCH)
		return true;
	if (!lg_rule_holds(lg_packet_decode(frame, &packet), error))
		return false;
	LG_GROW(chain->blocks, chain->capacity, chain->count + packet.batch.count);
	for (size_t i = 0; i < packet.batch.count; i++)
		chain->blocks[chain->count++] = lg_blob_new(packet.batch.blocks[i].bytes);
	return true;
}

bool mock_chain_load(struct mock_chain *chain, const char *path, struct lg_error *error)
{
	struct lg_input *input = lg_input_open(path, error);
	enum lg_input_result result = LG_INPUT_FAILED;
	struct lg_input_item item;

	while (input != NULL && (result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM)
		if (!add_batch(chain, &item.frame, error))
			break;
	lg_input_free(input);
	return result == LG_INPUT_END;
}

static struct lg_block block_at(const struct mock_chain *chain, int64_t height)
{
	struct lg_block block;

	if (lg_block_decode(lg_blob_span(chain->blocks[height - 1]), &block) != LG_VALID)
		abort();
	return block;
}

/* False while the chain id is not known. */
static bool status_of(const struct mock_peer *peer, struct lg_status *status)
{
	const struct mock_script *script = &peer->mock->script;
	const struct mock_chain *chain = &peer->mock->chain;

	if (!lg_hash_is_zero(&script->chain_id))
		status->chain_id = script->chain_id;
	else if (chain->count > 0)
		status->chain_id = block_at(chain, 1).header.parent;
	else if (peer->has_status)
		status->chain_id = peer->status.chain_id;
	else
		return false;

	status->height = script->advertised >= 0 ? script->advertised : chain->height;
	if (!lg_hash_is_zero(&script->tip_hash))
		status->tip_hash = script->tip_hash;
	else if (status->height >= 1 && status->height <= (int64_t)chain->count)
		status->tip_hash = block_at(chain, status->height).hash;
	else
		status->tip_hash = status->chain_id;
	return true;
}

/* Returns false if the batch must end with this block. */
static bool put_block(const struct mock *mock, int64_t height, enum mock_answer answer,
		      struct lg_buf *out, size_t begun)
{
	const struct lg_blob *block = mock->chain.blocks[height - 1];

	lg_batch_frame_add(out, begun, lg_blob_span(block));
	if (height <= mock->script.honest_to)
		return true;
	if (answer == MOCK_ALTERED && block_at(&mock->chain, height).tx_count > 0)
		out->p[out->len - 1] ^= 1;
	if (answer == MOCK_FORGED)
		out->p[out->len - block->len + STATE_ROOT_OFFSET] ^= 1;
	return answer != MOCK_SINGLE;
}

/* Appends what the script says, and returns which answer that was. */
static enum mock_answer put_answer(const struct mock *mock, const struct lg_packet *request,
				   struct lg_buf *out)
{
	int64_t from = LG_MIN(request->request.from, mock->chain.height + 1);
	int64_t last = from + request->request.max - 1;
	enum mock_answer answer = last <= mock->script.honest_to ? MOCK_GOOD : mock->script.answer;

	if (answer == MOCK_NONE)
		return answer;
	if (answer == MOCK_SHIFTED)
		from++;
	size_t begun = lg_batch_frame_begin(out, request->request_id);
	for (int64_t height = from; height <= LG_MIN(last, mock->chain.height); height++)
		if (answer == MOCK_EMPTY || !put_block(mock, height, answer, out, begun))
			break;
	if (answer == MOCK_HALF)
		out->len /= 2;
	return answer;
}

/* Floods: no two frames are alike, and no signature is good */

static struct lg_key signer_of(struct mock *mock)
{
	struct lg_key key = mock->script.posing_as;

	if (lg_span_is_zero(LG_SPAN_OF(key)))
		RANDOMISE(mock, key);
	return key;
}

static void put_ballot(struct mock *mock, int64_t height, struct lg_buf *out)
{
	struct lg_message message = { .kind = LG_BALLOT };

	message.ballot = (struct lg_ballot){ .height = height, .validator = signer_of(mock) };
	RANDOMISE(mock, message.ballot.block_hash);
	RANDOMISE(mock, message.ballot.signature);
	lg_put_message_frame(out, &message);
}

static void put_transfer(struct mock *mock, struct lg_buf *out)
{
	struct lg_tx tx = { .kind = LG_TX_TRANSFER };
	struct lg_key sender = signer_of(mock);

	tx.transfer = (struct lg_transfer){ .sender = sender,
					    .recipient = lg_account_address(&sender),
					    .amount = 100000000,
					    .fee = 100000000 };
	RANDOMISE(mock, tx.transfer.signature);
	lg_put_tx_frame(out, &tx);
}

static void put_heartbeat(struct mock_peer *peer, struct lg_buf *out)
{
	struct lg_heartbeat heartbeat = { .validator = signer_of(peer->mock),
					  .height = peer->status.height,
					  .tip_hash = peer->status.tip_hash,
					  .time = YEAR_2100_MS + (int64_t)peer->flooded };

	RANDOMISE(peer->mock, heartbeat.signature);
	lg_put_heartbeat_frame(out, &heartbeat);
}

static void put_spork(struct lg_buf *out)
{
	size_t begun = lg_frame_begin(out, LG_FRAME_PUBLISH_SPORK);

	lg_put_zeros(out, SPORK_SIZE);
	lg_length_end(out, begun);
}

/* Appends one frame, or nothing while it takes the peer's status to make one. */
static void put_flood(struct mock_peer *peer, struct lg_buf *out)
{
	const struct lg_block_request request = { .from = 1, .max = LG_BATCH_MAX_BLOCKS };
	struct mock *mock = peer->mock;
	struct lg_status status;

	switch (mock->script.flood) {
	case MOCK_JUNK:
		put_ballot(mock, peer->status.height + FAR_AHEAD, out);
		break;
	case MOCK_FORGED_TRANSFERS:
		put_transfer(mock, out);
		break;
	case MOCK_FORGED_BALLOTS:
		if (peer->has_status)
			put_ballot(mock, peer->status.height + 1, out);
		break;
	case MOCK_FORGED_HEARTBEATS:
		if (peer->has_status)
			put_heartbeat(peer, out);
		break;
	case MOCK_REQUESTS:
		lg_put_block_request_frame(out, peer->flooded, &request);
		break;
	case MOCK_STATUSES:
		if (status_of(peer, &status))
			lg_put_status_frame(out, &status);
		break;
	case MOCK_PINGS:
		lg_put_ping_frame(out, (struct lg_ping){ .id = peer->flooded });
		break;
	case MOCK_SPORKS:
		put_spork(out);
		break;
	case MOCK_SENT:
		lg_put_span(out, lg_blob_span(mock->script.to_send));
		break;
	default:
		break;
	}
}

/* A connection */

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

static void send_status(struct mock_peer *peer)
{
	struct lg_status status;
	struct lg_buf frame = { 0 };

	if (peer->mock->script.no_status || !lg_protocol_has_ledger(protocol_of(peer)) ||
	    !status_of(peer, &status))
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
				      LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | script->features);
		for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
			lg_put_grant_frame(&opening, (struct lg_grant){ (uint8_t)kind,
									(uint32_t)script->grant });
	}
	enqueue(peer, lg_blob_take(&opening));
	send_status(peer);
	peer->opening_left = peer->queue.count;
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
	enum mock_answer answer = put_answer(peer->mock, request, &frame);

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
	tally->max_requests_waiting = LG_MAX(tally->max_requests_waiting, peer->requests_waiting);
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
			send_status(peer);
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
				  (struct lg_ping){ lg_ping_decode(frame->body).id, true });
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
	peer->opening_left -= peer->opening_left > 0;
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
	put_flood(peer, &frame);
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

static struct lg_blob *next_byte(struct mock_peer *peer, uint64_t pause_ms)
{
	if (peer->dripped * pause_ms > now_ms() - peer->opened_ms)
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

	if (peer->mock->script.trickle && peer->opening_left == 0)
		return next_byte(peer, 50);
	return peer->mock->script.drip ? next_byte(peer, 1000) : next_whole(peer);
}

void mock_wake(struct mock *mock, bool with_status)
{
	LG_LIST_FOR_EACH (struct mock_peer, peer, &mock->peers, node) {
		if (with_status)
			send_status(peer);
		lg_quic_wake(peer->conn);
	}
}

void mock_free(struct mock *mock)
{
	LG_LIST_FOR_EACH (struct mock_peer, peer, &mock->peers, node)
		mock_peer_free(peer);
	for (size_t i = 0; i < mock->chain.count; i++)
		lg_blob_release(mock->chain.blocks[i]);
	free(mock->chain.blocks);
}
