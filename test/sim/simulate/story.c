/*
 * The course of a run. In the *storm* everything goes wrong. In the *calm* all work must be
 * decided, and then there must be *silence*. The checks of liveness, L1 to L5, end each part.
 */
#include "sim/simulate/story.h"

#include <stdlib.h>

#include "sim/simulate/adversary.h"
#include "sim/simulate/bad_peers.h"
#include "sim/simulate/cheap_crypto.h"
#include "sim/simulate/clients.h"
#include "sim/simulate/faults.h"
#include "sim/simulate/operator.h"
#include "sim/simulate/referee.h"
#include "sim/simulate/signatures.h"
#include "sim/simulate/signer.h"
#include "sim/simulate/sporks.h"

#define BEAT_MS 100
/* Work that one validator alone has can take a lone wake, 30 s, for each validator before it. */
#define PATIENCE_MS ((uint64_t)30 * 60 * 1000)
#define LONE_WAKE_MS 30000
#define SILENCE_MS (LONE_WAKE_MS + 5000)
#define LONG_RUN_HEIGHTS 300
#define REAL_CRYPTO_EVERY 97

/* Watching the world */

static struct run *run_of(struct lg_world_watcher *watcher)
{
	return LG_CONTAINER_OF(watcher, struct run, watcher);
}

static bool sent(struct lg_world_watcher *watcher, struct lg_end *from, struct lg_blob *blob)
{
	struct run *run = run_of(watcher);
	struct node *sender = node_of_party(run, from->party);
	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;

	run->digest = lg_rng_next(&(struct lg_rng){ run->digest ^ run->world->now_ms ^
						    lg_load_be(blob->bytes + blob->len - 8, 8) });
	if (sender == NULL || lg_frame_spec(frame.type).family != LG_FAMILY_LEDGER)
		return true;
	if (lg_packet_decode(&frame, &packet) != LG_VALID) {
		fail(run, "%s sent a malformed frame", name_of(sender));
		return false;
	}
	if (frame.type == LG_FRAME_CONSENSUS) {
		run->last_consensus_ms = run->world->now_ms;
		if (signatures_sent(sender, from, &packet.message))
			adversary_overhear(sender, blob, &packet);
	} else if (frame.type == LG_FRAME_HEARTBEAT && run->is_stormy &&
		   lg_key_equal(&packet.heartbeat.validator, &sender->signer.key)) {
		adversary_overhear(sender, blob, &packet);
	}
	return !adversary_blocks(sender, node_of_party(run, from->other->party), &packet) &&
	       !faults_lose_frame(run, frame.type);
}

static void told(struct lg_world_watcher *watcher, const struct lg_party *party,
		 enum lg_level level, const char *text)
{
	(void)level;
	TELL(run_of(watcher), party->name, "%s", text);
}

static void stepped(struct lg_sim_node *sim)
{
	struct node *node = LG_CONTAINER_OF(sim, struct node, sim);

	referee_check_blocks(node);
	signatures_stepped(node);
}

/* Time */

static void pass_a_second(struct run *run, void (*each_beat)(struct run *run))
{
	uint64_t beat_ms = each_beat != NULL ? BEAT_MS : 1000;

	for (uint64_t ms = 0; ms < 1000 && !run->is_over; ms += beat_ms) {
		if (each_beat != NULL)
			each_beat(run);
		if (!lg_world_run(run->world, run->world->now_ms + beat_ms))
			fail(run, "time stands still: some node never rests");
	}
	referee_check_nodes(run);
	sporks_check(run);
	operate(run);
}

/* Where a node stands, with each validator's ballots: "-" for none, "n" for nil, "b" for a block.
 */
static void tell_standing(struct node *node)
{
	char prevotes[MAX_VALIDATORS + 1] = "", precommits[MAX_VALIDATORS + 1] = "";
	struct lg_position position;

	if (!is_up(node) || !lg_driver_position(node->sim.driver, &position))
		return;
	for (size_t i = 0; i < position.validator_count; i++) {
		prevotes[i] = "-nb"[position.prevotes[i]];
		precommits[i] = "-nb"[position.precommits[i]];
	}
	TELL(node->run, name_of(node),
	     "is %s, %s at height %" PRId64 " view %d, step %s; prevotes %s, precommits %s",
	     lg_role_name(report_of(node).role), position.running ? "running" : "at rest",
	     position.height, position.view, lg_step_name(position.step), prevotes, precommits);
}

/* Its signer is right to hold to a block that it has precommitted, which may have been decided. */
static bool has_lost_locked_block(const struct node *node)
{
	return is_up(node) && node->validator->memories > 1 &&
	       report_of(node).role == LG_ROLE_SIGNER_REFUSES &&
	       tip_of(node)->height == referee_tip(node->run)->height;
}

/*
 * A node follows more than a third to a later view, and counts on one of them to help the rest
 * there. If that one has forgotten the view, and just a quorum is left, nothing joins them again.
 */
static void give_up(struct run *run, const char *failure)
{
	FOR_EACH_NODE(node, run)
	tell_standing(node);
	FOR_EACH_NODE(node, run)
	{
		if (!has_forgotten_later_view(node) && !has_lost_locked_block(node))
			continue;
		TELL(run, name_of(node),
		     "has forgotten a later view or a lock, which excuses the stall; the run ends");
		count_as_seen(run, SEEN_EXCUSED_ENDING);
		run->is_over = true;
	}
	fail(run, "%s", failure);
}

static void wait_until(struct run *run, bool (*holds)(struct run *run),
		       void (*each_beat)(struct run *run), const char *otherwise)
{
	uint64_t deadline_ms = run->world->now_ms + PATIENCE_MS;

	while (!run->is_over && !holds(run)) {
		if (run->world->now_ms > deadline_ms)
			give_up(run, otherwise);
		pass_a_second(run, each_beat);
	}
}

