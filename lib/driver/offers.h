/*
 * Sends waiting transactions to each peer, straight from the pool. Each peer has a cursor into the
 * pool, which moves as fast as the gateway allows. Entries that seem stuck are offered again.
 *
 * While blocks are full, the proposers lack no work, and most nodes have each entry from the one
 * that it was submitted to. So what another node sent us is then *held back* for a few blocks,
 * in which it is usually committed.
 */
#pragma once

#include "driver/roster.h"
#include "mempool/pool.h"

/* Start one with its first two members, which it borrows. */
struct lg_offers {
	struct lg_pool *pool;
	struct lg_roster *roster;
	uint64_t reoffer_allowed_ms;
	uint64_t oldest_number, oldest_since_ms; /* of the entry that has waited longest */

	uint64_t full_blocks;		  /* in a row, up to the tip */
	uint64_t released, next_released; /* entries up to this number are no longer held back */
};

/* Sends each peer what it is due, up to its allowance. */
void lg_offers_send(struct lg_offers *offers);

/* These three only choose entries for the next lg_offers_send. */

/* A new peer gets the oldest entries, and all that our own user submitted. */
void lg_offers_new_peer(struct lg_offers *offers, struct lg_contact *peer, struct lg_now now);
void lg_offers_committed(struct lg_offers *offers, const struct lg_block *block);
/* `tip_since_ms` is when the tip last moved. */
void lg_offers_tick(struct lg_offers *offers, uint64_t tip_since_ms, struct lg_now now);
