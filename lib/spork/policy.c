#include "spork/policy.h"

#include "base/memory.h"

const enum lg_spork_type lg_policy_sporks[LG_POLICY_SPORKS] = {
	LG_SPORK_MINTS,
	LG_SPORK_SUPPLY,
	LG_SPORK_BLACKLIST,
	LG_SPORK_FEE,
};

/* The type must be stored. */
static struct lg_span data_of(const struct lg_sporks *sporks, enum lg_spork_type type)
{
	return lg_sporks_stored(sporks, type)->spork->data;
}

/* In the data a zero byte follows the address. */
static const char *address_text(const struct lg_spork_item *item)
{
	return (const char *)item->address.p;
}

static bool read_grant(const struct lg_spork_item *item, struct lg_mint_grant *grant)
{
	grant->number = item->number;
	return lg_address_parse(address_text(item), &grant->recipient) &&
	       lg_spork_units(item->amount, &grant->amount) && grant->amount > 0;
}

static struct lg_span amount_in(struct lg_span data)
{
	return (struct lg_span){ data.p, data.len - 1 };
}

/* The policy of sporks */

static void list_grants(struct lg_policy *policy, struct lg_span data)
{
	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_MINTS, data);
	struct lg_spork_item item;

	policy->grants = lg_alloc(list.left, sizeof *policy->grants);
	while (lg_spork_next_item(&list, &item))
		policy->grant_count += read_grant(&item, &policy->grants[policy->grant_count]);
}

static void list_barred(struct lg_policy *policy, struct lg_span data)
{
	struct lg_spork_list list = lg_spork_list_of(LG_SPORK_BLACKLIST, data);
	struct lg_spork_item item;

	policy->barred = lg_alloc(list.left, sizeof *policy->barred);
	while (lg_spork_next_item(&list, &item))
		policy->barred[policy->barred_count++] = lg_legacy_address(item.address.p);
}

struct lg_policy lg_sporks_policy(const struct lg_sporks *sporks)
{
	struct lg_policy policy = {
		.refuses_transfers = !lg_sporks_is_usable(sporks, LG_SPORK_FEE),
		.refuses_claims = !lg_sporks_is_usable(sporks, LG_SPORK_BLACKLIST),
	};

	if (!policy.refuses_transfers) {
		struct lg_reader fees = { .rest = data_of(sporks, LG_SPORK_FEE) };

		policy.minimum_fee = lg_read_i64(&fees);
		policy.minimum_new_account = lg_read_i64(&fees);
	}
	if (!policy.refuses_claims)
		list_barred(&policy, data_of(sporks, LG_SPORK_BLACKLIST));
	if (lg_sporks_is_usable(sporks, LG_SPORK_SUPPLY))
		lg_spork_units(amount_in(data_of(sporks, LG_SPORK_SUPPLY)), &policy.maximum_supply);
	if (lg_sporks_is_usable(sporks, LG_SPORK_SUPPLY) &&
	    lg_sporks_is_usable(sporks, LG_SPORK_MINTS))
		list_grants(&policy, data_of(sporks, LG_SPORK_MINTS));
	for (size_t i = 0; i < LG_POLICY_SPORKS; i++) {
		enum lg_spork_type type = lg_policy_sporks[i];

		if (lg_sporks_stored(sporks, type) == NULL)
			policy.sporks.unset |= 1u << type;
		else if (!lg_sporks_counts(sporks, type))
			policy.sporks.not_counting |= 1u << type;
		if (lg_sporks_lags(sporks, type))
			policy.sporks.lagging |= 1u << type;
	}
	return policy;
}

/* The sporks of a policy */

static void put_terminated(struct lg_buf *out, const char *text)
{
	lg_put(out, text, strlen(text) + 1);
}

bool lg_put_policy_data(struct lg_buf *out, enum lg_spork_type type, const struct lg_policy *policy,
			struct lg_error *error)
{
	size_t count = type == LG_SPORK_MINTS	    ? policy->grant_count
		       : type == LG_SPORK_BLACKLIST ? policy->barred_count
						    : 0;
	struct lg_buf raw = { 0 };

