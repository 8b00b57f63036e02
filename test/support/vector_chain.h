/* The chains of test/data/ledger/, loaded for a unit test. A fault fails the running test. */
#pragma once

#include "chain/chain.h"
#include "support/vectors.h"

#define VECTOR_CHAIN_MAX_BLOCKS 64

struct vector_chain {
	struct lg_chain_options options; /* with the chain's genesis, policy and snapshot */
	int64_t height;
	struct lg_block blocks[VECTOR_CHAIN_MAX_BLOCKS + 1]; /* by height, from 1 */
	json_t *expected;
	struct lg_signer signers[2 * LG_MAX_VALIDATORS];
	size_t signer_count;

	struct lg_genesis genesis;
	struct lg_policy policy;
	struct lg_snapshot *snapshot;
	struct lg_buf frames;
};

/* `name` is such as "chain-basic". Each is loaded once, and lasts until the program ends. */
const struct vector_chain *vector_chain(const char *name);

/* A new chain that has committed the first `height` blocks. */
struct lg_chain *vector_chain_after(const struct vector_chain *vector, int64_t height);

/* An address as the vectors spell it: in hex, with its type byte. */
struct lg_address vector_address(const json_t *object, const char *name);
