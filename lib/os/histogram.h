/* Counts durations by their size. Any thread may add to one or read it. Start it zeroed. */
#pragma once

#include "base/common.h"

#define LG_HISTOGRAM_BUCKETS 22

struct lg_histogram {
	/* Each duration is in the first bucket that it fits. The last one has no bound. */
	_Atomic uint64_t counts[LG_HISTOGRAM_BUCKETS + 1];
	_Atomic uint64_t sum_us;
};

/* The bounds go in steps of 1, 2.5 and 5, from 100 microseconds to 1,000 seconds. */
uint64_t lg_histogram_bound_us(size_t bucket);
/* Adds the time that has passed since that reading of lg_clock_ns. */
void lg_histogram_add_since(struct lg_histogram *histogram, uint64_t began_ns);
