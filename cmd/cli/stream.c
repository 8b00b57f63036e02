#include "cli/stream.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/settings.h"
#include "os/failure.h"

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
	struct lg_error error;

	if (!lg_output_commit(cli_stdout(), &error))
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

int cli_finish(int status)
{
	struct lg_output *output = standard_output;
	struct lg_error error;

	standard_output = NULL;
	cli_progress_end();
	bool written = output == NULL || lg_output_close(output, &error);

	if (written && (fflush(stdout) != 0 || ferror(stdout)))
		written = lg_fail_to_write(&error, STDOUT_NAME);
	/* A command that failed has said why, which may be this very failure. */
	return written || status != CLI_DONE ? status : cli_fail(&error);
}

static void flush_before_wait(void *context)
{
	(void)context;
	if (standard_output != NULL && standard_output->buffer.len > 0)
		cli_flush();
}

struct lg_input *cli_open_input(const char *path)
{
	struct lg_error error;

	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		cli_usage_error(
			"standard input is a terminal; name a file of frames, or pipe them in");
	struct lg_input *input = lg_input_open(path, &error);

	if (input == NULL)
		cli_exit(&error);
	lg_input_before_wait(input, flush_before_wait, NULL);
	return input;
}

struct lg_lines *cli_open_lines(const char *path, size_t longest)
{
	struct lg_error error;
	struct lg_lines *lines = lg_lines_open(path, longest, cli_flush, &error);

	if (lines == NULL)
		cli_exit(&error);
	return lines;
}

struct cli_words cli_input_paths(struct cli_words operands)
{
	static const char *standard_input = "-";

	return operands.count > 0 ? operands : (struct cli_words){ &standard_input, .count = 1 };
}

static bool read_one(struct lg_input *input, cli_frame_handler *handle, void *context,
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

		going = read_one(input, handle, context, error);
		lg_input_free(input);
	}
	return going;
}
