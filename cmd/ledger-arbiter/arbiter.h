/* The parts of ledger-arbiter. Each returns the exit status. */
#pragma once

#include "arbiter/arbiter.h"
#include "cli/cli.h"

int arbitrate_tagged(struct cli_words paths, const struct lg_arbiter_options *options, bool json);
/* Unless `is_first_fixed`, the output may begin above options->first. */
int arbitrate_blocks(struct cli_words paths, const struct lg_arbiter_options *options,
		     bool is_first_fixed, uint64_t patience_ms);
