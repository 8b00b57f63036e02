/*
 * Merges lines of blocks. Each block is checked, its height is offered to the arbiter, and it is
 * held until those below it are written. A gap is given up when no line has filled it in time.
 */
#include "merge.h"

#include <poll.h>

#include "base/memory.h"
#include "chain/follower.h"
#include "os/clock.h"
#include "os/signals.h"
#include "os/workers.h"

#define MAX_HELD_BYTES (32 * LG_MIB)
#define BLOCKS_PER_TURN 64

/* What is known of one height. */
struct slot {
	int64_t height; /* 0 while it is empty */
	struct lg_hash hash;
	struct line *line;
	struct lg_buf bytes; /* until it is written */
};

/* It lasts until the program ends. */
static struct {
	struct lg_arbiter_options options;
	struct line *lines;
	struct lg_follower follower; /* its tip may be a block that is not yet written */
	bool is_first_fixed;

	struct lg_arbiter *arbiter;
	struct slot *slots; /* by height, modulo the depth */
	size_t held_count, held_bytes;
	struct lg_hash chain_id; /* zeros until a genesis or block 1 tells it */
	int64_t next;		 /* to write */
	int64_t first_written;
	uint64_t written, lost;
	struct lg_fold losses, reports[LG_ARBITER_REPORT_KINDS];
	struct lg_error fork; /* which ends the merge */
} merge;

/* Checking, holding and writing blocks */

static void on_report(void *context, enum lg_arbiter_report report, uint64_t first, uint64_t second)
{
	const char *name = lg_arbiter_report_name(report);
	bool is_of_heights = report == LG_ARBITER_GAP || report == LG_ARBITER_GAP_FILL ||
			     report == LG_ARBITER_UNRECOVERABLE_GAP;
	(void)context;

	if (is_of_heights) {
		/* A stream that may begin anywhere lacks nothing before its beginning. */
		if (merge.is_first_fixed || first >= (uint64_t)LG_MAX(merge.first_written, 2))
			say_folded(&merge.reports[report], "%s: heights %" PRIu64 ":%" PRIu64, name,
				   first, first + second - 1);
	} else if (report == LG_ARBITER_OVERRUN) {
		say_folded(&merge.lines[first].reports[report], "%s: %s by %s",
			   merge.lines[first].name, name, merge.lines[second].name);
	} else {
		say_folded(&merge.lines[first].reports[report], "%s: %s at height %" PRIu64,
			   merge.lines[first].name, name, second);
	}
}

/* The greatest height that can be held. */
static int64_t horizon(void)
{
	return merge.next + LG_MIN((int64_t)merge.options.max_gap, INT64_MAX - merge.next);
}

static struct slot *slot_of(int64_t height)
{
	return &merge.slots[(uint64_t)height % merge.options.depth];
}

/* Checks what can be checked without its parent, and the signatures too if it is doubted. */
static bool holds_alone(const struct lg_block *block, bool is_doubted, struct lg_error *error)
{
	int64_t height = block->header.height;
	struct lg_follower alone = lg_follower_after(LG_MAX(height, 1) - 1);

	if (is_doubted)
		alone.signed_for = merge.chain_id;
	return lg_follower_take(&alone, block, error);
}

static bool is_rival(const struct lg_block *block, struct lg_error *error)
{
	const struct lg_chain *chain = merge.follower.chain;

	return chain == NULL || lg_chain_is_certified(chain, block) ||
	       lg_fail(error, LG_EINVALID,
		       "height %" PRId64 ": it is another block, and no quorum has certified it",
		       block->header.height);
}

static void offer(struct line *line, int64_t height)
{
	uint64_t repeats = line->reports[LG_ARBITER_DUPLICATE_ON_LINE].count;

	line->first += lg_arbiter_offer(merge.arbiter, (uint64_t)(line - merge.lines),
					(uint64_t)height) == LG_ARBITER_ACCEPTED;
	line->delivered += repeats == line->reports[LG_ARBITER_DUPLICATE_ON_LINE].count;
}

static void hold(struct line *line, const struct lg_block *block)
{
	struct slot *slot = slot_of(block->header.height);

	*slot = (struct slot){ block->header.height, block->hash, .line = line };
	lg_put_span(&slot->bytes, block->bytes);
	merge.held_count++;
	merge.held_bytes += block->bytes.len;
	if (block->header.height == 1)
		merge.chain_id = block->header.parent;
}

static void release(struct slot *slot)
{
	merge.held_count--;
	merge.held_bytes -= slot->bytes.len;
	lg_buf_free(&slot->bytes);
}

static bool has_room_for(int64_t height, bool is_known)
{
	return height <= merge.next ||
	       (height <= horizon() && (is_known || merge.held_bytes <= MAX_HELD_BYTES));
}

