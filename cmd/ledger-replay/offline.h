/* ledger-replay by default: blocks through the rules, and perhaps into a data directory. */
#pragma once

#include "cli/cli.h"

/* --json, which every mode takes. */
extern bool replay_json;

extern const struct cli_option replay_offline_options[];

/* Returns the exit status. */
int replay_offline(struct cli_words paths);
