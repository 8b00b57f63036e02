/*
 * A whole node, gateway and driver, among four peers that may send anything at any time. The input
 * is a script of moves. Since a fuzzer cannot guess a signature, most moves pick from a list of
 * validly signed frames, which they may damage first.
 *
 * Whatever the script, the node must send only well-formed frames, commit only the model chain's
 * blocks, announce only durable ones, stay within its queue, come to rest, and never halt.
 */
#include "base/memory.h"
#include "fuzz/fuzz.h"
#include "store/ledger.h"
#include "support/scene.h"
#include "wire/signing.h"

#define PEERS 4
#define HEIGHTS 5
#define TRANSFERS 20
#define MAX_FRAMES 512
#define MAX_MOVES 300
/* A node that needs more turns than this at one instant never rests. */
#define MAX_TURNS 10000

struct peer {
	struct lg_stream *stream; /* NULL while it is away */
	struct lg_buf unread;	  /* by the node */
	bool is_deaf;
	struct lg_packet request; /* the node's last, for blocks */
};

static struct {
	struct lg_gateway_host host;
	struct lg_sim_disk *disk;
	struct lg_ledger *ledger;
	struct lg_pool *pool;
	struct lg_gateway *gateway;
	struct lg_driver *driver;
	uint64_t now_ms, step_ms;
	bool wakes_network, is_stalled;
	struct peer peers[PEERS];
} node;

/* The valid frames */

static struct lg_buf frames[MAX_FRAMES];
static size_t frame_count;
static struct lg_tx transfers[TRANSFERS];

static struct lg_buf *next_frame(void)
{
	must(frame_count < MAX_FRAMES);
	return &frames[frame_count++];
}

static void add_message(struct lg_message message)
{
	lg_put_message_frame(next_frame(), &message);
}

/* The node holds the key of validator 0, so only the others sign. */
static void add_height(int64_t height)
{
	const struct lg_block *block = block_at(height);

	lg_put_status_frame(next_frame(),
			    &(struct lg_status){ scene->chain_id, height, block->hash });
	add_message(decision(block));
	if ((height - 1) % SCENE_VALIDATORS != 0)
		add_message(proposal(block));
	for (size_t validator = 1; validator < SCENE_VALIDATORS; validator++) {
		struct lg_heartbeat heartbeat = { .height = height,
						  .tip_hash = block->hash,
						  .time = 1 };

		lg_heartbeat_sign(&heartbeat, &scene->chain_id, &scene->validators[validator]);
		lg_put_heartbeat_frame(next_frame(), &heartbeat);
		add_message(ballot(validator, LG_PREVOTE, height, 0, block));
		add_message(ballot(validator, LG_PRECOMMIT, height, 0, block));
		add_message(ballot(validator, LG_PREVOTE, height, height == 2 ? 0 : 1, NULL));
		add_message(ballot(validator, LG_PRECOMMIT, height, 1, NULL));
	}
}

/* Every question and answer about the package that ends with that transfer. */
static void add_package(uint16_t count)
{
	struct lg_hash ids[TRANSFERS];
	struct lg_buf parents = { 0 };

	for (size_t i = 0; i < count; i++) {
		ids[i] = lg_tx_id(&transfers[i]);
		if (i + 1 < count)
			lg_put_tx(&parents, &transfers[i]);
	}

	struct lg_hash orphan = ids[count - 1];
	uint16_t parent_count = (uint16_t)(count - 1);
	const struct lg_package_frame all[] = {
		{ LG_FRAME_GETANCPKGINFO, orphan, .from_nonce = 0 },
		{ LG_FRAME_ANCPKGINFO, orphan, .count = count, .ids = ids },
		{ LG_FRAME_GETPKGTXNS, orphan, .count = parent_count, .ids = ids },
		{ LG_FRAME_PKGTXNS, orphan, .count = parent_count, .txs = lg_buf_span(&parents) },
		{ LG_FRAME_NOTFOUND, orphan, .asked = LG_FRAME_GETANCPKGINFO },
	};

	for (size_t i = 0; i < LG_COUNT(all); i++)
		lg_put_package_frame(next_frame(), &all[i]);
	lg_buf_free(&parents);
}

static void make_frames(void)
{
	struct lg_endpoint listed = { { [10] = 0xff, 0xff, 192, 0, 2, 1 }, 1 };
	void *fixture;

	must(scene_open(&fixture) == 0);
	scene->absent = &scene->validators[0];
	for (int64_t height = 1; height <= HEIGHTS; height++)
		add_height(height);
	for (int64_t nonce = 0; nonce < TRANSFERS; nonce++) {
		transfers[nonce] = transfer(&scene->payers[0], nonce, nonce % 4 * 100);
		lg_put_tx_frame(next_frame(), &transfers[nonce]);
	}

	struct lg_tx unfunded = transfer(&scene->pauper, 0, 0);

	lg_put_tx_frame(next_frame(), &unfunded);
	add_package(3);
	add_package(TRANSFERS);
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		lg_put_grant_frame(next_frame(), (struct lg_grant){ (uint8_t)kind, 8 });
	lg_put_block_request_frame(next_frame(), 1, &(struct lg_block_request){ 1, 16 });
	lg_put_peers_frame(next_frame(), LG_FRAME_PEER_LIST, &listed, 1);
	lg_put_ping_frame(next_frame(), (struct lg_ping){ 1, .answer = false });
	lg_put_ping_frame(next_frame(), (struct lg_ping){ 1, .answer = true });
	lg_put_hello_frame(next_frame(), 1);
}

