#include "os/histogram.h"

#include "os/clock.h"

uint64_t lg_histogram_bound_us(size_t bucket)
{
	static const uint64_t first[] = { 100, 250, 500 };
	uint64_t bound_us = first[bucket % LG_COUNT(first)];

	for (size_t decade = bucket / LG_COUNT(first); decade > 0; decade--)
		bound_us *= 10;
	return bound_us;
}

void lg_histogram_add_since(struct lg_histogram *histogram, uint64_t began_ns)
{
	uint64_t now_ns = lg_clock_ns(), us = (now_ns - LG_MIN(began_ns, now_ns)) / 1000;
	size_t bucket = 0;

	while (bucket < LG_HISTOGRAM_BUCKETS && us > lg_histogram_bound_us(bucket))
		bucket++;
	histogram->counts[bucket]++;
	histogram->sum_us += us;
}
