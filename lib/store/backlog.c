#include "store/backlog.h"

#include <assert.h>

#include "base/memory.h"

#define ENOUGH_SIGNATURES 512

static void free_stretch(struct lg_stretch *stretch)
{
	lg_buf_free(&stretch->bytes);
	free(stretch->blocks);
	free(stretch->offsets);
}

void lg_backlog_free(struct lg_backlog *backlog)
{
	free_stretch(&backlog->fresh);
	free_stretch(&backlog->checked);
}

static void empty(struct lg_stretch *stretch)
{
	stretch->count = stretch->signatures = stretch->bytes.len = 0;
}

/* Only now, since each copy may have moved those before it. */
static void decode_copies(struct lg_stretch *stretch)
{
	struct lg_reader copies = { .rest = lg_buf_span(&stretch->bytes) };

	for (size_t i = 0; i < stretch->count; i++) {
		struct lg_block *block = &stretch->blocks[i];
		enum lg_rule rule = lg_block_decode(lg_read_span(&copies, block->bytes.len), block);

		assert(rule == LG_VALID);
		(void)rule;
	}
}

struct committing {
	const struct lg_backlog *backlog;
	struct lg_error *error;
	bool holds;
};

static void commit_checked(void *context)
{
	struct committing *committing = context;
	const struct lg_backlog *backlog = committing->backlog;

	for (size_t i = 0; i < backlog->checked.count && committing->holds; i++)
		committing->holds = backlog->commit(backlog->context, &backlog->checked.blocks[i],
						    backlog->checked.offsets[i], committing->error);
}

static bool advance(struct lg_backlog *backlog, struct lg_error *error)
{
	struct committing committing = { backlog, error, true };
	struct lg_stretch done = backlog->checked;

	decode_copies(&backlog->fresh);
	lg_look_ahead_during(backlog->verifier, backlog->fresh.blocks, backlog->fresh.count,
			     commit_checked, &committing);
	backlog->checked = backlog->fresh;
	backlog->fresh = done;
	empty(&backlog->fresh);
	if (!committing.holds)
		empty(&backlog->checked);
	return committing.holds;
}

bool lg_backlog_add(struct lg_backlog *backlog, const struct lg_block *block, uint64_t offset,
		    struct lg_error *error)
{
	struct lg_stretch *fresh = &backlog->fresh;

	if (fresh->count == fresh->capacity) {
		LG_GROW(fresh->blocks, fresh->capacity, fresh->count + 1);
		fresh->offsets = lg_realloc(fresh->offsets, fresh->capacity, sizeof offset);
	}
	fresh->offsets[fresh->count] = offset;
	fresh->blocks[fresh->count++].bytes.len = block->bytes.len;
	lg_put_span(&fresh->bytes, block->bytes);
	/* One more, so that blocks without a signature fill it too. */
	fresh->signatures += 1U + block->tx_count + block->certificate.count;
	return (fresh->signatures < ENOUGH_SIGNATURES && fresh->bytes.len < LG_MIB) ||
	       advance(backlog, error);
}

bool lg_backlog_drain(struct lg_backlog *backlog, struct lg_error *error)
{
	while (backlog->fresh.count + backlog->checked.count > 0)
		if (!advance(backlog, error))
			return false;
	return true;
}
