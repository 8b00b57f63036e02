/* How many items of each kind a node takes: what we enforce, and what we expect of a peer. */
#pragma once

#include "base/bucket.h"
#include "wire/control.h"

/* What upstream's daemon sizes its buckets for, each per second. */
#define LG_UPSTREAM_TX_RATE 50
#define LG_UPSTREAM_HEIGHT_RATE 5

struct lg_rates {
	struct lg_rate peer[LG_KINDS];
	struct lg_rate shared[LG_KINDS];
	uint32_t overrun_charge; /* in hundredths of a point */
};

/* The same for any network, and the floor of the next two. */
struct lg_rates lg_rates_default(void);
/* Upstream's daemon's, for a genesis with this many validators. */
struct lg_rates lg_rates_for_network(uint32_t founders);
/* For links with grants, where the operator says what the network may produce in a second. */
struct lg_rates lg_rates_for_grants(uint32_t founders, uint64_t tx_rate, uint64_t height_rate);

/*
 * Our copy of the buckets that a peer without grants keeps for us, a little stricter than its own.
 * If we send only what these allow, we are never charged. There is one for each peer id, since the
 * peer's buckets outlast a connection. Zeroed, it is full.
 */
struct lg_pacing {
	struct lg_bucket buckets[LG_KINDS];
};

/* The rate at which we send to a peer whose own bucket has the rate `theirs`. */
struct lg_rate lg_pacing_rate(struct lg_rate theirs);
