/* Says why a height was decided, or why a view did not decide it. */
#pragma once

#include "chain/validators.h"
#include "consensus/engine.h"

/* `how` is "precommits", "decision" or "batch". */
void say_decided(const struct lg_block *block, size_t validators, const char *how, uint64_t ms);
/* `is_last` if the capture ends in this view. */
void say_undecided(const struct lg_round *round, const struct lg_validators *validators,
		   bool is_last, uint64_t ms);
