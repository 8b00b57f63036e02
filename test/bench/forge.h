/* Chains made from a seed, with four validators. They are kept for later runs. */
#pragma once

#include "bench.h"
#include "chain/chain.h"

#define VALIDATORS 4
#define FOUNDING_ACCOUNTS 1000
#define FEE 1000

/* Blocks of transfers from random accounts. */
struct phase {
	uint64_t blocks; /* before shrinking; 0 ends a list */
	uint16_t transfers;
	bool to_new_accounts;
};

/* Block 1 mints to the founding accounts, and the phases follow. */
struct recipe {
	const char *name;
	struct phase phases[4];
	uint64_t
		checkpoint_blocks_back; /* also keep the state of this many blocks before the tip */
};

extern const struct recipe full_blocks, tiny_blocks;

struct forged {
	const char *genesis, *frames; /* a frame for each block */
	const char *data;	      /* a node's directory, with a checkpoint of the tip */
	const char *old_checkpoint;
	int64_t height;
	struct lg_hash chain_id, tip_hash, state_root;
};

struct forged forge(const struct recipe *recipe);
/* Gives up unless this output of ledger-replay --json is the chain's end. */
void check_replayed(const struct forged *chain, const char *path);

/* The validators are the accounts from 0, and the founding accounts follow. */
struct lg_signer forge_signer(uint64_t number);
/* Both last until the part ends. */
const struct lg_genesis *forge_genesis(void);
const struct lg_policy *forge_policy(void);
/* Certifies the next block, which lasts until the next call. */
struct lg_block forge_certify(struct lg_chain *chain, struct lg_span built);
/* Number `index` of a series of transfers among the founding accounts. Its amount is index + 1. */
struct lg_tx forge_payment(const struct lg_hash *chain_id, uint64_t index);
