/* The operator uses a remedy only where the node is known to need it, so as to hide no fault. */
#include "sim/simulate/operator.h"

#include "base/memory.h"
#include "consensus/sign_guard.h"
#include "sim/simulate/referee.h"
#include "sim/simulate/signatures.h"
#include "store/block_reader.h"

/* How long a chain stands still before the operator steps in. In a storm, only for a sole
 * validator. */
#define STALL_IN_STORM_MS 6000
#define STALL_IN_CALM_MS 15000

/* Starting */

static const struct node *starting_node;

static int64_t find_checkpoint(const struct lg_directory *directory, int64_t max_height,
			       struct lg_buf *state)
{
	(void)directory;
	if (starting_node->checkpoint_height > max_height)
		return 0;
	lg_put_span(state, lg_buf_span(&starting_node->checkpoint));
	return starting_node->checkpoint_height;
}

static struct lg_ledger_options ledger_options(const struct node *node)
{
	return (struct lg_ledger_options){ lg_sim_disk_table(node->sim.disk), LG_SIM_DATA,
					   .chain = node->sim.setup.chain };
}

static bool start_or_repair(struct node *node, struct lg_error *error)
{
	struct lg_ledger_options options = ledger_options(node);
	struct lg_check_report report;

	starting_node = node;
	node->sim.setup.find_checkpoint = find_checkpoint;
	if (lg_sim_node_start(&node->sim, error))
		return true;
	if (!node->may_need_repair || error->code != LG_ECORRUPT)
		return false;
	TELL(node->run, name_of(node), "is repaired by its operator: %s", error->text);
	return lg_store_repair(&options, &report, error) && lg_sim_node_start(&node->sim, error);
}

/* A node that ran on after its sign state was replaced may since have written over that. */
static void settle_replaced_state(struct node *node)
{
	struct lg_buf present = { 0 };

	if (node->state_is_replaced && read_file(node, LG_SIGN_FILE, &present) &&
	    lg_span_equal(lg_buf_span(&present), lg_buf_span(&node->replaced_state))) {
		signatures_forget(node, lg_buf_span(&present), node->replaced_state_bit);
		if (node->kind == NODE_COPY && present.len > 0)
			count_as_seen(node->run, SEEN_COPIED_STATE);
		else if (node->kind != NODE_COPY)
			count_as_seen(node->run,
				      present.len > 0 ? SEEN_STALE_STATE : SEEN_LOST_STATE);
		if (node->run->founders == 1)
			count_as_seen(node->run, SEEN_SOLE_VALIDATOR_DAMAGED);
	}
	node->state_is_replaced = false;
	lg_buf_free(&present);
}

static size_t log_size(const struct node *node)
{
	struct lg_span bytes;

	return durable_file(node, LG_BLOCKS_FILE, &bytes) ? bytes.len : 0;
}

static void check_started(struct node *node, size_t size_before)
{
	struct run *run = node->run;
	int64_t height = lg_ledger_durable_height(node->sim.ledger);

	TELL(run, name_of(node), "starts at height %" PRId64 "%s", height,
	     node->sim.setup.options.sign_now ? ", with --sign-now" : "");
	if (height < node->durable_height && !node->log_is_cut)
		fail(run, "%s has lost blocks: it had made height %" PRId64 " durable",
		     name_of(node), node->durable_height);
	if (height < node->durable_height)
		count_as_seen(run, SEEN_CUT_LOG);
	else if (node->had_open_group && log_size(node) < size_before)
		count_as_seen(run, SEEN_DAMAGED_GROUP);
	if (height > 0 && height <= referee_tip(run)->height &&
	    lg_hash_equal(&tip_of(node)->hash, &run->decided[height].block.hash) &&
	    !lg_hash_equal(&tip_of(node)->state_root,
			   &run->decided[height].block.header.state_root))
		fail(run, "S1: %s starts with a state that is not that of its tip", name_of(node));
	if (lg_ledger_restored_height(node->sim.ledger) > 0)
		count_as_seen(run, SEEN_CHECKPOINT_START);
	if (node->has_saved_halt && lg_driver_is_ready(node->sim.driver))
		fail(run, "%s has forgotten that it halted", name_of(node));
	if (node->has_saved_halt)
		count_as_seen(run, SEEN_SAVED_HALT);
	if (node->checkpoint_height > height)
		node->checkpoint_height = 0;
	signatures_started(node);
	node->checked_height = node->log_is_cut ? 0 : LG_MIN(node->checked_height, height);
	referee_check_blocks(node);
}

