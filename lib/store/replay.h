/* Runs the blocks of a log through a chain. Private to store/. */
#pragma once

#include "store/ledger.h"

struct lg_replay {
	const struct lg_directory *directory;
	struct lg_chain *chain;
	struct lg_replay_watcher watcher;
	int64_t last_height; /* only for the watcher; 0 if it is not known */
	uint64_t good_bytes; /* where the record of the chain's tip ends; kept current */
	uint64_t torn_bytes; /* set by the replay */
};

/*
 * Commits the log's blocks beyond the chain's tip. LG_ECORRUPT for damage or a broken rule, with
 * every block before it committed; LG_ECUT if the watcher gave up.
 */
LG_MUST_USE bool lg_replay_log(struct lg_replay *replay, struct lg_error *error);
