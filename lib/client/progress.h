/*
 * When a wait for a long answer last made progress, from a peer or over HTTP. Bytes count at 4000 a
 * second, and only up to 256 MiB, so neither a trickle nor a flood keeps a wait from ending.
 */
#pragma once

#include "base/common.h"

struct lg_progress {
	uint64_t last_ms;
	uint64_t bytes;	    /* the owner counts them, and may take back those that prove useless */
	uint64_t max_bytes; /* their peak */
	uint64_t bytes_at_start;
};

/* Starts a wait. */
void lg_progress_begin(struct lg_progress *progress, uint64_t now_ms);
/* Call it after `bytes` has changed. */
void lg_progress_update(struct lg_progress *progress, uint64_t now_ms);
