/* The default mode of ledger-arbiter: lines of blocks in, and each block out once and in order. */
#pragma once

#include "arbiter/arbiter.h"
#include "cli/cli.h"

/*
 * Returns the exit status. Unless `is_first_fixed`, the output may begin above options->first. A
 * silent line has `gap_ms` to fill a gap.
 */
int arbitrate_blocks(struct cli_words paths, const struct lg_arbiter_options *options,
		     bool is_first_fixed, uint64_t gap_ms);
