/* The course of a run, and the checks of liveness that end each of its acts. */
#include "sim/simulate/run.h"

#define BEAT_MS 100
#define PATROL_BEATS 10
/* Work that one validator alone has can take a lone wake, 30 s, for each validator before it. */
#define PATIENCE_MS ((uint64_t)30 * 60 * 1000)
#define LONE_WAKE_MS 30000
#define SILENCE_MS (LONE_WAKE_MS + 5000)

static bool goes_on(const struct run *run)
{
	return run->failure[0] == '\0';
}

static void pass_a_second(struct run *run, void (*each_beat)(struct run *run))
{
	for (size_t beat = 0; beat < PATROL_BEATS && goes_on(run); beat++) {
		if (each_beat != NULL)
			each_beat(run);
		if (!lg_world_run(run->world, run->world->now_ms + BEAT_MS))
			fail(run, "time stands still: some node never rests");
	}
	referee_patrol(run);
	tend_nodes(run);
}

static void wait_until(struct run *run, bool (*holds)(struct run *run),
		       void (*each_beat)(struct run *run), const char *otherwise)
{
	uint64_t deadline_ms = run->world->now_ms + PATIENCE_MS;

	while (goes_on(run) && !holds(run)) {
		if (run->world->now_ms > deadline_ms)
			fail(run, "%s", otherwise);
		pass_a_second(run, each_beat);
	}
}

static bool is_meant_to_run(const struct seat *seat)
{
	return !seat->is_byzantine && !seat->stays_down;
}

static bool all_are_current(struct run *run)
{
	struct lg_driver_report report;

	FOR_EACH_SEAT (seat, run) {
		if (!is_meant_to_run(seat))
			continue;
		if (!is_up(seat))
			return false;
		lg_driver_report(seat->node.driver, run->world->now_ms, &report);
		if (report.height != referee_tip(run)->height ||
		    (report.role != LG_ROLE_VOTING && report.role != LG_ROLE_NO_VALIDATOR &&
		     report.role != LG_ROLE_SITTING_OUT))
			return false;
	}
	return true;
}

static bool is_silent(struct run *run)
{
	return run->world->now_ms > run->last_consensus_ms + SILENCE_MS &&
	       referee_tip(run)->vote_count == 0 && all_are_current(run);
}

static void storm_beat(struct run *run)
{
	inject_faults(run);
	make_payments(run);
	cast_votes(run);
	adversary_act(run);
	pests_act(run);
}

static void calm_beat(struct run *run)
{
	adversary_act(run);
}

static int32_t highest_view(const struct run *run)
{
	struct lg_round round;
	int32_t highest = 0;

	FOR_EACH_SEAT (seat, run)
		if (is_up(seat) && lg_driver_round(seat->node.driver, &round))
			highest = LG_MAX(highest, round.view);
	return highest;
}

static void pester_idle_nodes(struct run *run)
{
	const uint64_t seconds = 65;
	int32_t first_view = highest_view(run);
	int64_t height = referee_tip(run)->height;

	tell(run, "adversary", "sends nothing but ballots, for ever later views");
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

static bool every_token_is_back(struct run *run)
{
	FOR_EACH_SEAT (seat, run)
		if (is_up(seat) &&
		    lg_orphanage_usage(lg_driver_orphanage(seat->node.driver)).protected_bytes != 0)
			return false;
	return true;
}

static void start_nodes(struct run *run)
{
	FOR_EACH_SEAT (seat, run)
		if (!seat->is_byzantine)
			start_node(seat);
}

void play(struct run *run)
{
	choose_faults(run);
	pests_init(run);
	start_nodes(run);
	run->is_stormy = true;
	for (uint64_t seconds = 20 + roll(run, 21); seconds > 0; seconds--)
		pass_a_second(run, storm_beat);

	end_storm(run);
	wait_until(run, payments_are_settled, calm_beat, "L1: waiting payments were never decided");
	run->ploys = 0;
	run->loss_percent = 0;
	run->loses_all_transactions = false;
	wait_until(run, all_are_current, NULL, "L2: a node never caught up and voted");
	wait_until(run, is_silent, NULL, "L3: consensus never fell silent");
	wait_until(run, every_token_is_back, NULL, "a token for an orphan never came back");
	if (goes_on(run) && chance(run, 25))
		pester_idle_nodes(run);
}

static bool has_paid(struct run *run)
{
	make_payments(run);
	return payments_are_settled(run);
}

void play_fair(struct run *run)
{
	run->world->weather.most_delay_ms = 50;
	start_nodes(run);
	wait_until(run, payments_are_settled, NULL, "L1: the first block was never decided");
	wait_until(run, has_paid, NULL, "L1: waiting payments were never decided");
	wait_until(run, all_are_current, NULL, "L2: a node never caught up and voted");
}
