/* For each kind of transaction, a check in the order of the refusals, and then its effect. */
#include "chain/execute.h"

static bool holds(const struct lg_draft *draft, enum lg_table_name table, const void *key)
{
	return lg_overlay_get(&draft->tables[table], key) != NULL;
}

static void pay(struct lg_draft *draft, const struct lg_address *recipient, int64_t amount)
{
	struct lg_address resolved = lg_draft_resolve(draft, recipient);

	lg_draft_credit(draft, &resolved, amount);
}

static enum lg_rule check_mint(const struct lg_draft *draft, const struct lg_mint *mint)
{
	if (holds(draft, LG_REFERENCES, &mint->reference))
		return LG_RULE_MINT_REUSED;
	if (mint->amount > INT64_MAX - draft->totals.supply)
		return LG_RULE_MINT_OVERFLOW;
	return LG_VALID;
}

static void apply_mint(struct lg_draft *draft, const struct lg_mint *mint)
{
	pay(draft, &mint->recipient, mint->amount);
	draft->totals.supply += mint->amount;
	lg_draft_add_minted(draft, &mint->recipient, mint->amount);
	lg_overlay_put(&draft->tables[LG_REFERENCES], &mint->reference);
}

static enum lg_rule check_transfer(const struct lg_draft *draft, const struct lg_transfer *transfer,
				   bool may_lead)
{
	struct lg_address address = lg_account_address(&transfer->sender);
	struct lg_account sender = lg_draft_account(draft, &address);

	if (may_lead ? transfer->nonce < sender.nonce : transfer->nonce != sender.nonce)
		return LG_RULE_TRANSFER_NONCE;
	if (transfer->amount > INT64_MAX - transfer->fee)
		return LG_RULE_TRANSFER_OVERFLOW;
	if (transfer->amount + transfer->fee > sender.balance)
		return LG_RULE_TRANSFER_FUNDS;
	return LG_VALID;
}

static void apply_transfer(struct lg_draft *draft, const struct lg_transfer *transfer)
{
	struct lg_address sender = lg_account_address(&transfer->sender);

	lg_draft_spend(draft, &sender, transfer->amount + transfer->fee);
	pay(draft, &transfer->recipient, transfer->amount);
	draft->totals.fees += transfer->fee;
}

static enum lg_rule check_claim(const struct lg_draft *draft, const struct lg_claim *claim)
{
	struct lg_address legacy = lg_claim_address(claim);
	int64_t owed = lg_snapshot_balance(draft->state->snapshot, &legacy);

	if (holds(draft, LG_REDIRECTS, &legacy))
		return LG_RULE_CLAIM_REPEAT;
	if (owed < 0)
		return LG_RULE_CLAIM_NEGATIVE;
	if (owed > draft->totals.unclaimed)
		return LG_RULE_CLAIM_EXCESS;
	if (owed + lg_draft_account(draft, &legacy).balance == 0)
		return LG_RULE_CLAIM_NOTHING;
	return LG_VALID;
}

static void apply_claim(struct lg_draft *draft, const struct lg_claim *claim)
{
	struct lg_address legacy = lg_claim_address(claim);
	struct lg_address recipient = lg_account_address(&claim->recipient);
	struct lg_reference reference =
		lg_claim_reference(&draft->state->genesis->snapshot_hash, &legacy);
	int64_t owed = lg_snapshot_balance(draft->state->snapshot, &legacy);

	lg_draft_credit(draft, &recipient, owed + lg_draft_account(draft, &legacy).balance);
	lg_overlay_remove(&draft->tables[LG_ACCOUNTS], &legacy);
	memcpy(lg_overlay_put(&draft->tables[LG_REDIRECTS], &legacy), &recipient, sizeof recipient);
	draft->totals.unclaimed -= owed;
	lg_overlay_put(&draft->tables[LG_REFERENCES], &reference);
}