	if (count > lg_spork_specs[type].max_count)
		return lg_fail(error, LG_EINVALID, "%s holds at most %zu entries, and not %zu",
			       lg_spork_specs[type].name, lg_spork_specs[type].max_count, count);
	if (type == LG_SPORK_FEE) {
		lg_put_i64(&raw, policy->minimum_fee);
		lg_put_i64(&raw, policy->minimum_new_account);
	} else if (type == LG_SPORK_SUPPLY) {
		put_terminated(&raw, lg_amount_text(policy->maximum_supply).text);
	} else {
		lg_put_spork_count(&raw, type, count);
	}
	for (size_t i = 0; i < count && type == LG_SPORK_BLACKLIST; i++)
		lg_put(&raw, &policy->barred[i].body, LG_LEGACY_ADDRESS_SIZE);
	for (size_t i = 0; i < count && type == LG_SPORK_MINTS; i++) {
		put_terminated(&raw, lg_address_text(&policy->grants[i].recipient).text);
		lg_put_u32(&raw, policy->grants[i].number);
		put_terminated(&raw, lg_amount_text(policy->grants[i].amount).text);
	}

	bool fits = lg_spork_data_take(type, &(struct lg_reader){ .rest = lg_buf_span(&raw) }, out,
				       error);

	lg_buf_free(&raw);
	return fits;
}

/* Content */

static const char *fault_of(enum lg_spork_type type, const struct lg_spork_item *item)
{
	struct lg_mint_grant grant;

	if (!lg_address_parse(address_text(item), &grant.recipient))
		return "is neither an account nor a legacy address";
	if (type == LG_SPORK_VESTINGS)
		return item->amount.len == 0 ? "has no amount" : NULL;
	if (grant.recipient.type == LG_ADDRESS_LEGACY && item->number > INT32_MAX)
		return "is a legacy address, and needs a number below 2^31";
	return read_grant(item, &grant) ? NULL : "needs an amount from 1 to 2^63 - 1 units";
}

/* An entry that the stored version has too is let pass, or one mistake would block every change. */
static bool check_new_items(const struct lg_sporks *sporks, enum lg_spork_type type,
			    struct lg_span data, struct lg_error *error)
{
	struct lg_spork_list list = lg_spork_list_of(type, data), before = { 0 };
	struct lg_spork_item item, old;

	if (lg_sporks_stored(sporks, type) != NULL)
		before = lg_spork_list_of(type, data_of(sporks, type));
	for (bool has_old = lg_spork_next_item(&before, &old); lg_spork_next_item(&list, &item);) {
		while (has_old && lg_spork_item_compare(&old, &item) < 0)
			has_old = lg_spork_next_item(&before, &old);

		bool is_kept = has_old &&
			       (type == LG_SPORK_MINTS ? lg_span_equal(old.bytes, item.bytes)
						       : lg_span_equal(old.address, item.address));
		const char *fault = is_kept ? NULL : fault_of(type, &item);

		if (fault != NULL)
			return lg_fail(error, LG_EINVALID, "the entry for \"%s\" %s",
				       address_text(&item), fault);
	}
	return true;
}

static bool check_chain(struct lg_sporks *sporks, struct lg_span data, struct lg_error *error)
{
	struct lg_board board = lg_board_founded(lg_sporks_founders(sporks));
	bool holds = lg_board_follow(&board, data, lg_sporks_verifier(sporks), error);

	lg_board_free(&board);
	return holds;
}

static bool is_hex(const char *text)
{
	return text[0] != '\0' && text[strspn(text, "0123456789abcdefABCDEF")] == '\0';
}

bool lg_sporks_check_content(struct lg_sporks *sporks, enum lg_spork_type type, struct lg_span data,
			     struct lg_error *error)
{
	switch (type) {
	case LG_SPORK_BOARD_KEYS:
		return check_chain(sporks, data, error);
	case LG_SPORK_MINTS:
	case LG_SPORK_VESTINGS:
		return check_new_items(sporks, type, data, error);
	case LG_SPORK_SUPPLY:
		return data.p[0] != '-' ||
		       lg_fail(error, LG_EINVALID, "the maximum supply is negative");
	case LG_SPORK_STATISTICS_KEY:
		return is_hex((const char *)data.p + lg_spork_specs[type].reserved) ||
		       lg_fail(error, LG_EINVALID, "the statistics key is not hex digits");
	default:
		return true;
	}
}
