/*
 * Our copy of the buckets that a peer without grants keeps for us, a little stricter than its own.
 * Sending only what the mirror allows, we are never charged. There is one for each peer id, since
 * the peer's buckets outlast a connection.
 */
#pragma once

#include "link/rates.h"

/* Zeroed, it is full. */
struct lg_mirror {
	struct lg_bucket buckets[LG_KINDS];
};

/* The rate at which we send to a peer whose own bucket has the rate `theirs`. */
struct lg_rate lg_mirror_rate(struct lg_rate theirs);
