/*
 * When a peer last came nearer to an answer. A long batch is headway, and so is a spork ahead of
 * the answer, but gossip is not. Neither is a trickle or a flood, so every wait ends.
 */
#pragma once

#include "base/common.h"

struct lg_headway {
	uint64_t begun_ms, last_ms;
	uint64_t bytes;	     /* of the whole stream, less its gossip */
	uint64_t most_bytes; /* since an unfinished frame may yet prove to be gossip */
	uint64_t bytes_at_start;
};

/* Starts a wait. */
void lg_headway_begin(struct lg_headway *headway, uint64_t now_ms);
/* Call it after `bytes` has changed. */
void lg_headway_update(struct lg_headway *headway, uint64_t now_ms);
