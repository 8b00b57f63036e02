/* Messages, progress and exit statuses; standard output, and the inputs that flush it. */
#include "cli/output.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/disk.h"

#define QUIET_START_MS 500
#define REDRAW_MS 200
#define WIPE_LINE "\r\033[K"

static atomic_bool shown;

static struct {
	bool started, on_terminal;
	uint64_t start_ms, next_ms;
	uint64_t done_at_start, done;
} progress;

static void draw(const char *unit, uint64_t total, uint64_t elapsed_ms)
{
	double rate = (double)(progress.done - progress.done_at_start) * 1000 / (double)elapsed_ms;
	char of_total[32] = "", time_left[48] = "";

	if (total > 0)
		snprintf(of_total, sizeof of_total, " of %" PRIu64, total);
	if (total > progress.done && rate > 0) {
		uint64_t seconds = (uint64_t)LG_MIN((double)(total - progress.done) / rate, 1e9);

		snprintf(time_left, sizeof time_left, ", %" PRIu64 ":%02" PRIu64 " left",
			 seconds / 60, seconds % 60);
	}
	fprintf(stderr, WIPE_LINE "%" PRIu64 "%s %s, %.0f a second%s", progress.done, of_total,
		unit, rate, time_left);
	shown = true;
}

void cli_progress(const char *unit, uint64_t done, uint64_t total)
{
	if (!progress.started || done < progress.done) {
		progress.started = true;
		progress.on_terminal = isatty(STDERR_FILENO);
		progress.start_ms = lg_clock_ms();
		progress.next_ms = progress.start_ms + QUIET_START_MS;
		progress.done_at_start = done;
	}
	progress.done = done;
	if (!progress.on_terminal)
		return;

	uint64_t now_ms = lg_clock_ms();

	if (now_ms >= progress.next_ms) {
		progress.next_ms = now_ms + REDRAW_MS;
		draw(unit, total, now_ms - progress.start_ms);
	}
}

void cli_progress_end(void)
{
	if (atomic_exchange(&shown, false))
		fputs(WIPE_LINE, stderr);
}

#define MESSAGE_MAX 4096

static const char *program_name = "ledgerkit";
static const char *command_name;

void cli_name_program(const char *program, const char *command)
{
	program_name = program;
	command_name = command;
}

__attribute__((format(printf, 2, 0))) static void say(const char *before, const char *format,
						      va_list arguments, const char *after)
{
	char text[MESSAGE_MAX];
	struct lg_buf line = { 0 };

	vsnprintf(text, sizeof text, format, arguments);
	lg_put_format(&line, "%s: %s", program_name, before);
	lg_put_escaped(&line, lg_span_text(text));
	lg_put_format(&line, "%s\n", after);
	cli_progress_end();
	fwrite(line.p, 1, line.len, stderr);
	lg_buf_free(&line);
}

void cli_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments, "");
	va_end(arguments);
}

void cli_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("warning: ", format, arguments, "");
	va_end(arguments);
}

void cli_usage_error(const char *format, ...)
{
	char pointer[128];
	va_list arguments;

	snprintf(pointer, sizeof pointer, " (see %s%s%s --help)", program_name,
		 command_name ? " " : "", command_name ? command_name : "");
	va_start(arguments, format);
	say("", format, arguments, pointer);
	va_end(arguments);
	exit(CLI_USAGE);
}

int cli_fail(const struct lg_error *error)
{
	if (error->code == LG_ECLOSED)
		return CLI_CLOSED_PIPE;
	cli_say("%s", error->text);
	switch (error->code) {
	case LG_ECONFIG:
	case LG_EMISSING:
	case LG_EEXISTS:
	case LG_ELOCKED:
		return CLI_USAGE;
	case LG_ECUT:
		return CLI_CUT;
	default:
		return CLI_REFUSED;
	}
}

void cli_exit(const struct lg_error *error)
{
	int output_status = cli_finish(CLI_DONE);

	exit(output_status != CLI_DONE ? output_status : cli_fail(error));
}

void cli_die(enum lg_err code, const char *format, ...)
{
	char text[MESSAGE_MAX];
	struct lg_error error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	lg_error_set(&error, code, "%s", text); /* which keeps the cause after a long path */
	cli_exit(&error);
}

struct cli_phrase cli_phrase(const char *format, ...)
{
	struct cli_phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
	va_end(arguments);
	return phrase;
}

const char *cli_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

const char *cli_style(FILE *stream, enum cli_style style)
{
	static const char *const sequences[] = {
		[CLI_PLAIN] = "\033[0m",  [CLI_BOLD] = "\033[1m",    [CLI_RED] = "\033[31m",
		[CLI_GREEN] = "\033[32m", [CLI_YELLOW] = "\033[33m",
	};
	const char *refusal = getenv("NO_COLOR");

	if ((refusal != NULL && refusal[0] != '\0') || !isatty(fileno(stream)))
		return "";
	return sequences[style];
}

