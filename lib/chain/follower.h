/* Checks that blocks continue one chain, for a tool that passes them on. One thread at a time. */
#pragma once

#include "chain/chain.h"

/* A plain value that owns nothing. */
struct lg_follower {
	struct lg_chain *chain; /* with one, every block is verified; NULL checks only the links */
	int64_t height;		/* of the last block taken */
	struct lg_hash hash;	/* likewise; zeros if any parent will do for the next block */
	/*
	 * The chain id that certificates must be signed for, if there is no chain; zeros skip this.
	 * The validators are unknown, so it catches a changed block, but not a forged chain.
	 */
	struct lg_hash signed_for;
};

/* From the chain's tip, which each block then moves. Borrows the chain. */
struct lg_follower lg_follower_verifying(struct lg_chain *chain);
/* From a block of any parent at `height` + 1. Set `hash` if the parent is known. */
struct lg_follower lg_follower_after(int64_t height);

/*
 * Takes the next block: by its height, parent and transaction root, or with a chain by every rule.
 * A refusal changes nothing, and is LG_EINVALID with "height H: RULE: MEANING".
 */
LG_MUST_USE bool lg_follower_take(struct lg_follower *follower, const struct lg_block *block,
				  struct lg_error *error);

/*
 * The same for several blocks, with the heavy work on all cores. Returns how many it took, and sets
 * the error if that is not all. `workers` may be NULL.
 */
size_t lg_follower_take_batch(struct lg_follower *follower, const struct lg_batch *batch,
			      struct lg_workers *workers, struct lg_error *error);
