/* What goes wrong with networks, processes, disks and clocks, and the operator who restarts. */
#include "base/memory.h"
#include "consensus/sign_guard.h"
#include "sim/simulate/run.h"
#include "store/check.h"
#include "store/group.h"

#define HOUR_MS ((int64_t)3600 * 1000)

enum fault {
	PARTITION,
	RESET,
	KILL,
	KILL_ALL,
	DEATH_IN_DISK_CALL,
	FAILED_DISK_CALL,
	FULL_DISK,
	CLOCK_STEP,
	FREEZE,
	FAULT_KINDS,
};

static const char *name_of(const struct seat *seat)
{
	return seat->node.party.name;
}

/* Seats that may fail for good, while a quorum of the others remains. */
static void spend_spare_seats(struct run *run)
{
	size_t spare = run->founders - (2 * run->founders / 3 + 1);
	size_t first = roll(run, run->founders);
	bool has_adversary = chance(run, 55);

	for (size_t i = 0; i < spare; i++) {
		struct seat *seat = &run->seats[(first + 2 * i) % run->founders];
		const char *lot = NULL;

		if (has_adversary) {
			seat->is_byzantine = true;
			lot = "belongs to the adversary";
		} else if (chance(run, 40)) {
			seat->stays_down = true;
			lot = "will be gone for good";
		} else if (chance(run, 25)) {
			seat->policy.minimum_fee = LG_COIN;
			lot = "asks for a higher fee than the others";
		} else if (chance(run, 50) && seat->node.setup.options.extensions) {
			seat->may_lose_state = true;
			lot = "may lose its sign state";
		}
		if (lot != NULL)
			tell(run, name_of(seat), "%s", lot);
	}
}

void choose_faults(struct run *run)
{
	static const uint64_t delays_ms[] = { 2, 30, 150, 420, 420, 1500 };
	struct lg_weather *weather = &run->world->weather;

	spend_spare_seats(run);
	for (uint32_t ploy = 1; ploy < PLOYS; ploy <<= 1)
		run->ploys |= chance(run, 40) ? ploy : 0;
	run->faults = chance(run, 10) ? 0 : (uint32_t)roll(run, 1U << FAULT_KINDS);
	run->payment_percent = chance(run, 75) ? 5 : 25;
	run->loss_percent = chance(run, 50) ? 0 : 1 + roll(run, 40);
	run->loses_all_transactions = run->founders <= 7 && chance(run, 4);
	weather->most_delay_ms = delays_ms[roll(run, LG_COUNT(delays_ms))];
	weather->window = chance(run, 20) ? LG_KIB : LG_MIB;
	tell(run, "network", "delays frames by up to %" PRIu64 " ms, and loses %" PRIu64 "%%%s",
	     weather->most_delay_ms, run->loss_percent,
	     run->loses_all_transactions ? " and all transactions" : "");
}

bool is_lost(struct run *run, uint16_t frame_type)
{
	if (frame_type == LG_FRAME_TRANSACTION && run->loses_all_transactions)
		return true;
	if (!run->is_stormy &&
	    (frame_type == LG_FRAME_BLOCK_REQUEST || frame_type == LG_FRAME_BLOCK_BATCH))
		return false;
	return run->loss_percent > 0 && chance(run, run->loss_percent);
}

/* Processes */

static void maybe_lose_sign_state(struct seat *seat)
{
	struct lg_disk *disk = lg_sim_disk_table(seat->node.disk);
	struct lg_error error;

	if (!seat->may_lose_state || seat->durable_height < referee_tip(seat->run)->height ||
	    !lg_chain_has_signed(lg_ledger_chain(seat->node.ledger), &seat->signer.key))
		return;

	char *path = path_in_directory(seat, LG_SIGN_FILE);

	tell(seat->run, name_of(seat), "has lost its sign state");
	if (!disk->remove(disk, path, &error))
		fail(seat->run, "%s", error.text);
	seat->may_lose_state = false;
	free(path);
}

