/* Numbers that one seed repeats exactly: for choices, jitter and tests, never for secrets. */
#pragma once

#include "base/common.h"

/* Start one as { seed }. */
struct lg_rng {
	uint64_t state;
};

uint64_t lg_rng_next(struct lg_rng *rng);
/* From 0 to bound - 1; `bound` is above 0. */
uint64_t lg_rng_below(struct lg_rng *rng, uint64_t bound);
void lg_rng_fill(struct lg_rng *rng, void *out, size_t len);
