/* ledger-replay --consensus: a capture through an observer's replica, in virtual time. */
#pragma once

#include "cli/cli.h"

extern const struct cli_option replay_consensus_options[];

/* Returns the exit status. */
int replay_consensus(struct cli_words paths);
