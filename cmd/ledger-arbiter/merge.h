/* The default mode of ledger-arbiter: lines of blocks in, and each block out once and in order. */
#pragma once

#include "arbiter/arbiter.h"
#include "base/host.h"
#include "cli/cli.h"
#include "wire/packet.h"

/*
 * Returns the exit status. Unless `is_first_fixed`, the output may begin above options->first. A
 * silent line has `gap_ms` to fill a gap.
 */
int arbitrate_blocks(struct cli_words paths, const struct lg_arbiter_options *options,
		     bool is_first_fixed, uint64_t gap_ms);

/* One input of blocks, which is read without ever waiting, and the count of its faults. */
struct line {
	const char *name;
	struct lg_input *input; /* NULL once it has ended */
	bool is_busy;		/* it has no block yet, but more frames to look at */

	const struct lg_block *head;
	struct lg_packet packet;
	const struct lg_block *blocks; /* that are left of the packet */
	size_t block_count;
	/* A block far ahead is believed only if the next one is its child. */
	struct lg_buf far_bytes;
	struct lg_block far;

	uint64_t delivered, first;
	struct lg_fold refusals, reports[LG_ARBITER_REPORT_KINDS];
};

/* Sets `head` to the next block, if any. A block above `horizon` is held until its child comes. */
bool line_look(struct line *line, int64_t horizon);
void line_pop(struct line *line);
void line_refuse(struct line *line, const struct lg_error *error);

/* Says a message on standard error, or holds it if one of its kind was said in the last minute. */
void say_folded(struct lg_fold *fold, const char *format, ...) LG_PRINTF(2);
/* Says the last message that is held, with the number of those before it. */
void say_held(struct lg_fold *fold);
