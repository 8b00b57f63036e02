/* Blocks that wait to be committed, so that even small ones keep every core busy with signatures.
 */
#pragma once

#include "chain/verifier.h"

/* Zeroed, it is empty. */
struct lg_backlog {
	struct lg_buf bytes;
	struct lg_block *blocks;
	size_t count, capacity;
	size_t signatures;
};

void lg_backlog_free(struct lg_backlog *backlog);

/* Copies a decoded block. */
void lg_backlog_add(struct lg_backlog *backlog, const struct lg_block *block);
/* Whether waiting for more would gain nothing. */
bool lg_backlog_is_full(const struct lg_backlog *backlog);

/* Warms the verifier's cache, and empties the backlog. The blocks last until the next add. */
const struct lg_block *lg_backlog_take(struct lg_backlog *backlog,
				       const struct lg_verifier *verifier, size_t *count);