void start_node(struct node *node)
{
	size_t size_before = log_size(node);
	struct lg_error error;

	lg_sim_disk_mend(node->sim.disk);
	settle_replaced_state(node);
	signatures_starting(node);
	node->disk_was_faulty = node->dies_in_sync = false;
	node->had_damaged_state = node->state_is_damaged;
	node->restart_ms = LG_NEVER;
	if (start_or_repair(node, &error))
		check_started(node, size_before);
	else
		fail(node->run, "%s cannot start: %s", name_of(node), error.text);
	node->sim.setup.options.sign_now = node->kind == NODE_TWIN;
	node->log_is_cut = node->may_need_repair = false;
}

/* Stopping */

/*
 * Outside a group, a last record whose first sector was lost and a later one kept cannot be told
 * from damage. The node may then refuse to start, and a repair must lose nothing that was durable.
 * The same holds for a group whose record is damaged too.
 */
static void cut_power(struct node *node, enum lg_power_cut cut)
{
	static const char *const effects[] = { "loses all that was not synced", "tears a write",
					       "leaves some sectors written" };
	struct run *run = node->run;
	struct lg_span record;

	TELL(run, name_of(node), "has a power cut, which %s", effects[cut]);
	node->had_open_group = durable_file(node, LG_GROUP_FILE, &record);
	node->may_need_repair |= cut == LG_CUT_SCATTER && !node->had_open_group;
	lg_sim_disk_power_cut(node->sim.disk, cut);
	if (node->had_open_group && chance(run, 20)) {
		TELL(run, name_of(node), "has the record of its sync group damaged");
		node->may_need_repair |= replace_file(node, LG_GROUP_FILE, LG_SPAN_OF(run->seed));
	}
}

/* For a node that has just gone down. */
static void plan_restart(struct node *node)
{
	struct run *run = node->run;
	uint64_t cut =
		node->dies_in_sync ? LG_CUT_SCATTER : roll(run, 2 * (uint64_t)(LG_CUT_SCATTER + 1));

	node->had_open_group = false;
	if (cut <= LG_CUT_SCATTER)
		cut_power(node, (enum lg_power_cut)cut);
	node->restart_ms = run->world->now_ms + roll(run, chance(run, 80) ? 2000 : 20000);
}

void kill_node(struct node *node)
{
	if (is_up(node)) {
		TELL(node->run, name_of(node), "is killed");
		lg_sim_node_kill(&node->sim);
	}
	if (node->restart_ms == LG_NEVER)
		plan_restart(node);
}

/* Remedies */

/* A halt on record is cleared only after one restart has shown that it lasts. */
static void stop_halted_node(struct node *node)
{
	bool was_saved = report_of(node).halt_outlasts_restart && !node->disk_was_faulty;

	TELL(node->run, name_of(node), "is stopped by its operator");
	lg_sim_node_stop(&node->sim);
	if (node->has_wrong_trusted_block || node->has_saved_halt) {
		node->has_saved_halt = node->has_wrong_trusted_block && was_saved;
		node->has_wrong_trusted_block = false;
		node->sim.setup.options.trusted.height = 0;
		if (!node->has_saved_halt) {
			plan_restart(node);
			lg_sim_disk_mend(node->sim.disk);
			replace_file(node, LG_HALT_FILE, (struct lg_span){ 0 });
		}
	}
}

bool flip_sign_state(struct node *node)
{
	struct lg_buf bytes = { 0 };
	bool is_flipped = read_file(node, LG_SIGN_FILE, &bytes) && bytes.len > 0;

	if (is_flipped) {
		bytes.p[node->run->seed % bytes.len] ^= 1;
		is_flipped = replace_file(node, LG_SIGN_FILE, lg_buf_span(&bytes));
	}
	node->state_is_damaged ^= is_flipped;
	node->state_was_ever_damaged |= is_flipped;
	lg_buf_free(&bytes);
	return is_flipped;
}

