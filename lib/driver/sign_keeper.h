/* For the replica alone: an engine's sign state on its way to and from the disk. */
#pragma once

#include "consensus/engine.h"
#include "driver/replica.h"

/* Zeroed, it is an observer's, and keeps nothing. */
struct lg_sign_keeper {
	struct lg_sign_file *file;
	bool is_written; /* the file holds a state that this key may have made */
	struct lg_buf bytes;
	struct lg_sign_state found; /* as the file was when it was opened; points into `bytes` */
};

/* Takes the signing lock, and judges the file against the ledger's tip. Close it in any case. */
enum lg_sign_state_found lg_sign_keeper_open(struct lg_sign_keeper *keeper,
					     const struct lg_ledger *ledger,
					     const struct lg_key *key, struct lg_error *error);
void lg_sign_keeper_close(struct lg_sign_keeper *keeper);

/* Writes the engine's state if it has changed, or if there is no file yet. */
LG_MUST_USE bool lg_sign_keeper_save(struct lg_sign_keeper *keeper, struct lg_engine *engine,
				     struct lg_error *error);
