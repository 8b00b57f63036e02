/* ledger-decode: reads frames, and hands those that the filter takes to one printer. */
#include <unistd.h>

#include "decode.h"
#include "os/signals.h"

static bool json, verbose, bytes, frames, blocks, transactions, stats, timeline, pcapng, dissector;

static const struct cli_option options[] = {
	{ "json", &cli_flag, &json, .help = "print JSON Lines, with every field" },
	{ "verbose", &cli_flag, &verbose, .letter = 'v', .help = "show every field" },
	{ "bytes", &cli_flag, &bytes, .letter = 'x', .help = "show every field beside its bytes" },
	{ "frames", &cli_flag, &frames, .help = "write what matches as frames" },
	{ "blocks", &cli_flag, &blocks, .help = "print each block, in place of each frame" },
	{ "transactions", &cli_flag, &transactions, .help = "print each transaction instead" },
	{ "stats", &cli_flag, &stats,
	  .help = "count frames and bytes by type, peer and time, and measure delays" },
	{ "timeline", &cli_flag, &timeline, .help = "draw who proposed and voted at each height" },
	{ "pcapng", &cli_flag, &pcapng, .help = "write what matches as a file for Wireshark" },
	{ "dissector", &cli_flag, &dissector, .help = "print the Lua dissector for Wireshark" },
	CLI_GENESIS_OPTION("check signatures for this chain, and flag equivocation", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot, with which --timeline follows elections", 0),
	{ 0 },
};

static void refuse_mixtures(void)
{
	static const char *const printers[] = { "frames",   "blocks", "transactions", "stats",
						"timeline", "pcapng", "dissector" };
	static const char *const forms[] = { "json", "verbose", "bytes" };

	for (size_t i = 0; i < LG_COUNT(printers); i++)
		for (size_t j = 0; j < i; j++)
			cli_refuse_together(printers[j], printers[i]);
	for (size_t i = 0; i < LG_COUNT(forms); i++) {
		cli_refuse_together("frames", forms[i]);
		cli_refuse_together("pcapng", forms[i]);
		if (i > 0) {
			cli_refuse_together("json", forms[i]);
			cli_refuse_together("stats", forms[i]);
			cli_refuse_together("timeline", forms[i]);
		}
	}
}

static const struct printer *choose_printer(void)
{
	print_form = json      ? LG_DISPLAY_JSON
		     : bytes   ? LG_DISPLAY_BYTES
		     : verbose ? LG_DISPLAY_FIELDS
			       : LG_DISPLAY_LINE;
	if (frames || pcapng) {
		cli_stdout_for_frames();
		return frames ? &copy_frames : &write_pcapng;
	}
	if (stats || timeline)
		return stats ? &count_frames : &draw_timeline;
	return blocks ? &print_blocks : transactions ? &print_transactions : &print_frames;
}

static int run(struct cli_words operands)
{
	refuse_mixtures();
	if (dissector) {
		lg_put_dissector(&cli_stdout()->buffer);
		cli_commit();
		return CLI_DONE;
	}
	const struct printer *printer = choose_printer();

	names_load();
	filter_start(!printer->reads_all_heights);
	audit_start();
	if (stats || timeline)
		lg_signals_catch();
	/* Progress would garble text that reaches the terminal, even by way of a pager. */
	bool shows_progress = isatty(STDERR_FILENO) &&
			      (stats || frames || pcapng || lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0);

	return decode_all(cli_input_paths(operands), printer, shows_progress);
}

static const struct cli_command program = {
	.name = "ledger-decode",
	.summary = "Shows frames as text or JSON Lines, or passes on those that match.",
	.example = "ledger-fetch --traffic 127.0.0.1:53001 | ledger-decode\n"
		   "ledger-decode --json --transactions chain.frames\n"
		   "ledger-decode --timeline --heights 40:42 traffic.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options, reader_options, filter_options, name_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
