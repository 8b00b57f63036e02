#include "merge.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/cli.h"

#define MOST_HELD_BYTES (32 * LG_MIB)

static void on_report(void *context, enum lg_arbiter_report report, uint64_t first, uint64_t second)
{
	struct merge *merge = context;
	const char *name = lg_arbiter_report_name(report);
	bool is_of_heights = report == LG_ARBITER_GAP || report == LG_ARBITER_GAP_FILL ||
			     report == LG_ARBITER_UNRECOVERABLE_GAP;

	if (is_of_heights) {
		/* A stream that may begin anywhere lacks nothing before its beginning. */
		if (merge->is_first_fixed || first >= (uint64_t)LG_MAX(merge->first_written, 2))
			folding_add(&merge->reports[report], "%s: heights %" PRIu64 ":%" PRIu64,
				    name, first, first + second - 1);
	} else if (report == LG_ARBITER_OVERRUN) {
		folding_add(&merge->lines[first].reports[report], "%s: %s by %s",
			    merge->lines[first].name, name, merge->lines[second].name);
	} else {
		folding_add(&merge->lines[first].reports[report], "%s: %s at height %" PRIu64,
			    merge->lines[first].name, name, second);
	}
}

void merge_start(struct merge *merge)
{
	struct lg_error error;

	merge->arbiter = lg_arbiter_new(&merge->options, on_report, merge, &error);
	if (merge->arbiter == NULL)
		cli_exit(&error);
	merge->slots = lg_alloc(merge->options.depth, sizeof *merge->slots);
	merge->next = (int64_t)merge->options.first;
}

void merge_free(struct merge *merge)
{
	for (size_t i = 0; i < merge->options.depth; i++)
		lg_buf_free(&merge->slots[i].bytes);
	free(merge->slots);
	lg_arbiter_free(merge->arbiter);
}

int64_t merge_horizon(const struct merge *merge)
{
	return merge->next + LG_MIN((int64_t)merge->options.max_gap, INT64_MAX - merge->next);
}

static struct slot *slot_of(const struct merge *merge, int64_t height)
{
	return &merge->slots[(uint64_t)height % merge->options.depth];
}

/* As far as can be told without its parent. */
static bool holds_alone(const struct merge *merge, const struct lg_block *block, bool is_doubted,
			struct lg_error *error)
{
	int64_t height = block->header.height;
	struct lg_follower alone = lg_follower_after(LG_MAX(height, 1) - 1);

	if (is_doubted)
		alone.signed_for = merge->chain_id;
	return lg_follower_take(&alone, block, error);
}

static bool is_rival(const struct merge *merge, const struct lg_block *block,
		     struct lg_error *error)
{
	const struct lg_chain *chain = merge->follower.chain;

	return chain == NULL || lg_chain_is_certified(chain, block) ||
	       lg_fail(error, LG_EINVALID,
		       "height %" PRId64 ": it is another block, and no quorum has certified it",
		       block->header.height);
}

static void offer(struct merge *merge, struct line *line, int64_t height)
{
	uint64_t repeats = line->reports[LG_ARBITER_DUPLICATE_ON_LINE].count;

	line->first += lg_arbiter_offer(merge->arbiter, (uint64_t)(line - merge->lines),
					(uint64_t)height) == LG_ARBITER_ACCEPTED;
	line->delivered += repeats == line->reports[LG_ARBITER_DUPLICATE_ON_LINE].count;
}

static void hold(struct merge *merge, struct line *line, const struct lg_block *block)
{
	struct slot *slot = slot_of(merge, block->header.height);

	*slot = (struct slot){ block->header.height, block->hash, .line = line };
	lg_put_span(&slot->bytes, block->bytes);
	merge->held_count++;
	merge->held_bytes += block->bytes.len;
	if (block->header.height == 1)
		merge->chain_id = block->header.parent;
}

static void release(struct merge *merge, struct slot *slot)
{
	merge->held_count--;
	merge->held_bytes -= slot->bytes.len;
	lg_buf_free(&slot->bytes);
}