#define STDOUT_NAME "standard output"

static struct lg_output *standard_output;

struct lg_output *cli_stdout(void)
{
	if (standard_output == NULL) {
		standard_output = lg_output_of(STDOUT_FILENO, STDOUT_NAME);
		lg_output_guard(standard_output);
	}
	return standard_output;
}

struct lg_output *cli_stdout_for_frames(void)
{
	struct lg_error error;

	if (!lg_output_takes_frames(cli_stdout(), &error))
		cli_exit(&error);
	return cli_stdout();
}

void cli_commit(void)
{
	cli_commit_part(true);
}

void cli_commit_part(bool is_last)
{
	struct lg_error error;

	if (!(is_last ? lg_output_commit : lg_output_spill)(cli_stdout(), &error))
		cli_exit(&error);
}

void cli_flush(void)
{
	struct lg_error error;

	cli_progress_end();
	if (standard_output != NULL && !lg_output_flush(standard_output, &error))
		cli_exit(&error);
}

void cli_print(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int len = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (len < 0)
		abort();
	lg_put(&cli_stdout()->buffer, text, (size_t)len);
	free(text);
	cli_commit();
}

struct lg_json cli_json_begin(void)
{
	struct lg_json json = { .out = &cli_stdout()->buffer };

	lg_json_object(&json, NULL);
	return json;
}

void cli_json_end(struct lg_json *json)
{
	lg_json_object_end(json);
	lg_json_newline(json);
	cli_commit();
}

int cli_finish(int status)
{
	struct lg_output *output = standard_output;
	struct lg_error error;

	standard_output = NULL;
	cli_progress_end();
	bool written = output == NULL || lg_output_close(output, &error);

	if (written && (fflush(stdout) != 0 || ferror(stdout)))
		written = lg_fail_to_write(&error, STDOUT_NAME);
	/* A command that failed has already given its reason, perhaps this same write error. */
	return written || status != CLI_DONE ? status : cli_fail(&error);
}

static void flush_before_wait(void *context)
{
	(void)context;
	if (standard_output != NULL && standard_output->buffer.len > 0)
		cli_flush();
}

static struct lg_input *open_or_exit(const char *path)
{
	struct lg_error error;
	struct lg_input *input = lg_input_open(path, &error);

	if (input == NULL)
		cli_exit(&error);
	lg_input_before_wait(input, flush_before_wait, NULL);
	return input;
}

struct lg_input *cli_open_input(const char *path)
{
	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		cli_usage_error(
			"standard input is a terminal; name a file of frames, or pipe them in");
	return open_or_exit(path);
}

void cli_words_add(struct cli_words *words, const char *text)
{
	LG_GROW(words->items, words->capacity, words->count + 1);
	words->items[words->count++] = text;
}

struct cli_words cli_input_paths(struct cli_words operands)
{
	static const char *standard_input = "-";

	return operands.count > 0 ? operands : (struct cli_words){ &standard_input, .count = 1 };
}

bool cli_read_input(struct lg_input *input, cli_frame_handler *handle, void *context,
		    struct lg_error *error)
{
	struct lg_input_item item;
	enum lg_input_result result;

	while ((result = lg_input_next(input, &item, error)) == LG_INPUT_ITEM) {
		if (!handle(context, &item, error)) {
			lg_input_locate(input, error);
			return false;
		}
	}
	return result == LG_INPUT_END;
}

bool cli_read_frames(struct cli_words paths, cli_frame_handler *handle, void *context,
		     struct lg_error *error)
{
	bool going = true;

	paths = cli_input_paths(paths);
	for (size_t i = 0; i < paths.count && going; i++) {
		struct lg_input *input = cli_open_input(paths.items[i]);

		going = cli_read_input(input, handle, context, error);
		lg_input_free(input);
	}
	return going;
}

bool cli_read_lines(struct cli_words paths, size_t longest, cli_line_handler *handle, void *context,
		    struct lg_error *error)
{
	paths = cli_input_paths(paths);
	error->code = LG_OK;
	for (size_t i = 0; i < paths.count && error->code == LG_OK; i++) {
		struct lg_lines lines = { open_or_exit(paths.items[i]), .max_length = longest };

		while (lg_lines_begin(&lines, error) && handle(context, &lines, error))
			continue;
		if (error->code != LG_OK)
			lg_lines_locate(&lines, error);
		lg_input_free(lines.input);
	}
	return error->code == LG_OK;
}
