/* Checks a policy as it is given, and then judges transactions by it. */
#include "chain/policy.h"

#include "base/memory.h"
#include "chain/state.h"

#define LEGACY_BLOCK_MS 60000

static bool check_grants(const struct lg_policy *policy, struct lg_map *seen,
			 struct lg_error *error)
{
	for (size_t i = 0; i < policy->grant_count; i++) {
		const struct lg_mint_grant *grant = &policy->grants[i];
		struct lg_reference reference = lg_mint_reference(&grant->recipient, grant->number);
		bool *listed = lg_map_put(seen, &reference);

		if (*listed || grant->amount < 1)
			return lg_fail(error, LG_ECONFIG, "grants: number %" PRIu32 " for %s %s",
				       grant->number, lg_address_text(&grant->recipient).text,
				       *listed ? "is listed twice; give each its own number"
					       : "must have an amount above 0");
		*listed = true;
	}
	return true;
}

static bool check_range(const char *name, int64_t amount, int64_t max, struct lg_error *error)
{
	return (amount >= 0 && amount <= max) ||
	       lg_fail(error, LG_ECONFIG, "%s: must be from 0 to %s coins", name,
		       lg_amount_text(max).text);
}

bool lg_policy_check(const struct lg_policy *policy, struct lg_error *error)
{
	for (size_t i = 0; i < policy->barred_count; i++)
		if (policy->barred[i].type != LG_ADDRESS_LEGACY)
			return lg_fail(
				error, LG_ECONFIG,
				"barred: %s is an account; only legacy addresses can be barred",
				lg_address_text(&policy->barred[i]).text);

	struct lg_map seen = LG_MAP(struct lg_reference, bool);
	bool sound = check_range("minimumFee", policy->minimum_fee, LG_POLICY_MAX_FEE, error) &&
		     check_range("minimumNewAccount", policy->minimum_new_account,
				 LG_POLICY_MAX_NEW_ACCOUNT, error) &&
		     check_range("maximumSupply", policy->maximum_supply, INT64_MAX, error) &&
		     check_grants(policy, &seen, error);

	lg_map_free(&seen);
	return sound;
}

void lg_policy_free(struct lg_policy *policy)
{
	free(policy->barred);
	free(policy->grants);
	*policy = (struct lg_policy){ 0 };
}

static int compare_addresses(const void *a, const void *b)
{
	return lg_address_compare(a, b);
}

static int compare_mints(const void *a, const void *b)
{
	const struct lg_granted_mint *first = a, *second = b;

	return memcmp(&first->mint.reference, &second->mint.reference, sizeof(struct lg_reference));
}

/* False for a mint grant at a height that the legacy chain reached, since it is ignored. */
static bool find_due_time(const struct lg_mint_grant *grant, const struct lg_snapshot *snapshot,
			  int64_t *due)
{
	int64_t number = grant->number;

	if (grant->recipient.type == LG_ADDRESS_ACCOUNT) {
		*due = number * 1000;
		return true;
	}
	if (snapshot == NULL || number <= snapshot->tip_height)
		return false;
	*due = snapshot->tip_time + (number - snapshot->tip_height) * LEGACY_BLOCK_MS;
	return true;
}

static void list_mints(struct lg_local_rules *rules, const struct lg_snapshot *snapshot)
{
	struct lg_map sums = LG_MAP(struct lg_address, int64_t);

	rules->mints = lg_alloc(rules->policy.grant_count, sizeof *rules->mints);
	for (size_t i = 0; i < rules->policy.grant_count; i++) {
		const struct lg_mint_grant *grant = &rules->policy.grants[i];
		struct lg_granted_mint *next = &rules->mints[rules->mint_count];

		if (!find_due_time(grant, snapshot, &next->due))
			continue;
		next->mint =
			(struct lg_mint){ grant->recipient, grant->amount,
					  lg_mint_reference(&grant->recipient, grant->number) };
		rules->mint_count++;

		int64_t *sum = lg_map_put(&sums, &grant->recipient);

		*sum += LG_MIN(grant->amount, INT64_MAX - *sum);
	}
	for (size_t i = 0; i < rules->mint_count; i++)
		rules->mints[i].ceiling =
			*(int64_t *)lg_map_put(&sums, &rules->mints[i].mint.recipient);
	qsort(rules->mints, rules->mint_count, sizeof *rules->mints, compare_mints);
	lg_map_free(&sums);
}

/* Of the mints before any is pruned, so that it does not depend on the height. */
static struct lg_hash digest_of(const struct lg_local_rules *rules)
{
	const struct lg_policy *policy = &rules->policy;
	struct lg_buf bytes = { 0 };

