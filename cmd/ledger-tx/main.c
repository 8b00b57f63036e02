#include "commands.h"
#include "wire/packet.h"

void tx_write(const struct lg_tx *tx)
{
	lg_put_tx_frame(&cli_stdout_for_frames()->buffer, tx);
	cli_commit();
}

static const struct cli_option options[] = {
	CLI_GENESIS_OPTION("the chain to sign for", CLI_REQUIRED),
	{ 0 },
};

static const struct cli_command program = {
	.name = "ledger-tx",
	.summary = "Signs transfers, votes and claims offline, and writes them as frames.",
	.example = "ledger-tx transfer --genesis genesis.json --key alice.key --to $BOB \\\n"
		   "    --amount 1.5 --fee 0.001 --nonce 0 | ledger-replay --peer 127.0.0.1:53001",
	.groups = CLI_GROUPS(options),
	.commands = CLI_COMMANDS(&tx_transfer, &tx_batch, &tx_vote, &tx_claim),
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
