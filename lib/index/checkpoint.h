/* The state of the chain as index.db keeps it, to spare a restart the replay of the log. */
#pragma once

#include "store/directory.h"

/* An lg_checkpoint_finder, for lg_ledger_open. What is missing or damaged counts as none. */
int64_t lg_checkpoint_find(const struct lg_directory *directory, int64_t most,
			   struct lg_buf *state);
