/*
 * Blocks that wait to be committed. The signatures of one run are checked on all cores while
 * the run before it is applied, so that no core waits for either.
 */
#pragma once

#include "chain/verifier.h"

struct lg_block_run {
	struct lg_buf bytes;
	struct lg_block *blocks;
	uint64_t *offsets;
	size_t count, capacity;
	size_t signatures;
};

/* Set the first three members, and leave the rest zeroed. */
struct lg_backlog {
	const struct lg_verifier *verifier;
	/*
	 * Called in order, perhaps on another thread while the caller waits. False drops the blocks
	 * that are left.
	 */
	bool (*commit)(void *context, const struct lg_block *block, uint64_t offset,
		       struct lg_error *error);
	void *context;

	struct lg_block_run unchecked, checked;
};

void lg_backlog_free(struct lg_backlog *backlog);

/* Copies a decoded block, and may commit earlier ones. `offset` is only handed on. */
LG_MUST_USE bool lg_backlog_add(struct lg_backlog *backlog, const struct lg_block *block,
				uint64_t offset, struct lg_error *error);
/* Commits all that waits. */
LG_MUST_USE bool lg_backlog_drain(struct lg_backlog *backlog, struct lg_error *error);