	lg_put_text(&bytes, "ledgerkit policy 1");
	lg_put_u8(&bytes, (uint8_t)(policy->refuses_transfers | policy->refuses_claims << 1));
	lg_put_i64(&bytes, policy->minimum_fee);
	lg_put_i64(&bytes, policy->minimum_new_account);
	lg_put_i64(&bytes, rules->mint_count > 0 ? policy->maximum_supply : 0);
	lg_put_u32(&bytes, (uint32_t)rules->mint_count);
	for (size_t i = 0; i < rules->mint_count; i++) {
		lg_put_span(&bytes, LG_SPAN_OF(rules->mints[i].mint.reference));
		lg_put_i64(&bytes, rules->mints[i].mint.amount);
	}
	for (size_t i = 0; i < policy->barred_count; i++)
		if (i == 0 || lg_address_compare(&policy->barred[i - 1], &policy->barred[i]) != 0)
			lg_put_span(&bytes, lg_address_span(&policy->barred[i]));
	return lg_hash_take(&bytes);
}

struct lg_local_rules lg_local_rules_of(const struct lg_policy *policy,
					const struct lg_snapshot *snapshot)
{
	struct lg_local_rules rules = { .policy = policy != NULL ? *policy
								 : (struct lg_policy){ 0 } };
	struct lg_policy *copy = &rules.policy;

	copy->barred = lg_memdup(copy->barred, copy->barred_count * sizeof *copy->barred);
	copy->grants = lg_memdup(copy->grants, copy->grant_count * sizeof *copy->grants);
	qsort(copy->barred, copy->barred_count, sizeof *copy->barred, compare_addresses);
	list_mints(&rules, snapshot);
	rules.digest = digest_of(&rules);
	return rules;
}

void lg_local_rules_free(struct lg_local_rules *rules)
{
	lg_policy_free(&rules->policy);
	free(rules->mints);
}

/* Both lists are in the order of their references, so one pass over them does it. */
void lg_local_rules_prune(struct lg_local_rules *rules, const struct lg_state *state)
{
	const struct lg_rows *used = &state->tables[LG_REFERENCES].rows;
	size_t kept = 0;

	for (size_t i = 0, row = 0; i < rules->mint_count;) {
		const struct lg_reference *reference = &rules->mints[i].mint.reference;
		int order = row < used->count
				    ? memcmp(lg_row(used, row), reference, sizeof *reference)
				    : 1;

		if (order > 0)
			rules->mints[kept++] = rules->mints[i];
		if (order >= 0)
			i++;
		else
			row++;
	}
	rules->mint_count = kept;
}

/* Neither sum overflows: the supply has room for the amount, and includes all that was minted. */
static bool allows_mint(const struct lg_local_rules *rules, const struct lg_draft *draft,
			const struct lg_mint *mint, int64_t time)
{
	const struct lg_granted_mint *grant =
		bsearch(&(struct lg_granted_mint){ .mint = *mint }, rules->mints, rules->mint_count,
			sizeof *grant, compare_mints);

	return grant != NULL && grant->due <= time && grant->mint.amount == mint->amount &&
	       lg_address_compare(&grant->mint.recipient, &mint->recipient) == 0 &&
	       draft->totals.supply + mint->amount <= rules->policy.maximum_supply &&
	       lg_draft_minted(draft, &mint->recipient) + mint->amount <= grant->ceiling;
}

static bool allows_claim(const struct lg_policy *policy, const struct lg_claim *claim)
{
	struct lg_address legacy = lg_claim_address(claim);

	return !policy->refuses_claims && bsearch(&legacy, policy->barred, policy->barred_count,
						  sizeof legacy, compare_addresses) == NULL;
}

static enum lg_rule check_transfer(const struct lg_policy *policy, const struct lg_draft *draft,
				   const struct lg_transfer *transfer)
{
	struct lg_address recipient = lg_draft_resolve(draft, &transfer->recipient);

	if (policy->refuses_transfers || transfer->fee < policy->minimum_fee)
		return LG_RULE_POLICY_FEE;
	if (transfer->amount < policy->minimum_new_account &&
	    lg_overlay_get(&draft->tables[LG_ACCOUNTS], &recipient) == NULL)
		return LG_RULE_POLICY_NEW_ACCOUNT;
	return LG_VALID;
}

enum lg_rule lg_local_rules_check(const struct lg_local_rules *rules, const struct lg_draft *draft,
				  const struct lg_tx *tx, int64_t time)
{
	if (tx->kind == LG_TX_MINT && !allows_mint(rules, draft, &tx->mint, time))
		return LG_RULE_POLICY_MINT;
	if (tx->kind == LG_TX_CLAIM && !allows_claim(&rules->policy, &tx->claim))
		return LG_RULE_POLICY_CLAIM;
	if (tx->kind == LG_TX_TRANSFER)
		return check_transfer(&rules->policy, draft, &tx->transfer);
	return LG_VALID;
}
