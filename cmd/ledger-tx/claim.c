#include "commands.h"

static struct lg_address legacy;
static struct lg_key recipient;
static const char *signature;

static const struct cli_option options[] = {
	{ "address", &cli_address, &legacy, .placeholder = "LEGACY",
	  .help = "the legacy address to claim", .flags = CLI_REQUIRED },
	{ "to", &cli_account, &recipient, .help = "the account that gets its coins",
	  .flags = CLI_REQUIRED },
	{ "signature", &cli_text, &signature, .placeholder = "BASE64",
	  .help = "the legacy wallet's; without it, print the text to sign" },
	{ 0 },
};

static int run(struct cli_words operands)
{
	struct lg_error error;
	struct lg_tx tx;

	(void)operands;
	if (legacy.type != LG_ADDRESS_LEGACY)
		cli_usage_error("--address: must be a legacy address, not an account");
	struct lg_address account = lg_account_address(&recipient);

	cli_warn_if_keyless(&account);
	if (signature == NULL) {
		cli_print_claim_request(&legacy, &recipient, cli_chain_id());
		return CLI_DONE;
	}
	if (!cli_claim_of(&legacy, &recipient, cli_chain_id(), signature, &tx, &error))
		return cli_fail(&error);
	tx_write(&tx);
	cli_say_signed(&tx, cli_chain_id());
	return CLI_DONE;
}

const struct cli_command tx_claim = {
	.name = "claim",
	.summary = "Moves a legacy address's coins to an account, by its wallet's signature.",
	.example = "ledger-tx claim --genesis genesis.json --address $LEGACY --to $BOB\n"
		   "ledger-tx claim --genesis genesis.json --address $LEGACY --to $BOB \\\n"
		   "    --signature $SIGNATURE >claim.frames",
	.groups = CLI_GROUPS(options),
	.run = run,
};
