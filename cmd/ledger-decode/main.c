/* ledger-decode: reads and checks frames, and hands those that the filter takes to one printer. */
#include <stdlib.h>
#include <unistd.h>

#include "decode.h"
#include "os/signals.h"

static bool json, verbose, bytes, frames, blocks, transactions, stats, timeline, resync;

static const struct cli_option options[] = {
	{ "json", &cli_flag, &json, .help = "print JSON Lines, with every field" },
	{ "verbose", &cli_flag, &verbose, .letter = 'v', .help = "show every field" },
	{ "bytes", &cli_flag, &bytes, .letter = 'x', .help = "show every field beside its bytes" },
	{ "frames", &cli_flag, &frames, .help = "write what matches as frames" },
	{ "blocks", &cli_flag, &blocks, .help = "print each block, in place of each frame" },
	{ "transactions", &cli_flag, &transactions, .help = "print each transaction instead" },
	{ "stats", &cli_flag, &stats, .help = "count frames and bytes, by type and by peer" },
	{ "timeline", &cli_flag, &timeline, .help = "draw who proposed and voted at each height" },
	{ "resync", &cli_flag, &resync, .help = "skip damage, and go on at the next good frame" },
	CLI_GENESIS_OPTION("check signatures for this chain, and flag equivocation", 0),
	CLI_SNAPSHOT_OPTION("the legacy snapshot, with which --timeline follows elections", 0),
	{ 0 },
};

static const struct printer *printer;
static struct lg_buf mark_frame; /* the mark of the next frame, or empty */
static bool is_taken;		 /* the filter took the frame whose pieces follow */

static const struct printer *choose_printer(void)
{
	static const char *const printers[] = { "frames", "blocks", "transactions", "stats",
						"timeline" };
	static const char *const forms[] = { "json", "verbose", "bytes" };

	for (size_t i = 0; i < LG_COUNT(printers); i++)
		for (size_t j = 0; j < i; j++)
			cli_refuse_together(printers[j], printers[i]);
	for (size_t i = 0; i < LG_COUNT(forms); i++) {
		cli_refuse_together("frames", forms[i]);
		cli_refuse_together("timeline", forms[i]);
		if (i > 0) {
			cli_refuse_together("json", forms[i]);
			cli_refuse_together("stats", forms[i]);
		}
	}
	print_form = json      ? LG_DISPLAY_JSON
		     : bytes   ? LG_DISPLAY_BYTES
		     : verbose ? LG_DISPLAY_FIELDS
			       : LG_DISPLAY_LINE;
	if (frames) {
		cli_stdout_for_frames();
		return &copy_frames;
	}
	if (stats || timeline)
		return stats ? &count_frames : &draw_timeline;
	return blocks ? &print_blocks : transactions ? &print_transactions : &print_frames;
}

static bool take(const struct lg_input_item *item, struct lg_error *error)
{
	static struct decoded seen;
	struct lg_mark mark;

	if (!item->first) {
		if (is_taken && printer->piece != NULL)
			printer->piece(item);
		return true;
	}
	if (!lg_frame_check(&item->frame, &seen.packet, error))
		return false;
	if (item->frame.type == LG_FRAME_MARK) {
		mark_frame.len = 0;
		lg_put_span(&mark_frame, item->bytes);
	}
	seen.item = *item;
	seen.name = lg_frame_name(&item->frame, &seen.packet);
	seen.mark_frame = lg_buf_span(&mark_frame);
	if (mark_frame.len > 0)
		mark = lg_mark_decode(lg_frame_of(seen.mark_frame).body);
	seen.mark = mark_frame.len > 0 ? &mark : NULL;
	is_taken = filter_takes_frame(&seen);
	if (is_taken)
		printer->frame(&seen);
	seen.mark = NULL;
	if (item->frame.type != LG_FRAME_MARK)
		mark_frame.len = 0;
	return true;
}

static bool is_good(const struct lg_frame *frame)
{
	struct lg_packet packet;
	struct lg_error error;

	return lg_frame_spec(frame->type).family != LG_FAMILY_UNKNOWN &&
	       lg_frame_check(frame, &packet, &error);
}

static int finish(int status)
{
	if (printer->finish != NULL)
		printer->finish();
	cli_flush();
	return audit_finish() || status != CLI_DONE ? status : CLI_REFUSED;
}

/* A summary that is printed at the end is printed on a signal too, since live input has no end. */
static void before_wait(void *context)
{
	(void)context;
	if (lg_signals_caught() != 0)
		exit(finish(CLI_DONE));
	cli_flush();
}

/* Skips to the next good frame, and returns the exit status for what was skipped. */
static int skip_damage(struct lg_input *input, const struct lg_error *error)
{
	uint64_t from = lg_input_offset(input);
	uint64_t to = lg_input_resync(input, is_good);

	cli_say("%s; skipped %" PRIu64 " bytes, up to byte %" PRIu64, error->text, to - from, to);
	return error->code == LG_ECUT ? CLI_CUT : CLI_REFUSED;
}

static int read_input(struct lg_input *input)
{
	struct lg_input_item item;
	struct lg_error error;
	enum lg_input_result result;
	int status = CLI_DONE;
	/* Progress would garble text that reaches the terminal, even by way of a pager. */
	bool shows_progress = isatty(STDERR_FILENO) &&
			      (stats || frames || lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0);

	lg_input_before_wait(input, before_wait, NULL);
	while (lg_signals_caught() == 0 &&
	       (result = lg_input_next(input, &item, &error)) != LG_INPUT_END) {
		if (shows_progress)
			cli_progress("bytes", lg_input_offset(input), lg_input_size(input));
		/* More input after a frame that seemed cut shows that it was damaged instead. */
		if (status == CLI_CUT)
			status = CLI_REFUSED;
		if (result == LG_INPUT_ITEM && take(&item, &error))
			continue;
		if (result == LG_INPUT_ITEM)
			lg_input_locate(input, &error);
		mark_frame.len = 0;
		lg_output_abandon(cli_stdout());
		cli_flush();
		if (!resync || error.code == LG_EIO)
			return cli_fail(&error);
		if (skip_damage(input, &error) == CLI_CUT && status == CLI_DONE)
			status = CLI_CUT;
		else
			status = CLI_REFUSED;
	}
	return status;
}

static int run(struct cli_words operands)
{
	struct cli_words paths = cli_input_paths(operands);
	int status = CLI_DONE;

	printer = choose_printer();
	filter_start(!printer->reads_all_heights);
	cli_genesis();
	if (printer->finish != NULL)
		lg_signals_catch();
	for (size_t i = 0; i < paths.count && (status == CLI_DONE || resync); i++) {
		struct lg_input *input = cli_open_input(paths.items[i]);
		int result = read_input(input);

		if (result != CLI_DONE && status != CLI_REFUSED)
			status = result;
		lg_input_free(input);
	}
	return finish(status);
}

static const struct cli_command program = {
	.name = "ledger-decode",
	.summary = "Shows frames as text or JSON Lines, or passes on those that match.",
	.example = "ledger-fetch --traffic 127.0.0.1:53001 | ledger-decode\n"
		   "ledger-decode --json --transactions chain.frames\n"
		   "ledger-decode --timeline --heights 40:42 traffic.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options, filter_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
