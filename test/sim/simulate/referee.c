/* Checks what honest nodes commit, keep and hold against each other. */
#include "base/memory.h"
#include "base/text.h"
#include "driver/gossip.h"
#include "gateway/gateway.h"
#include "sim/simulate/run.h"
#include "store/ledger.h"
#include "wire/signing.h"

#define VIEWS_KEPT_AHEAD 33

/* By the referee's own count, so that a fault in the library's cannot hide itself. */
static void check_certificate(struct run *run, const struct seat *seat,
			      const struct lg_block *block)
{
	const struct lg_validators *validators =
		lg_chain_validators_at(run->referee, block->header.height);
	bool has_signed[MOST_SEATS] = { false };
	size_t signers = 0, by_island[2] = { 0 };

	for (size_t i = 0; i < block->certificate.count; i++) {
		struct lg_ballot ballot = lg_certificate_ballot(&block->certificate, i,
								block->header.height, &block->hash);
		struct lg_signed item = lg_ballot_signed(&ballot, &run->chain_id);
		int index = lg_validators_index(validators, &ballot.validator);

		if (index < 0 || has_signed[index] || !lg_sigcache_verify(run->cache, &item))
			continue;

		const struct seat *signer = seat_of_key(run, &ballot.validator);

		has_signed[index] = true;
		signers++;
		by_island[signer->node.party.island] += !signer->is_byzantine;
	}
	if (3 * signers <= 2 * validators->count)
		fail(run, "S1: %s committed height %" PRId64 " with %zu good signatures of %zu",
		     seat->node.party.name, block->header.height, signers, validators->count);
	/* Messages for the first height after the cut may have crossed before it. */
	if (run->partitioned_at >= 0 && block->header.height > run->partitioned_at + 2 &&
	    by_island[0] > 0 && by_island[1] > 0)
		fail(run, "S5: height %" PRId64 " was decided across a partition",
		     block->header.height);
}

static int64_t balance_of(const struct run *run, const struct lg_key *key)
{
	struct lg_address address = lg_account_address(key);

	return lg_chain_account(run->referee, &address).balance;
}

static void check_supply(struct run *run)
{
	const struct lg_tip *tip = referee_tip(run);
	int64_t held = tip->fees, minted = 0;

	FOR_EACH_SEAT (seat, run)
		held += balance_of(run, &seat->signer.key);
	for (size_t i = 0; i < LG_COUNT(run->grants); i++) {
		held += balance_of(run, &run->grants[i].recipient.body);
		minted += lg_chain_report(run->referee, &run->grants[i].recipient).minted;
	}
	if (held != tip->supply || minted != tip->supply)
		fail(run,
		     "the supply is %" PRId64 ", but %" PRId64 " was minted and %" PRId64
		     " is held",
		     tip->supply, minted, held);
}

static void check_block(struct run *run, const struct seat *seat, const struct lg_block *block)
{
	int64_t height = block->header.height;

	check_certificate(run, seat, block);
	if (height > referee_tip(run)->height) {
		enum lg_rule rule = lg_chain_commit(run->referee, block);

		if (rule != LG_VALID)
			fail(run, "S1: %s committed height %" PRId64 ", which breaks %s",
			     seat->node.party.name, height, lg_rule_name(rule));
		LG_GROW(run->hashes, run->hash_capacity, (size_t)height + 1);
		run->hashes[height] = block->hash;
		run->honest_view = 0;
		check_supply(run);
	} else if (!lg_hash_equal(&run->hashes[height], &block->hash)) {
		fail(run, "S1: %s committed %s at height %" PRId64 ", and another node %s",
		     seat->node.party.name, LG_HEX_SHORT(block->hash), height,
		     LG_HEX_SHORT(run->hashes[height]));
	}
}

void referee_stepped(struct lg_sim_node *node)
{
	struct seat *seat = LG_CONTAINER_OF(node, struct seat, node);
	struct lg_buf storage = { 0 };
	struct lg_error error;
	struct lg_block block;

	seat->durable_height = lg_ledger_durable_height(node->ledger);
	while (seat->checked_height < lg_chain_tip(lg_ledger_chain(node->ledger))->height &&
	       seat->run->failure[0] == '\0' &&
	       lg_ledger_load(node->ledger, seat->checked_height + 1, &storage, &block, &error)) {
		check_block(seat->run, seat, &block);
		seat->checked_height++;
	}
	lg_buf_free(&storage);
}

static void check_bounds(struct run *run, const struct seat *seat,
			 const struct lg_driver_report *report)
{
	const struct lg_driver_options *options = &seat->node.setup.options;
	struct lg_gateway_counts counts = lg_gateway_counts(seat->node.gateway);
	const struct lg_orphan_usage *orphans = &report->orphans;
	struct lg_round round;

	if (lg_driver_round(seat->node.driver, &round) &&
	    (round.kept_proposals > (size_t)round.view + VIEWS_KEPT_AHEAD ||
	     round.kept_ballots >
		     2 * round.validator_count * ((size_t)round.view + VIEWS_KEPT_AHEAD)))
		fail(run, "S7: %s keeps %zu ballots and %zu proposals in view %d",
		     seat->node.party.name, round.kept_ballots, round.kept_proposals, round.view);
	if (counts.queued_items > options->max_queued_inbound ||
	    counts.queued_bytes > options->max_queued_bytes ||
	    report->early_messages > LG_EARLY_MAX_ITEMS ||
	    orphans->count - orphans->protected_count > options->orphans.max ||
	    orphans->protected_bytes > options->orphans.max_protected_bytes)
		fail(run, "S7: %s holds more than its limits allow", seat->node.party.name);
}

static void check_standing(struct run *run, const struct seat *seat,
			   const struct lg_driver_report *report)
{
	const char *name = seat->node.party.name;

	if (report->halted && (report->halt_outlasts_restart || !seat->disk_was_faulty))
		fail(run, "%s halted without cause: %s", name, report->halt_reason);
	if (report->role == LG_ROLE_PROMOTION_FAILED && !seat->disk_was_faulty)
		fail(run, "%s cannot vote: %s", name, report->promotion_failure);
	if (report->role == LG_ROLE_KEY_USED_ELSEWHERE)
		fail(run, "%s has forgotten something that it signed", name);
	FOR_EACH_SEAT (other, run)
		if (lg_gateway_penalty_ms(seat->node.gateway, &other->node.party.address,
					  run->world->now_ms) != 0)
			fail(run, "%s has penalised %s, which is honest", name,
			     other->node.party.name);
}

void referee_patrol(struct run *run)
{
	struct lg_driver_report report;

	FOR_EACH_SEAT (seat, run) {
		if (!is_up(seat))
			continue;
		lg_driver_report(seat->node.driver, run->world->now_ms, &report);
		check_bounds(run, seat, &report);
		check_standing(run, seat, &report);
	}
}
