/* The four modes of ledger-replay. Each has its own options, and returns the exit status. */
#pragma once

#include "cli/cli.h"

extern const struct cli_option replay_offline_options[], replay_peer_options[],
	replay_receipt_options[], replay_consensus_options[];

int replay_offline(struct cli_words paths, bool json);
int replay_to_peer(struct cli_words paths, bool json);
int replay_receipt(struct cli_words paths, bool as_json);
int replay_consensus(struct cli_words paths, bool json);
