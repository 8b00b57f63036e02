/* A policy in the form in which a chain applies it. */
#pragma once

#include "chain/state.h"

/* The mint that a grant stands for. */
struct lg_granted_mint {
	struct lg_mint mint;
	int64_t due;	 /* Unix milliseconds */
	int64_t ceiling; /* the sum of all its recipient's grants */
};

struct lg_local_rules {
	struct lg_policy policy;       /* a copy, with the barred addresses in order */
	struct lg_granted_mint *mints; /* by reference; only those not yet made */
	size_t mint_count;
};

/* `policy` may be NULL. */
struct lg_local_rules lg_local_rules_of(const struct lg_policy *policy,
					const struct lg_state *state);
void lg_local_rules_free(struct lg_local_rules *rules);

/* Forgets the mints whose references the state has used. */
void lg_local_rules_prune(struct lg_local_rules *rules, const struct lg_state *state);

/* For a transaction that breaks no consensus rule, judged at `time`. */
LG_MUST_USE enum lg_rule lg_local_rules_check(const struct lg_local_rules *rules,
					      const struct lg_draft *draft, const struct lg_tx *tx,
					      int64_t time);
