/* The rules on a block, in the order in which they name a refusal, and the commit. */
#include "base/memory.h"
#include "chain/certificate.h"
#include "chain/execute.h"
#include "chain/internal.h"
#include "chain/txroot.h"

static enum lg_rule check_place(const struct lg_chain *chain, const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	const struct lg_tip *tip = &chain->tip;

	if (header->height != tip->height + 1)
		return LG_RULE_BLOCK_HEIGHT;
	if (!lg_hash_equal(&header->parent, &tip->hash))
		return LG_RULE_BLOCK_PARENT;
	if (!lg_key_equal(&header->proposer,
			  lg_validators_proposer(tip->validators, header->height, header->view)))
		return LG_RULE_BLOCK_PROPOSER;
	if (header->time < tip->time)
		return LG_RULE_BLOCK_TIME;
	if (block->tx_count == 0 && !lg_state_owes_block(&chain->state, header->time))
		return LG_RULE_BLOCK_EMPTY;
	return lg_block_tx_root_holds(block) ? LG_VALID : LG_RULE_BLOCK_TX_ROOT;
}

static enum lg_rule check_signers(const struct lg_chain *chain, const struct lg_block *block)
{
	if (block->certificate.view < block->header.view)
		return LG_RULE_CERT_VIEW;
	return lg_certificate_check_signers(&block->certificate, chain->tip.validators);
}

static enum lg_rule check_signatures(const struct lg_chain *chain, const struct lg_block *block)
{
	return lg_verify_certificate(&chain->verifier, &block->certificate, block->header.height,
				     &block->hash)
		       ? LG_VALID
		       : LG_RULE_CERT_SIGNATURE;
}

static enum lg_rule check_last_signers(const struct lg_chain *chain,
				       const struct lg_certificate *last_commit)
{
	if (chain->tip.height == 0)
		return last_commit->view == 0 && last_commit->count == 0 ? LG_VALID
									 : LG_RULE_LAST_NOT_EMPTY;
	switch (lg_certificate_check_signers(last_commit, chain->state.totals.previous)) {
	case LG_VALID:
		return LG_VALID;
	case LG_RULE_CERT_QUORUM:
		return LG_RULE_LAST_QUORUM;
	case LG_RULE_CERT_SIGNER:
		return LG_RULE_LAST_SIGNER;
	default:
		return LG_RULE_LAST_ORDER;
	}
}

static enum lg_rule check_last_signatures(const struct lg_chain *chain,
					  const struct lg_certificate *last_commit)
{
	const struct lg_tip *tip = &chain->tip;

	if (lg_certificate_equal(last_commit, &tip->certificate) ||
	    lg_verify_certificate(&chain->verifier, last_commit, tip->height, &tip->hash))
		return LG_VALID;
	return LG_RULE_LAST_SIGNATURE;
}

enum lg_rule lg_chain_check_last_commit(const struct lg_chain *chain,
					const struct lg_certificate *last_commit)
{
	enum lg_rule rule = check_last_signers(chain, last_commit);

	return rule != LG_VALID ? rule : check_last_signatures(chain, last_commit);
}

/* `rules` is NULL for a certified block. */
static enum lg_rule run_txs(const struct lg_chain *chain, const struct lg_block *block,
			    const struct lg_local_rules *rules, struct lg_draft *draft)
{
	struct lg_tx *txs = lg_alloc(block->tx_count, sizeof *txs);
	bool well_signed[LG_BLOCK_MAX_TXS];
	struct lg_span run = block->txs;
	enum lg_rule rule = LG_VALID;

	for (size_t i = 0; i < block->tx_count; i++)
		lg_tx_next(&run, &txs[i]);
	lg_verify_txs(&chain->verifier, txs, block->tx_count, well_signed);
	for (size_t i = 0; i < block->tx_count && rule == LG_VALID; i++) {
		rule = lg_tx_check(draft, &txs[i], LG_EXACT);
		if (rule == LG_VALID && !well_signed[i])
			rule = lg_tx_signature_rule(&txs[i]);
		if (rule == LG_VALID && rules != NULL)
			rule = lg_local_rules_check(rules, draft, &txs[i], block->header.time);
		if (rule == LG_VALID)
			lg_tx_apply(draft, &txs[i]);
	}
	free(txs);
	return rule;
}

static enum lg_rule check_root(struct lg_chain *chain, const struct lg_block *block,
			       const struct lg_draft *draft, struct lg_outcome **passed)
{
	struct lg_outcome *outcome =
		lg_outcomes_compute(&chain->outcomes, draft, chain->verifier.workers);

	if (!lg_hash_equal(&outcome->state_root, &block->header.state_root)) {
		lg_outcomes_discard(&chain->outcomes, outcome);
		return LG_RULE_BLOCK_STATE_ROOT;
	}
	lg_outcomes_keep(&chain->outcomes, outcome, block);
	*passed = outcome;
	return LG_VALID;
}

