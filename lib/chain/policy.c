#include "chain/policy.h"

#include "base/map.h"
#include "base/memory.h"

static bool check_grants(const struct lg_policy *policy, struct lg_map *seen,
			 struct lg_error *error)
{
	for (size_t i = 0; i < policy->grant_count; i++) {
		const struct lg_mint_grant *grant = &policy->grants[i];
		struct lg_reference reference =
			lg_grant_reference(&grant->recipient, grant->number);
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

static bool check_range(const char *name, int64_t amount, int64_t most, struct lg_error *error)
{
	return (amount >= 0 && amount <= most) ||
	       lg_fail(error, LG_ECONFIG, "%s: must be from 0 to %s coins", name,
		       lg_amount_text(most).text);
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
