#include "store/backlog.h"

#include <assert.h>

#include "base/memory.h"

#define ENOUGH_SIGNATURES 512

void lg_backlog_free(struct lg_backlog *backlog)
{
	lg_buf_free(&backlog->bytes);
	free(backlog->blocks);
	*backlog = (struct lg_backlog){ 0 };
}

void lg_backlog_add(struct lg_backlog *backlog, const struct lg_block *block)
{
	LG_GROW(backlog->blocks, backlog->capacity, backlog->count + 1);
	backlog->blocks[backlog->count++].bytes.len = block->bytes.len;
	lg_put_span(&backlog->bytes, block->bytes);
	/* One more, so that blocks without a signature fill it too. */
	backlog->signatures += 1U + block->tx_count + block->certificate.count;
}

bool lg_backlog_is_full(const struct lg_backlog *backlog)
{
	return backlog->signatures >= ENOUGH_SIGNATURES || backlog->bytes.len >= LG_MIB;
}

const struct lg_block *lg_backlog_take(struct lg_backlog *backlog,
				       const struct lg_verifier *verifier, size_t *count)
{
	struct lg_reader copies = { .rest = lg_buf_span(&backlog->bytes) };

	*count = backlog->count;
	for (size_t i = 0; i < *count; i++) {
		struct lg_block *block = &backlog->blocks[i];
		enum lg_rule rule = lg_block_decode(lg_read_span(&copies, block->bytes.len), block);

		assert(rule == LG_VALID);
		(void)rule;
	}
	/* The chain spreads the signatures of one block by itself. */
	if (*count > 1 && verifier->cache != NULL)
		lg_look_ahead(verifier, backlog->blocks, *count);
	backlog->count = backlog->signatures = backlog->bytes.len = 0;
	return backlog->blocks;
}