/* Sets *outcome if the block passes. If it is set already, the root is known to be right. */
static enum lg_rule execute(struct lg_chain *chain, const struct lg_block *block,
			    const struct lg_local_rules *rules, struct lg_outcome **outcome)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	lg_draft_open_block(&draft, block->header.time, &block->last_commit);

	enum lg_rule rule = run_txs(chain, block, rules, &draft);

	if (rule == LG_VALID && *outcome == NULL)
		rule = check_root(chain, block, &draft, outcome);
	lg_draft_free(&draft);
	return rule;
}

enum lg_rule lg_chain_check_proposed(struct lg_chain *chain, const struct lg_block *block,
				     int64_t clock)
{
	struct lg_outcome *outcome = lg_outcomes_find(&chain->outcomes, block);
	int64_t latest = LG_MIN(clock, INT64_MAX - LG_BLOCK_MAX_AHEAD_MS) + LG_BLOCK_MAX_AHEAD_MS;

	if (block->header.time > latest)
		return LG_RULE_BLOCK_FUTURE;
	if (outcome != NULL && outcome->policy_version == chain->policy_version)
		return LG_VALID;

	enum lg_rule rule = check_place(chain, block);

	if (rule == LG_VALID)
		rule = lg_chain_check_last_commit(chain, &block->last_commit);
	if (rule == LG_VALID)
		rule = execute(chain, block, &chain->rules, &outcome);
	if (rule == LG_VALID)
		outcome->policy_version = chain->policy_version;
	return rule;
}

static enum lg_rule check_unknown(struct lg_chain *chain, const struct lg_block *block,
				  struct lg_outcome **outcome)
{
	enum lg_rule rule = check_place(chain, block);

	if (rule == LG_VALID)
		rule = check_signers(chain, block);
	if (rule == LG_VALID)
		rule = check_last_signers(chain, &block->last_commit);
	if (rule == LG_VALID)
		rule = check_signatures(chain, block);
	if (rule == LG_VALID)
		rule = check_last_signatures(chain, &block->last_commit);
	return rule != LG_VALID ? rule : execute(chain, block, NULL, outcome);
}

/* The block's hash covers all but its certificate. */
static enum lg_rule check_known(const struct lg_chain *chain, const struct lg_block *block,
				const struct lg_outcome *outcome)
{
	enum lg_rule rule = check_signers(chain, block);

	if (rule != LG_VALID || lg_certificate_equal(&outcome->certificate, &block->certificate))
		return rule;
	return check_signatures(chain, block);
}

enum lg_rule lg_chain_check_certified(struct lg_chain *chain, const struct lg_block *block)
{
	struct lg_outcome *outcome = lg_outcomes_find(&chain->outcomes, block);
	enum lg_rule rule = outcome != NULL ? check_known(chain, block, outcome)
					    : check_unknown(chain, block, &outcome);

	if (rule == LG_VALID)
		lg_certificate_copy(&outcome->certificate, &block->certificate);
	return rule;
}

static void note_signers(struct lg_table *signers, const struct lg_block *block)
{
	struct lg_overlay seen = lg_overlay_on(signers);

	lg_overlay_put(&seen, &block->header.proposer);
	for (size_t i = 0; i < block->certificate.count; i++)
		lg_overlay_put(&seen, &block->certificate.entries[i].signer);
	for (size_t i = 0; i < block->last_commit.count; i++)
		lg_overlay_put(&seen, &block->last_commit.entries[i].signer);

	struct lg_edits edits = lg_overlay_edits(&seen);

	lg_rows_edit(&signers->rows, &edits);
	lg_edits_free(&edits);
	lg_overlay_free(&seen);
}

enum lg_rule lg_chain_commit(struct lg_chain *chain, const struct lg_block *block)
{
	enum lg_rule rule = lg_chain_check_certified(chain, block);

	if (rule != LG_VALID)
		return rule;

	const struct lg_outcome *outcome = lg_outcomes_find(&chain->outcomes, block);

	lg_state_adopt(&chain->state, &outcome->delta);
	if (outcome->delta.tables[LG_REFERENCES].rows.count > 0)
		lg_local_rules_prune(&chain->rules, &chain->state);
	lg_outcomes_settle(&chain->outcomes, outcome);
	note_signers(&chain->signers, block);
	lg_chain_set_tip(chain, block);
	return LG_VALID;
}