/*
 * Outside a group, a last record whose first sector was lost and a later one kept cannot be told
 * from damage. The node must then refuse to start, and a repair must lose nothing that was durable.
 */
static bool is_mended_by_repair(struct seat *seat, struct lg_error *error)
{
	struct lg_ledger_options options = { lg_sim_disk_table(seat->node.disk), LG_SIM_DATA,
					     .chain = seat->node.setup.chain };
	struct lg_check_report report;

	if (!seat->may_have_hole || strstr(error->text, "length fails its check") == NULL)
		return false;
	tell(seat->run, name_of(seat), "is repaired by its operator: %s", error->text);
	return lg_store_repair(&options, &report, error) && lg_sim_node_start(&seat->node, error);
}

void start_node(struct seat *seat)
{
	struct run *run = seat->run;
	struct lg_error error;

	lg_sim_disk_mend(seat->node.disk);
	seat->disk_was_faulty = seat->dies_in_sync = false;
	seat->restart_ms = LG_NEVER;
	conduct_check_restore(seat);
	if (!lg_sim_node_start(&seat->node, &error) && !is_mended_by_repair(seat, &error)) {
		fail(run, "%s cannot start: %s", name_of(seat), error.text);
		return;
	}

	int64_t height = lg_ledger_durable_height(seat->node.ledger);

	tell(run, name_of(seat), "starts at height %" PRId64, height);
	if (height < seat->durable_height)
		fail(run, "%s has lost blocks: it had made height %" PRId64 " durable",
		     name_of(seat), seat->durable_height);
	seat->checked_height = LG_MIN(seat->checked_height, height);
	maybe_lose_sign_state(seat);
}

static bool has_open_group(const struct seat *seat)
{
	char *path = path_in_directory(seat, LG_GROUP_FILE);
	struct lg_span bytes;
	bool has = lg_sim_disk_durable(seat->node.disk, path, &bytes);

	free(path);
	return has;
}

/* For a node that has just gone down. */
static void plan_restart(struct seat *seat)
{
	static const char *const cuts[] = { "loses all that was not synced", "tears a write",
					    "leaves some sectors written" };
	struct run *run = seat->run;
	uint64_t cut = seat->dies_in_sync ? LG_CUT_SCATTER : roll(run, 2 * LG_COUNT(cuts));

	seat->may_have_hole = cut == LG_CUT_SCATTER && !has_open_group(seat);
	if (cut < LG_COUNT(cuts)) {
		tell(run, name_of(seat), "has a power cut, which %s", cuts[cut]);
		lg_sim_disk_power_cut(seat->node.disk, (enum lg_power_cut)cut);
	}
	seat->restart_ms = run->world->now_ms + roll(run, chance(run, 80) ? 2000 : 20000);
}

static void kill_node(struct seat *seat)
{
	if (!is_up(seat))
		return;
	tell(seat->run, name_of(seat), "is killed");
	lg_sim_node_kill(&seat->node);
	plan_restart(seat);
}

void tend_nodes(struct run *run)
{
	FOR_EACH_SEAT (seat, run) {
		if (seat->is_byzantine || (seat->stays_down && !run->is_stormy))
			continue;
		if (is_up(seat) && !lg_driver_is_ready(seat->node.driver)) {
			tell(run, name_of(seat), "is stopped by its operator");
			lg_sim_node_stop(&seat->node);
		}
		if (!is_up(seat) && seat->restart_ms == LG_NEVER)
			plan_restart(seat);
		if (!is_up(seat) && run->world->now_ms >= seat->restart_ms)
			start_node(seat);
	}
}

/* The network */

static void heal(struct run *run)
{
	tell(run, "network", "is whole again");
	FOR_EACH_SEAT (seat, run)
		seat->node.party.island = 0;
	run->partitioned_at = -1;
	lg_world_reroute(run->world);
}

