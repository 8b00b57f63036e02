/* One input of blocks, which is read without ever waiting, and the count of its faults. */
#pragma once

#include "arbiter/arbiter.h"
#include "base/host.h"
#include "os/input.h"
#include "wire/packet.h"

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
void line_free(struct line *line);

/* Says a message on standard error, or holds it if one of its kind was said in the last minute. */
void say_folded(struct lg_fold *fold, const char *format, ...) LG_PRINTF(2);
/* Says the last message that is held, with the number of those before it. */
void say_held(struct lg_fold *fold);
