/* ledger-ctl: a client of the HTTP API. commands.h says which file has each command. */
#include "cli/rest.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"

static const struct cli_option options[] = {
	{ "json", &cli_flag, &as_json, .help = "print JSON Lines" },
	{ 0 },
};

static const struct cli_command program = {
	.name = "ledger-ctl",
	.summary = "Asks and steers a running node, over its HTTP API.",
	.example = "ledger-ctl --config net/node1/node.json info\n"
		   "ledger-ctl --data /var/lib/ledgerkit/node why",
	.groups = CLI_GROUPS(options, cli_rest_address_options, cli_rest_credential_options),
	.commands = CLI_COMMANDS(&ctl_info, &ctl_balance, &ctl_block, &ctl_tx, &ctl_history,
				 &ctl_statement, &ctl_watch, &ctl_pool, &ctl_orphans, &ctl_receipt,
				 &ctl_nonce, &ctl_transfer, &ctl_vote, &ctl_claim, &ctl_submit,
				 &ctl_bump, &ctl_cancel, &ctl_sporks, &ctl_health, &ctl_why,
				 &ctl_round, &ctl_validators, &ctl_evidence, &ctl_wait, &ctl_peers,
				 &ctl_peer_add, &ctl_peer_remove, &ctl_stop),
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
