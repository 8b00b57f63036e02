/* Plays one seed from start to end. */
#pragma once

#include "sim/simulate/run.h"

struct outcome {
	char failure[512]; /* empty if every check held */
	uint64_t digest;   /* of every frame and its time */
	uint64_t seen;	   /* situations, as bits */
	uint64_t heights, simulated_ms;
	struct lg_buf trace; /* the caller frees it */
};

struct outcome play(uint64_t seed, struct run_options options);
