/* Peers without a validator's key, each of which troubles one node. */

#include "sim/simulate/run.h"
#include "wire/package.h"

#define FLOOD_FRAMES 6
#define MOST_BACKLOG 200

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
			       1 + (int64_t)roll(run, 1000));
}

static void answer_request(struct run *run, struct lg_end *end, const struct lg_frame *frame)
{
	struct lg_buf buf = { 0 };

	if (chance(run, 80))
		return;
	lg_batch_frame_begin(&buf, lg_batch_frame_id(frame));
	send_buf(end, &buf);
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
	struct pest *pest = LG_CONTAINER_OF(puppet, struct pest, puppet);

	if (frame->type == LG_FRAME_BLOCK_REQUEST)
		answer_request(pest->run, end, frame);
	else if (pest->kind == PEST_PACKAGE_LIAR &&
		 lg_frame_spec(frame->type).family == LG_FAMILY_PACKAGE)
		lie_about_package(pest->run, end, frame);
}

void pests_init(struct run *run)
{
	static const char *const names[] = { "", "flooder", "deaf", "boaster", "orphaner", "liar" };

	for (struct pest *pest = run->pests; pest < run->pests + PESTS; pest++) {
		pest->run = run;
		pest->kind = chance(run, 70) ? PEST_NONE : (enum pest_kind)roll(run, PEST_KINDS);
		pest->victim = random_seat(run);
		lg_puppet_init(&pest->puppet, run->world, names[pest->kind],
			       pest->kind >= PEST_ORPHAN_FLOODER || chance(run, 50)
				       ? LG_PROTOCOL_LEDGERKIT
				       : LG_PROTOCOL_LEDGER);
		pest->puppet.features |= LG_FEATURE_PACKAGES;
		pest->puppet.is_deaf = pest->kind == PEST_DEAF;
		pest->puppet.heard = heard;
		/* Small limits, so that a short flood reaches them. */
		if (pest->kind >= PEST_ORPHAN_FLOODER) {
			pest->victim->node.setup.options.orphans.max = 8;
			pest->victim->node.setup.options.inbound_tokens = 2000;
		}
		if (pest->kind != PEST_NONE)
			tell(run, names[pest->kind], "is at %s, and picks on %s",
			     lg_endpoint_ip_text(&pest->puppet.party.address).text,
			     pest->victim->node.party.name);
	}
}

static void act(struct run *run, const struct pest *pest, struct lg_end *end)
{
	struct lg_buf buf = { 0 };

	if (pest->kind == PEST_FLOODER) {
		for (size_t i = 0; i < FLOOD_FRAMES; i++)
			flood(run, end);
	} else if (pest->kind >= PEST_ORPHAN_FLOODER && chance(run, 25)) {
		struct lg_tx orphan = make_orphan(run);

		lg_put_tx_frame(&buf, &orphan);
		send_buf(end, &buf);
	} else if (pest->kind < PEST_ORPHAN_FLOODER && chance(run, 10)) {
		send_status(run, end, pest->kind == PEST_BOASTER ? (int64_t)1 << 62 : 0);
	}
}

void pests_act(struct run *run)
{
	for (struct pest *pest = run->pests; pest < run->pests + PESTS; pest++) {
		struct lg_end *end =
			pest->kind == PEST_NONE
				? NULL
				: lg_puppet_reach(&pest->puppet, &pest->victim->node.party);

		if (end != NULL && lg_puppet_backlog(end) < MOST_BACKLOG)
			act(run, pest, end);
	}
}
