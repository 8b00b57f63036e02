/* Checks the blocks that lines deliver, offers their heights, and writes each once and in order. */
#pragma once

#include "chain/follower.h"
#include "line.h"

/* What is known of one height. */
struct slot {
	int64_t height; /* 0 while it is empty */
	struct lg_hash hash;
	struct line *line;
	struct lg_buf bytes; /* until it is written */
};

struct merge {
	struct lg_arbiter_options options;
	struct line *lines;
	struct lg_follower follower; /* its tip may be taken, and not yet written */
	bool is_first_fixed;

	struct lg_arbiter *arbiter;
	struct slot *slots; /* by height, modulo the depth */
	size_t held_count, held_bytes;
	struct lg_hash chain_id; /* zeros until a genesis or block 1 tells it */
	int64_t next;		 /* to write */
	int64_t first_written;
	uint64_t written, lost;
	struct folding losses, reports[LG_ARBITER_REPORT_KINDS];
	struct lg_error fork; /* which ends the merge */
};

/* The members up to `is_first_fixed` must be set. Exits if the options are out of range. */
void merge_start(struct merge *merge);
void merge_free(struct merge *merge);

/* The greatest height that can be held. */
int64_t merge_horizon(const struct merge *merge);
/* False if the block cannot be judged or held yet, and must be delivered again. */
bool merge_deliver(struct merge *merge, struct line *line, const struct lg_block *block);
/* Writes all that is in order. False if that is nothing. */
bool merge_write(struct merge *merge);
/* Gives up the heights below `height`, or below the lowest held if that is less. */
void merge_skip_to(struct merge *merge, int64_t height);
