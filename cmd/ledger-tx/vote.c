#include "commands.h"
#include "os/clock.h"

static struct lg_tx tx = { .kind = LG_TX_VOTE };
static bool to_add, to_remove;

static const struct cli_option options[] = {
	CLI_KEY_OPTION("the key file of the validator who votes", CLI_REQUIRED),
	{ "candidate", &cli_account, &tx.vote.candidate, .placeholder = "KEY",
	  .help = "whom the vote is about", .flags = CLI_REQUIRED },
	{ "add", &cli_flag, &to_add, .help = "vote to make the candidate a validator" },
	{ "remove", &cli_flag, &to_remove, .help = "vote to take its seat away" },
	{ "round", &cli_i64, &tx.vote.round, .help = "the round (default: the present one)" },
	{ 0 },
};

/* What can be told from the genesis alone, since founders never leave. */
static enum lg_rule judge(const struct lg_genesis *genesis)
{
	for (size_t i = 0; i < genesis->validator_count; i++)
		if (lg_key_equal(&genesis->validators[i], &tx.vote.candidate))
			return to_add ? LG_RULE_VOTE_PRESENT : LG_RULE_VOTE_FOUNDER;
	return to_add && !lg_key_is_eligible(&tx.vote.candidate) ? LG_RULE_VOTE_KEY : LG_VALID;
}

static int run(struct cli_words operands)
{
	const struct lg_genesis *genesis = cli_genesis();
	int64_t now = lg_clock_now().wall_ms;
	struct lg_error error;

	(void)operands;
	if (to_add == to_remove)
		cli_usage_error("give one of --add and --remove");
	if (!lg_rule_holds(judge(genesis), &error))
		return cli_fail(&error);
	if (!cli_given("round"))
		tx.vote.round = lg_genesis_round(genesis, LG_MAX(now, genesis->time));
	tx.vote.action = to_add ? LG_VOTE_ADD : LG_VOTE_REMOVE;
	lg_vote_sign(&tx.vote, cli_chain_id(), cli_signer());
	tx_write(&tx);
	cli_say_signed(&tx, cli_chain_id());
	return CLI_DONE;
}

const struct cli_command tx_vote = {
	.name = "vote",
	.summary = "Signs a validator's vote to add or remove another.",
	.example =
		"ledger-tx vote --genesis genesis.json --key validator.key --candidate $KEY --add \\\n"
		"    >vote.frames",
	.groups = CLI_GROUPS(options),
	.run = run,
};