/* What must come about */

static bool all_are_current(struct run *run)
{
	FOR_EACH_NODE(node, run)
	{
		if (node->is_retired)
			continue;
		if (!is_up(node) || tip_of(node)->height != referee_tip(run)->height)
			return false;

		enum lg_role role = report_of(node).role;

		if (role != LG_ROLE_VOTING && role != LG_ROLE_NO_VALIDATOR &&
		    role != LG_ROLE_SITTING_OUT)
			return false;
	}
	return true;
}

static bool is_silent(struct run *run)
{
	return run->world->now_ms > run->last_consensus_ms + SILENCE_MS &&
	       referee_tip(run)->vote_count == 0 && all_are_current(run);
}

static bool every_token_is_back(struct run *run)
{
	FOR_EACH_NODE(node, run)
	if (is_up(node) && report_of(node).orphans.protected_bytes != 0)
		return false;
	return true;
}

static int32_t highest_view(const struct run *run)
{
	struct lg_position position;
	int32_t highest = 0;

	FOR_EACH_NODE(node, run)
	if (is_up(node) && lg_driver_position(node->sim.driver, &position))
		highest = LG_MAX(highest, position.view);
	return highest;
}

static void send_ballots_to_idle_nodes(struct run *run)
{
	const uint64_t seconds = 65;
	int32_t first_view = highest_view(run);
	int64_t height = referee_tip(run)->height;

	TELL(run, "adversary", "sends nothing but ballots, for ever later views");
	run->counts_resends = true;
	for (uint64_t second = 0; second < seconds; second++) {
		adversary_send_far_ballots(run);
		pass_a_second(run, NULL);
	}
	if (referee_tip(run)->height == height &&
	    highest_view(run) - first_view > (int32_t)(seconds * 1000 / LONE_WAKE_MS) + 1)
		fail(run, "L4: ballots alone drove idle nodes from view %d to %d in %" PRIu64 " s",
		     first_view, highest_view(run), seconds);
}

/* The parts of a run */

static void storm_beat(struct run *run)
{
	faults_inject(run);
	clients_act(run);
	adversary_act(run);
	bad_peers_act(run);
	sporks_act(run);
}

static void play_storm(struct run *run)
{
	run->is_stormy = true;
	for (uint64_t seconds = run->is_long ? 300 : 20 + roll(run, 21);
	     seconds > 0 && !run->is_over &&
	     !(run->is_long && referee_tip(run)->height >= LONG_RUN_HEIGHTS);
	     seconds--)
		pass_a_second(run, storm_beat);
	run->is_stormy = false;
}

static void play_calm_and_silence(struct run *run)
{
	faults_calm_down(run);
	bad_peers_calm_down(run);
	wait_until(run, sporks_are_followed, sporks_act, "L5: a node never had the board's policy");
	wait_until(run, clients_are_served, adversary_act,
		   "L1: waiting payments were never decided");
	adversary_stop(run);
	faults_end_loss(run);
	wait_until(run, all_are_current, NULL, "L2: a node never caught up and voted");
	wait_until(run, is_silent, NULL, "L3: consensus never fell silent");
	wait_until(run, every_token_is_back, NULL, "a token for an orphan never came back");
	if (!run->is_over && adversary_has_keys(run) && chance(run, 25))
		send_ballots_to_idle_nodes(run);
}

static void play_without_faults(struct run *run)
{
	run->world->network = (struct lg_world_network){ 1, 50, LG_MIB };
	faults_end_loss(run);
	wait_until(run, clients_are_served, NULL, "L1: the first block was never decided");
	clients_pay_once(run);
	wait_until(run, clients_are_served, NULL, "L1: waiting payments were never decided");
	wait_until(run, all_are_current, NULL, "L2: a node never caught up and voted");
}

static struct run *begin(uint64_t seed, struct run_options options)
{
	bool uses_real_crypto = seed % REAL_CRYPTO_EVERY == 0;

	use_real_crypto(uses_real_crypto);

	struct run *run = run_new(seed, options);

	if (uses_real_crypto)
		count_as_seen(run, SEEN_REAL_SIGNATURES);
	run->watcher = (struct lg_world_watcher){ sent, told };
	run->world->watcher = &run->watcher;
	signatures_watch(run);
	faults_init(run);
	clients_init(run);
	adversary_init(run);
	bad_peers_init(run);
	signers_init(run);
	sporks_init(run);
	FOR_EACH_NODE(node, run)
	{
		node->sim.setup.stepped = stepped;
		start_node(node);
	}
	return run;
}

static struct outcome end(struct run *run)
{
	struct outcome outcome = { .digest = run->digest,
				   .seen = run->seen,
				   .heights = (uint64_t)referee_tip(run)->height,
				   .simulated_ms = run->world->now_ms,
				   .trace = run->trace };

	memcpy(outcome.failure, run->failure, sizeof outcome.failure);
	run->trace = (struct lg_buf){ 0 };
	run->is_over = true;
	/* Without a word to the peers, which are freed one after another. */
	FOR_EACH_NODE(node, run)
	lg_party_hang_up_all(&node->sim.party, false);
	signers_free(run);
	sporks_free(run);
	bad_peers_free(run);
	adversary_free(run);
	clients_free(run);
	free(run->faults);
	run_free(run);
	return outcome;
}

struct outcome play(uint64_t seed, struct run_options options)
{
	struct run *run = begin(seed, options);

	if (run->founders > MAX_STORMY_SET) {
		play_without_faults(run);
	} else {
		play_storm(run);
		if (!options.checks_only_forks && !run->is_over)
			play_calm_and_silence(run);
	}
	return end(run);
}
