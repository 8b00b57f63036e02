#include "feed/lipmaa.h"

#include <assert.h>

/* The smallest number of the spine that is at least `seqno`. A third of it is the one before. */
static uint64_t spine_from(uint64_t seqno)
{
	uint64_t spine = 1;

	while (spine < seqno)
		spine = 3 * spine + 1;
	return spine;
}

uint64_t lg_lipmaa(uint64_t seqno)
{
	uint64_t spine = spine_from(seqno);
	uint64_t rest = seqno;

	if (seqno == spine)
		return spine / 3;
	while (rest != spine) {
		if (rest > spine)
			rest -= spine;
		else
			spine /= 3;
	}
	return seqno - rest;
}

/* Adds all of the path but `older`. */
static void descend(uint64_t newer, uint64_t older, struct lg_seqnos *path)
{
	while (newer > older) {
		uint64_t target = lg_lipmaa(newer);

		assert(path->count < LG_FEED_MAX_PATH - 1);
		path->at[path->count++] = newer;
		newer = target >= older ? target : newer - 1;
	}
}

void lg_lipmaa_path(uint64_t newer, uint64_t older, struct lg_seqnos *path)
{
	path->count = 0;
	descend(newer, older, path);
	path->at[path->count++] = older;
}

void lg_lipmaa_pool(uint64_t seqno, struct lg_seqnos *pool)
{
	struct lg_seqnos falling = { 0 };

	descend(spine_from(seqno), seqno, &falling);
	descend(seqno, 0, &falling);
	for (pool->count = 0; pool->count < falling.count; pool->count++)
		pool->at[pool->count] = falling.at[falling.count - 1 - pool->count];
}

uint64_t lg_lipmaa_pool_from(uint64_t seqno, uint64_t least)
{
	struct lg_seqnos pool;

	lg_lipmaa_pool(seqno, &pool);
	for (size_t i = 0; i < pool.count; i++)
		if (pool.at[i] >= least)
			return pool.at[i];
	return 0;
}
