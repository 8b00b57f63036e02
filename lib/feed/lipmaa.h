/* Where the second link of each entry leads, and the short paths that those links make. */
#pragma once

#include "base/common.h"

/* The largest number of the spine (1, 4, 13, 40, ...) below 2^53. */
#define LG_FEED_MAX_SEQNO UINT64_C(8338590849833284)

/* The spine has 34 numbers, and a path takes at most six steps for each. */
#define LG_FEED_MAX_PATH 256

struct lg_seqnos {
	size_t count;
	uint64_t at[LG_FEED_MAX_PATH];
};

/* Every argument here is from 1 to LG_FEED_MAX_SEQNO. Entry 1 leads to 0, which is no entry. */
uint64_t lg_lipmaa(uint64_t seqno);

/* From `newer` down to `older`, with both. */
void lg_lipmaa_path(uint64_t newer, uint64_t older, struct lg_seqnos *path);

/* In rising order: the path to entry 1, and the path from the next number of the spine. */
void lg_lipmaa_pool(uint64_t seqno, struct lg_seqnos *pool);
/* The lowest member of that pool that is at least `least`, or 0. */
uint64_t lg_lipmaa_pool_from(uint64_t seqno, uint64_t least);
