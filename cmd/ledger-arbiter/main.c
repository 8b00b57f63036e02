#include "arbiter.h"

#define MOST_BLOCK_LINES 64

static bool tagged, json;
static uint64_t patience_ms = 2000;
static struct lg_arbiter_options shape = { .first = 1, .depth = 4096 };

static const struct cli_option options[] = {
	CLI_GENESIS_OPTION("verify every block from height 1 before passing it on", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot that the genesis names", 0),
	{ "gap-millis", &cli_u64, &patience_ms, .max = INT32_MAX,
	  .help = "how long a silent line has to fill a gap" },
	{ "first", &cli_u64, &shape.first, .help = "the number that the stream must start with" },
	{ "depth", &cli_u64, &shape.depth, .help = "how many numbers are remembered" },
	{ "max-gap", &cli_u64, &shape.max_gap,
	  .help = "how many skipped numbers stay open; by default a quarter of the depth" },
	{ "tagged", &cli_flag, &tagged,
	  .help = "read text, \"LINE NUMBER\" or \"reset\", not blocks" },
	{ "lines", &cli_u64, &shape.lines, .help = "how many lines --tagged has" },
	{ "json", &cli_flag, &json, .help = "print an object for each offer of --tagged" },
	{ 0 },
};

static int run(struct cli_words paths)
{
	if (!cli_given("max-gap"))
		shape.max_gap = LG_MAX(shape.depth / 4, 1);
	if (tagged) {
		cli_refuse_together("tagged", "genesis");
		cli_refuse_together("tagged", "gap-millis");
		if (!cli_given("lines"))
			cli_usage_error("--tagged needs --lines");
		return arbitrate_tagged(paths, &shape, json);
	}
	if (json || cli_given("lines"))
		cli_usage_error("--%s needs --tagged", json ? "json" : "lines");
	paths = cli_input_paths(paths);
	if (paths.count > MOST_BLOCK_LINES)
		cli_usage_error("at most %d lines of blocks can be merged", MOST_BLOCK_LINES);
	if (shape.first < 1 || shape.first > INT64_MAX || (shape.first > 1 && cli_genesis()))
		cli_usage_error("--first must be a height, and 1 with --genesis");
	shape.lines = paths.count;
	return arbitrate_blocks(paths, &shape, cli_given("first") || cli_genesis() != NULL,
				patience_ms);
}

static const struct cli_command program = {
	.name = "ledger-arbiter",
	.summary = "Merges redundant streams of blocks into one, and reports each line's faults.",
	.example = "ledger-arbiter <(ledger-fetch --follow a.example) "
		   "<(ledger-fetch --follow b.example) >chain.frames\n"
		   "printf '0 1\\n0 4\\n' | ledger-arbiter --tagged --lines 1 --json",
	.operands = "[LINE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
