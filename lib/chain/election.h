/* How the votes of a round change the list of validators. */
#pragma once

#include "chain/state.h"

/* The list that follows if the round closes now, which the caller frees. NULL if no vote passes. */
struct lg_validators *lg_elect(const struct lg_state *state);