/* The node's host */

static struct lg_now now(void)
{
	return (struct lg_now){ node.now_ms, scene->genesis.time + (int64_t)node.now_ms };
}

static void wake_network(struct lg_gateway_host *host)
{
	(void)host;
	node.wakes_network = true;
}

static void wake_ledger(struct lg_gateway_host *host)
{
	(void)host;
	node.step_ms = 0;
}

static void hang_up(struct peer *peer)
{
	if (peer->stream != NULL)
		lg_gateway_closed(node.gateway, peer->stream, node.now_ms);
	lg_buf_free(&peer->unread);
	*peer = (struct peer){ 0 };
}

static void deliver(struct peer *peer)
{
	size_t taken = lg_gateway_receive(node.gateway, peer->stream, lg_buf_span(&peer->unread),
					  node.now_ms);

	peer->unread.len -= taken;
	if (peer->unread.len > 0)
		memmove(peer->unread.p, peer->unread.p + taken, peer->unread.len);
}

static void hear(struct peer *peer, struct lg_span bytes)
{
	struct lg_frame frame;
	struct lg_packet packet;
	struct lg_package_frame package;

	must(lg_frame_take(&bytes, &frame) == LG_VALID && bytes.len == 0);
	if (lg_frame_spec(frame.type).family == LG_FAMILY_PACKAGE)
		must(lg_package_frame_decode(&frame, &package) == LG_VALID);
	if (lg_frame_spec(frame.type).family != LG_FAMILY_LEDGER)
		return;
	must(lg_packet_decode(&frame, &packet) == LG_VALID);
	if (frame.type == LG_FRAME_STATUS)
		must(packet.status.height <= lg_ledger_durable_height(node.ledger));
	else if (frame.type == LG_FRAME_BLOCK_REQUEST)
		peer->request = packet;
}

static void run_network(void)
{
	struct lg_stream_task task;
	struct lg_blob *frame;

	node.wakes_network = false;
	for (size_t turns = 0; lg_gateway_next_task(node.gateway, node.now_ms, &task); turns++) {
		struct peer *peer = task.owner;

		must(turns < MAX_TURNS);
		if (task.close_reason != NULL) {
			hang_up(peer);
			continue;
		}
		if (task.resume)
			deliver(peer);
		while (!peer->is_deaf &&
		       (frame = lg_gateway_pull(node.gateway, peer->stream, node.now_ms)) != NULL) {
			hear(peer, lg_blob_span(frame));
			lg_blob_release(frame);
		}
	}
}

static void run_ledger(void)
{
	struct lg_driver_report state;

	node.step_ms = lg_driver_step(node.driver, now());
	lg_driver_report(node.driver, node.now_ms, &state);
	must(!state.halted && state.replacements == 0 && state.height <= HEIGHTS);
	must(state.height == 0 || lg_hash_equal(&state.tip_hash, &block_at(state.height)->hash));
}

/* Runs both threads until neither has more to do at this instant. */
static void settle(void)
{
	const struct lg_driver_options *options = &lg_gateway_setup(node.gateway)->options;

	for (size_t turns = 0;; turns++) {
		must(turns < MAX_TURNS);
		run_network();
		must(lg_gateway_counts(node.gateway)->queued_items <= options->max_queued_inbound);
		if (!node.is_stalled && node.step_ms <= node.now_ms)
			run_ledger();
		if (!node.wakes_network && (node.is_stalled || node.step_ms > node.now_ms))
			return;
	}
}

static void start_node(uint8_t style)
{
	struct lg_gateway_setup setup = { &node.host, .options = lg_driver_defaults(),
					  .founders = SCENE_VALIDATORS };
	struct lg_pool_options pool = LG_POOL_DEFAULTS;
	struct lg_error error;

	memset(&node, 0, sizeof node);
	node.host.wake_network = wake_network;
	node.host.wake_ledger = wake_ledger;
	setup.options.grace_ms = 1;
	setup.options.extensions = (style & 2) == 0;
	if ((style & 4) != 0) {
		setup.options.max_queued_inbound = 20;
		setup.options.orphans.max = 4;
		pool.capacity = 8;
	}
	node.disk = lg_sim_disk_new(1);
	node.ledger =
		lg_ledger_open(&(struct lg_ledger_options){ lg_sim_disk_table(node.disk), "data",
							    .chain = scene->node.setup.chain },
			       &error);
	must(node.ledger != NULL);
	node.pool = lg_pool_new(lg_ledger_chain(node.ledger), pool);
	node.gateway = lg_gateway_new(&setup);
	node.driver = lg_driver_new(
		&(struct lg_driver_setup){ node.gateway, node.ledger, node.pool,
					   (style & 1) != 0 ? &scene->validators[0] : NULL,
					   .salt = 1 },
		now(), &error);
	must(node.driver != NULL);
}