/* Twins would notice each other and stop, so they are restarted, often with no memory. */
static void keep_twin_signing(struct node *node)
{
	enum lg_role role = report_of(node).role;

	if (role != LG_ROLE_SITTING_OUT && role != LG_ROLE_KEY_USED_ELSEWHERE &&
	    !chance(node->run, 5))
		return;
	lg_sim_node_stop(&node->sim);
	if (chance(node->run, 50))
		replace_file(node, LG_SIGN_FILE, (struct lg_span){ 0 });
	start_node(node);
}

static bool may_have_seen_other_signer(const struct node *node)
{
	return node->validator->memories > 1 || node->validator->had_clock_set_back;
}

static void look_after(struct node *node)
{
	struct run *run = node->run;

	if (is_up(node) && !lg_driver_is_ready(node->sim.driver))
		stop_halted_node(node);
	if (is_up(node) && node->kind == NODE_TWIN)
		keep_twin_signing(node);
	if (is_up(node) && node->state_is_damaged && !(run->is_stormy && node->disk_was_faulty) &&
	    chance(run, 20) && flip_sign_state(node))
		TELL(run, name_of(node), "is given back its right sign state");
	if (is_up(node) && !run->is_stormy && may_have_seen_other_signer(node) &&
	    report_of(node).role == LG_ROLE_KEY_USED_ELSEWHERE)
		lg_sim_node_stop(&node->sim);
	if (!is_up(node) && node->restart_ms == LG_NEVER)
		plan_restart(node);
	if (!is_up(node) && run->world->now_ms >= node->restart_ms)
		start_node(node);
}

/* As ledger-replay --into does, from an archive of the chain. */
static void import_blocks(struct node *node)
{
	struct run *run = node->run;
	struct lg_ledger_options options = ledger_options(node);
	enum lg_rule rule = LG_VALID;
	struct lg_error error;

	TELL(run, name_of(node), "is given the blocks that no node has any more");
	lg_sim_node_stop(&node->sim);

	struct lg_ledger *ledger = lg_ledger_open(&options, &error);
	bool is_done = ledger != NULL;

	for (int64_t height = node->checked_height + 1;
	     is_done && height <= referee_tip(run)->height; height++)
		is_done = lg_ledger_commit(ledger, &run->decided[height].block, &rule, &error) &&
			  lg_rule_holds(rule, &error);
	if (!is_done)
		fail(run, "%s cannot import blocks: %s", name_of(node), error.text);
	lg_ledger_close(ledger);
	node->checked_height = referee_tip(run)->height;
	start_node(node);
}

/* Only damage to files can leave too few nodes that vote, or no node with the last block. */
static void end_stall(struct run *run)
{
	struct node *in_doubt = NULL, *highest = NULL;
	size_t voters = 0;

	FOR_EACH_NODE(node, run)
	{
		if (!is_up(node) || node->kind != NODE_HONEST)
			continue;

		enum lg_role role = report_of(node).role;

		voters += role == LG_ROLE_VOTING && node->usual_minimum_fee == 0;
		if (role == LG_ROLE_SITTING_OUT)
			in_doubt = node;
		if (highest == NULL || tip_of(node)->height > tip_of(highest)->height)
			highest = node;
	}
	if (!run->is_stormy && run->has_damaged_files && highest != NULL &&
	    tip_of(highest)->height < referee_tip(run)->height) {
		import_blocks(highest);
	} else if (in_doubt != NULL && 3 * voters <= 2 * referee_tip(run)->validators->count) {
		count_as_seen(run, SEEN_SIGN_NOW);
		lg_sim_node_stop(&in_doubt->sim);
		in_doubt->sim.setup.options.sign_now = true;
		start_node(in_doubt);
	} else {
		return;
	}
	run->last_progress_ms = run->world->now_ms;
}

void operate(struct run *run)
{
	FOR_EACH_NODE(node, run)
	if (!node->is_retired && !run->is_over)
		look_after(node);
	if (!run->is_over && (!run->is_stormy || run->founders == 1) &&
	    run->world->now_ms >
		    run->last_progress_ms + (run->is_stormy ? STALL_IN_STORM_MS : STALL_IN_CALM_MS))
		end_stall(run);
}
