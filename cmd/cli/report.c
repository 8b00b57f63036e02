#include "cli/report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/settings.h"

#define MESSAGE_MOST 4096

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
	char text[MESSAGE_MOST];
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

const char *cli_style(FILE *stream, enum cli_style style)
{
	static const char *const sequences[] = {
		[CLI_PLAIN] = "\033[0m", [CLI_BOLD] = "\033[1m",   [CLI_DIM] = "\033[2m",
		[CLI_RED] = "\033[31m",	 [CLI_GREEN] = "\033[32m", [CLI_YELLOW] = "\033[33m",
	};
	const char *refusal = getenv("NO_COLOR");

	if ((refusal != NULL && refusal[0] != '\0') || !isatty(fileno(stream)))
		return "";
	return sequences[style];
}
