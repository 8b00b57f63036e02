/*
 * A consensus engine over a ledger and a pool. An event returns what its caller is to do, and only
 * once all that it signed or decided is on disk. It commits at most one block, and leaves the start
 * of the next height to lg_replica_timers, so that the caller can pace heights and do other work.
 */
#pragma once

#include "consensus/sign_guard.h"

struct lg_pool;
struct lg_replica;

/* All that it points to is borrowed for the replica's life. */
struct lg_replica_setup {
	struct lg_ledger *ledger;
	struct lg_pool *pool;
	struct lg_sign_guard *guard; /* NULL for a node without a key */
};

/* Stands at the ledger's tip, and replays nothing. */
struct lg_replica *lg_replica_new(const struct lg_replica_setup *setup);
/* Leaves any open group to the ledger. Takes NULL too. */
void lg_replica_free(struct lg_replica *replica);

/* For a key that has only now become known. The guard must be closed. */
void lg_replica_set_guard(struct lg_replica *replica, struct lg_sign_guard *guard);

/* Until then our own work neither wakes us nor is proposed. We still vote when peers go ahead. */
void lg_replica_hold(struct lg_replica *replica, uint64_t until_ms);

/* What an event has led to. All that it points to is borrowed until the next event. */
struct lg_effects {
	enum lg_verdict verdict;	  /* on the event's message, if it has one */
	const struct lg_block *committed; /* or NULL; ledger and pool have taken it */
	const struct lg_offence *offence; /* or NULL; a validator has signed twice */
	const struct lg_outgoing *sends;  /* in the order in which they must leave */
	size_t send_count;
};

/*
 * Events. False means that the disk failed: the event has no effects, and the replica is good only
 * for freeing. lg_ledger_reopen must then hold, and the guard be opened anew, before another is
 * made.
 */
typedef bool lg_replica_event(struct lg_replica *replica, struct lg_now now,
			      struct lg_effects *effects, struct lg_error *error);

/* First, and again after the guard is opened: begins the height afresh, from any sign state. */
LG_MUST_USE lg_replica_event lg_replica_start;
/* After transactions entered the pool, or the policy changed. Once for many will do. */
LG_MUST_USE lg_replica_event lg_replica_work;
/* Every second: re-sends, then looks for work. */
LG_MUST_USE lg_replica_event lg_replica_tick;
/* When lg_replica_deadline has come. Runs one timer, or starts the height. */
LG_MUST_USE lg_replica_event lg_replica_timers;
/*
 * `message` was decoded from `frame`, of which the replica may become an owner. Pass on those of
 * other heights too: a late precommit joins our last commit, and any may bear our own key.
 */
LG_MUST_USE bool lg_replica_message(struct lg_replica *replica, const struct lg_message *message,
				    struct lg_blob *frame, struct lg_now now,
				    struct lg_effects *effects, struct lg_error *error);
/* A signer has answered a request of the engine, perhaps of an earlier one. */
LG_MUST_USE bool lg_replica_answer(struct lg_replica *replica,
				   const struct lg_signer_answer *answer, struct lg_now now,
				   struct lg_effects *effects, struct lg_error *error);

/*
 * Commits a certified block in a sync group, which it opens if need be. It starts no height, saves
 * no sign state and sends nothing. A block that is refused sets *rule and changes nothing.
 */
LG_MUST_USE bool lg_replica_catch_up(struct lg_replica *replica, const struct lg_block *block,
				     struct lg_now now, enum lg_rule *rule, struct lg_error *error);
/*
 * Makes the group durable and closes it, if one is open; the height then starts as after any
 * commit. Until then work and timers wait. A tick, or a message of the next height, resumes too.
 */
LG_MUST_USE bool lg_replica_resume(struct lg_replica *replica, struct lg_error *error);

/* Show it every heartbeat from a peer. One under our own key may stop us from signing. */
void lg_replica_see_heartbeat(struct lg_replica *replica, const struct lg_heartbeat *heartbeat,
			      struct lg_now now);

/* LG_NEVER if nothing is pending. It may lie in the past, as it does after a commit. */
uint64_t lg_replica_deadline(const struct lg_replica *replica);
/* That of the height in progress, for questions. Valid until the next event. */
const struct lg_engine *lg_replica_engine(const struct lg_replica *replica);