static void stop_node(void)
{
	node.is_stalled = false;
	settle();
	must(lg_gateway_counts(node.gateway)->queued_items == 0);
	for (size_t i = 0; i < PEERS; i++)
		hang_up(&node.peers[i]);
	lg_driver_free(node.driver);
	lg_gateway_free(node.gateway);
	lg_pool_free(node.pool);
	lg_ledger_close(node.ledger);
	lg_sim_disk_free(node.disk);
}

/* The script */

enum move {
	SEND_VALID,
	SEND_RUN, /* of valid frames that follow each other in the list */
	SEND_MANY,
	SEND_DAMAGED,
	SEND_BYTES,
	SEND_BATCH,
	RECONNECT,
	TOGGLE_DEAF,
	TOGGLE_STALL, /* of the ledger thread */
	SUBMIT,
	WAIT,
	MOVES,
};

/* Streams choose among four addresses, so some share a peer id. */
static void reconnect(struct peer *peer, uint8_t style)
{
	struct lg_stream_setup setup = {
		.owner = peer,
		.remote = { { [10] = 0xff, 0xff, 10, 0, 0, style >> 2 & 3 }, LG_DEFAULT_PORT },
		.protocol = (style & 1) != 0 ? LG_PROTOCOL_LEDGER : LG_PROTOCOL_LEDGERKIT,
		.dialled = (style & 2) != 0,
		.configured = (style & 2) != 0,
	};

	hang_up(peer);
	if (style == UINT8_MAX)
		setup.protocol = LG_PROTOCOL_HEDGEHOG;
	peer->stream = lg_gateway_open(node.gateway, &setup, node.now_ms);
	if (setup.protocol == LG_PROTOCOL_LEDGERKIT && (style & 16) == 0) {
		lg_put_features_frame(&peer->unread, UINT8_MAX ^ (uint64_t)(style >> 5));
		for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
			lg_put_grant_frame(&peer->unread, (struct lg_grant){ (uint8_t)kind, 16 });
	}
}

/* Answers the node's last request, with blocks that may start too early or be too few. */
static void put_batch(struct peer *peer, uint8_t style)
{
	size_t begun = lg_batch_frame_begin(&peer->unread, peer->request.request_id);
	int64_t height = LG_MAX(peer->request.request.from - (style & 1), 1);

	for (; height <= HEIGHTS - (style >> 1 & 7); height++)
		lg_batch_frame_add(&peer->unread, begun, block_at(height)->bytes);
	if (style >= 128)
		peer->unread.p[peer->unread.len - 1 - (style >> 4 & 7)] ^= 1;
}

static void put_frames(struct peer *peer, enum move move, struct lg_reader *script)
{
	size_t index = lg_read_u8(script);
	size_t count = move == SEND_RUN || move == SEND_MANY ? lg_read_u8(script) % 64 : 1;
	size_t start = peer->unread.len;

	for (size_t i = 0; i < count; i++, index += move == SEND_RUN)
		lg_put_span(&peer->unread, lg_buf_span(&frames[index % frame_count]));
	if (move == SEND_DAMAGED) {
		size_t offset = lg_read_u16(script) % (peer->unread.len - start);

		peer->unread.p[start + offset] ^= lg_read_u8(script);
	}
}

static void play(struct lg_reader *script)
{
	uint8_t code = lg_read_u8(script);
	struct peer *peer = &node.peers[code % PEERS];
	enum move move = code / PEERS % MOVES;

	if (peer->stream == NULL)
		reconnect(peer, (uint8_t)(code % PEERS * 5));
	if (move <= SEND_DAMAGED) {
		put_frames(peer, move, script);
	} else if (move == SEND_BYTES) {
		size_t len = lg_read_u8(script);

		lg_put_span(&peer->unread, lg_read_span(script, LG_MIN(len, script->rest.len)));
	} else if (move == SEND_BATCH) {
		put_batch(peer, lg_read_u8(script));
	} else if (move == RECONNECT) {
		reconnect(peer, lg_read_u8(script));
	} else if (move == TOGGLE_DEAF) {
		peer->is_deaf = !peer->is_deaf;
	} else if (move == TOGGLE_STALL) {
		node.is_stalled = !node.is_stalled;
	} else if (move == SUBMIT) {
		lg_driver_submit(node.driver, &transfers[lg_read_u8(script) % TRANSFERS], now());
		node.step_ms = 0;
	} else {
		uint64_t root = lg_read_u8(script);

		node.now_ms += root * root;
	}
	if (peer->unread.len > 0)
		deliver(peer);
	settle();
}

/* The first byte chooses whether the node has a key, and its options. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_reader script = { .rest = { data, size } };

	if (frame_count == 0)
		make_frames();
	start_node(lg_read_u8(&script));
	for (size_t moves = 0; moves < MAX_MOVES && script.rest.len > 0; moves++)
		play(&script);
	stop_node();
	return 0;
}
