/* The state of the chain as index.db keeps it, to spare a restart the replay of the log. */
#pragma once

#include "store/directory.h"

/* An lg_checkpoint_finder, for lg_ledger_open. What is missing or damaged counts as none. */
int64_t lg_checkpoint_find(const struct lg_directory *directory, int64_t max_height,
			   struct lg_buf *state);

/* Replaces the stored checkpoint. The block at `height` must be durable. */
LG_MUST_USE bool lg_checkpoint_save(const struct lg_directory *directory, int64_t height,
				    struct lg_span state, struct lg_error *error);
