#include <unistd.h>

#include "cli/cli.h"
#include "ledger-testnet/nodes.h"
#include "os/clock.h"
#include "os/signals.h"

static struct layout layout = { "net", .validators = 4, .base_port = 53001, .round_ms = 60000 };
static bool init_only;

static const struct cli_option options[] = {
	{ "dir", &cli_dir, &layout.dir, .help = "where the network lies, or is to be made (net)" },
	{ "init-only", &cli_flag, &init_only, .help = "write the files, and start nothing" },
	{ 0 },
};

static const struct cli_option shaping_options[] = {
	{ "validators", &cli_u64, &layout.validators, .min = 1, .max = MOST_NODES,
	  .help = "how many (4)" },
	{ "base-port", &cli_port, &layout.base_port, .min = 1,
	  .help = "the first node's UDP port; its HTTP port is 100 more (53001)" },
	{ "tx-rate", &cli_u64, &layout.tx_rate, .min = 1, .max = LG_DRIVER_OPTION_MAX,
	  .help = "transactions a second that the network may make (50)" },
	{ "no-extensions", &cli_flag, &layout.no_extensions,
	  .help = "have the nodes keep to upstream's protocol" },
	{ "time", &cli_time, &layout.time, .help = "the start of the chain (now)" },
	{ "round-millis", &cli_i64, &layout.round_ms, .min = LG_ROUND_MIN_MS,
	  .help = "the length of a round of validator elections (60000)" },
	CLI_SHARED_OPTION(snapshot, cli_file, NULL, "legacy balances that can be claimed", 0),
	{ 0 },
};

/* The command that made a network also starts it again, but cannot change it. */
static bool take_existing(struct lg_error *error)
{
	struct layout asked = layout;

	if (!layout_read(&layout, error))
		return false;
	if (init_only || (cli_typed("validators") && asked.validators != layout.validators) ||
	    (cli_typed("base-port") && asked.base_port != layout.base_port))
		return lg_fail(error, LG_EEXISTS,
			       "%s already holds a network, of %" PRIu64 " from port %u; "
			       "remove it, or choose another --dir",
			       layout.dir, layout.validators, layout.base_port);
	cli_say("starting the network in %s again, as its files describe it", layout.dir);
	return true;
}

static bool prepare(struct lg_error *error)
{
	if (access(network_path(&layout, "genesis.json"), F_OK) == 0)
		return take_existing(error);
	if (layout.base_port + HTTP_PORT_OFFSET + layout.validators - 1 > UINT16_MAX)
		cli_usage_error("--base-port %u leaves no room for the HTTP ports",
				layout.base_port);
	if (!cli_given("time"))
		layout.time = lg_clock_now().wall_ms;
	return layout_create(&layout, error);
}

/* The directory as one word of a command that can be pasted. */
static const char *quoted_dir(void)
{
	struct lg_buf word = { 0 };

	for (const char *at = layout.dir; *at != '\0'; at++) {
		if (strchr(" \t!\"#$&'()*;<>?[\\]^`{|}~", *at) != NULL)
			lg_put_text(&word, "\\");
		lg_put_u8(&word, (uint8_t)*at);
	}
	lg_put_u8(&word, 0);
	return cli_keep((char *)word.p);
}

static void print_things_to_try(void)
{
	const char *dir = quoted_dir();
	unsigned port = layout.base_port;

	cli_print("ready: %" PRIu64 " validators from 127.0.0.1:%u, and Alice and Bob are funded\n",
		  layout.validators, port);
	cli_print("  ledger-probe 127.0.0.1:%u\n", port);
	cli_print("  ledger-ctl --config %s/node1/node.json transfer --key %s/alice.key"
		  " --to \"$(ledger-keygen --show %s/bob.key)\" --amount 1.5\n",
		  dir, dir, dir);
	cli_print("  ledger-fetch --traffic 127.0.0.1:%u | ledger-decode\n", port);
	cli_print("  ledger-fetch 127.0.0.1:%u | ledger-replay --config %s/node1/node.json\n", port,
		  dir);
	cli_flush();
}

static int run(struct cli_words operands)
{
	struct lg_error error;
	int status = CLI_DONE;

	(void)operands;
	if (!prepare(&error))
		return cli_fail(&error);
	if (init_only) {
		for (size_t number = 1; number <= layout.validators; number++)
			cli_print("ledger-node --config %s/node%zu/node.json\n", quoted_dir(),
				  number);
		return CLI_DONE;
	}
	lg_signals_catch();
	if (nodes_start(&layout, &error) && nodes_wait_until_ready(&layout, &error)) {
		print_things_to_try();
		status = nodes_watch(&layout) ? CLI_DONE : CLI_REFUSED;
	} else if (lg_signals_caught() == 0) {
		status = cli_fail(&error);
	}
	nodes_stop(&layout);
	return status;
}

static const struct cli_command program = {
	.name = "ledger-testnet",
	.summary = "Makes a network on this machine, with two funded accounts, and runs it.",
	.details = "It runs until a signal. The same command starts the same network again.",
	.example = "ledger-testnet --validators 4 --dir net --base-port 53001",
	.groups = CLI_GROUPS(options, shaping_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
