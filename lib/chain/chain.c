#include "chain/chain.h"

#include "base/memory.h"
#include "chain/certificate.h"
#include "chain/internal.h"
#include "chain/leaves.h"

static void describe_state(struct lg_tip *tip, const struct lg_state *state)
{
	tip->height = state->totals.height;
	tip->round = state->totals.round;
	tip->supply = state->totals.supply;
	tip->unclaimed = state->totals.unclaimed;
	tip->fees = state->totals.fees;
	tip->validators = state->totals.validators;
	tip->account_count = state->tables[LG_ACCOUNTS].rows.count;
	tip->vote_count = state->tables[LG_VOTES].rows.count;
}

void lg_chain_set_tip(struct lg_chain *chain, const struct lg_block *block)
{
	chain->tip.hash = block->hash;
	chain->tip.time = block->header.time;
	chain->tip.state_root = block->header.state_root;
	lg_certificate_copy(&chain->tip.certificate, &block->certificate);
	describe_state(&chain->tip, &chain->state);
}

struct lg_chain *lg_chain_new(const struct lg_chain_options *options, struct lg_error *error)
{
	if (!lg_snapshot_matches(options->snapshot, options->genesis, error))
		return NULL;

	struct lg_chain *chain = LG_NEW(struct lg_chain);

	chain->genesis = *options->genesis;
	chain->verifier = (struct lg_verifier){ lg_genesis_chain_id(&chain->genesis),
						options->cache, options->workers };
	chain->signers.key_size = chain->signers.rows.size = sizeof(struct lg_key);
	lg_state_init(&chain->state, &chain->genesis, options->snapshot);
	lg_chain_set_policy(chain, options->policy);
	lg_leaves_plant(&chain->outcomes.tree, &chain->state, NULL);
	chain->tip = (struct lg_tip){ .hash = chain->verifier.chain_id,
				      .time = chain->genesis.time,
				      .state_root = lg_tree_root(&chain->outcomes.tree, NULL) };
	describe_state(&chain->tip, &chain->state);
	return chain;
}

void lg_chain_free(struct lg_chain *chain)
{
	if (chain == NULL)
		return;
	lg_certificate_free(&chain->tip.certificate);
	lg_rows_free(&chain->signers.rows);
	lg_outcomes_free(&chain->outcomes);
	lg_local_rules_free(&chain->rules);
	lg_state_free(&chain->state);
	free(chain);
}

const struct lg_genesis *lg_chain_genesis(const struct lg_chain *chain)
{
	return &chain->genesis;
}

const struct lg_hash *lg_chain_id(const struct lg_chain *chain)
{
	return &chain->verifier.chain_id;
}

const struct lg_verifier *lg_chain_verifier(const struct lg_chain *chain)
{
	return &chain->verifier;
}

void lg_chain_set_policy(struct lg_chain *chain, const struct lg_policy *policy)
{
	struct lg_local_rules rules = lg_local_rules_of(policy, &chain->state);

	lg_local_rules_free(&chain->rules);
	chain->rules = rules;
	chain->policy_version++;
}

const struct lg_policy *lg_chain_policy(const struct lg_chain *chain)
{
	return &chain->rules.policy;
}

uint64_t lg_chain_policy_version(const struct lg_chain *chain)
{
	return chain->policy_version;
}

const struct lg_tip *lg_chain_tip(const struct lg_chain *chain)
{
	return &chain->tip;
}

int64_t lg_chain_now(const struct lg_chain *chain, int64_t clock)
{
	return LG_MAX(clock, chain->tip.time);
}

struct lg_account lg_chain_account(const struct lg_chain *chain, const struct lg_address *address)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	return lg_draft_account(&draft, address);
}

struct lg_account_report lg_chain_report(const struct lg_chain *chain,
					 const struct lg_address *address)
{
	struct lg_draft draft = lg_draft_on(&chain->state);
	struct lg_account_report report = { .account = lg_draft_account(&draft, address),
					    .minted = lg_draft_minted(&draft, address) };

	if (address->type != LG_ADDRESS_LEGACY)
		return report;

	struct lg_address target = lg_draft_resolve(&draft, address);

	report.claimed = target.type == LG_ADDRESS_ACCOUNT;
	if (report.claimed)
		report.claimed_by = target.body;
	else if (__builtin_add_overflow(lg_snapshot_balance(chain->state.snapshot, address),
					report.account.balance, &report.claimable))
		report.claimable = INT64_MAX;
	return report;
}

const struct lg_validators *lg_chain_validators_at(const struct lg_chain *chain, int64_t height)
{
	if (height < 1 || height - 1 > chain->tip.height)
		return NULL;
	return lg_state_validators_at(&chain->state, height);
}

bool lg_chain_is_certified(const struct lg_chain *chain, const struct lg_block *block)
{
	const struct lg_validators *validators =
		lg_chain_validators_at(chain, block->header.height);
	const struct lg_certificate *certificate = &block->certificate;
	bool seen[LG_MAX_VALIDATORS] = { false };

	if (validators == NULL || certificate->count < lg_validators_quorum(validators))
		return false;
	for (size_t i = 0; i < certificate->count; i++) {
		int index = lg_validators_index(validators, &certificate->entries[i].signer);

		if (index < 0 || seen[index])
			return false;
		seen[index] = true;
	}
	return lg_verify_certificate(&chain->verifier, certificate, block->header.height,
				     &block->hash);
}

bool lg_chain_has_signed(const struct lg_chain *chain, const struct lg_key *key)
{
	return lg_table_get(&chain->signers, key) != NULL;
}
