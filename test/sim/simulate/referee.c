/* The referee keeps a chain of its own, of the first block that any node commits at each height. */
#include "sim/simulate/referee.h"

#include "base/memory.h"
#include "base/text.h"
#include "driver/gossip.h"
#include "gateway/gateway.h"
#include "sim/simulate/signatures.h"
#include "wire/signing.h"

#define VIEWS_KEPT_AHEAD 33
#define LONG_CHAIN 200

/* The island of the one node that has the key, or -1. */
static int island_of(const struct run *run, const struct validator *validator)
{
	FOR_EACH_NODE(node, run)
	if (node->validator == validator && !validator->is_hostile && !validator->has_copy)
		return (int)node->sim.party.island;
	return -1;
}

/* By the referee's own count, so that a fault in the library's cannot hide itself. */
static void check_certificate(struct run *run, const struct node *node,
			      const struct lg_block *block)
{
	int64_t height = block->header.height;
	const struct lg_validators *validators = lg_chain_validators_at(run->referee, height);
	bool has_signed[MAX_VALIDATORS] = { false }, island_has_signed[2] = { false };
	size_t signers = 0;

	for (size_t i = 0; i < block->certificate.count; i++) {
		struct lg_ballot ballot =
			lg_certificate_ballot(&block->certificate, i, height, &block->hash);
		struct lg_signed item = lg_ballot_signed(&ballot, &run->chain_id);
		int index = lg_validators_index(validators, &ballot.validator);

		if (index < 0 || has_signed[index] || !lg_sigcache_verify(run->cache, &item))
			continue;

		int island = island_of(run, validator_of(run, &ballot.validator));

		has_signed[index] = true;
		signers++;
		if (island >= 0)
			island_has_signed[island] = true;
	}
	if (3 * signers <= 2 * validators->count)
		fail(run, "S1: %s committed height %" PRId64 " with %zu good signatures of %zu",
		     name_of(node), height, signers, validators->count);
	/* Messages for the first height after the cut may have crossed before it. */
	if (run->partitioned_at >= 0 && height > run->partitioned_at + 2 && island_has_signed[0] &&
	    island_has_signed[1])
		fail(run, "S5: height %" PRId64 " was decided across a partition", height);
}

static void check_transactions(struct run *run, const struct lg_block *block)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (lg_tx_next(&txs, &tx).len > 0) {
		if (tx.kind == LG_TX_TRANSFER) {
			struct lg_signed item = lg_transfer_signed(&tx.transfer, &run->chain_id);

			if (!lg_sigcache_verify(run->cache, &item))
				fail(run, "S1: height %" PRId64 " holds a forged transfer",
				     block->header.height);
		} else if (tx.kind == LG_TX_CLAIM) {
			count_as_seen(run, SEEN_CLAIM);
		} else if (tx.kind == LG_TX_MINT &&
			   tx.mint.amount == run->mints[MAX_MINTS - 1].amount) {
			count_as_seen(run, SEEN_POLICY_RELOAD);
		}
	}
}

static void check_supply(struct run *run)
{
	const struct lg_tip *tip = referee_tip(run);
	int64_t held = tip->fees, made = run->genesis.snapshot_total;

	FOR_EACH_VALIDATOR(validator, run)
	{
		struct lg_address address = lg_account_address(&validator->signer.key);

		held += lg_chain_account(run->referee, &address).balance;
	}
	for (size_t i = 0; i <= PAYERS; i++) {
		struct lg_account_report report =
			lg_chain_report(run->referee, &run->mints[i].recipient);

		held += report.account.balance;
		made += report.minted;
	}
	for (size_t i = 0; i < run->snapshot.count; i++) {
		struct lg_address address = lg_legacy_address(run->legacy_balances[i].address);

		held += lg_chain_report(run->referee, &address).claimable;
	}
	if (held != tip->supply || made != tip->supply)
		fail(run,
		     "S1: the supply is %" PRId64 ", but %" PRId64 " was made and %" PRId64
		     " is held",
		     tip->supply, made, held);
}

static void extend_chain(struct run *run, const struct node *node, const struct lg_block *block)
{
	int64_t height = block->header.height;
	enum lg_rule rule = lg_chain_commit(run->referee, block);
	struct lg_buf bytes = { 0 };

	if (rule != LG_VALID) {
		fail(run, "S1: %s committed height %" PRId64 ", which breaks %s", name_of(node),
		     height, lg_rule_name(rule));
		run->is_over = true;
		return;
	}
	LG_GROW(run->decided, run->decided_capacity, (size_t)height + 1);

	struct decided *decided = &run->decided[height];

	lg_put_block(&bytes, block);
	decided->bytes = lg_blob_take(&bytes);
	if (lg_block_decode(lg_blob_span(decided->bytes), &decided->block) != LG_VALID)
		abort();
	check_transactions(run, block);
	check_supply(run);
	run->last_progress_ms = run->world->now_ms;
	if (height >= LONG_CHAIN)
		count_as_seen(run, SEEN_LONG_CHAIN);
	if (referee_tip(run)->validators->count > run->founders)
		count_as_seen(run, SEEN_VALIDATOR_ADDED);
}

