#include "client/progress.h"

#define MIN_PROGRESS_BYTES_PER_MS 4
/* Sixteen sporks of the largest size. */
#define MAX_PROGRESS_BYTES (256 * LG_MIB)

void lg_progress_begin(struct lg_progress *progress, uint64_t now_ms)
{
	progress->last_ms = now_ms;
	progress->bytes_at_start = progress->max_bytes = progress->bytes;
}

void lg_progress_update(struct lg_progress *progress, uint64_t now_ms)
{
	if (progress->bytes <= progress->max_bytes)
		return;
	/* A burst earns time only up to now, or it would pay for a long trickle. */
	uint64_t earned_ms = progress->bytes / MIN_PROGRESS_BYTES_PER_MS -
			     progress->max_bytes / MIN_PROGRESS_BYTES_PER_MS;

	progress->max_bytes = progress->bytes;
	if (progress->bytes - progress->bytes_at_start <= MAX_PROGRESS_BYTES)
		progress->last_ms = LG_MIN(now_ms, progress->last_ms + earned_ms);
}
