/* What the last few blocks for the next height lead to, so that none is executed twice. */
#pragma once

#include "chain/state.h"
#include "chain/tree.h"

#define LG_OUTCOMES_KEPT 4

struct lg_outcome {
	struct lg_delta delta;
	struct lg_edits leaves;
	struct lg_hash state_root;

	/* Set by lg_outcomes_keep. */
	struct lg_hash block_hash;
	struct lg_buf txs;

	uint64_t policy_version;	   /* of the policy that it passed, or 0 */
	struct lg_certificate certificate; /* a copy of the last one that passed, or empty */
};

/*
 * There is one tree, since a copy would cost as much as the state is large. It shows the state or
 * the outcome that was last computed, and is taken back before it serves another.
 */
struct lg_outcomes {
	struct lg_tree tree;
	const struct lg_outcome *shown; /* may be NULL even though there is something to undo */
	struct lg_edits undo;
	struct lg_outcome *kept[LG_OUTCOMES_KEPT]; /* the newest first, then NULLs */
};

void lg_outcomes_free(struct lg_outcomes *outcomes);

/* Finds the draft's root. The caller passes the result on to one of the next two. */
struct lg_outcome *lg_outcomes_compute(struct lg_outcomes *outcomes, const struct lg_draft *draft,
				       struct lg_workers *workers);
void lg_outcomes_keep(struct lg_outcomes *outcomes, struct lg_outcome *outcome,
		      const struct lg_block *block);
void lg_outcomes_discard(struct lg_outcomes *outcomes, struct lg_outcome *outcome);

/* That of a block with this header and these very transactions, or NULL. */
struct lg_outcome *lg_outcomes_find(const struct lg_outcomes *outcomes,
				    const struct lg_block *block);

/* The state has adopted this one. The tree follows, and all outcomes are freed. */
void lg_outcomes_settle(struct lg_outcomes *outcomes, const struct lg_outcome *outcome);
