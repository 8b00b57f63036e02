/* ledger-feed: the list of its commands. */
#include "commands.h"

static const struct cli_command program = {
	.name = "ledger-feed",
	.summary = "Seals, verifies, proves, prunes and reads signed feeds.",
	.example = "ledger-fetch --traffic 127.0.0.1:53001 |\n"
		   "    ledger-feed seal --genesis genesis.json --key my.key >traffic.sealed\n"
		   "ledger-feed verify --genesis genesis.json --author $KEY traffic.sealed",
	.groups = CLI_GROUPS(feed_common_options),
	.commands = CLI_COMMANDS(&feed_seal, &feed_verify, &feed_unseal, &feed_append, &feed_end,
				 &feed_read, &feed_export, &feed_import, &feed_prove, &feed_prune,
				 &feed_pull, &feed_successor),
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