/* A block that is ahead may be signed by validators whose election we have not yet reached. */
static bool has_unknown_signers(const struct lg_block *block)
{
	const struct lg_chain *chain = merge.follower.chain;

	return chain != NULL && block->header.height > merge.next &&
	       lg_certificate_check_signers(&block->certificate, lg_chain_tip(chain)->validators) !=
		       LG_VALID;
}

static bool judge(const struct lg_block *block, bool is_known, bool differs, struct lg_error *error)
{
	int64_t height = block->header.height;

	if (height > merge.next)
		return holds_alone(block, !is_known || (differs && merge.follower.chain), error);
	if (height == merge.next && !is_known)
		return lg_follower_take(&merge.follower, block, error);
	return holds_alone(block, false, error) && (!differs || is_rival(block, error));
}

/* False if the block cannot be judged or held yet, and must be delivered again. */
static bool deliver(struct line *line, const struct lg_block *block)
{
	int64_t height = block->header.height;
	const struct slot *slot = slot_of(height);
	bool is_known = height > 0 && slot->height == height;
	bool differs = is_known && !lg_hash_equal(&slot->hash, &block->hash);
	struct lg_error error;

	if (!has_room_for(height, is_known))
		return false;
	if (!judge(block, is_known, differs, &error)) {
		line_refuse(line, &error);
	} else if (has_unknown_signers(block)) {
		return false;
	} else if (differs) {
		lg_error_set(&merge.fork, LG_EINVALID,
			     "two different blocks at height %" PRId64
			     ": %s from %s, and %s from %s",
			     height, LG_HEX(slot->hash), slot->line->name, LG_HEX(block->hash),
			     line->name);
	} else {
		if (!is_known && height >= merge.next)
			hold(line, block);
		offer(line, height);
	}
	return true;
}

/* A block that came before its parent is checked against it only now. */
static bool is_taken(struct slot *slot)
{
	struct lg_block block;
	struct lg_error error;

	if (merge.follower.height == slot->height ||
	    (lg_rule_holds(lg_block_decode(lg_buf_span(&slot->bytes), &block), &error) &&
	     lg_follower_take(&merge.follower, &block, &error)))
		return true;
	line_refuse(slot->line, &error);
	release(slot);
	slot->height = 0;
	return false;
}

/* Writes all that is in order. False if that is nothing. */
static bool write_blocks(void)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	uint64_t before = merge.written;
	struct slot *slot;

	while ((slot = slot_of(merge.next))->height == merge.next && slot->bytes.len > 0 &&
	       is_taken(slot)) {
		lg_batch_frame_add(out, lg_batch_frame_begin(out, 0), lg_buf_span(&slot->bytes));
		cli_commit();
		release(slot);
		if (merge.written++ == 0)
			merge.first_written = merge.next;
		cli_progress("blocks", merge.written, 0);
		merge.next += merge.next < INT64_MAX;
	}
	return merge.written > before;
}

/* Gives up the heights below `height`, or below the lowest held if that is less. */
static void skip_to(int64_t height)
{
	for (size_t i = 0; i < merge.options.depth; i++)
		if (merge.slots[i].bytes.len > 0)
			height = LG_MIN(height, merge.slots[i].height);
	if (merge.written > 0 || merge.is_first_fixed) {
		merge.lost += (uint64_t)(height - merge.next);
		say_folded(&merge.losses,
			   "gap in the output: no line gave a good block for heights %" PRId64
			   ":%" PRId64,
			   merge.next, height - 1);
	}
	merge.next = height;
	if (merge.follower.chain == NULL)
		merge.follower = lg_follower_after(height - 1);
}

/* Reading the lines in turn */

static struct line *lines_end(void)
{
	return merge.lines + merge.options.lines;
}

/* False if no line has a block. */
static bool find_lowest(int64_t above, int64_t *lowest)
{
	bool found = false;

	for (struct line *line = merge.lines; line < lines_end(); line++) {
		const struct lg_block *block = line->head;

		if (block != NULL && block->header.height > above &&
		    (!found || block->header.height < *lowest)) {
			*lowest = block->header.height;
			found = true;
		}
	}
	return found;
}

static bool take_up_to(struct line *line, int64_t limit)
{
	size_t taken = 0;

	while (merge.fork.code == LG_OK && line_look(line, horizon()) &&
	       line->head->header.height <= limit && deliver(line, line->head)) {
		line_pop(line);
		if (++taken >= BLOCKS_PER_TURN && line->input && !lg_input_is_file(line->input))
			break;
	}
	return taken > 0;
}

/* No line goes past the next height while one has it, which keeps files in step. */
static bool take_turn(void)
{
	int64_t limit = merge.next;
	bool took = false;

	do
		for (struct line *line = merge.lines; line < lines_end(); line++)
			took |= take_up_to(line, limit);
	while (!took && find_lowest(limit, &limit));
	return merge.fork.code == LG_OK && (write_blocks() || took);
}

