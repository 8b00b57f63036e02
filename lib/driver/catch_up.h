/*
 * Does for a node what the sync scheduler decides: sends its requests, judges the answers and
 * commits their blocks. In each step the driver hands it the batches that have come, calls
 * lg_catch_up_commit_next until that gives NULL, and then calls lg_catch_up_ask.
 */
#pragma once

#include "driver/roster.h"
#include "driver/supervisor.h"
#include "driver/sync.h"

struct lg_catch_up {
	struct lg_sync *sync; /* owned */
	struct lg_supervisor *supervisor;
	struct lg_roster *roster;
	const struct lg_verifier *verifier;
	const struct lg_tip *tip;
	size_t signatures;   /* that this step has checked */
	size_t blocks_ahead; /* whose signatures are checked, and which are not yet committed */
};

/* Borrows both. */
struct lg_catch_up lg_catch_up_of(struct lg_supervisor *supervisor, struct lg_roster *roster);
void lg_catch_up_free(struct lg_catch_up *catch_up);

/* Tells the scheduler who can be asked: when the roster changes, and at each step of a sync. */
void lg_catch_up_list_peers(struct lg_catch_up *catch_up, uint64_t now_ms);
void lg_catch_up_take_batch(struct lg_catch_up *catch_up, const struct lg_item *item,
			    uint64_t now_ms);

/*
 * Commits the next block and returns it, borrowed until the next call. NULL if it has not come, if
 * the replica has ended, or if this step has done about two full blocks' worth.
 */
const struct lg_block *lg_catch_up_commit_next(struct lg_catch_up *catch_up, struct lg_now now);
/* Sends and withdraws requests. The sync may end here. */
void lg_catch_up_ask(struct lg_catch_up *catch_up, uint64_t now_ms);
/* Ends the sync, and blames no one. */
void lg_catch_up_abandon(struct lg_catch_up *catch_up, uint64_t now_ms);
