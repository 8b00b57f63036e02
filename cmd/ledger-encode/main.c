#include "cli/cli.h"
#include "conf/tree.h"
#include "dump/frame_text.h"
#include "os/lines.h"
#include "tree_memory.h"

/* The hex of the largest body, and a little more. */
#define LONGEST_LINE (513 * LG_MIB)
/* Four times what the fullest batch has. It bounds the memory that a line takes once parsed. */
#define MOST_VALUES 1000000

struct line {
	struct lg_lines *lines;
	struct lg_tree_count count;
	bool is_blank;
	struct lg_error failure;
};

/* The parser is fed as the line arrives, so that the line itself is never held. */
static size_t feed_parser(void *buffer, size_t room, void *context)
{
	struct line *line = context;
	struct lg_span part;

	if (!lg_lines_part(line->lines, room, &part, &line->failure) ||
	    !lg_tree_count(&line->count, part, &line->failure))
		return (size_t)-1;
	line->is_blank = line->is_blank && lg_trim(part).len == 0;
	memcpy(buffer, part.p, part.len);
	return part.len;
}

static void warn_once_of(struct lg_buf *stray, const struct lg_lines *lines)
{
	static bool warned;
	struct lg_error warning;

	if (stray->len == 0 || warned)
		return;
	warned = true;
	lg_error_set(&warning, LG_EINVALID, "member \"%.80s\" is unknown, and was ignored",
		     lg_buf_text(stray));
	lg_lines_locate(lines, &warning);
	cli_warn("%s", warning.text);
}

static bool encode_line(struct lg_lines *lines, struct lg_error *error)
{
	struct line line = { lines, { .max_values = MOST_VALUES }, .is_blank = true };
	struct lg_buf stray = { 0 };
	json_error_t fault;
	json_t *object = json_load_callback(feed_parser, &line, JSON_REJECT_DUPLICATES, &fault);
	bool encoded;

	if (line.failure.code != LG_OK)
		encoded = lg_fail(error, line.failure.code, "%s", line.failure.text);
	else if (object != NULL)
		encoded = lg_frame_build(&cli_stdout()->buffer, object, &stray, error);
	else
		encoded =
			line.is_blank ||
			lg_fail(error, LG_EINVALID,
				"column %d: %s; each line must be one JSON object, as jq -c writes",
				fault.column, fault.text);
	if (encoded)
		warn_once_of(&stray, lines);
	lg_buf_free(&stray);
	tree_memory_clear();
	cli_commit();
	return encoded;
}

static int run(struct cli_words operands)
{
	struct cli_words paths = cli_input_paths(operands);
	struct lg_error error = { 0 };

	cli_stdout_for_frames();
	tree_memory_start();
	for (size_t i = 0; i < paths.count && error.code == LG_OK; i++) {
		struct lg_lines *lines = cli_open_lines(paths.items[i], LONGEST_LINE);

		while (lg_lines_begin(lines, &error) && encode_line(lines, &error))
			continue;
		if (error.code != LG_OK)
			lg_lines_locate(lines, &error);
		lg_lines_free(lines);
	}
	return error.code == LG_OK ? CLI_DONE : cli_fail(&error);
}

static const struct cli_command program = {
	.name = "ledger-encode",
	.summary = "Turns the JSON Lines of ledger-decode back into frames.",
	.example = "ledger-decode --json in.frames | jq -c 'select(.height != 7)' |\n"
		   "    ledger-encode >out.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
