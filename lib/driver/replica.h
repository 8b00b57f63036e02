/*
 * A consensus engine over a ledger and a pool. Whatever an event decides or signs is on disk before
 * any of its messages can be taken. An event commits at most one block, and leaves the start of the
 * next height to lg_replica_timers, so that the caller can pace heights and do other work between.
 */
#pragma once

#include "base/log.h"
#include "consensus/outcome.h"

struct lg_ledger;
struct lg_pool;
struct lg_replica;

/* Each may be NULL. They run inside an event, must not call the replica, and only borrow. */
struct lg_replica_hooks {
	void *context;
	/* After ledger and pool have taken the block; in a catch-up, before it is durable. */
	void (*committed)(void *context, const struct lg_block *block);
	/* At most once for each slot and each proposal view. */
	void (*equivocated)(void *context, const struct lg_equivocation *equivocation);
};

/* All that it points to is borrowed for the replica's life. */
struct lg_replica_options {
	struct lg_ledger *ledger;
	struct lg_pool *pool;
	const struct lg_signer *signer; /* NULL for an observer, which has no sign state */
	/*
	 * If the sign state is gone but the chain shows that the key has signed, sign nothing and
	 * write no state until a height has been seen in progress and then decided.
	 */
	bool may_sit_out;
	struct lg_replica_hooks hooks;
	struct lg_log *log; /* may be NULL */
};

enum lg_sign_state_found {
	LG_SIGN_STATE_NONE,   /* no file, or an observer */
	LG_SIGN_STATE_INTACT, /* of the next height or an earlier one */
	/* With these no replica is made. */
	LG_SIGN_STATE_DAMAGED, /* also one of another key, or that fails a check */
	LG_SIGN_STATE_LOCKED,
	LG_SIGN_STATE_AHEAD, /* of the block log: fetch blocks and try again */
	LG_SIGN_STATE_UNREADABLE,
};

/*
 * Stands at the ledger's tip and replays nothing. With a signer it locks and reads the sign state,
 * but writes and signs nothing before lg_replica_start. NULL on failure, with the cause in *found.
 * Until one of them is started, an old replica and its successor may share the ledger.
 */
struct lg_replica *lg_replica_new(const struct lg_replica_options *options,
				  enum lg_sign_state_found *found, struct lg_error *error);
/* Gives up the sign state's lock, and leaves any open group to the ledger. Takes NULL too. */
void lg_replica_free(struct lg_replica *replica);

/* Until then our own work neither wakes us nor is proposed. We still vote when peers go ahead. */
void lg_replica_hold(struct lg_replica *replica, uint64_t until_ms);

/*
 * Events. False means that the disk failed: nothing of the event can be taken, and the replica is
 * good only for freeing. lg_ledger_reopen must then hold before another is made.
 */

/* Once, first. Restores the sign state, or writes a first one. */
LG_MUST_USE bool lg_replica_start(struct lg_replica *replica, struct lg_now now,
				  struct lg_error *error);
/* After transactions entered the pool, or the policy changed. Once for many will do. */
LG_MUST_USE bool lg_replica_work(struct lg_replica *replica, struct lg_now now,
				 struct lg_error *error);
/* Every second: re-sends, then looks for work. */
LG_MUST_USE bool lg_replica_tick(struct lg_replica *replica, struct lg_now now,
				 struct lg_error *error);
/* When lg_replica_deadline has come. Runs one timer, or starts the height. */
LG_MUST_USE bool lg_replica_timers(struct lg_replica *replica, struct lg_now now,
				   struct lg_error *error);
/*
 * `message` was decoded from `frame`, of which the replica may become an owner. Pass on precommits
 * for the tip too: they join the last commit that we propose, unless they are forged.
 */
LG_MUST_USE bool lg_replica_message(struct lg_replica *replica, const struct lg_message *message,
				    struct lg_blob *frame, struct lg_now now,
				    enum lg_verdict *verdict, struct lg_error *error);

/*
 * Commits a certified block in a sync group, which it opens if need be. It starts no height, saves
 * no sign state and sends nothing. A block that is refused sets *rule and changes nothing.
 */
LG_MUST_USE bool lg_replica_catch_up(struct lg_replica *replica, const struct lg_block *block,
				     struct lg_now now, enum lg_rule *rule, struct lg_error *error);
/*
 * Makes the group durable and closes it, if one is open; the height then starts as after any
 * commit. Until then work and timers wait. A tick, or a message of the next height, resumes by
 * itself.
 */
LG_MUST_USE bool lg_replica_resume(struct lg_replica *replica, struct lg_now now,
				   struct lg_error *error);

/* LG_NEVER if nothing is pending. It may lie in the past, as it does after a commit. */
uint64_t lg_replica_deadline(const struct lg_replica *replica);

/* Takes the next frame to send, in the order they must leave. The caller releases out->frame. */
LG_MUST_USE bool lg_replica_next_outgoing(struct lg_replica *replica, struct lg_outgoing *out);

#define LG_REPLICA_CURRENT_MAX 6
/* Our messages of this view and the last, for a peer that has just reached us. Borrowed. */
size_t lg_replica_current(const struct lg_replica *replica,
			  struct lg_outgoing out[LG_REPLICA_CURRENT_MAX]);

/* Whether this very ballot or proposal is kept. It checks no signature. */
bool lg_replica_holds(const struct lg_replica *replica, const struct lg_message *message);

/* Whether it signs at this height: its key is a validator's, and neither case below applies. */
bool lg_replica_signs(const struct lg_replica *replica);
bool lg_replica_sits_out(const struct lg_replica *replica);
/* A message under our key is not in our sign state. The replica has logged it and signs no more. */
bool lg_replica_key_in_use_elsewhere(const struct lg_replica *replica);

void lg_replica_round(const struct lg_replica *replica, struct lg_round *round);
