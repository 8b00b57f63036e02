/* The leaves under the state root: their bytes, their order, and how a delta changes them. */
#pragma once

#include "chain/state.h"
#include "chain/tree.h"

/* Makes `tree` that of the state, hashing every leaf. `workers` may be NULL. */
void lg_leaves_plant(struct lg_tree *tree, const struct lg_state *state,
		     struct lg_workers *workers);

/* What turns the state's tree into that of the delta. The caller frees it. */
struct lg_edits lg_leaves_edits(const struct lg_state *state, const struct lg_delta *delta);
