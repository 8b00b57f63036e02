/* For the driver's own files: its state, and what they call in each other. */
#pragma once

#include "consensus/replica.h"
#include "driver/driver.h"
#include "driver/early.h"
#include "driver/offers.h"
#include "driver/package_relay.h"
#include "driver/roster.h"
#include "driver/sync.h"

/* A delay that starts at a second and doubles to a minute. */
static inline uint64_t lg_next_delay_ms(uint64_t delay_ms)
{
	return delay_ms == 0 ? 1000 : LG_MIN(2 * delay_ms, 60000);
}

struct lg_supervisor {
	uint64_t rebuild_ms; /* while there is no replica */
	uint64_t own_failure_counts_until_ms, peer_failure_counts_until_ms;
	uint64_t delay_ms;
	uint64_t replacements;
	bool halted, halt_outlasts_restart;
	struct lg_error halt;
};

struct lg_promotion {
	bool done;
	uint64_t not_before_ms, delay_ms;
	struct lg_error failure;
	bool said_voting;
	int64_t said_sitting_out; /* at which height */
};

#define LG_RECENT_HASHES 64

struct lg_guard {
	struct {
		int64_t height;
		struct lg_hash hash;
	} recent[LG_RECENT_HASHES];
	struct lg_bucket lookups;
	bool passed_wrong_block; /* the chain now contradicts the trusted block */
};

struct lg_announcer {
	bool status_is_due;
	uint64_t status_allowed_ms, periodic_status_ms, heartbeat_ms;
	struct lg_blob *tip_decision; /* made when first needed */
};

struct lg_driver {
	struct lg_driver_setup setup;
	const struct lg_driver_options *options;
	struct lg_handover *handover;
	struct lg_outbound outbound;
	uint64_t backlog_until_ms;
	struct lg_log *log;
	struct lg_chain *chain;
	const struct lg_tip *tip;
	struct lg_evidence_file *evidence;
	struct lg_sign_guard *sign_guard; /* NULL without a key */
	struct lg_replica *replica;	  /* NULL when halted, or until a failed one is replaced */

	struct lg_now now; /* of the step in hand */
	uint64_t started_ms, tick_ms, tip_since_ms;
	int64_t settled_height; /* the tip when the last event had been dealt with */
	struct lg_door door;
	struct lg_bucket heights;
	struct lg_lru heard; /* a time for each validator's key */

	struct lg_roster roster;
	struct lg_early early;
	struct lg_intake *intake;
	struct lg_package_relay relay;
	struct lg_sync *sync;
	struct lg_supervisor supervisor;
	struct lg_promotion promotion;
	struct lg_guard guard;
	struct lg_announcer announcer;
	struct lg_offers offers;
};

/* events.c */

/* Follows each block that the replica has committed. */
void lg_driver_committed(struct lg_driver *driver, const struct lg_block *block);
/* Follows each event that did not fail: sends what it made. `sender` is a peer's tag, or 0. */
void lg_driver_settle(struct lg_driver *driver, const struct lg_effects *effects, uint64_t sender);
/* Runs an event of the node's own, if there is a replica, and settles it or reports its failure. */
void lg_driver_run(struct lg_driver *driver, lg_replica_event *event);
void lg_driver_heard(struct lg_driver *driver, const struct lg_key *validator);

/* catch_up.c */

struct lg_sync *lg_catch_up_scheduler(const struct lg_driver_options *options);
/* Tells the scheduler who can be asked: when the roster changes, and at each step of a sync. */
void lg_catch_up_list_peers(struct lg_driver *driver);
/* Begins a sync, if a peer advertises a height at least `lead` above the tip. */
void lg_catch_up_consider(struct lg_driver *driver, int64_t lead);
void lg_catch_up_take_batch(struct lg_driver *driver, const struct lg_item *item);
/* Commits about two full blocks' worth of what has come, and asks for more. */
void lg_catch_up_step(struct lg_driver *driver);
void lg_catch_up_abandon(struct lg_driver *driver);

/* gossip.c. There must be a replica. */

void lg_gossip_take(struct lg_driver *driver, struct lg_item *item);
/* Runs the messages that were held for the height which has now come. */
void lg_gossip_take_early(struct lg_driver *driver);

/* announce.c */

void lg_announce_update_door(struct lg_driver *driver);
void lg_announce_status_if_due(struct lg_driver *driver);
void lg_announce_tick(struct lg_driver *driver);
uint64_t lg_announce_deadline(const struct lg_driver *driver);
void lg_announce_current(struct lg_driver *driver, uint64_t stream);
/* Gives a peer that holds `height` what it lacks, if it stands at our tip or one below. */
void lg_announce_help(struct lg_driver *driver, struct lg_contact *peer, int64_t height);

/* guard.c */

enum lg_guarded {
	LG_GUARD_NEW,	   /* above the tip, and for the engine to judge */
	LG_GUARD_HELD,	   /* or too costly to look up just now */
	LG_GUARD_CONFLICT, /* with the block that we hold, and not certified */
	LG_GUARD_STOPPED,  /* there is no replica any more */
};

enum lg_guarded lg_guard_block(struct lg_driver *driver, const struct lg_block *block);
/* LG_GUARD_CONFLICT if we hold that height under another hash. */
enum lg_guarded lg_guard_compare(struct lg_driver *driver, int64_t height,
				 const struct lg_hash *hash);
void lg_guard_committed(struct lg_driver *driver, const struct lg_block *block);
/* Halts if the blocks that we start with contradict the trusted one. */
void lg_guard_start(struct lg_driver *driver);
void lg_guard_halt_for_trusted(struct lg_driver *driver);

/* supervisor.c */

/* Builds and starts a replica, if there is none and its time has come. */
void lg_supervisor_step(struct lg_driver *driver);
/* Discards the replica. `suspect` is the peer whose item it was running, or NULL. */
void lg_supervisor_failed(struct lg_driver *driver, const struct lg_error *error,
			  const struct lg_peer_id *suspect);
void lg_driver_halt(struct lg_driver *driver, bool outlasts_restart, const char *format, ...)
	LG_PRINTF(3);

/* promotion.c */

void lg_promotion_check(struct lg_driver *driver);
/* Logs it when the node begins or ceases to vote. */
void lg_promotion_report(struct lg_driver *driver);
uint64_t lg_promotion_deadline(const struct lg_driver *driver);
