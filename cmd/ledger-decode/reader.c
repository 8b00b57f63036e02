/*
 * Reads the inputs one after another, or merged by time, and hands each good frame with its mark
 * through the filter to the printer. It also skips damage, and waits for a file that grows.
 */
#include <poll.h>
#include <sys/stat.h>

#include "decode.h"
#include "os/signals.h"

#define FOLLOW_MS 100
/* An input must be idle for so long before we look whether our own reader has left. */
#define IDLE_MS 1000
#define DAMAGE_SHOWN 64

static bool resync, merge, follow;

const struct cli_option reader_options[] = {
	{ "merge", &cli_flag, &merge, .help = "read the captures side by side, in order of time" },
	{ "follow", &cli_flag, &follow, .letter = 'f',
	  .help = "wait at the end of the last file for more, as it grows or rotates" },
	{ "resync", &cli_flag, &resync, .help = "skip damage, and go on at the next good frame" },
	{ 0 },
};

struct source {
	const char *path;
	struct lg_input *input;
	bool is_followed, was_replaced;
	int status;

	bool has_item; /* read, and not yet handed on */
	struct lg_input_item item;
	int64_t time_us; /* of its latest mark */
};

static const struct printer *printer;
static bool shows_progress;
static struct lg_buf mark_frame; /* the mark of the next frame, or empty */
static bool takes_pieces;	 /* the frame whose pieces follow is being printed */

static bool has_enough(void)
{
	return filter_has_enough() && !takes_pieces;
}

static int finish(int status)
{
	if (printer->finish != NULL)
		printer->finish();
	cli_flush();
	filter_finish();
	return audit_finish() || status != CLI_DONE ? status : CLI_REFUSED;
}

/* Whether the path now leads to another file, or the file has been cut back. */
static bool is_replaced(const struct source *source)
{
	struct stat named, open;

	return stat(source->path, &named) == 0 && fstat(lg_input_fd(source->input), &open) == 0 &&
	       (named.st_ino != open.st_ino ||
		(uint64_t)open.st_size <
			lg_input_offset(source->input) + lg_input_unread(source->input).len);
}

/* A summary that is printed at the end is printed on a signal too, since live input has no end. */
static void before_wait(void *context)
{
	struct source *source = context;
	struct pollfd readable = { .fd = lg_input_fd(source->input), .events = POLLIN };
	bool has_lost_reader = false;

	cli_flush();
	if (source->is_followed) {
		poll(NULL, 0, FOLLOW_MS);
		source->was_replaced = is_replaced(source);
		lg_input_follow(source->input, !source->was_replaced);
		has_lost_reader = lg_output_has_lost_reader(cli_stdout());
	}
	while (!has_lost_reader && lg_signals_caught() == 0 && poll(&readable, 1, IDLE_MS) <= 0)
		has_lost_reader = lg_output_has_lost_reader(cli_stdout());
	if (has_lost_reader || lg_signals_caught() != 0)
		exit(finish(CLI_DONE));
}

static void open_source(struct source *source, const char *path, bool may_follow)
{
	*source = (struct source){ path, cli_open_input(path), .time_us = INT64_MIN };
	source->is_followed = may_follow && lg_input_is_file(source->input);
	lg_input_follow(source->input, source->is_followed);
	lg_input_before_wait(source->input, before_wait, source);
}

static bool is_good(const struct lg_frame *frame)
{
	struct lg_packet packet;
	struct lg_error error;

	return lg_frame_spec(frame->type).family != LG_FAMILY_UNKNOWN &&
	       lg_frame_check(frame, &packet, &error);
}

/* Reports damage, and skips it if that was asked for. False if the source ends here. */
static bool survive(struct source *source, struct lg_span bytes, const struct lg_error *error)
{
	uint64_t from = lg_input_offset(source->input);

	mark_frame.len = 0;
	lg_output_abandon(cli_stdout());
	print_damage(from, bytes);
	cli_flush();
	if (!resync || error->code == LG_EIO) {
		source->status = cli_fail(error);
		return false;
	}
	uint64_t to = lg_input_resync(source->input, is_good);

	cli_say("%s; skipped %" PRIu64 " bytes, up to byte %" PRIu64, error->text, to - from, to);
	source->status =
		error->code == LG_ECUT && source->status == CLI_DONE ? CLI_CUT : CLI_REFUSED;
	return true;
}