static struct lg_cast_vote cast(const struct lg_vote *vote, enum lg_vote_action action)
{
	return (struct lg_cast_vote){ vote->candidate, (uint8_t)action, vote->voter };
}

static enum lg_rule check_candidate(const struct lg_draft *draft, const struct lg_vote *vote,
				    bool key_is_known)
{
	const struct lg_validators *validators = draft->totals.validators;
	const struct lg_validators *founders = draft->state->terms[0].validators;
	bool seated = lg_validators_has(validators, &vote->candidate);

	if (vote->action == LG_VOTE_REMOVE) {
		if (!seated)
			return LG_RULE_VOTE_ABSENT;
		return lg_validators_has(founders, &vote->candidate) ? LG_RULE_VOTE_FOUNDER
								     : LG_VALID;
	}
	if (!key_is_known && !lg_key_is_eligible(&vote->candidate))
		return LG_RULE_VOTE_KEY;
	if (seated)
		return LG_RULE_VOTE_PRESENT;
	return validators->count == LG_MAX_VALIDATORS ? LG_RULE_VOTE_FULL : LG_VALID;
}

static enum lg_rule check_vote(const struct lg_draft *draft, const struct lg_vote *vote,
			       bool key_is_known)
{
	struct lg_cast_vote to_add = cast(vote, LG_VOTE_ADD);
	struct lg_cast_vote to_remove = cast(vote, LG_VOTE_REMOVE);
	const uint8_t *count = lg_overlay_get(&draft->tables[LG_VOTE_COUNTS], &vote->voter);

	if (!lg_validators_has(draft->totals.validators, &vote->voter))
		return LG_RULE_VOTE_VOTER;
	if (vote->round != draft->totals.round)
		return LG_RULE_VOTE_ROUND;
	if (holds(draft, LG_VOTES, &to_add) || holds(draft, LG_VOTES, &to_remove))
		return LG_RULE_VOTE_REPEAT;
	if (count != NULL && *count >= LG_VOTES_PER_VOTER)
		return LG_RULE_VOTE_LIMIT;
	return check_candidate(draft, vote, key_is_known);
}

static void apply_vote(struct lg_draft *draft, const struct lg_vote *vote)
{
	struct lg_cast_vote row = cast(vote, vote->action);

	lg_overlay_put(&draft->tables[LG_VOTES], &row);
	++*lg_overlay_put(&draft->tables[LG_VOTE_COUNTS], &vote->voter);
}

enum lg_rule lg_tx_check(const struct lg_draft *draft, const struct lg_tx *tx, unsigned leniency)
{
	switch (tx->kind) {
	case LG_TX_MINT:
		return check_mint(draft, &tx->mint);
	case LG_TX_VOTE:
		return check_vote(draft, &tx->vote, leniency & LG_KEYS_ARE_KNOWN);
	case LG_TX_CLAIM:
		return check_claim(draft, &tx->claim);
	case LG_TX_TRANSFER:
		return check_transfer(draft, &tx->transfer, leniency & LG_NONCE_MAY_LEAD);
	}
	return LG_RULE_TX_KIND;
}

enum lg_rule lg_tx_signature_rule(const struct lg_tx *tx)
{
	static const enum lg_rule rules[] = { [LG_TX_VOTE] = LG_RULE_VOTE_SIGNATURE,
					      [LG_TX_CLAIM] = LG_RULE_CLAIM_SIGNATURE,
					      [LG_TX_TRANSFER] = LG_RULE_TRANSFER_SIGNATURE };

	return rules[tx->kind];
}

void lg_tx_apply(struct lg_draft *draft, const struct lg_tx *tx)
{
	switch (tx->kind) {
	case LG_TX_MINT:
		apply_mint(draft, &tx->mint);
		break;
	case LG_TX_VOTE:
		apply_vote(draft, &tx->vote);
		break;
	case LG_TX_CLAIM:
		apply_claim(draft, &tx->claim);
		break;
	case LG_TX_TRANSFER:
		apply_transfer(draft, &tx->transfer);
		break;
	}
}
