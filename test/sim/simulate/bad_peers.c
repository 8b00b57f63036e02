/* They are scripted, hold no validator's key, and must not keep the chain from going on. */
#include "sim/simulate/bad_peers.h"

#include "base/memory.h"
#include "gateway/limiter.h"

#define FLOOD_FRAMES 6
#define BAD_PEERS 3
#define MAX_BACKLOG 200

enum kind {
	ABSENT,
	FLOODER,
	DEAF,
	BOASTER,  /* advertises a height that it never serves */
	SUPPLIER, /* serves the chain with one wrong block */
	FORGER,	  /* of transactions */
	ORPHAN_FLOODER,
	PACKAGE_LIAR,
	KINDS,
};

struct bad_peer {
	struct lg_puppet puppet;
	struct run *run;
	enum kind kind;
	struct node *victim;
	bool has_served_wrong_block;
};

static void send_buf(struct lg_end *end, struct lg_buf *buf)
{
	lg_puppet_send(end, lg_buf_span(buf));
	lg_buf_free(buf);
}

static void send_status(struct run *run, struct lg_end *end, int64_t height)
{
	struct lg_buf buf = { 0 };

	lg_put_status_frame(&buf, &(struct lg_status){ run->chain_id, height, run->chain_id });
	send_buf(end, &buf);
}

static void flood(struct run *run, struct lg_end *end)
{
	struct lg_message junk = { LG_BALLOT, .ballot.height = referee_tip(run)->height + 1 +
							       (int64_t)roll(run, 4) };
	struct lg_heartbeat heartbeat = { .height = 1, .time = 1 };
	struct lg_buf buf = { 0 };

	switch (roll(run, 4)) {
	case 0:
		lg_put_message_frame(&buf, &junk);
		break;
	case 1:
		lg_put_block_request_frame(&buf, 1, &(struct lg_block_request){ 1, 1 });
		break;
	case 2:
		lg_put_heartbeat_frame(&buf, &heartbeat);
		break;
	default:
		send_status(run, end, (int64_t)roll(run, 5));
		return;
	}
	send_buf(end, &buf);
}

/* Far ahead of the thief's nonce, and so never valid. */
static struct lg_tx make_orphan(struct run *run)
{
	return signed_transfer(run, &run->thief, 100 + (int64_t)roll(run, 200),
			       1 + (int64_t)roll(run, 1000), 1001);
}

static void answer_request(struct run *run, struct lg_end *end, const struct lg_frame *frame)
{
	struct lg_buf buf = { 0 };

	if (chance(run, 80))
		return;
	lg_batch_frame_begin(&buf, lg_batch_frame_id(frame));
	send_buf(end, &buf);
}

static void spoil_certified_block(struct run *run, struct lg_block *block)
{
	uint64_t way = roll(run, 4);

	if (way == 0 && block->tx_count > 0) {
		block->tx_count--;
		lg_tx_next(&block->txs, NULL);
	} else if (way == 1 && block->certificate.count > 1) {
		block->certificate.count = 1;
	} else if (way == 2) {
		block->certificate.view++;
	} else {
		block->header.time++;
	}
}

/* Past the chain's end, the tip stands in for the blocks that it advertised. */
static void serve_wrong_block(struct bad_peer *peer, struct lg_end *end,
			      const struct lg_frame *frame)
{
	struct run *run = peer->run;
	int64_t tip = referee_tip(run)->height;
	struct lg_buf batch = { 0 }, bytes = { 0 };
	struct lg_packet packet;

	if (tip == 0 || lg_packet_decode(frame, &packet) != LG_VALID)
		return;

	int64_t first = packet.request.from;
	int64_t last = LG_MIN(LG_MAX(first, tip), first + packet.request.max - 1);
	int64_t wrong = first + (int64_t)roll(run, (uint64_t)(last - first + 1));
	size_t begun = lg_batch_frame_begin(&batch, packet.request_id);

	for (int64_t height = first; height <= last; height++) {
		struct lg_block block = run->decided[LG_MIN(height, tip)].block;

		block.header.height = height;
		if (height == wrong)
			spoil_certified_block(run, &block);
		bytes.len = 0;
		lg_put_block(&bytes, &block);
		lg_batch_frame_add(&batch, begun, lg_buf_span(&bytes));
	}
	TELL(run, "supplier",
	     "serves heights %" PRId64 " to %" PRId64 ", of which %" PRId64 " is wrong", first,
	     last, wrong);
	peer->has_served_wrong_block = true;
	lg_buf_free(&bytes);
	send_buf(end, &batch);
}

static void lie_about_package(struct run *run, struct lg_end *end, const struct lg_frame *frame)
{
	struct lg_hash ids[LG_PACKAGE_MAX_TXS + 1];
	struct lg_buf buf = { 0 }, txs = { 0 };
	struct lg_package_frame package;

	if (lg_package_frame_decode(frame, &package) != LG_VALID) {
		fail(run, "a node sent a malformed package frame");
		return;
	}
	package.asked = package.type;
	if (chance(run, 15)) {
		package.type = LG_FRAME_NOTFOUND;
	} else if (package.type == LG_FRAME_GETANCPKGINFO) {
		package.type = LG_FRAME_ANCPKGINFO;
		package.count = (uint16_t)(1 + roll(run, LG_COUNT(ids)));
		package.ids = ids;
		lg_rng_fill(&run->rng, ids, package.count * sizeof *ids);
		ids[package.count - 1] = package.orphan;
	} else {
		struct lg_tx unrelated = make_orphan(run);

		lg_put_tx(&txs, &unrelated);
		package.type = LG_FRAME_PKGTXNS;
		package.count = 1;
		package.txs = lg_buf_span(&txs);
	}
	lg_put_package_frame(&buf, &package);
	send_buf(end, &buf);
	lg_buf_free(&txs);
}

