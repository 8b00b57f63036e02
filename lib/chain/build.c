/* What a pool asks of the chain: whether a transaction may wait, and blocks of those that do. */
#include "chain/execute.h"
#include "chain/internal.h"
#include "chain/txroot.h"

static enum lg_rule judge(const struct lg_chain *chain, const struct lg_tx *tx, int64_t clock,
			  bool passed_before)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	if (tx->kind == LG_TX_VOTE) {
		lg_draft_reach(&draft, lg_chain_now(chain, clock));
		if (tx->vote.round != draft.totals.round)
			return LG_RULE_VOTE_ROUND;
	}

	enum lg_rule rule = lg_tx_check(
		&draft, tx, LG_NONCE_MAY_LEAD | (passed_before ? LG_KEYS_ARE_KNOWN : 0));

	if (rule != LG_VALID)
		return rule;
	if (!passed_before && !lg_verify_tx(&chain->verifier, tx))
		return lg_tx_signature_rule(tx);
	return lg_local_rules_check(&chain->rules, &draft, tx, clock);
}

enum lg_rule lg_chain_judge(const struct lg_chain *chain, const struct lg_tx *tx, int64_t clock)
{
	return judge(chain, tx, clock, false);
}

enum lg_rule lg_chain_judge_again(const struct lg_chain *chain, const struct lg_tx *tx,
				  int64_t clock)
{
	return judge(chain, tx, clock, true);
}

static bool fits(const struct lg_chain *chain, const struct lg_draft *draft, const struct lg_tx *tx,
		 int64_t time)
{
	return lg_tx_check(draft, tx, LG_EXACT) == LG_VALID &&
	       lg_local_rules_check(&chain->rules, draft, tx, time) == LG_VALID;
}

static struct lg_tx granted_tx(const struct lg_chain *chain, size_t index)
{
	return (struct lg_tx){ .kind = LG_TX_MINT, .mint = chain->rules.mints[index].mint };
}

bool lg_chain_has_work(const struct lg_chain *chain, int64_t clock)
{
	struct lg_draft draft = lg_draft_on(&chain->state);
	int64_t now = lg_chain_now(chain, clock);

	for (size_t i = 0; i < chain->rules.mint_count; i++) {
		if (chain->rules.mints[i].due > now)
			continue;

		struct lg_tx tx = granted_tx(chain, i);

		if (fits(chain, &draft, &tx, now))
			return true;
	}
	return lg_state_owes_block(&chain->state, now);
}

/* Applies the mints and candidates that fit, and writes them to `txs`. Returns how many. */
static uint16_t fill(const struct lg_chain *chain, const struct lg_block_plan *plan, int64_t time,
		     struct lg_draft *draft, struct lg_buf *txs)
{
	size_t mints = chain->rules.mint_count;
	uint16_t count = 0;

	for (size_t i = 0; i < mints + plan->candidate_count && count < LG_BLOCK_MAX_TXS; i++) {
		struct lg_tx tx = i < mints ? granted_tx(chain, i) : plan->candidates[i - mints];

		if (!fits(chain, draft, &tx, time))
			continue;
		lg_tx_apply(draft, &tx);
		lg_put_tx(txs, &tx);
		count++;
	}
	return count;
}

/* Fills in the block's roots, writes it, and keeps its outcome for the checks to come. */
static void seal(struct lg_chain *chain, const struct lg_draft *draft, struct lg_block *block,
		 struct lg_buf *out)
{
	struct lg_outcome *outcome =
		lg_outcomes_compute(&chain->outcomes, draft, chain->verifier.workers);
	size_t start = out->len;

	block->header.state_root = outcome->state_root;
	block->header.tx_root = lg_block_tx_root(block);
	block->header.last_commit_hash = lg_certificate_hash(&block->last_commit);
	lg_put_block(out, block);
	block->hash = lg_hash_of((struct lg_span){ out->p + start, LG_HEADER_SIZE });
	outcome->policy_version = chain->policy_version;
	lg_outcomes_keep(&chain->outcomes, outcome, block);
}

static struct lg_block begin_block(const struct lg_chain *chain, const struct lg_block_plan *plan)
{
	const struct lg_tip *tip = &chain->tip;
	bool usable = plan->last_commit != NULL &&
		      lg_chain_check_last_commit(chain, plan->last_commit) == LG_VALID;

	return (struct lg_block){
		.header = { .height = tip->height + 1,
			    .view = plan->view,
			    .parent = tip->hash,
			    .time = lg_chain_now(chain, plan->clock),
			    .proposer = *lg_validators_proposer(tip->validators, tip->height + 1,
								plan->view) },
		.last_commit = usable ? *plan->last_commit : tip->certificate,
	};
}

bool lg_chain_build(struct lg_chain *chain, const struct lg_block_plan *plan, struct lg_buf *block)
{
	struct lg_block made = begin_block(chain, plan);
	struct lg_draft draft = lg_draft_on(&chain->state);
	int64_t time = made.header.time;
	struct lg_buf txs = { 0 };

	lg_draft_open_block(&draft, time, &made.last_commit);
	made.tx_count = fill(chain, plan, time, &draft, &txs);
	made.txs = lg_buf_span(&txs);

	bool due = made.tx_count > 0 || lg_state_owes_block(&chain->state, time);

	if (due)
		seal(chain, &draft, &made, block);
	lg_draft_free(&draft);
	lg_buf_free(&txs);
	return due;
}
