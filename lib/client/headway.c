#include "client/headway.h"

#define LEAST_BYTES_PER_MS 4
/* Sixteen sporks of the largest size. */
#define MOST_BYTES (256 * LG_MIB)

void lg_headway_begin(struct lg_headway *headway, uint64_t now_ms)
{
	headway->begun_ms = headway->last_ms = now_ms;
	headway->bytes_at_start = headway->most_bytes = headway->bytes;
}

void lg_headway_update(struct lg_headway *headway, uint64_t now_ms)
{
	if (headway->bytes <= headway->most_bytes)
		return;
	uint64_t gained = headway->bytes - headway->bytes_at_start;

	headway->most_bytes = headway->bytes;
	if (gained <= MOST_BYTES)
		headway->last_ms = LG_MIN(now_ms, headway->begun_ms + gained / LEAST_BYTES_PER_MS);
}
