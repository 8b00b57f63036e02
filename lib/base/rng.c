#include "base/rng.h"

/* The SplitMix64 generator of Steele, Lea and Flood. */
uint64_t lg_rng_next(struct lg_rng *rng)
{
	uint64_t mixed = rng->state += 0x9e3779b97f4a7c15u;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
	return mixed ^ mixed >> 31;
}

uint64_t lg_rng_below(struct lg_rng *rng, uint64_t bound)
{
	return lg_rng_next(rng) % bound;
}

void lg_rng_fill(struct lg_rng *rng, void *out, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)out)[i] = (uint8_t)lg_rng_next(rng);
}
