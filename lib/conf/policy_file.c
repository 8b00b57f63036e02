/* The policy as JSON, which ledgerkit-policy(5) describes. */
#include "conf/policy_file.h"

#include "base/memory.h"
#include "conf/file.h"
#include "conf/tree.h"

#define POLICY_MAX (16 * LG_MIB)
#define ENTRIES_MAX 100000
/* A grant is four values and a barred address is one, so the fullest policy fits. */
#define POLICY_MAX_VALUES 510000

static bool read_optional_coins(const json_t *file, const char *name, int64_t *units,
				struct lg_error *error)
{
	return json_object_get(file, name) == NULL || lg_member_coins(file, name, units, error);
}

static bool read_grant(json_t *entry, struct lg_mint_grant *grant, struct lg_error *error)
{
	static const char *const names[] = { "recipient", "number", "amount", NULL };
	int64_t number;

	if (!lg_members_known(entry, names, error) ||
	    !lg_member_address(entry, "recipient", &grant->recipient, error) ||
	    !lg_member_int(entry, "number", 0, UINT32_MAX, &number, error))
		return false;
	grant->number = (uint32_t)number;
	return lg_member_coins(entry, "amount", &grant->amount, error);
}

static bool is_absent_or_list(const json_t *file, const char *name, struct lg_error *error)
{
	return json_object_get(file, name) == NULL ||
	       lg_member_array(file, name, ENTRIES_MAX, error) != NULL;
}

static bool read_lists(const json_t *file, struct lg_policy *policy, struct lg_error *error)
{
	const json_t *barred = json_object_get(file, "barred");
	const json_t *grants = json_object_get(file, "grants");

	if (!is_absent_or_list(file, "barred", error) || !is_absent_or_list(file, "grants", error))
		return false;
	policy->barred_count = json_array_size(barred);
	policy->barred = lg_alloc(policy->barred_count + 1, sizeof *policy->barred);
	for (size_t i = 0; i < policy->barred_count; i++)
		if (!lg_member_address(json_array_get(barred, i), NULL, &policy->barred[i], error))
			return lg_fail_in(error, "member \"barred\": entry %zu", i + 1);
	policy->grant_count = json_array_size(grants);
	policy->grants = lg_alloc(policy->grant_count + 1, sizeof *policy->grants);
	for (size_t i = 0; i < policy->grant_count; i++)
		if (!read_grant(json_array_get(grants, i), &policy->grants[i], error))
			return lg_fail_in(error, "member \"grants\": entry %zu", i + 1);
	return true;
}

static bool read_members(json_t *file, struct lg_policy *policy, struct lg_error *error)
{
	static const char *const names[] = { "minimumFee",    "minimumNewAccount",
					     "maximumSupply", "barred",
					     "grants",	      NULL };

	policy->maximum_supply = INT64_MAX;
	return lg_members_known(file, names, error) &&
	       read_optional_coins(file, "minimumFee", &policy->minimum_fee, error) &&
	       read_optional_coins(file, "minimumNewAccount", &policy->minimum_new_account,
				   error) &&
	       read_optional_coins(file, "maximumSupply", &policy->maximum_supply, error) &&
	       read_lists(file, policy, error) && lg_policy_check(policy, error);
}

bool lg_policy_file_read(const char *path, struct lg_policy *policy, struct lg_error *error)
{
	json_t *file = lg_json_file_read(path, POLICY_MAX, POLICY_MAX_VALUES, error);

	*policy = (struct lg_policy){ 0 };
	if (file == NULL)
		return false;
	bool valid = read_members(file, policy, error);

	json_decref(file);
	if (!valid)
		lg_policy_free(policy);
	return valid || lg_fail(error, LG_ECONFIG, "%s: %s", path, error->text);
}

static json_t *coins(int64_t units)
{
	return json_string(lg_amount_text(units).text);
}

static json_t *address_json(const struct lg_address *address)
{
	return json_string(lg_address_text(address).text);
}

static json_t *grant_json(const struct lg_mint_grant *grant)
{
	return json_pack("{so sI so}", "recipient", address_json(&grant->recipient), "number",
			 (json_int_t)grant->number, "amount", coins(grant->amount));
}

bool lg_policy_file_create(const char *path, const struct lg_policy *policy, struct lg_error *error)
{
	json_t *file = json_object(), *barred = json_array(), *grants = json_array();

	for (size_t i = 0; i < policy->barred_count; i++)
		json_array_append_new(barred, address_json(&policy->barred[i]));
	for (size_t i = 0; i < policy->grant_count; i++)
		json_array_append_new(grants, grant_json(&policy->grants[i]));
	json_object_set_new(file, "minimumFee", coins(policy->minimum_fee));
	json_object_set_new(file, "minimumNewAccount", coins(policy->minimum_new_account));
	json_object_set_new(file, "maximumSupply", coins(policy->maximum_supply));
	json_object_set_new(file, "barred", barred);
	json_object_set_new(file, "grants", grants);
	return lg_json_file_create(path, file, error);
}
