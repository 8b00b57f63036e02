/* Keeps index.db in step with the block log. For one thread, beside any number of lookups. */
#pragma once

#include "index/index.h"

/* Touches no file yet; until it does, lookups read the log alone. Borrows all three. */
struct lg_index *lg_index_new(const struct lg_directory *directory,
			      const struct lg_block_log *blocks, struct lg_log *log);
/* No lookup may be running. Takes NULL too. */
void lg_index_free(struct lg_index *index);

struct lg_index_step {
	uint64_t signatures; /* in the blocks that were indexed: what their replay would cost */
	bool has_more;
	bool began_afresh; /* with an empty file, and so without a checkpoint */
};

/*
 * Indexes the next stretch of durable blocks in one commit. The first call checks every row, and
 * starts over if the file is missing, damaged or of another log. After a failure, try again later.
 */
LG_MUST_USE bool lg_index_advance(struct lg_index *index, struct lg_index_step *step,
				  struct lg_error *error);

/* For any thread: makes a check that is under way, and any later one, fail at once. */
void lg_index_interrupt(struct lg_index *index);
