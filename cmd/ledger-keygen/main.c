/* ledger-keygen: makes a key file, or reads one, and prints its public key. */
#include "base/text.h"
#include "cli/cli.h"
#include "conf/key_file.h"

static bool show;

static const struct cli_option options[] = {
	{ "show", &cli_flag, &show, .help = "print the public key of an existing FILE" },
	{ 0 },
};

static int run(struct cli_words operands)
{
	struct lg_key key;
	struct lg_error error;

	cli_shared.key = operands.items[0];
	if (strcmp(cli_shared.key, "-") == 0)
		cli_usage_error("a key is kept in a file, and never passes through a pipe");
	if (show)
		key = cli_signer()->key;
	else if (!lg_key_file_create(cli_shared.key, &key, &error))
		return cli_fail(&error);
	cli_print("%s\n", LG_HEX(key));
	return CLI_DONE;
}

static const struct cli_command program = {
	.name = "ledger-keygen",
	.summary = "Makes a key file for an account or a validator, and prints its public key.",
	.example = "ledger-keygen alice.key\n"
		   "ledger-keygen --show alice.key",
	.operands = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
