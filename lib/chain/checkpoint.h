/* A state as bytes, for lg_chain_checkpoint and lg_chain_restore. */
#pragma once

#include "chain/state.h"

size_t lg_checkpoint_size(const struct lg_state *state);
void lg_checkpoint_put(struct lg_buf *out, const struct lg_state *state,
		       const struct lg_hash *chain_id, const struct lg_hash *tip_hash);

/*
 * Fills a state of height 0, or fails with LG_ECORRUPT. The tables under the root may still be
 * damaged: the caller compares the state's root with the tip's before it uses them.
 */
LG_MUST_USE bool lg_checkpoint_read(struct lg_span checkpoint, struct lg_state *state,
				    const struct lg_hash *chain_id, const struct lg_block *tip,
				    struct lg_error *error);
