/* ledger-replay --peer: frames to a live node. */
#pragma once

#include "cli/cli.h"

extern const struct cli_option replay_peer_options[];

/* Returns the exit status. */
int replay_to_peer(struct cli_words paths);
