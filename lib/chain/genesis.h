/* What a chain starts from, and the id that follows from it. */
#pragma once

#include "wire/block.h"

#define LG_ROUND_MIN_MS 60000

/* A plain value that points to nothing. */
struct lg_genesis {
	int64_t time;
	int64_t round_ms;
	size_t validator_count;
	struct lg_key validators[LG_MAX_VALIDATORS]; /* in the order in which they propose */
	struct lg_hash snapshot_hash;		     /* zeros if there is no snapshot */
	int64_t snapshot_total;
};

/* Fails with LG_ECONFIG, naming the member of the genesis file that is at fault. */
LG_MUST_USE bool lg_genesis_check(const struct lg_genesis *genesis, struct lg_error *error);

void lg_put_genesis(struct lg_buf *buf, const struct lg_genesis *genesis);
struct lg_hash lg_genesis_chain_id(const struct lg_genesis *genesis);

/* The voting round of a time that is not before the genesis. */
int64_t lg_genesis_round(const struct lg_genesis *genesis, int64_t time);
