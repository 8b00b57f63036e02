/* The commands of ledger-ctl, by the file that has them. */
#pragma once

#include "cli/cli.h"

/* ledger.c */
extern const struct cli_command ctl_info, ctl_balance, ctl_block, ctl_tx, ctl_history, ctl_pool,
	ctl_orphans, ctl_evidence, ctl_receipt;
/* statement.c and watch.c */
extern const struct cli_command ctl_statement, ctl_watch;
/* operate.c */
extern const struct cli_command ctl_health, ctl_why, ctl_round, ctl_wait, ctl_stop, ctl_peers,
	ctl_peer_add, ctl_peer_remove;
/* validators.c */
extern const struct cli_command ctl_validators;
/* pay.c */
extern const struct cli_command ctl_nonce, ctl_transfer, ctl_vote, ctl_claim, ctl_bump, ctl_cancel;
/* submit.c */
extern const struct cli_command ctl_submit;

/* For a command with exactly one operand. */
#define ONE_OPERAND(name) .operands = (name), .min_operands = 1, .max_operands = 1

/* sporks.c */
extern const struct cli_command ctl_sporks;
/* For submit: sends a body unless the node has it, and prints how it stands. */
LG_MUST_USE bool post_spork(struct lg_span body, bool dry_run, bool *is_refused,
			    struct lg_error *error);
