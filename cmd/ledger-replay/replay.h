/* The four modes of ledger-replay. Each has its own options, and returns the exit status. */
#pragma once

#include "cli/cli.h"
#include "wire/tx.h"

extern const struct cli_option replay_offline_options[], replay_peer_options[],
	replay_receipt_options[], replay_consensus_options[];

extern bool as_json;

int replay_offline(struct cli_words paths);
int replay_to_peer(struct cli_words paths);
int replay_receipt(struct cli_words paths);
int replay_consensus(struct cli_words paths);

/* The brakes of --peer. False means that nothing more may be sent. */

/* If a doubt could stop the program, judges all the regular files among `paths` as one. */
LG_MUST_USE bool replay_check_files(struct cli_words paths, struct lg_error *error);
/* Warns of a payment that looks wrong. */
void replay_check_payment(const struct lg_tx *tx);
/* As cli_pass_doubts. */
LG_MUST_USE bool replay_pass_doubts(bool has_sent, struct lg_error *error);
