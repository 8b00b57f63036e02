/* ledger-replay --receipt: checks a proof of payment against validators that the user trusts. */
#pragma once

#include "cli/cli.h"

extern const struct cli_option replay_receipt_options[];

/* Returns the exit status. */
int replay_receipt(struct cli_words paths);