static void partition(struct run *run)
{
	struct lg_buf names = { 0 };

	if (run->partitioned_at >= 0)
		return;
	FOR_EACH_SEAT (seat, run) {
		seat->node.party.island = chance(run, 40);
		if (seat->node.party.island != 0)
			lg_put_format(&names, " %s", name_of(seat));
	}
	tell(run, "network", "cuts off:%s", lg_buf_text(&names));
	lg_buf_free(&names);
	run->partitioned_at = referee_tip(run)->height;
	run->heal_ms = run->world->now_ms + roll(run, 15000);
}

static void inject(struct run *run, enum fault fault, struct seat *seat)
{
	struct lg_sim_node *node = &seat->node;
	unsigned calls = chance(run, 50) ? LG_CALL_ANY : 1U << roll(run, 4);

	seat->disk_was_faulty |= fault >= DEATH_IN_DISK_CALL && fault <= FULL_DISK;
	switch (fault) {
	case PARTITION:
		partition(run);
		break;
	case RESET:
		tell(run, name_of(seat), "loses its connections");
		lg_party_hang_up_all(&node->party, true);
		break;
	case KILL:
		kill_node(seat);
		break;
	case KILL_ALL:
		if (chance(run, 30))
			FOR_EACH_SEAT (each, run)
				kill_node(each);
		break;
	case DEATH_IN_DISK_CALL:
		/* Only a power cut inside a sync leaves a record with holes, so it is favoured. */
		seat->dies_in_sync = chance(run, 60);
		lg_sim_disk_die(node->disk, seat->dies_in_sync ? LG_CALL_SYNC : calls,
				roll(run, 6));
		break;
	case FAILED_DISK_CALL:
		lg_sim_disk_fail(node->disk, calls, roll(run, 6));
		break;
	case FULL_DISK:
		tell(run, name_of(seat), "has a disk that is nearly full");
		lg_sim_disk_limit(node->disk, roll(run, 3000));
		break;
	case CLOCK_STEP:
		node->clock_error_ms = chance(run, 50) ? (int64_t)roll(run, 80000) - 40000
						       : HOUR_MS * ((int64_t)roll(run, 3) - 1);
		tell(run, name_of(seat), "has its clock set %" PRId64 " ms off",
		     node->clock_error_ms);
		break;
	default:
		node->frozen_until_ms = run->world->now_ms + roll(run, 10000);
		tell(run, name_of(seat), "is frozen for %" PRIu64 " ms",
		     node->frozen_until_ms - run->world->now_ms);
	}
}

void inject_faults(struct run *run)
{
	enum fault fault = (enum fault)roll(run, FAULT_KINDS);
	struct seat *seat = random_seat(run);

	if (run->partitioned_at >= 0 && run->world->now_ms >= run->heal_ms)
		heal(run);
	if ((run->faults & 1U << fault) != 0 && is_up(seat) && chance(run, 5))
		inject(run, fault, seat);
}

void end_storm(struct run *run)
{
	tell(run, "network", "calms down");
	run->is_stormy = false;
	if (run->partitioned_at >= 0)
		heal(run);
	run->world->weather.most_delay_ms = LG_MIN(run->world->weather.most_delay_ms, 420);
	run->loss_percent = chance(run, 25) ? LG_MIN(run->loss_percent, 30) : 0;
	/* A block from the future would stall all until its time, so that hour is skipped. */
	if ((run->faults & 1U << CLOCK_STEP) != 0)
		run->world->epoch_ms += HOUR_MS;
	FOR_EACH_SEAT (seat, run) {
		seat->node.clock_error_ms = 0;
		if (seat->stays_down)
			kill_node(seat);
		else if (is_up(seat))
			lg_sim_disk_mend(seat->node.disk);
	}
	for (size_t i = 0; i < PESTS; i++)
		if (chance(run, 70))
			lg_party_hang_up_all(&run->pests[i].puppet.party, true);
}