/* Fills `polled` with the lines that may yet give a block, and returns their number. */
static nfds_t find_silent(struct pollfd *polled, bool *is_busy)
{
	nfds_t count = 0;

	for (struct line *line = merge.lines; line < lines_end(); line++) {
		*is_busy |= line->is_busy;
		if (line->head == NULL && line->input != NULL)
			polled[count++] =
				(struct pollfd){ lg_input_fd(line->input), .events = POLLIN };
	}
	return count;
}

static void merge_all(uint64_t gap_ms)
{
	struct pollfd *polled = lg_alloc(merge.options.lines + 1, sizeof *polled);
	bool is_verifying = merge.follower.chain != NULL;
	uint64_t give_up_ms = LG_NEVER;
	int64_t awaited = 0;

	polled[0] = (struct pollfd){ lg_signals_catch(), .events = POLLIN };
	while (merge.fork.code == LG_OK && lg_signals_caught() == 0) {
		int64_t ahead = INT64_MAX;
		bool is_busy = false;

		if (take_turn())
			continue;
		nfds_t silent = find_silent(polled + 1, &is_busy);
		bool has_gap = find_lowest(merge.next, &ahead) || merge.held_count > 0;

		if (merge.fork.code != LG_OK)
			break;
		if (!has_gap || is_verifying || awaited != merge.next)
			give_up_ms = LG_NEVER;
		if (has_gap && !is_verifying && give_up_ms == LG_NEVER)
			give_up_ms = lg_clock_ms() + gap_ms;
		awaited = merge.next;
		uint64_t now_ms = lg_clock_ms();

		if (silent > 0 && now_ms < give_up_ms) {
			cli_flush();
			if (!is_busy)
				poll(polled, silent + 1,
				     give_up_ms == LG_NEVER ? -1 : (int)(give_up_ms - now_ms));
			continue;
		}
		if (has_gap)
			skip_to(ahead);
		if (!has_gap || is_verifying)
			break;
	}
	free(polled);
}

static void say_quality(void)
{
	for (size_t kind = 0; kind < LG_ARBITER_REPORT_KINDS; kind++) {
		say_held(&merge.reports[kind]);
		for (struct line *line = merge.lines; line < lines_end(); line++)
			say_held(&line->reports[kind]);
	}
	say_held(&merge.losses);
	for (struct line *line = merge.lines; line < lines_end(); line++)
		say_held(&line->refusals);
	for (struct line *line = merge.lines; line < lines_end(); line++)
		cli_say("line %td, %s: delivered %" PRIu64 ", first with %" PRIu64
			", lacked %" PRIu64 ", repeated %" PRIu64 ", refused %" PRIu64,
			line - merge.lines, line->name, line->delivered, line->first,
			merge.written - LG_MIN(merge.written, line->delivered),
			line->reports[LG_ARBITER_DUPLICATE_ON_LINE].count, line->refusals.count);
}

static int conclude(void)
{
	uint64_t refusals = 0;

	cli_flush();
	say_quality();
	for (struct line *line = merge.lines; line < lines_end(); line++)
		refusals += line->refusals.count;
	cli_say("wrote %" PRIu64 " blocks, lost %" PRIu64 ": %s", merge.written, merge.lost,
		merge.written == 0 ? "there was nothing to check"
		: merge.follower.chain != NULL
			? "verified"
			: "checked heights, parents and transaction roots; --genesis checks all");
	if (merge.fork.code != LG_OK)
		return cli_fail(&merge.fork);
	return merge.lost > 0 || (merge.written == 0 && refusals > 0) ? CLI_REFUSED : CLI_DONE;
}

int arbitrate_blocks(struct cli_words paths, const struct lg_arbiter_options *options,
		     bool is_first_fixed, uint64_t gap_ms)
{
	struct lg_chain_options ledger = { .genesis = cli_genesis() };
	struct lg_error error;

	cli_stdout_for_frames();
	merge.options = *options;
	merge.is_first_fixed = is_first_fixed;
	merge.follower = lg_follower_after((int64_t)options->first - 1);
	merge.next = (int64_t)options->first;
	merge.arbiter = lg_arbiter_new(options, on_report, NULL, &error);
	if (merge.arbiter == NULL)
		cli_exit(&error);
	merge.slots = lg_alloc(options->depth, sizeof *merge.slots);
	if (ledger.genesis != NULL) {
		ledger.snapshot = cli_snapshot();
		ledger.workers = lg_workers_new(0);
		merge.follower.chain = lg_chain_new(&ledger, &error);
		if (merge.follower.chain == NULL)
			cli_exit(&error);
		merge.follower = lg_follower_verifying(merge.follower.chain);
		merge.chain_id = *cli_chain_id();
	}
	merge.lines = lg_alloc(paths.count, sizeof *merge.lines);
	for (size_t i = 0; i < paths.count; i++) {
		merge.lines[i].name = paths.items[i];
		merge.lines[i].input = cli_open_input(paths.items[i]);
	}
	merge_all(gap_ms);
	lg_workers_free(ledger.workers);
	return conclude();
}
