/* ledger-fetch: tells peers, URLs and directories apart, and runs one of the two modes. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "cli/peer.h"
#include "cli/rest.h"
#include "fetch.h"

struct order order;
static bool traffic;

static const struct cli_option options[] = {
	CLI_HEIGHTS_OPTION("write only these blocks", 0),
	{ "follow", &cli_flag, &order.follow, .letter = 'f',
	  .help = "go on with new blocks as they come" },
	{ "retry", &cli_flag, &order.retry,
	  .help = "with --follow or --traffic, wait for a lost source even if it was the last" },
	{ "from-tip", &cli_flag, &order.from_tip, .help = "begin with the sources' newest block" },
	CLI_GENESIS_OPTION("verify every block from height 1 before passing it on", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot that the genesis names", 0),
	CLI_TRUSTED_OPTION("refuse a source that has another block at this height", 0),
	{ "output", &cli_file, &order.path, .letter = 'o',
	  .help = "write to FILE, and resume where it ends" },
	{ "traffic", &cli_flag, &traffic, .help = "record live frames with marks, and not blocks" },
	{ "sporks", &cli_flag, &order.sporks,
	  .help = "let --traffic record a peer that has no ledger" },
	{ "duration-millis", &cli_u64, &order.duration_ms, .min = 1,
	  .help = "end --traffic after so long" },
	{ 0 },
};

/* A bare name is a host, unless it is also a directory that holds a ledger. */
static bool names_directory(const char *name)
{
	char *chains = lg_format("%s/ledger", name);
	struct stat status;
	bool has_chains = stat(chains, &status) == 0;

	free(chains);
	if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
		cli_usage_error("%s is a file; a source is a peer, a URL or a data directory, "
				"and ledger-decode reads files",
				name);
	return has_chains || name[0] == '.' || strchr(name, '/') != NULL;
}

/* Only the first call warns. */
static void warn_of_shared_address(const struct lg_endpoint *ours)
{
	static bool has_warned;

	if (!has_warned)
		cli_warn(
			"a node runs at this machine's address, %s: this spends its limits, and may "
			"take its gossip from a peer that proves no node key; if it is a validator, "
			"fetch from another address, or from that node over loopback",
			lg_endpoint_ip_text(ours).text);
	has_warned = true;
}

static void add_source(const char *name, bool is_directory)
{
	struct lg_source_spec spec = { .name = name,
				       .chain_id = cli_chain_id(),
				       .needs_tip = order.from_tip };

	if (!is_directory && strstr(name, "://") != NULL) {
		spec.kind = LG_SOURCE_URL;
		spec.http = cli_rest_options(name);
		spec.http.timeout_ms = cli_given_timeout_ms();
	} else if (is_directory || names_directory(name)) {
		spec.kind = LG_SOURCE_DIRECTORY;
	} else {
		spec.kind = LG_SOURCE_PEER;
		spec.client = cli_client_options(name);
		spec.client.shares_address = warn_of_shared_address;
	}
	order.sources[order.source_count++] = spec;
}

static int run(struct cli_words operands)
{
	cli_refuse_together("traffic", "heights");
	cli_refuse_together("traffic", "trusted");
	cli_refuse_together("traffic", "from-tip");
	cli_refuse_together("from-tip", "heights");
	if (order.retry && !order.follow && !traffic)
		cli_usage_error("--retry goes with --follow or --traffic");
	if (order.sporks && !traffic)
		cli_usage_error("--sporks goes with --traffic");
	if (order.duration_ms > 0 && !traffic)
		cli_usage_error("--duration-millis goes with --traffic");
	if (cli_shared.heights.last < 1)
		cli_usage_error("--heights: the first block has height 1");
	if (order.path != NULL && strcmp(order.path, "-") == 0)
		order.path = NULL;
	for (size_t i = 0; i < operands.count; i++)
		add_source(operands.items[i], false);
	if (operands.count == 0 && cli_shared.data != NULL)
		add_source(cli_shared.data, true);
	if (order.source_count == 0)
		cli_usage_error("name a source: HOST:PORT, a URL or a data directory");
	char threads[sizeof "1024"];

	/* Each source gets threads of libuv's pool, so that one which stalls holds up no other. */
	snprintf(threads, sizeof threads, "%zu", 2 * order.source_count);
	setenv("UV_THREADPOOL_SIZE", threads, true);
	return traffic ? fetch_traffic() : fetch_blocks();
}

static const struct cli_command program = {
	.name = "ledger-fetch",
	.summary = "Writes a chain's blocks, or the live traffic of peers, as frames.",
	.details =
		"A SOURCE is a peer as HOST[:PORT], the URL of a node's API, or a data directory.\n"
		"Requests are spread among the sources, and one that fails is left to the others.",
	.example =
		"ledger-fetch --genesis genesis.json 127.0.0.1:53001 127.0.0.1:53002 >chain.frames\n"
		"ledger-fetch --traffic 127.0.0.1:53001 | ledger-decode",
	.operands = "SOURCE...",
	.max_operands = MAX_SOURCES,
	.groups = CLI_GROUPS(options, cli_rest_credential_options, cli_timeout_options,
			     cli_protocol_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
