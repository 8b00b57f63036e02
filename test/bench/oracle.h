/* The state root by its definition, with none of the tree's caching or vector code. */
#pragma once

#include "chain/chain.h"

/* For a forged chain, whose accounts are all among `signers`. */
struct lg_hash oracle_root(const struct lg_chain *chain, const struct lg_signer *signers,
			   size_t count);
