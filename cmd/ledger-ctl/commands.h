/* The commands of ledger-ctl, by the file that has them. */
#pragma once

#include "cli/cli.h"

/* look.c */
extern const struct cli_command ctl_info, ctl_balance, ctl_block, ctl_tx, ctl_history, ctl_pool,
	ctl_orphans, ctl_evidence, ctl_receipt;
/* peers.c */
extern const struct cli_command ctl_peers, ctl_peer_add, ctl_peer_remove;
/* watch.c */
extern const struct cli_command ctl_health, ctl_why, ctl_round, ctl_wait, ctl_stop;
/* sign.c */
extern const struct cli_command ctl_nonce, ctl_transfer, ctl_vote, ctl_claim, ctl_bump;
/* submit.c */
extern const struct cli_command ctl_submit;

/* For a command with exactly one operand. */
#define ONE_OPERAND(name) .operands = (name), .min_operands = 1, .max_operands = 1
