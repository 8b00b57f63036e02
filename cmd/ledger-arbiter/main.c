/* ledger-arbiter: merges lines of blocks, or with --tagged shows the arbiter at work on numbers. */
#include "merge.h"

#define MAX_BLOCK_LINES 64
#define MAX_TEXT_LINE 1024

static bool tagged, as_json;
static uint64_t gap_ms = 2000;
static struct lg_arbiter_options shape = { .first = 1, .depth = 4096 };

static const struct cli_option options[] = {
	CLI_GENESIS_OPTION("verify every block from height 1 before passing it on", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot that the genesis names", 0),
	{ "gap-millis", &cli_u64, &gap_ms, .max = INT32_MAX,
	  .help = "how long a silent line has to fill a gap" },
	{ "first", &cli_u64, &shape.first, .help = "the number that the stream must start with" },
	{ "depth", &cli_u64, &shape.depth, .help = "how many numbers are remembered" },
	{ "max-gap", &cli_u64, &shape.max_gap,
	  .help = "how many skipped numbers stay open; by default a quarter of the depth" },
	{ "tagged", &cli_flag, &tagged,
	  .help = "read text, \"LINE NUMBER\" or \"reset\", not blocks" },
	{ "lines", &cli_u64, &shape.lines, .help = "how many lines --tagged has" },
	{ "json", &cli_flag, &as_json, .help = "print an object for each offer of --tagged" },
	{ 0 },
};

/* --tagged: the arbiter by itself, over lines of text */

static struct lg_buf reports; /* of the present offer */

static void on_report(void *context, enum lg_arbiter_report report, uint64_t first, uint64_t second)
{
	const char *name = lg_arbiter_report_name(report);
	(void)context;

	if (as_json)
		lg_put_format(&reports, "%s[\"%s\",%" PRIu64 ",%" PRIu64 "]",
			      reports.len > 0 ? "," : "", name, first, second);
	else
		lg_put_format(&reports, " %s(%" PRIu64 ",%" PRIu64 ")", name, first, second);
}

static bool offer(struct lg_arbiter *arbiter, char *text, struct lg_error *error)
{
	char *second = text + strcspn(text, " \t");
	uint64_t line, number;

	if (*second == '\0')
		return lg_fail(error, LG_EINVALID, "it must be \"LINE NUMBER\" or \"reset\"");
	*second++ = '\0';
	if (!lg_typed_number(text, 0, shape.lines - 1, &line, error))
		return lg_fail_in(error, "LINE");
	if (!lg_typed_number(second, 0, UINT64_MAX, &number, error))
		return lg_fail_in(error, "NUMBER");
	reports.len = 0;
	bool accepted = lg_arbiter_offer(arbiter, line, number) == LG_ARBITER_ACCEPTED;

	if (as_json)
		cli_print("{\"line\":%" PRIu64 ",\"number\":%" PRIu64
			  ",\"accepted\":%s,\"reports\":[%s]}\n",
			  line, number, accepted ? "true" : "false", lg_buf_text(&reports));
	else
		cli_print("%" PRIu64 " %" PRIu64 " %s%s\n", line, number,
			  accepted ? "accepted" : "rejected", lg_buf_text(&reports));
	return true;
}

static bool obey_line(void *arbiter, struct lg_lines *lines, struct lg_error *error)
{
	uint8_t whole[MAX_TEXT_LINE + 1];
	char text[MAX_TEXT_LINE + 1];
	struct lg_span part;
	size_t len = 0;

	do {
		if (!lg_lines_part(lines, SIZE_MAX, &part, error))
			return false;
		memcpy(whole + len, part.p, part.len);
		len += part.len;
	} while (part.len > 0);
	part = lg_trim((struct lg_span){ whole, len });
	memcpy(text, part.p, part.len);
	text[part.len] = '\0';
	if (strlen(text) < part.len)
		return lg_fail(error, LG_EINVALID, "it is not text; --tagged reads no frames");
	if (strcasecmp(text, "reset") != 0)
		return part.len == 0 || offer(arbiter, text, error);
	lg_arbiter_reset(arbiter);
	return true;
}

static int arbitrate_tagged(struct cli_words paths)
{
	struct lg_error error;
	struct lg_arbiter *arbiter = lg_arbiter_new(&shape, on_report, NULL, &error);
	bool was_read =
		arbiter != NULL && cli_read_lines(paths, MAX_TEXT_LINE, obey_line, arbiter, &error);

	lg_arbiter_free(arbiter);
	cli_flush();
	return was_read ? CLI_DONE : cli_fail(&error);
}

/* The command line */

static int run(struct cli_words paths)
{
	if (!cli_given("max-gap"))
		shape.max_gap = LG_MAX(shape.depth / 4, 1);
	if (tagged) {
		cli_refuse_together("tagged", "genesis");
		cli_refuse_together("tagged", "gap-millis");
		if (!cli_given("lines"))
			cli_usage_error("--tagged needs --lines");
		return arbitrate_tagged(paths);
	}
	if (as_json || cli_given("lines"))
		cli_usage_error("--%s needs --tagged", as_json ? "json" : "lines");
	paths = cli_input_paths(paths);
	if (paths.count > MAX_BLOCK_LINES)
		cli_usage_error("at most %d lines of blocks can be merged", MAX_BLOCK_LINES);
	if (shape.first < 1 || shape.first > INT64_MAX || (shape.first > 1 && cli_genesis()))
		cli_usage_error("--first must be a height, and 1 with --genesis");
	shape.lines = paths.count;
	return arbitrate_blocks(paths, &shape, cli_given("first") || cli_genesis() != NULL, gap_ms);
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