/* Reads the source's next item. False if there is none. */
static bool advance(struct source *source)
{
	struct lg_input *input = source->input;
	enum lg_input_result result;
	struct lg_error error;

	while (lg_signals_caught() == 0 && !has_enough() &&
	       (result = lg_input_next(input, &source->item, &error)) != LG_INPUT_END) {
		if (shows_progress && !merge)
			cli_progress("bytes", lg_input_offset(input), lg_input_size(input));
		/* More input after a frame that seemed cut shows that it was damaged instead. */
		if (source->status == CLI_CUT)
			source->status = CLI_REFUSED;
		if (result == LG_INPUT_ITEM && source->item.frame.type == LG_FRAME_MARK)
			source->time_us = lg_mark_decode(source->item.frame.body).time_us;
		if (result == LG_INPUT_ITEM)
			return true;
		struct lg_span unread = lg_input_unread(input);

		unread.len = LG_MIN(unread.len, DAMAGE_SHOWN);
		if (!survive(source, unread, &error))
			break;
	}
	return false;
}

static void print(const struct decoded *seen)
{
	if (!printer->prints_parts && seen->item.frame.type != LG_FRAME_MARK && !filter_count())
		return;
	takes_pieces = !seen->item.last;
	printer->frame(seen);
}

static bool hand_on(const struct lg_input_item *item, struct lg_error *error)
{
	static struct decoded seen;
	static struct lg_mark mark;

	if (!item->first) {
		if (takes_pieces && printer->piece != NULL)
			printer->piece(item);
		takes_pieces = takes_pieces && !item->last;
		return true;
	}
	if (!lg_frame_check(&item->frame, &seen.packet, error))
		return false;
	if (item->frame.type == LG_FRAME_MARK) {
		mark_frame.len = 0;
		lg_put_span(&mark_frame, item->bytes);
		mark = lg_mark_decode(lg_frame_of(lg_buf_span(&mark_frame)).body);
	}
	seen.item = *item;
	seen.name = lg_frame_name(&item->frame, &seen.packet);
	seen.mark_frame = lg_buf_span(&mark_frame);
	seen.mark = mark_frame.len > 0 ? &mark : NULL;
	takes_pieces = false;
	filter_frame(&seen, print);
	if (item->frame.type != LG_FRAME_MARK)
		mark_frame.len = 0;
	return true;
}

/* Hands on the item that waits, and reads the next. */
static void step(struct source *source)
{
	struct lg_error error;
	bool goes_on = hand_on(&source->item, &error);

	if (!goes_on) {
		lg_input_locate(source->input, &error);
		goes_on = survive(source, source->item.bytes, &error);
	}
	source->has_item = goes_on && advance(source);
}

/* Closes the source, and returns the graver of its status and `status`. */
static int close_source(struct source *source, int status)
{
	lg_input_free(source->input);
	return source->status != CLI_DONE && status != CLI_REFUSED ? source->status : status;
}

static int read_in_turn(struct cli_words paths)
{
	int status = CLI_DONE;

	for (size_t i = 0; i < paths.count && (status == CLI_DONE || resync);) {
		struct source source;

		open_source(&source, paths.items[i], follow && i + 1 == paths.count);
		source.has_item = advance(&source);
		while (source.has_item)
			step(&source);
		status = close_source(&source, status);
		i += !source.was_replaced;
	}
	return status;
}

/* In a tie, the one that was named first. NULL once all have ended. */
static struct source *earliest(struct source *sources, size_t count)
{
	struct source *first = NULL;

	for (struct source *source = sources; source < sources + count; source++)
		if (source->has_item && (first == NULL || source->time_us < first->time_us))
			first = source;
	return first;
}

/* A source's time moves only at a mark, so nothing can come between a mark and its frame. */
static int read_merged(struct cli_words paths)
{
	struct source *sources = lg_alloc(paths.count, sizeof *sources), *next;
	int status = CLI_DONE;

	for (size_t i = 0; i < paths.count; i++)
		open_source(&sources[i], paths.items[i], false);
	for (size_t i = 0; i < paths.count; i++) {
		sources[i].has_item = advance(&sources[i]);
		if (sources[i].has_item && sources[i].time_us == INT64_MIN)
			cli_warn("%s does not begin with a mark, so its frames come first",
				 lg_input_name(sources[i].input));
	}
	while (!has_enough() && (next = earliest(sources, paths.count)) != NULL) {
		step(next);
		if (!next->has_item)
			mark_frame.len = 0;
	}
	for (size_t i = 0; i < paths.count; i++)
		status = close_source(&sources[i], status);
	free(sources);
	return status;
}

int decode_all(struct cli_words paths, const struct printer *chosen, bool with_progress)
{
	cli_refuse_together("merge", "follow");
	printer = chosen;
	shows_progress = with_progress;
	return finish(merge ? read_merged(paths) : read_in_turn(paths));
}
