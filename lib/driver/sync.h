/*
 * Fetches blocks from peers that claim to be ahead, and commits them in order. Peers with grants
 * are asked for several stretches at once; any other only for the next blocks, and with pauses.
 */
#pragma once

#include "driver/wait.h"

#define LG_SYNC_WINDOW 8

struct lg_driver;

struct lg_sync_request {
	uint64_t id;
	struct lg_peer_id peer;
	bool has_grants;
	int64_t from, count;
	struct lg_wait wait; /* since it was sent, or the one before it was answered */

	/* Once it is answered: */
	struct lg_blob *frame;
	struct lg_batch *batch;
	int64_t applied;
	bool raised_tip;
};

/* Zeroed, it is at rest. */
struct lg_sync {
	bool active;
	bool holds_promotion;
	bool has_retried;
	int64_t began_at; /* the tip then */
	uint64_t pause_until_ms;
	uint64_t stepped_ms, last_id;
	struct lg_sync_request window[LG_SYNC_WINDOW]; /* by ascending height */
	size_t count;
	uint64_t synced_blocks;
};

/* The highest claim of a connected peer, or 0. */
int64_t lg_sync_best_claim(const struct lg_driver *driver);

/* Begins, if a claim is at least `lead` above the tip. */
void lg_sync_consider(struct lg_driver *driver, int64_t lead);
void lg_sync_take_batch(struct lg_driver *driver, const struct lg_item *item);
/* Call it when the roster has changed. */
void lg_sync_notice_closed_streams(struct lg_driver *driver);
/* Commits about two full blocks' worth of what has come, and asks for more. */
void lg_sync_step(struct lg_driver *driver);
uint64_t lg_sync_deadline(const struct lg_driver *driver);
/* Withdraws every request and blames no one. */
void lg_sync_abandon(struct lg_driver *driver);

/* For sync's own files: sync_requests.c */

void lg_sync_remove(struct lg_driver *driver, size_t index);
/* Fills the window. */
void lg_sync_ask(struct lg_driver *driver);
void lg_sync_expire(struct lg_driver *driver);
/* Charges the peer, doubts it for as long as can be, and withdraws all that it was asked. */
void lg_sync_blame(struct lg_driver *driver, struct lg_peer_id peer, uint32_t charge,
		   const char *cause);
