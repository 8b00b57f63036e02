#include "consensus.h"

#include <stdlib.h>

#include "base/map.h"
#include "cli/cli.h"
#include "sim/node.h"
#include "sim/puppet.h"
#include "store/ledger.h"
#include "verdicts.h"
#include "wire/packet.h"

/* Longer than any timeout, so a longer pause would change nothing. */
#define LONGEST_PAUSE_MS 120000
/* A capture is the sum of many peers' traffic, so no limit for one peer may apply. */
#define UNLIMITED_RATE 1000000

static bool chosen;

const struct cli_option replay_consensus_options[] = {
	{ "consensus", &cli_flag, &chosen,
	  .help = "say why each height of a capture was or was not decided" },
	CLI_POLICY_OPTION("with --consensus, judge proposals by this policy too", 0),
	{ 0 },
};

static struct {
	struct lg_world *world;
	struct lg_sim_node node;
	struct lg_puppet speaker;
	bool has_marks;

	/* Blocks from batches, as decision frames by height, until the capture shows a need. */
	struct lg_map shelf;
	const char *how; /* the frame in hand would decide a height */
	bool is_following, has_reported;
	int64_t highest_seen;

	struct lg_round round; /* after the last step */
	uint64_t height_began_ms;
} replay;

static const struct lg_chain *chain(void)
{
	return lg_driver_chain(replay.node.driver);
}

static int64_t tip_height(void)
{
	return lg_chain_tip(chain())->height;
}

static bool has_messages(const struct lg_round *round)
{
	return round->kept_ballots + round->kept_proposals > 0;
}

static uint64_t elapsed_ms(void)
{
	return has_messages(&replay.round) ? replay.world->now_ms - replay.height_began_ms : 0;
}

static void report_view(bool is_last)
{
	replay.has_reported = true;
	say_undecided(&replay.round, lg_chain_validators_at(chain(), replay.round.height), is_last,
		      elapsed_ms());
}

static void report_block(int64_t height)
{
	struct lg_buf storage = { 0 };
	struct lg_error error;
	struct lg_block block;

	if (!lg_ledger_load(replay.node.ledger, height, &storage, &block, &error))
		cli_exit(&error);
	if (height == replay.round.height && block.certificate.view > replay.round.view &&
	    has_messages(&replay.round))
		report_view(false);
	replay.has_reported = true;
	say_decided(&block, lg_chain_validators_at(chain(), height)->count, replay.how,
		    height == replay.round.height ? elapsed_ms() : 0);
	lg_buf_free(&storage);
}

static void stepped(struct lg_sim_node *node)
{
	struct lg_round round;

	if (!lg_driver_round(node->driver, &round))
		return;
	for (int64_t height = replay.round.height; replay.is_following && height < round.height;
	     height++)
		report_block(height);
	if (round.height == replay.round.height && round.view != replay.round.view)
		report_view(false);
	if (round.height != replay.round.height || !has_messages(&replay.round))
		replay.height_began_ms = replay.world->now_ms;
	replay.round = round;
}

static void pass_time(uint64_t ms)
{
	if (!lg_world_run(replay.world, replay.world->now_ms + ms))
		abort();
}

static void speak(struct lg_span frame, const char *how)
{
	struct lg_endpoint *address = &replay.speaker.party.address;
	uint8_t *site = address->ip + 13;

	/*
	 * What a captured peer forged must not silence the others, so we come back as someone else.
	 * Two bytes make more sites than a node keeps penalties, so one is always free.
	 */
	while (lg_gateway_penalty_ms(replay.node.gateway, address, replay.world->now_ms) != 0)
		lg_store_be(site, 2, lg_load_be(site, 2) + 1);
	replay.how = how;
	lg_puppet_send(lg_puppet_reach(&replay.speaker, &replay.node.party), frame);
	pass_time(0);
}

/* The time is the capture's word, so it is kept to where sums with it cannot overflow. */
static void set_clock(int64_t wall_ms)
{
	wall_ms = LG_MIN(LG_MAX(wall_ms, 0), INT64_MAX / 2);
	replay.world->epoch_ms = wall_ms - (int64_t)replay.world->now_ms;
}

static void follow_mark(const struct lg_frame *frame)
{
	int64_t wall_ms = LG_MAX(lg_mark_decode(frame->body).time_us, 0) / 1000;
	int64_t pause_ms = wall_ms - lg_sim_node_now(&replay.node).wall_ms;

	if (replay.has_marks && pause_ms > 0)
		pass_time((uint64_t)LG_MIN(pause_ms, LONGEST_PAUSE_MS));
	if (!replay.has_marks || pause_ms > 0)
		set_clock(wall_ms);
	replay.has_marks = true;
}

