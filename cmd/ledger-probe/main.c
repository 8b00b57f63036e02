#include <unistd.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "cli/peer.h"
#include "os/clock.h"
#include "print.h"

/* Each takes two sockets, of the 1024 descriptors that a process usually has. */
#define MOST_PEERS 256
/* A node charges for more than one new stream a second. */
#define SHORTEST_INTERVAL_MS 1000
#define LONGEST_INTERVAL_MS 86400000
#define CLEAR_SCREEN "\033[H\033[J"

static bool json, watch;
static uint64_t interval_ms = 2000, rounds;

static const struct cli_option options[] = {
	{ "json", &cli_flag, &json, .help = "print an object for each peer" },
	{ "watch", &cli_flag, &watch, .help = "repeat until a signal" },
	{ "interval-millis", &cli_u64, &interval_ms, .min = SHORTEST_INTERVAL_MS,
	  .max = LONGEST_INTERVAL_MS, .help = "from one round of --watch to the next" },
	{ "count", &cli_u64, &rounds, .min = 1, .help = "end --watch after so many rounds" },
	CLI_GENESIS_OPTION("expect this chain, and not that of most peers", 0),
	{ 0 },
};

static void print_round(const struct lg_probe *probes, size_t count, bool is_first)
{
	if (json) {
		for (size_t i = 0; i < count; i++)
			print_json(&probes[i]);
	} else if (count == 1 && !watch) {
		print_facts(probes);
	} else {
		if (watch && isatty(STDOUT_FILENO))
			cli_print(CLEAR_SCREEN);
		else if (!is_first)
			cli_print("\n");
		print_table(probes, count);
	}
	cli_flush();
}

static int probe_once(struct cli_words peers, bool is_first)
{
	uint32_t timeout_ms = cli_client_options(peers.items[0]).timeout_ms;
	const struct lg_hash *chain_id = cli_chain_id();
	static struct lg_probe probes[MOST_PEERS];
	int status = CLI_DONE;

	for (size_t i = 0; i < peers.count; i++)
		probes[i] = (struct lg_probe){ .host = cli_client_options(peers.items[i]).host };
	lg_probe_all(probes, peers.count, chain_id, timeout_ms);
	print_round(probes, peers.count, is_first);
	for (size_t i = 0; i < peers.count; i++) {
		if (probes[i].standing == LG_STANDING_UNREACHABLE) {
			cli_say("%s: %s", lg_host_text(&probes[i].host).text,
				probes[i].survey.error.text);
			status = CLI_REFUSED;
		}
	}
	return status;
}

static int run(struct cli_words peers)
{
	watch |= cli_typed("count") || cli_typed("interval-millis");
	for (uint64_t round = 1;; round++) {
		uint64_t next_ms = lg_clock_ms() + interval_ms;
		int status = probe_once(peers, round == 1);
		uint64_t now_ms = lg_clock_ms();

		if (!watch || round == rounds)
			return status;
		uv_sleep((unsigned)(LG_MAX(next_ms, now_ms) - now_ms));
	}
}

static const struct cli_command program = {
	.name = "ledger-probe",
	.summary = "Shows which protocols a peer offers, its round trip, chain, height and tip.",
	.details = "With several peers it prints a table that shows who is behind or on a fork.",
	.example = "ledger-probe 127.0.0.1:53001\n"
		   "ledger-probe --watch 127.0.0.1:5300{1,2,3,4}",
	.operands = "PEER...",
	.min_operands = 1,
	.max_operands = MOST_PEERS,
	.groups = CLI_GROUPS(options, cli_timeout_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
