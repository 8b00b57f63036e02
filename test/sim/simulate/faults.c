/* Each run has its own choice of faults, so that a rare one is not always drowned by the others. */
#include "sim/simulate/faults.h"

#include "base/memory.h"
#include "sim/simulate/file_faults.h"
#include "sim/simulate/operator.h"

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
	POLICY_RELOAD,
	WRONG_TRUSTED_BLOCK,
	DAMAGED_SIGN_STATE,
	FAULT_KINDS,
};

struct faults {
	uint32_t kinds; /* as bits */
	uint64_t loss_percent;
	uint64_t heal_ms;
};

static bool has_fault(const struct run *run, enum fault fault)
{
	return (run->faults->kinds & 1U << fault) != 0;
}

void faults_init(struct run *run)
{
	static const uint64_t delays_ms[] = { 2, 30, 150, 420, 420, 1500 };
	struct lg_world_network *network = &run->world->network;
	struct faults *faults = run->faults = LG_NEW(struct faults);

	for (uint32_t fault = 0; fault < FAULT_KINDS; fault++)
		faults->kinds |= (uint32_t)chance(run, fault < POLICY_RELOAD ? 50 : 25) << fault;
	if (chance(run, 10))
		faults->kinds = 0;
	faults->loss_percent = run->is_long || chance(run, 50) ? 0 : 1 + roll(run, 40);
	run->has_clock_faults = has_fault(run, CLOCK_STEP) && !run->is_long;
	run->has_damaged_files =
		!run->options.has_hostile_third && chance(run, run->founders == 1 ? 70 : 35);
	run->loses_all_transactions = !run->is_long && run->founders <= 7 && chance(run, 4);
	network->max_delay_ms = delays_ms[roll(run, run->is_long ? 2 : LG_COUNT(delays_ms))];
	network->window = chance(run, 20) ? LG_KIB : LG_MIB;
	TELL(run, "network",
	     "delays frames by up to %" PRIu64 " ms, has a window of %zu bytes, and loses %" PRIu64
	     "%%%s",
	     network->max_delay_ms, network->window, faults->loss_percent,
	     run->loses_all_transactions ? " and all transactions" : "");
}

/* The network */

bool faults_lose_frame(struct run *run, uint16_t frame_type)
{
	if (frame_type == LG_FRAME_TRANSACTION && run->loses_all_transactions)
		return true;
	if (!run->is_stormy &&
	    (frame_type == LG_FRAME_BLOCK_REQUEST || frame_type == LG_FRAME_BLOCK_BATCH))
		return false;
	return run->faults->loss_percent > 0 && chance(run, run->faults->loss_percent);
}

void faults_end_loss(struct run *run)
{
	run->faults->loss_percent = 0;
	run->loses_all_transactions = false;
}

static void heal(struct run *run)
{
	TELL(run, "network", "is whole again");
	FOR_EACH_NODE(node, run)
	node->sim.party.island = 0;
	run->partitioned_at = -1;
	lg_world_reroute(run->world);
}

/* Twins are always put on different sides. */
static void partition(struct run *run)
{
	struct lg_buf names = { 0 };

	FOR_EACH_NODE(node, run)
	{
		bool is_second_twin = node->kind == NODE_TWIN && node > run->nodes &&
				      node[-1].validator == node->validator;

		node->sim.party.island =
			is_second_twin ? !node[-1].sim.party.island : chance(run, 40);
		if (node->sim.party.island != 0)
			lg_put_format(&names, " %s", name_of(node));
	}
	TELL(run, "network", "cuts off:%s", lg_buf_text(&names));
	lg_buf_free(&names);
	lg_world_reroute(run->world);
	run->partitioned_at = referee_tip(run)->height;
	run->faults->heal_ms = run->world->now_ms + roll(run, run->has_twins ? 8000 : 15000);
}

/* Nodes */

static void reload_policy(struct node *node, int64_t minimum_fee)
{
	TELL(node->run, name_of(node),
	     "reloads its policy, with one more mint and a minimum fee of %" PRId64, minimum_fee);
	node->policy.minimum_fee = LG_MAX(minimum_fee, node->usual_minimum_fee);
	node->policy.grant_count = node->run->policy.grant_count = MAX_MINTS;
	if (is_up(node)) {
		lg_driver_set_policy(node->sim.driver, &node->policy);
		lg_sim_node_prod(&node->sim);
	}
}

static void inject_disk_fault(struct run *run, enum fault fault, struct node *node)
{
	unsigned calls = chance(run, 50) ? LG_CALL_ANY : 1U << roll(run, 4);

	/* A failure would make it read the replaced state, which is played only at a start. */
	if (node->state_is_replaced)
		return;
	node->disk_was_faulty = true;
	if (fault == DEATH_IN_DISK_CALL) {
		/* Only a power cut inside a sync leaves a record with holes, so it is favoured. */
		node->dies_in_sync = chance(run, 60);
		lg_sim_disk_die(node->sim.disk, node->dies_in_sync ? LG_CALL_SYNC : calls,
				roll(run, 6));
	} else if (fault == FAILED_DISK_CALL) {
		lg_sim_disk_fail(node->sim.disk, calls, roll(run, 6));
	} else {
		TELL(run, name_of(node), "has a disk that is nearly full");
		lg_sim_disk_limit(node->sim.disk, roll(run, 3000));
	}
}