static bool has_room_for(const struct merge *merge, int64_t height, bool is_known)
{
	return height <= merge->next || (height <= merge_horizon(merge) &&
					 (is_known || merge->held_bytes <= MOST_HELD_BYTES));
}

/* A block that is ahead may be of validators who are yet to be elected. */
static bool has_strange_signers(const struct merge *merge, const struct lg_block *block)
{
	const struct lg_chain *chain = merge->follower.chain;

	return chain != NULL && block->header.height > merge->next &&
	       lg_certificate_check_signers(&block->certificate, lg_chain_tip(chain)->validators) !=
		       LG_VALID;
}

static bool judge(struct merge *merge, const struct lg_block *block, bool is_known, bool differs,
		  struct lg_error *error)
{
	int64_t height = block->header.height;

	if (height > merge->next)
		return holds_alone(merge, block, !is_known || (differs && merge->follower.chain),
				   error);
	if (height == merge->next && !is_known)
		return lg_follower_take(&merge->follower, block, error);
	return holds_alone(merge, block, false, error) &&
	       (!differs || is_rival(merge, block, error));
}

bool merge_deliver(struct merge *merge, struct line *line, const struct lg_block *block)
{
	int64_t height = block->header.height;
	const struct slot *slot = slot_of(merge, height);
	bool is_known = height > 0 && slot->height == height;
	bool differs = is_known && !lg_hash_equal(&slot->hash, &block->hash);
	struct lg_error error;

	if (!has_room_for(merge, height, is_known))
		return false;
	if (!judge(merge, block, is_known, differs, &error)) {
		line_refuse(line, &error);
	} else if (has_strange_signers(merge, block)) {
		return false;
	} else if (differs) {
		lg_error_set(&merge->fork, LG_EINVALID,
			     "two different blocks at height %" PRId64
			     ": %s from %s, and %s from %s",
			     height, LG_HEX(slot->hash), slot->line->name, LG_HEX(block->hash),
			     line->name);
	} else {
		if (!is_known && height >= merge->next)
			hold(merge, line, block);
		offer(merge, line, height);
	}
	return true;
}

/* A block that came ahead of its parent meets it here. */
static bool is_taken(struct merge *merge, struct slot *slot)
{
	struct lg_block block;
	struct lg_error error;

	if (merge->follower.height == slot->height ||
	    (lg_rule_holds(lg_block_decode(lg_buf_span(&slot->bytes), &block), &error) &&
	     lg_follower_take(&merge->follower, &block, &error)))
		return true;
	line_refuse(slot->line, &error);
	release(merge, slot);
	slot->height = 0;
	return false;
}

bool merge_write(struct merge *merge)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	uint64_t before = merge->written;
	struct slot *slot;

	while ((slot = slot_of(merge, merge->next))->height == merge->next && slot->bytes.len > 0 &&
	       is_taken(merge, slot)) {
		lg_batch_frame_add(out, lg_batch_frame_begin(out, 0), lg_buf_span(&slot->bytes));
		cli_commit();
		release(merge, slot);
		if (merge->written++ == 0)
			merge->first_written = merge->next;
		cli_progress("blocks", merge->written, 0);
		merge->next += merge->next < INT64_MAX;
	}
	return merge->written > before;
}

void merge_skip_to(struct merge *merge, int64_t height)
{
	for (size_t i = 0; i < merge->options.depth; i++)
		if (merge->slots[i].bytes.len > 0)
			height = LG_MIN(height, merge->slots[i].height);
	if (merge->written > 0 || merge->is_first_fixed) {
		merge->lost += (uint64_t)(height - merge->next);
		folding_add(&merge->losses,
			    "gap in the output: no line gave a good block for heights %" PRId64
			    ":%" PRId64,
			    merge->next, height - 1);
	}
	merge->next = height;
	if (merge->follower.chain == NULL)
		merge->follower = lg_follower_after(height - 1);
}
