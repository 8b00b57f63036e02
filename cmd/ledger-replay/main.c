/* ledger-replay: chooses a mode by its option, and refuses the options of the others. */
#include "cli/brakes.h"
#include "cli/peer.h"
#include "replay.h"

static bool json;

static const struct cli_option common_options[] = {
	CLI_GENESIS_OPTION("the chain whose rules apply", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot, if the genesis names one", 0),
	CLI_TRUSTED_OPTION("refuse a chain that has another block at this height", 0),
	{ "json", &cli_flag, &json, .help = "print JSON Lines" },
	{ 0 },
};

struct mode {
	const char *option; /* that chooses it */
	const struct cli_option *options;
	int (*run)(struct cli_words paths, bool json);
};

/* The last is the default. */
static const struct mode modes[] = {
	{ "peer", replay_peer_options, replay_to_peer },
	{ "peer", cli_brake_options, replay_to_peer },
	{ "receipt", replay_receipt_options, replay_receipt },
	{ "consensus", replay_consensus_options, replay_consensus },
	{ NULL, replay_offline_options, replay_offline },
};

static void refuse_options(const struct mode *other, const struct mode *chosen)
{
	for (const struct cli_option *option = other->options; option->name != NULL; option++) {
		if (chosen->run == replay_to_peer && strcmp(option->name, "policy") == 0)
			continue;
		if (chosen->option != NULL)
			cli_refuse_together(chosen->option, option->name);
		else if (cli_typed(option->name))
			cli_usage_error("--%s needs --%s", option->name, other->option);
	}
}

static int run(struct cli_words paths)
{
	const struct mode *chosen = modes;

	while (chosen->option != NULL && !cli_given(chosen->option))
		chosen++;
	for (size_t i = 0; i < LG_COUNT(modes); i++)
		if (modes[i].run != chosen->run)
			refuse_options(&modes[i], chosen);
	return chosen->run(paths, json);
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
			     replay_consensus_options, replay_peer_options, cli_brake_options,
			     cli_timeout_options, cli_protocol_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
