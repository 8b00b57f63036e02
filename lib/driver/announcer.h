/*
 * What the node says unasked: statuses and heartbeats to all peers, missing messages to a peer at
 * our height or one below, and the door to the gateway. A block is never announced before it is
 * durable, since a peer could not fetch it and a crash could lose it.
 */
#pragma once

#include "consensus/sign_guard.h"
#include "driver/roster.h"
#include "gateway/options.h"
#include "mempool/pool.h"

struct lg_announcer {
	struct lg_ledger *ledger;
	const struct lg_tip *tip;
	struct lg_roster *roster;
	const struct lg_driver_options *options;

	struct lg_door door; /* as the gateway was last told */
	uint64_t tip_since_ms;
	bool status_is_due;
	uint64_t status_allowed_ms, periodic_status_ms, heartbeat_ms;
	struct lg_blob *tip_decision; /* made when first needed */
};

/* Borrows all three. */
struct lg_announcer lg_announcer_of(struct lg_ledger *ledger, struct lg_roster *roster,
				    const struct lg_driver_options *options, uint64_t now_ms);
void lg_announcer_free(struct lg_announcer *announcer);

void lg_announcer_committed(struct lg_announcer *announcer, uint64_t now_ms);
/* Puts the door in the outbound batch, if it has changed. */
void lg_announcer_update_door(struct lg_announcer *announcer, bool is_ready);

/* Sends a status if one is due. One that would come too soon after the last is delayed. */
void lg_announcer_send_status(struct lg_announcer *announcer, uint64_t now_ms);
uint64_t lg_announcer_deadline(const struct lg_announcer *announcer);
/* If a heartbeat is due, gives it unsigned and starts the next interval. */
bool lg_announcer_take_heartbeat(struct lg_announcer *announcer, struct lg_now now,
				 struct lg_heartbeat *heartbeat);
/* Sends a signed one if the pool takes it, and then returns true. */
bool lg_announcer_send_heartbeat(struct lg_announcer *announcer, struct lg_pool *pool,
				 const struct lg_heartbeat *heartbeat);
/* Makes a status due, if none has been sent for the status interval. */
void lg_announcer_tick(struct lg_announcer *announcer, uint64_t now_ms);

/* Sends our own messages of the height in progress. */
void lg_announcer_resend(const struct lg_announcer *announcer, const struct lg_engine *engine,
			 uint64_t stream);
/* Helps a peer that holds `height`. False if the tip's block cannot be read. */
LG_MUST_USE bool lg_announcer_help(struct lg_announcer *announcer, const struct lg_engine *engine,
				   struct lg_contact *peer, int64_t height, uint64_t now_ms,
				   struct lg_error *error);
