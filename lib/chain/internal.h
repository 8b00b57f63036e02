/* What the files behind chain.h share. */
#pragma once

#include "chain/local_rules.h"
#include "chain/outcome.h"

struct lg_chain {
	struct lg_genesis genesis;
	struct lg_verifier verifier;
	struct lg_local_rules rules;
	uint64_t policy_version;
	struct lg_state state;
	struct lg_outcomes outcomes;
	struct lg_tip tip;	 /* owns its certificate's entries */
	struct lg_table signers; /* every key that lg_chain_has_signed knows */
};

/* Describes the state, which `block` has led to, in the tip. */
void lg_chain_set_tip(struct lg_chain *chain, const struct lg_block *block);

/* The rules on a last commit, for a block on the tip. */
LG_MUST_USE enum lg_rule lg_chain_check_last_commit(const struct lg_chain *chain,
						    const struct lg_certificate *last_commit);