/* Two quorums overlap, so a fork needs every key in the overlap to be hostile or excused. */
static bool is_fork_excused(const struct run *run, int64_t height)
{
	const struct lg_validators *validators = lg_chain_validators_at(run->referee, height);
	size_t overlap = 2 * (2 * validators->count / 3 + 1) - validators->count;
	size_t hostile = 0, excused = 0;

	FOR_EACH_VALIDATOR(validator, run)
	{
		hostile += validator->is_hostile;
		excused += is_excused(run, validator, height);
	}
	return excused > 0 && hostile + excused >= overlap;
}

static void check_block(struct run *run, const struct node *node, const struct lg_block *block)
{
	int64_t height = block->header.height;

	check_certificate(run, node, block);
	if (height > referee_tip(run)->height) {
		extend_chain(run, node, block);
		return;
	}

	const struct lg_hash *first = &run->decided[height].block.hash;

	if (lg_hash_equal(first, &block->hash))
		return;
	if (!is_fork_excused(run, height)) {
		fail(run, FORK "%s committed %s at height %" PRId64 ", and another node %s",
		     name_of(node), LG_HEX_SHORT(block->hash), height, LG_HEX_SHORT(*first));
		return;
	}
	TELL(run, name_of(node),
	     "forks at height %" PRId64 ", which the excused signatures allow; the run ends",
	     height);
	count_as_seen(run, SEEN_EXCUSED_ENDING);
	run->is_over = true;
}

void referee_check_blocks(struct node *node)
{
	struct lg_buf storage = { 0 };
	struct lg_error error;
	struct lg_block block;

	node->durable_height = lg_ledger_durable_height(node->sim.ledger);
	while (node->checked_height < tip_of(node)->height && !node->run->is_over &&
	       lg_ledger_load(node->sim.ledger, node->checked_height + 1, &storage, &block,
			      &error)) {
		check_block(node->run, node, &block);
		node->checked_height++;
	}
	lg_buf_free(&storage);
}

static void check_bounds(struct run *run, const struct node *node,
			 const struct lg_driver_report *report)
{
	const struct lg_driver_options *options = &node->sim.setup.options;
	const struct lg_gateway_counts *counts = lg_gateway_counts(node->sim.gateway);
	const struct lg_orphan_usage *orphans = &report->orphans;
	struct lg_position position;

	if (lg_driver_position(node->sim.driver, &position) &&
	    (position.kept_proposals > (size_t)position.view + VIEWS_KEPT_AHEAD ||
	     position.kept_ballots >
		     2 * position.validator_count * ((size_t)position.view + VIEWS_KEPT_AHEAD)))
		fail(run, "S7: %s keeps %zu ballots and %zu proposals in view %d", name_of(node),
		     position.kept_ballots, position.kept_proposals, position.view);
	if (counts->queued_items > options->max_queued_inbound ||
	    counts->queued_bytes > options->max_queued_bytes ||
	    report->early_messages > LG_EARLY_MAX_ITEMS ||
	    orphans->count - orphans->protected_count > options->orphans.max ||
	    orphans->protected_bytes > options->orphans.max_protected_bytes)
		fail(run, "S7: %s holds more than its limits allow", name_of(node));
}

static void check_health(struct run *run, const struct node *node,
			 const struct lg_driver_report *report)
{
	const char *name = name_of(node);
	bool has_cause_to_halt = report->halt_outlasts_restart
					 ? node->has_wrong_trusted_block || node->has_saved_halt
					 : node->disk_was_faulty;

	if (report->halted && !has_cause_to_halt)
		fail(run, "%s halted without cause: %s", name, report->halt_reason);
	if (report->role == LG_ROLE_PROMOTION_FAILED) {
		count_as_seen(run, SEEN_FAILED_PROMOTION);
		if (!node->disk_was_faulty && !node->had_damaged_state && !node->log_was_ever_cut)
			fail(run, "%s cannot vote: %s", name, report->promotion_failure);
	}
	if (report->role == LG_ROLE_SITTING_OUT) {
		count_as_seen(run, SEEN_SITTING_OUT);
		if (node->validator->memories == 1 && !node->log_was_ever_cut &&
		    !node->state_was_ever_damaged && !node->validator->had_clock_set_back)
			fail(run, "%s is in doubt, though it has forgotten nothing", name);
	}
	if (report->role == LG_ROLE_KEY_USED_ELSEWHERE) {
		count_as_seen(run, SEEN_KEY_USED_ELSEWHERE);
		if (!node->validator->has_copy && !is_excused(run, node->validator, 0) &&
		    !node->validator->had_clock_set_back)
			fail(run, "%s believes that another node has its key, but none has", name);
	}
	FOR_EACH_NODE(other, run)
	if (other->kind != NODE_TWIN &&
	    lg_gateway_penalty_ms(node->sim.gateway, &other->sim.party.address,
				  run->world->now_ms) != 0)
		fail(run, "%s has penalised %s, which is honest", name, name_of(other));
}

void referee_check_nodes(struct run *run)
{
	FOR_EACH_NODE(node, run)
	{
		if (!is_up(node) || node->kind == NODE_TWIN)
			continue;

		struct lg_driver_report report = report_of(node);

		check_bounds(run, node, &report);
		check_health(run, node, &report);
	}
}
