/* What a capture shows of one height. */
#pragma once

#include "wire/message.h"

#define TIMELINE_VIEWS 12
#define TIMELINE_ROWS (2 * LG_MAX_VALIDATORS)

enum step { PREVOTED = LG_PREVOTE, PRECOMMITTED = LG_PRECOMMIT, PROPOSED, STEPS };

struct act {
	bool happened, is_late, is_doubled;
	uint64_t block;	 /* the start of its hash; 0 is nil */
	int64_t time_us; /* 0 without a mark */
};

struct row {
	struct lg_key validator;
	struct act acts[TIMELINE_VIEWS][STEPS];
};

struct height {
	int64_t number;
	int64_t began_us;
	int32_t views[TIMELINE_VIEWS]; /* the first that were seen, in that order */
	size_t view_count;
	int32_t last_view;	    /* the highest that was seen */
	int32_t last_proposed_view; /* or -1 */
	struct row *rows;
	size_t row_count, row_capacity;

	bool is_decided;
	int32_t decided_view;
	uint64_t decided_block;
	bool has_all_validators; /* the rows began as the chain's own list */
	size_t quorum;		 /* 0 if not known */
};

void timeline_draw(struct lg_buf *out, const struct height *height);
