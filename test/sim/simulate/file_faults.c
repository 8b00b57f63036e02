/* Any honest node may be hit, at any moment and more than once, however few validators there are.
 */
#include "sim/simulate/file_faults.h"

#include "consensus/sign_guard.h"
#include "sim/simulate/operator.h"
#include "sim/simulate/signer.h"

/* Well within the bits of a mask. */
#define MAX_MEMORIES 16

enum file_fault {
	LOSE_SIGN_STATE,
	RESTORE_SIGN_STATE,
	CUT_LOG,
	FLIP_BIT_IN_LOG,
	LOSE_DIRECTORY,
	RESTORE_DIRECTORY,
	START_COPY,
	FILE_FAULT_KINDS,
};

static const struct lg_span nothing;

static void take_backup(struct node *node)
{
	struct backup *backup = &node->backup;

	backup->memory_bit = node->memory.bit;
	backup->is_taken = read_file(node, LG_BLOCKS_FILE, &backup->log) &&
			   read_file(node, LG_SIGN_FILE, &backup->sign_state) &&
			   read_file(node, LG_SIGN_HISTORY_FILE, &backup->sign_history);
}

/* From the backup, or with NULL from nowhere. */
static void replace_state(struct node *node, const struct backup *backup, bool with_history)
{
	node->replaced_state.len = 0;
	if (backup != NULL)
		lg_put_span(&node->replaced_state, lg_buf_span(&backup->sign_state));
	node->replaced_state_bit = backup != NULL ? backup->memory_bit : 0;
	node->state_is_replaced = true;
	replace_file(node, LG_SIGN_FILE, lg_buf_span(&node->replaced_state));
	if (with_history) {
		replace_file(node, LG_SIGN_HISTORY_FILE,
			     backup != NULL ? lg_buf_span(&backup->sign_history) : nothing);
		node->memory.doubt_from_peer = 0;
	}
}

static void note_cut_log(struct node *node)
{
	node->log_is_cut = node->log_was_ever_cut = node->may_need_repair = true;
	if (node->run->founders == 1)
		count_as_seen(node->run, SEEN_SOLE_VALIDATOR_DAMAGED);
}

/* Mostly within the last blocks, where it is hardest to notice. */
static void damage_log(struct node *node, bool flips_bit)
{
	struct run *run = node->run;
	struct lg_buf log = { 0 };

	if (read_file(node, LG_BLOCKS_FILE, &log) && log.len > 0) {
		size_t place =
			log.len - 1 - roll(run, chance(run, 70) ? LG_MIN(log.len, 1500) : log.len);

		TELL(run, name_of(node), "has its log of %zu bytes %s at byte %zu", log.len,
		     flips_bit ? "damaged" : "cut", place);
		if (flips_bit)
			log.p[place] ^= 1;
		else
			log.len = place;
		replace_file(node, LG_BLOCKS_FILE, lg_buf_span(&log));
		note_cut_log(node);
	}
	lg_buf_free(&log);
}

/* An empty disk, and then what the backup holds, if there is one. */
static void replace_directory(struct node *node, const struct backup *backup)
{
	bool has_state = backup != NULL && chance(node->run, 60);

	TELL(node->run, name_of(node), "gets a new disk, with %s",
	     backup == NULL ? "nothing"
	     : has_state    ? "a copied log and sign state"
			    : "a copied log");
	lg_sim_disk_free(node->sim.disk);
	node->sim.disk = lg_sim_disk_new(lg_rng_next(&node->run->rng));
	node->checkpoint_height = 0;
	node->has_saved_halt = false;
	memset(node->saved_spork_times, 0, sizeof node->saved_spork_times);
	if (backup != NULL)
		replace_file(node, LG_BLOCKS_FILE, lg_buf_span(&backup->log));
	replace_state(node, has_state ? backup : NULL, true);
	note_cut_log(node);
}

static void start_copy(struct node *original)
{
	struct run *run = original->run;

	if (run->nodes[run->node_count - 1].kind == NODE_COPY)
		return;
	if (chance(run, 50))
		take_backup(original);

	struct node *copy = add_node(run, original->validator, NODE_COPY);

	signer_attach(copy);
	copy->sim.setup.stepped = original->sim.setup.stepped;
	copy->retires_with_storm = original->validator->has_copy = true;
	replace_directory(copy,
			  original->backup.is_taken && chance(run, 80) ? &original->backup : NULL);
	for (struct node *peer = run->nodes; peer < copy; peer++)
		if (peer != original || chance(run, 50))
			lg_sim_node_add_peer(&copy->sim, &peer->sim.party);
	start_node(copy);
}

static void inject(struct node *node, enum file_fault fault)
{
	struct run *run = node->run;
	bool touches_only_state = fault == LOSE_SIGN_STATE || fault == RESTORE_SIGN_STATE;

	if ((fault == RESTORE_SIGN_STATE || fault == RESTORE_DIRECTORY) && !node->backup.is_taken)
		return;
	/* A failing disk can hide a block from the referee, whose archive must hold every one. */
	if (node->durable_height > referee_tip(run)->height)
		return;
	if (fault == START_COPY) {
		start_copy(node);
		return;
	}
	/* A node that is voting has read its sign state, and goes on without reading it again. */
	if (!touches_only_state || !is_up(node) || node->disk_was_faulty ||
	    report_of(node).role != LG_ROLE_VOTING || chance(run, 70)) {
		kill_node(node);
		lg_sim_disk_mend(node->sim.disk);
	}
	if (touches_only_state) {
		TELL(run, name_of(node),
		     fault == LOSE_SIGN_STATE ? "loses its sign state"
					      : "is given an old sign state");
		replace_state(node, fault == LOSE_SIGN_STATE ? NULL : &node->backup,
			      chance(run, 50));
	} else if (fault == CUT_LOG || fault == FLIP_BIT_IN_LOG) {
		damage_log(node, fault == FLIP_BIT_IN_LOG);
	} else {
		replace_directory(node, fault == RESTORE_DIRECTORY ? &node->backup : NULL);
	}
}

void file_faults_inject(struct run *run)
{
	struct node *node = random_honest_node(run);

	if (node->state_is_damaged || node->validator->memories >= MAX_MEMORIES)
		return;
	if (is_up(node) && !node->state_is_replaced && chance(run, node->backup.is_taken ? 2 : 10))
		take_backup(node);
	if (roll(run, run->is_long ? 500 : 100) != 0)
		return;
	do
		inject(node, (enum file_fault)roll(run, FILE_FAULT_KINDS));
	while (chance(run, 25));
}