static void inject(struct run *run, enum fault fault, struct node *node)
{
	struct lg_sim_node *sim = &node->sim;

	switch (fault) {
	case PARTITION:
		if (run->partitioned_at < 0)
			partition(run);
		break;
	case RESET:
		TELL(run, name_of(node), "loses its connections");
		lg_party_hang_up_all(&sim->party, true);
		break;
	case KILL:
		kill_node(node);
		break;
	case KILL_ALL:
		if (chance(run, 30))
			FOR_EACH_NODE(each, run)
		kill_node(each);
		break;
	case CLOCK_STEP:
		if (!run->has_clock_faults)
			break;
		sim->clock_error_ms = chance(run, 50) ? (int64_t)roll(run, 80000) - 40000
						      : HOUR_MS * ((int64_t)roll(run, 3) - 1);
		TELL(run, name_of(node), "has its clock set %" PRId64 " ms off",
		     sim->clock_error_ms);
		break;
	case FREEZE:
		sim->frozen_until_ms = run->world->now_ms + roll(run, 10000);
		TELL(run, name_of(node), "is frozen for %" PRIu64 " ms",
		     sim->frozen_until_ms - run->world->now_ms);
		break;
	case POLICY_RELOAD:
		if (run->board == NULL)
			reload_policy(node, chance(run, 30) ? 1000 : 0);
		break;
	case WRONG_TRUSTED_BLOCK:
		if (node->has_saved_halt)
			break;
		kill_node(node);
		TELL(run, name_of(node), "is told to trust a block that the chain will not have");
		node->has_wrong_trusted_block = true;
		sim->setup.options.trusted =
			(struct lg_trusted){ node->checked_height + 1 + (int64_t)roll(run, 2),
					     run->chain_id };
		break;
	case DAMAGED_SIGN_STATE:
		kill_node(node);
		lg_sim_disk_mend(sim->disk);
		if (!node->state_is_damaged && !node->state_is_replaced && flip_sign_state(node))
			TELL(run, name_of(node), "has a bit of its sign state flipped");
		break;
	default:
		inject_disk_fault(run, fault, node);
	}
}

/* A node that is about to sync is hit more often, since a group is open only for a moment. */
static bool is_about_to_sync(const struct node *node)
{
	return node->checked_height + 1 < referee_tip(node->run)->height &&
	       !node->disk_was_faulty && !node->state_is_replaced;
}

void faults_inject(struct run *run)
{
	enum fault fault = (enum fault)roll(run, FAULT_KINDS);
	struct node *node = random_honest_node(run);

	if (run->world->now_ms >= run->faults->heal_ms) {
		if (run->has_twins && chance(run, 70))
			partition(run);
		else if (run->partitioned_at >= 0)
			heal(run);
		if (run->partitioned_at < 0)
			run->faults->heal_ms = run->world->now_ms + 2000;
	}
	if (run->has_damaged_files)
		file_faults_inject(run);
	if (!is_up(node))
		return;
	if (has_fault(run, DEATH_IN_DISK_CALL) && is_about_to_sync(node) && chance(run, 30)) {
		/* The group's record is synced first, and then its blocks. */
		node->disk_was_faulty = node->dies_in_sync = true;
		lg_sim_disk_die(node->sim.disk, LG_CALL_SYNC, 1 + roll(run, 2));
	} else if (has_fault(run, fault) && chance(run, run->is_long ? 2 : 6)) {
		inject(run, fault, node);
	}
	if (is_up(node) && node->durable_height == node->checked_height &&
	    node->checked_height > 0 && chance(run, 2)) {
		node->checkpoint.len = 0;
		node->checkpoint_height = tip_of(node)->height;
		lg_chain_checkpoint(lg_ledger_chain(node->sim.ledger), &node->checkpoint);
	}
}

void faults_calm_down(struct run *run)
{
	struct faults *faults = run->faults;

	TELL(run, "network", "calms down");
	if (run->partitioned_at >= 0)
		heal(run);
	run->world->network.max_delay_ms = LG_MIN(run->world->network.max_delay_ms, 420);
	faults->loss_percent = chance(run, 25) ? LG_MIN(faults->loss_percent, 30) : 0;
	/* A block from the future would stall all until its time, so that hour is skipped. */
	if (run->has_clock_faults)
		run->world->epoch_ms += HOUR_MS;
	FOR_EACH_NODE(node, run)
	{
		node->sim.clock_error_ms = 0;
		node->is_retired = node->retires_with_storm;
		if (run->policy.grant_count == MAX_MINTS)
			reload_policy(node, 0);
		if (node->is_retired)
			kill_node(node);
		else if (is_up(node))
			lg_sim_disk_mend(node->sim.disk);
	}
}
