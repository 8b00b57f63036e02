/* ledger-replay: chooses a mode by its option, and refuses the options of the others. */
#include "cli/brakes.h"
#include "cli/peer.h"
#include "replay.h"

bool as_json;

static const struct cli_option common_options[] = {
	CLI_GENESIS_OPTION("the chain whose rules apply", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot, if the genesis names one", 0),
	CLI_TRUSTED_OPTION("refuse a chain that has another block at this height", 0),
	{ "json", &cli_flag, &as_json, .help = "print JSON Lines" },
	{ 0 },
};

static const struct cli_option policy_options[] = {
	CLI_POLICY_OPTION("judge proposals by this policy too, or with --peer fees", 0),
	{ 0 },
};

struct mode {
	const char *option; /* that chooses it */
	int (*run)(struct cli_words paths);
};

static const struct mode peer = { "peer", replay_to_peer };
static const struct mode receipt = { "receipt", replay_receipt };
static const struct mode consensus = { "consensus", replay_consensus };
static const struct mode offline = { NULL, replay_offline };

/* Each group of options, with the one or two modes that take it. */
static const struct group {
	const struct cli_option *options;
	const struct mode *mode, *also;
} groups[] = {
	{ replay_peer_options, .mode = &peer },
	{ cli_brake_options, .mode = &peer },
	{ replay_receipt_options, .mode = &receipt },
	{ replay_consensus_options, .mode = &consensus },
	{ policy_options, &consensus, &peer },
	{ replay_offline_options, .mode = &offline },
};

static void refuse(const struct group *group, const struct mode *chosen)
{
	for (const struct cli_option *option = group->options; option->name != NULL; option++) {
		if (chosen->option != NULL)
			cli_refuse_together(chosen->option, option->name);
		else if (cli_typed(option->name))
			cli_usage_error("--%s needs --%s", option->name, group->mode->option);
	}
}

static int run(struct cli_words paths)
{
	const struct mode *chosen = cli_given("peer")	     ? &peer
				    : cli_given("receipt")   ? &receipt
				    : cli_given("consensus") ? &consensus
							     : &offline;

	for (size_t i = 0; i < LG_COUNT(groups); i++)
		if (groups[i].mode != chosen && groups[i].also != chosen)
			refuse(&groups[i], chosen);
	return chosen->run(paths);
}

static const struct cli_command program = {
	.name = "ledger-replay",
	.summary = "Runs frames through the ledger offline, or sends them to a live peer.",
	.example = "ledger-fetch 127.0.0.1:53001 | ledger-replay --genesis genesis.json\n"
		   "ledger-replay --genesis genesis.json --into data chain.frames\n"
		   "ledger-replay --peer 127.0.0.1:53001 --speed 10 traffic.frames\n"
		   "ledger-replay --genesis genesis.json --consensus chain.frames traffic.frames\n"
		   "ledger-replay --receipt paid.json --validators validators.txt",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(common_options, replay_offline_options, replay_receipt_options,
			     replay_consensus_options, policy_options, replay_peer_options,
			     cli_brake_options, cli_timeout_options, cli_protocol_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
