/* What this node queues, proposes and votes for. It never bears on a certified block. */
#pragma once

#include "wire/amount.h"
#include "wire/tx.h"

#define LG_POLICY_MAX_FEE LG_COIN
#define LG_POLICY_MAX_NEW_ACCOUNT (100 * LG_COIN)

/* Allows one mint. */
struct lg_mint_grant {
	struct lg_address recipient;
	/* When it falls due: Unix seconds for an account, a legacy height for a legacy address. */
	uint32_t number;
	int64_t amount;
};

/* Zeroed, it allows transfers at any fee, votes and claims, and no mint. */
struct lg_policy {
	int64_t minimum_fee;
	int64_t minimum_new_account; /* the least amount that may open an account */
	int64_t maximum_supply;	     /* no mint may take the supply above it */
	struct lg_address *barred;   /* legacy addresses that may not be claimed */
	size_t barred_count;
	struct lg_mint_grant *grants;
	size_t grant_count;
};

/* Fails with LG_ECONFIG for a value out of range, or two grants of one recipient and number. */
LG_MUST_USE bool lg_policy_check(const struct lg_policy *policy, struct lg_error *error);

/* Frees the two arrays, for a policy that has them on the heap, and zeroes it. */
void lg_policy_free(struct lg_policy *policy);
