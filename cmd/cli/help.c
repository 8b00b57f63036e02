/*
 * --help. Completions and tests read it, so its layout is fixed: under "Commands:" each line starts
 * with two spaces and a name; under "Options:" with "  -x, --name" or six spaces and "--name".
 */
#include "cli/settings.h"

#define HELP_COLUMN 30
#define COMMAND_COLUMN 16
#define PAGE_WIDTH 100

/* Goes on to `column` of the line that began at `line_start`, or of the next if that is past. */
static void indent_to(struct lg_buf *out, size_t *line_start, size_t column)
{
	if (out->len - *line_start + 2 > column) {
		lg_put_u8(out, '\n');
		*line_start = out->len;
	}
	lg_put_format(out, "%*s", (int)(column - (out->len - *line_start)), "");
}

static void put_wrapped(struct lg_buf *out, size_t line_start, size_t column, const char *text)
{
	indent_to(out, &line_start, column);
	while (*text != '\0') {
		size_t len = 1 + strcspn(text + 1, " ");

		/* No line but an option's own may start with a dash. */
		if (out->len - line_start + len > PAGE_WIDTH && text[0] == ' ' && text[1] != '-') {
			indent_to(out, &line_start, column);
			text++;
			len--;
		}
		lg_put(out, text, len);
		text += len;
	}
	lg_put_u8(out, '\n');
}

static void put_option(struct lg_buf *out, const struct cli_option *option)
{
	size_t line_start = out->len;
	struct lg_buf help = { 0 };

	if (option->letter != '\0')
		lg_put_format(out, "  -%c, --%s", option->letter, option->name);
	else
		lg_put_format(out, "      --%s", option->name);
	if (option->alias != NULL)
		lg_put_format(out, ", --%s", option->alias);
	if (option->type->placeholder != NULL)
		lg_put_format(out, " %s",
			      option->placeholder ? option->placeholder
						  : option->type->placeholder);
	lg_put_format(&help, "%s%s%s", option->help, option->type->repeats ? " (repeatable)" : "",
		      option->flags & CLI_REQUIRED ? " (required)" : "");
	put_wrapped(out, line_start, HELP_COLUMN, lg_buf_text(&help));
	lg_buf_free(&help);
}

static bool is_listed_in(const struct cli_option *const *groups, const struct cli_option *wanted)
{
	for (; groups != NULL && *groups != NULL; groups++)
		for (const struct cli_option *option = *groups; option->name != NULL; option++)
			if (option == wanted)
				return true;
	return false;
}

/* The command's own come first. */
static void put_options(struct lg_buf *out, const struct cli_command *command)
{
	lg_put_text(out, "\nOptions:\n");
	for (size_t i = 0; i < cli_settings.count; i++)
		if (is_listed_in(command->groups, cli_settings.items[i].option))
			put_option(out, cli_settings.items[i].option);
	for (size_t i = 0; i < cli_settings.count; i++)
		if (!is_listed_in(command->groups, cli_settings.items[i].option))
			put_option(out, cli_settings.items[i].option);
}

static void put_commands(struct lg_buf *out, const struct cli_command *const *commands)
{
	lg_put_text(out, "\nCommands:\n");
	for (; *commands != NULL; commands++) {
		size_t line_start = out->len;

		lg_put_format(out, "  %s", (*commands)->name);
		put_wrapped(out, line_start, COMMAND_COLUMN, (*commands)->summary);
	}
}

static void put_example(struct lg_buf *out, const char *lines)
{
	lg_put_text(out, "\nExample:\n");
	while (*lines != '\0') {
		size_t len = strcspn(lines, "\n");

		lg_put_format(out, "  %.*s\n", (int)len, lines);
		lines += len + (lines[len] == '\n');
	}
}

void cli_print_help(const struct cli_command *program, const struct cli_command *command)
{
	struct lg_buf *out = &cli_stdout()->buffer;
	const char *example = command->example != NULL ? command->example : program->example;

	lg_put_format(out, "Usage: %s", program->name);
	if (program->commands != NULL)
		lg_put_format(out, " %s", command == program ? "COMMAND" : command->name);
	lg_put_text(out, " [OPTION...]");
	if (command->operands != NULL)
		lg_put_format(out, " %s", command->operands);
	lg_put_format(out, "\n%s\n", command->summary);
	if (command->details != NULL)
		lg_put_format(out, "\n%s\n", command->details);
	if (command->commands != NULL)
		put_commands(out, command->commands);
	put_options(out, command);
	if (example != NULL)
		put_example(out, example);
	if (program->manual != NULL)
		lg_put_format(out, "\nSee %s", program->manual);
	else
		lg_put_format(out, "\nSee %s(1)", program->name);
	cli_print("%s.\n", command->commands != NULL ? ", and --help after a command" : "");
}
