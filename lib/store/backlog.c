#include "store/backlog.h"

#include <assert.h>

#include "base/memory.h"

/* Several full batches, so that the cores that check finish with the one that commits. */
#define ENOUGH_SIGNATURES 4096

static void free_run(struct lg_block_run *run)
{
	lg_buf_free(&run->bytes);
	free(run->blocks);
	free(run->offsets);
}

void lg_backlog_free(struct lg_backlog *backlog)
{
	free_run(&backlog->unchecked);
	free_run(&backlog->checked);
}

static void empty(struct lg_block_run *run)
{
	run->count = run->signatures = run->bytes.len = 0;
}

/* Decoded only when the run is complete, because each copy may have moved the buffer. */
static void decode_copies(struct lg_block_run *run)
{
	struct lg_reader copies = { .rest = lg_buf_span(&run->bytes) };

	for (size_t i = 0; i < run->count; i++) {
		struct lg_block *block = &run->blocks[i];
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
	struct lg_block_run done = backlog->checked;

	decode_copies(&backlog->unchecked);
	lg_look_ahead_during(backlog->verifier, backlog->unchecked.blocks, backlog->unchecked.count,
			     commit_checked, &committing);
	backlog->checked = backlog->unchecked;
	backlog->unchecked = done;
	empty(&backlog->unchecked);
	if (!committing.holds)
		empty(&backlog->checked);
	return committing.holds;
}

bool lg_backlog_add(struct lg_backlog *backlog, const struct lg_block *block, uint64_t offset,
		    struct lg_error *error)
{
	struct lg_block_run *unchecked = &backlog->unchecked;

	if (unchecked->count == unchecked->capacity) {
		LG_GROW(unchecked->blocks, unchecked->capacity, unchecked->count + 1);
		unchecked->offsets =
			lg_realloc(unchecked->offsets, unchecked->capacity, sizeof offset);
	}
	unchecked->offsets[unchecked->count] = offset;
	unchecked->blocks[unchecked->count++].bytes.len = block->bytes.len;
	lg_put_span(&unchecked->bytes, block->bytes);
	/* Each block counts one extra, so that blocks without signatures also fill a run. */
	unchecked->signatures += 1U + block->tx_count + block->certificate.count;
	return (unchecked->signatures < ENOUGH_SIGNATURES && unchecked->bytes.len < LG_MIB) ||
	       advance(backlog, error);
}

bool lg_backlog_drain(struct lg_backlog *backlog, struct lg_error *error)
{
	while (backlog->unchecked.count + backlog->checked.count > 0)
		if (!advance(backlog, error))
			return false;
	return true;
}
