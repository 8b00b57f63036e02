/* What the data of sporks means: the ledger's policy from them, and sporks from a policy. */
#pragma once

#include "chain/policy.h"
#include "spork/rules.h"

#define LG_POLICY_SPORKS 4
/* The types that the ledger reads. */
extern const enum lg_spork_type lg_policy_sporks[LG_POLICY_SPORKS];

/* Where a type is not usable, the policy refuses all that depends on it. The caller frees it. */
struct lg_policy lg_sporks_policy(const struct lg_sporks *sporks);

/* Appends the canonical data of one of those types. LG_EINVALID if the policy is too large. */
LG_MUST_USE bool lg_put_policy_data(struct lg_buf *out, enum lg_spork_type type,
				    const struct lg_policy *policy, struct lg_error *error);

/*
 * Whether the board can have meant this data: a new mint must name an address, for example. It is
 * asked of what the operator hands in, and never of what peers send. Fails with LG_EINVALID.
 */
LG_MUST_USE bool lg_sporks_check_content(struct lg_sporks *sporks, enum lg_spork_type type,
					 struct lg_span data, struct lg_error *error);
