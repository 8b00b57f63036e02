/*
 * The policy says which valid transactions this node queues, proposes and votes for. It never bears
 * on a certified block. A program fills in a struct lg_policy and gives it to the chain.
 */
#pragma once

#include "wire/address.h"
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

	/* Set while the spork that decides on them is not usable. */
	bool refuses_transfers, refuses_claims;
	/* For reports alone. Each has a bit for every enum lg_spork_type that is in that state. */
	struct lg_policy_sporks {
		unsigned unset, lagging, not_counting;
	} sporks;
};

/* Fails with LG_ECONFIG for a value out of range, or two grants of one recipient and number. */
LG_MUST_USE bool lg_policy_check(const struct lg_policy *policy, struct lg_error *error);

/* Frees the two arrays, for a policy that has them on the heap, and zeroes it. */
void lg_policy_free(struct lg_policy *policy);

/* A policy in the form in which the chain applies it. Only lib/chain looks inside. */

struct lg_snapshot;
struct lg_state;
struct lg_draft;

/* The mint that a mint grant allows. */
struct lg_granted_mint {
	struct lg_mint mint;
	int64_t due;	 /* Unix milliseconds */
	int64_t ceiling; /* the sum of all its recipient's grants */
};

struct lg_local_rules {
	struct lg_policy policy;       /* a copy, with the barred addresses in order */
	struct lg_granted_mint *mints; /* by reference; only those not yet made */
	size_t mint_count;
	struct lg_hash digest; /* equal for policies that judge alike, however they were written */
};

/* Both may be NULL. It is slow for many mints, but reads no state, so any thread may call it. */
struct lg_local_rules lg_local_rules_of(const struct lg_policy *policy,
					const struct lg_snapshot *snapshot);
void lg_local_rules_free(struct lg_local_rules *rules);

/* Forgets the mints whose references the state has used. */
void lg_local_rules_prune(struct lg_local_rules *rules, const struct lg_state *state);

/* For a transaction that breaks no consensus rule, judged at `time`. */
LG_MUST_USE enum lg_rule lg_local_rules_check(const struct lg_local_rules *rules,
					      const struct lg_draft *draft, const struct lg_tx *tx,
					      int64_t time);
