/*
 * A replica with its ledger, pool and sign guard, driven by hand with no driver and no network.
 * It borrows a scene's keys, model chain, disk and log, and leaves the scene's node down.
 */
#pragma once

#include "consensus/replica.h"
#include "support/scene.h"

struct rig {
	struct lg_ledger *ledger;
	const struct lg_tip *tip;
	const struct lg_directory *directory;
	struct lg_pool *pool;
	struct lg_sign_guard *guard;
	struct lg_replica *replica;
	struct lg_now now;
	const struct lg_certificate *last_commit; /* for rig_extend; NULL for the tip's own */
	bool sign_now;				  /* for the next start */
	struct lg_effects effects;		  /* of the last event */
	struct lg_error error;
};

extern struct rig rig;

int rig_close(void **fixture);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, scene_open, rig_close)

/* Keeps only the first founders. The scene's model chain is of no use afterwards. */
void rig_found(size_t count);
/* Starts, or starts again a second later, with the guard still closed. `signer` may be NULL. */
void rig_start(const struct lg_signer *signer);
/* Opens the guard, as promotion does, or as a replacement does after a failure. */
void rig_promote(void);
/* Both of the above. */
void rig_start_voter(const struct lg_signer *signer);
void rig_pass(uint64_t ms);

/* Each runs one event. The first two say whether it held; the others assert that. */
bool rig_try(lg_replica_event *event);
bool rig_try_hearing(struct lg_message message);
void rig_run(lg_replica_event *event);
enum lg_verdict rig_hear(struct lg_message message);
enum lg_rule rig_catch_up(const struct lg_block *block);

/* Puts a transaction into the pool. */
void rig_submit(struct lg_tx tx);
/* Commits a block that is due on the rig's own chain, certified by the first `count` validators. */
void rig_extend(size_t count);
/* Behind the ledger's back, so that no block can be read. */
void rig_empty_log(void);

/* The last event's first message of that kind, or NULL. It lasts until the next event or call. */
const struct lg_message *rig_sent(enum lg_message_kind kind);

/* Files of the chain's directory. Putting a copy back frees it. */
struct lg_buf copy_of(const struct lg_directory *directory, const char *name);
void put_back(const struct lg_directory *directory, const char *name, struct lg_buf copy);
void lose(const struct lg_directory *directory, const char *name);