static void shelve(const struct lg_batch *batch)
{
	for (const struct lg_block *block = batch->blocks; block < batch->blocks + batch->count;
	     block++) {
		struct lg_buf frame = { 0 };

		if (block->header.height <= tip_height() ||
		    lg_map_get(&replay.shelf, &block->header.height))
			continue;
		lg_put_message_frame(&frame,
				     &(struct lg_message){ LG_DECISION, .decision = *block });
		*(struct lg_buf *)lg_map_put(&replay.shelf, &block->header.height) = frame;
	}
}

static void catch_up_to(int64_t height)
{
	int64_t next = tip_height() + 1;

	for (struct lg_buf *frame; next <= height && (frame = lg_map_get(&replay.shelf, &next));
	     next++) {
		speak(lg_buf_span(frame), "batch");
		lg_buf_free(frame);
		lg_map_remove(&replay.shelf, &next);
	}
}

static void take_message(const struct lg_message *message, struct lg_span frame)
{
	int64_t height = lg_message_height(message);

	/* A message just one height ahead may only have overtaken the end of this one. */
	if (height > tip_height() + 2 || !has_messages(&replay.round))
		catch_up_to(height - 1);
	replay.is_following = true;
	replay.highest_seen = LG_MAX(replay.highest_seen, height);
	if (!replay.has_marks && message->kind == LG_PROPOSAL)
		set_clock(message->proposal.block.header.time);
	speak(frame, message->kind == LG_DECISION ? "decision" : "precommits");
}

static bool take_frame(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct lg_packet packet;

	(void)context;
	if (item->frame.type == LG_FRAME_MARK)
		follow_mark(&item->frame);
	if (lg_frame_spec(item->frame.type).family != LG_FAMILY_LEDGER)
		return true;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	if (packet.type == LG_FRAME_BLOCK_BATCH)
		shelve(&packet.batch);
	else if (packet.type == LG_FRAME_CONSENSUS)
		take_message(&packet.message, item->bytes);
	else if (packet.type == LG_FRAME_TRANSACTION)
		speak(item->bytes, "precommits");
	if (lg_driver_is_ready(replay.node.driver))
		return true;

	struct lg_driver_report report;

	lg_driver_report(replay.node.driver, replay.world->now_ms, &report);
	return lg_fail(error, LG_EINVALID, "a node would halt here: %s", report.halt_reason);
}

static bool conclude(struct lg_error *error)
{
	if (has_messages(&replay.round))
		report_view(true);
	if (!replay.is_following)
		return lg_fail(error, LG_EINVALID,
			       "the input holds no ballot, proposal or decision");
	if (replay.highest_seen > tip_height() + 1 && !has_messages(&replay.round))
		return lg_fail(
			error, LG_EINVALID,
			"the capture goes on to height %" PRId64 ", but block %" PRId64
			" is missing or invalid; name a file with the chain's blocks before it",
			replay.highest_seen, tip_height() + 1);
	if (!replay.has_reported)
		cli_warn("no message in the input is valid at height %" PRId64
			 "; is the genesis that of this chain?",
			 tip_height() + 1);
	return true;
}

static bool set_stage(struct lg_sigcache *cache, struct lg_error *error)
{
	struct lg_sim_node_setup setup = {
		.chain = { cli_genesis(), cli_policy(), cli_snapshot(), .cache = cache },
		.options = lg_driver_defaults(),
		.pool = LG_POOL_DEFAULTS,
		.stepped = stepped,
	};

	setup.options.trusted = cli_shared.trusted;
	setup.options.tx_rate = setup.options.height_rate = UNLIMITED_RATE;
	replay.world = lg_world_new(0, cli_genesis()->time);
	replay.world->weather = (struct lg_weather){ .window = SIZE_MAX };
	replay.shelf = LG_MAP(int64_t, struct lg_buf);
	replay.round.height = 1;
	lg_sim_node_init(&replay.node, replay.world, "observer", &setup);
	lg_puppet_init(&replay.speaker, replay.world, "capture", LG_PROTOCOL_LEDGERKIT);
	return lg_sim_node_start(&replay.node, error);
}

static void clear_stage(void)
{
	struct lg_buf *frame;

	for (size_t cursor = 0; (frame = lg_map_next(&replay.shelf, &cursor)) != NULL;)
		lg_buf_free(frame);
	lg_map_free(&replay.shelf);
	lg_party_hang_up_all(&replay.speaker.party, false);
	lg_sim_node_free(&replay.node);
	lg_world_free(replay.world);
}

int replay_consensus(struct cli_words paths)
{
	if (cli_genesis() == NULL)
		cli_usage_error("--consensus needs --genesis");

	struct lg_sigcache *cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	struct lg_error error, afterthought;
	bool was_read =
		set_stage(cache, &error) && cli_read_frames(paths, take_frame, NULL, &error);
	bool is_whole = (was_read || error.code == LG_ECUT) &&
			conclude(was_read ? &error : &afterthought) && was_read;

	clear_stage();
	lg_sigcache_free(cache);
	cli_flush();
	return is_whole ? CLI_DONE : cli_fail(&error);
}