static void heard(struct lg_puppet *puppet, struct lg_end *end, const struct lg_frame *frame)
{
	struct bad_peer *peer = LG_CONTAINER_OF(puppet, struct bad_peer, puppet);

	if (frame->type == LG_FRAME_BLOCK_REQUEST && peer->kind == SUPPLIER)
		serve_wrong_block(peer, end, frame);
	else if (frame->type == LG_FRAME_BLOCK_REQUEST)
		answer_request(peer->run, end, frame);
	else if (peer->kind == PACKAGE_LIAR &&
		 lg_frame_spec(frame->type).family == LG_FAMILY_PACKAGE)
		lie_about_package(peer->run, end, frame);
}

void bad_peers_init(struct run *run)
{
	static const char *const names[] = { "",	 "flooder", "deaf",	"boaster",
					     "supplier", "forger",  "orphaner", "liar" };

	run->bad_peers = lg_alloc(BAD_PEERS, sizeof *run->bad_peers);
	for (struct bad_peer *peer = run->bad_peers; peer < run->bad_peers + BAD_PEERS; peer++) {
		peer->run = run;
		peer->kind = chance(run, 70) ? ABSENT : (enum kind)roll(run, KINDS);
		peer->victim = random_honest_node(run);
		lg_puppet_init(&peer->puppet, run->world, names[peer->kind],
			       peer->kind >= ORPHAN_FLOODER || chance(run, 50)
				       ? LG_PROTOCOL_LEDGERKIT
				       : LG_PROTOCOL_LEDGER);
		peer->puppet.features |= LG_FEATURE_PACKAGES;
		peer->puppet.is_deaf = peer->kind == DEAF;
		peer->puppet.heard = heard;
		/* Small limits, so that a short flood reaches them. */
		if (peer->kind >= ORPHAN_FLOODER) {
			peer->victim->sim.setup.options.orphans.max = 8;
			peer->victim->sim.setup.options.inbound_tokens = 2000;
		}
		if (peer->kind != ABSENT)
			TELL(run, names[peer->kind], "is at %s, and picks on %s",
			     lg_endpoint_ip_text(&peer->puppet.party.address).text,
			     peer->victim->sim.party.name);
	}
}

static void act(struct run *run, const struct bad_peer *peer, struct lg_end *end)
{
	struct lg_buf buf = { 0 };

	if (peer->kind == FLOODER) {
		for (size_t i = 0; i < FLOOD_FRAMES; i++)
			flood(run, end);
	} else if (peer->kind == FORGER) {
		struct lg_tx forged = forged_transfer(run, run->referee);

		lg_put_tx_frame(&buf, &forged);
		send_buf(end, &buf);
	} else if (peer->kind >= ORPHAN_FLOODER && chance(run, 25)) {
		struct lg_tx orphan = make_orphan(run);

		lg_put_tx_frame(&buf, &orphan);
		send_buf(end, &buf);
	} else if (peer->kind < ORPHAN_FLOODER && chance(run, 10)) {
		int64_t plausible = peer->kind == SUPPLIER ? referee_tip(run)->height + 2 : 0;

		send_status(run, end, peer->kind == BOASTER ? (int64_t)1 << 62 : plausible);
	}
}

static uint32_t score_of(const struct bad_peer *peer)
{
	size_t count;
	struct lg_stream_report *streams =
		lg_gateway_streams(peer->victim->sim.gateway, peer->run->world->now_ms, &count);
	uint32_t score = 0;

	for (size_t i = 0; i < count; i++)
		if (memcmp(streams[i].remote.ip, peer->puppet.party.address.ip,
			   sizeof streams[i].remote.ip) == 0)
			score = streams[i].score;
	free(streams);
	return score;
}

static bool is_penalised(const struct bad_peer *peer)
{
	return lg_gateway_penalty_ms(peer->victim->sim.gateway, &peer->puppet.party.address,
				     peer->run->world->now_ms) != 0;
}

void bad_peers_act(struct run *run)
{
	for (struct bad_peer *peer = run->bad_peers; peer < run->bad_peers + BAD_PEERS; peer++) {
		if (peer->kind == ABSENT || !is_up(peer->victim))
			continue;
		if (peer->has_served_wrong_block && score_of(peer) > LG_CHARGE_WRONG_BLOCK / 2)
			count_as_seen(run, SEEN_WRONG_BLOCK);
		if (is_penalised(peer)) {
			if (peer->kind == FORGER)
				count_as_seen(run, SEEN_FORGED_TX);
			continue;
		}

		struct lg_end *end = lg_puppet_reach(&peer->puppet, &peer->victim->sim.party);

		if (end != NULL && lg_puppet_backlog(end) < MAX_BACKLOG)
			act(run, peer, end);
	}
}

void bad_peers_calm_down(struct run *run)
{
	for (size_t i = 0; i < BAD_PEERS; i++)
		if (chance(run, 70))
			lg_party_hang_up_all(&run->bad_peers[i].puppet.party, true);
}

void bad_peers_free(struct run *run)
{
	for (size_t i = 0; i < BAD_PEERS; i++)
		lg_party_hang_up_all(&run->bad_peers[i].puppet.party, false);
	free(run->bad_peers);
}
