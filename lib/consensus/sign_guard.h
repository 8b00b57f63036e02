/*
 * Decides whether this node may use its validator's key, and keeps the files that the answer rests
 * on. The rule is that a node signs only where it can show that its key has not signed before.
 *
 * The guard is shown every block and message that the node meets. A signature of our key that the
 * sign state does not account for puts the node *in doubt*: some other run made it, and may have
 * gone on to sign in the height in progress, so the node sits that height out. A signature that
 * must have been made since this run began shows that the key is *in use elsewhere*, and the node
 * signs nothing more.
 *
 * One guard lasts as long as the node, and serves each replica in turn.
 */
#pragma once

#include "consensus/engine.h"
#include "store/ledger.h"

#define LG_SIGN_FILE "sign.state"
#define LG_SIGN_LOCK_FILE "sign.state.lock"
#define LG_SIGN_HISTORY_FILE "sign.history"

struct lg_sign_guard;

/* All that it points to is borrowed for the guard's life. */
struct lg_sign_guard_setup {
	struct lg_ledger *ledger;
	const struct lg_signer *signer;
	struct lg_log *log; /* may be NULL */
	/* The operator vouches for the key until this run has seen one height decided. */
	bool sign_now;
	const struct lg_key *remote_key; /* counts if `signer` is NULL: a signer has the key */
};

/* It begins to watch at once, but allows no signature until it is opened. */
struct lg_sign_guard *lg_sign_guard_new(const struct lg_sign_guard_setup *setup, struct lg_now now);
/* Takes NULL too, as does lg_sign_guard_close. */
void lg_sign_guard_free(struct lg_sign_guard *guard);

/*
 * Takes the signing lock and reads the sign state afresh. It fails, and stays closed, if the state
 * is locked, unreadable, damaged or ahead of the block log.
 */
LG_MUST_USE bool lg_sign_guard_open(struct lg_sign_guard *guard, struct lg_error *error);
/* Gives up the lock. It goes on watching. */
void lg_sign_guard_close(struct lg_sign_guard *guard);

enum lg_key_status {
	LG_KEY_USABLE,
	LG_KEY_CLOSED,
	LG_KEY_IN_DOUBT,
	LG_KEY_USED_ELSEWHERE,
};

enum lg_key_status lg_sign_guard_status(const struct lg_sign_guard *guard);
/* Puts the key into an engine's setup, if it is usable. */
void lg_sign_guard_lend_key(const struct lg_sign_guard *guard, struct lg_engine_setup *setup);
/* The state that was found on opening, if it is of the height in progress; or NULL. Borrowed. */
const struct lg_sign_state *lg_sign_guard_found(const struct lg_sign_guard *guard);

/* Watching. These check the signatures that bear our key, and touch no file. */

/* A ballot or proposal of any height, from a peer. */
void lg_sign_guard_see_message(struct lg_sign_guard *guard, const struct lg_message *message);
void lg_sign_guard_see_heartbeat(struct lg_sign_guard *guard, const struct lg_heartbeat *heartbeat,
				 struct lg_now now);
/* The block that has just become the tip. `was_live` if we saw validators at work on its height. */
void lg_sign_guard_see_block(struct lg_sign_guard *guard, const struct lg_block *block,
			     bool was_live, struct lg_now now);

/* Remembers a heartbeat that is about to be signed as our own. The key must be usable. */
void lg_sign_guard_note_heartbeat(struct lg_sign_guard *guard,
				  const struct lg_heartbeat *heartbeat);

/*
 * Makes durable what the engine has signed and what the guard has learnt, if there is any such
 * thing. It must hold before the engine's messages leave and before its decision is committed.
 */
LG_MUST_USE bool lg_sign_guard_save(struct lg_sign_guard *guard, struct lg_engine *engine,
				    struct lg_error *error);
