/* Plays the validators, for tests and benchmarks that make their own blocks. */
#pragma once

#include "chain/chain.h"

/*
 * Gives the block of the chain's next height a certificate of just a quorum, signed by those of
 * `signers` who are validators. `entries` has room for a quorum, and the block points into it.
 */
void certify(struct lg_block *block, const struct lg_chain *chain, const struct lg_signer *signers,
	     size_t signer_count, struct lg_endorsement *entries);
