/* Reads the lines in turn, and decides how long a gap is waited for. */
#include <poll.h>

#include "arbiter.h"
#include "base/memory.h"
#include "merge.h"
#include "os/clock.h"
#include "os/signals.h"
#include "os/workers.h"

#define BLOCKS_PER_TURN 64

static struct merge merge;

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

	while (merge.fork.code == LG_OK && line_look(line, merge_horizon(&merge)) &&
	       line->head->header.height <= limit && merge_deliver(&merge, line, line->head)) {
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
	return merge.fork.code == LG_OK && (merge_write(&merge) || took);
}

/* Fills `polled` with the lines that may yet speak, and returns their number. */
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

static void merge_all(uint64_t patience_ms)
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
			give_up_ms = lg_clock_ms() + patience_ms;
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
			merge_skip_to(&merge, ahead);
		if (!has_gap || is_verifying)
			break;
	}
	free(polled);
}

static void say_quality(void)
{
	for (size_t kind = 0; kind < LG_ARBITER_REPORT_KINDS; kind++) {
		folding_flush(&merge.reports[kind]);
		for (struct line *line = merge.lines; line < lines_end(); line++)
			folding_flush(&line->reports[kind]);
	}
	folding_flush(&merge.losses);
	for (struct line *line = merge.lines; line < lines_end(); line++)
		folding_flush(&line->refusals);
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
		merge.follower.chain != NULL
			? "verified"
			: "checked heights, parents and transaction roots; --genesis checks all");
	if (merge.fork.code != LG_OK)
		return cli_fail(&merge.fork);
	return merge.lost > 0 || (merge.written == 0 && refusals > 0) ? CLI_REFUSED : CLI_DONE;
}

int arbitrate_blocks(struct cli_words paths, const struct lg_arbiter_options *options,
		     bool is_first_fixed, uint64_t patience_ms)
{
	struct lg_chain_options ledger = { .genesis = cli_genesis() };
	struct lg_error error;

	cli_stdout_for_frames();
	merge.options = *options;
	merge.is_first_fixed = is_first_fixed;
	merge.follower = lg_follower_after((int64_t)options->first - 1);
	merge_start(&merge);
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
	merge_all(patience_ms);
	int status = conclude();

	for (struct line *line = merge.lines; line < lines_end(); line++)
		line_free(line);
	free(merge.lines);
	merge_free(&merge);
	if (ledger.genesis != NULL) {
		lg_chain_free(merge.follower.chain);
		lg_workers_free(ledger.workers);
	}
	return status;
}
