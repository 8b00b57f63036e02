/*
 * ledger-encode: parses each line of JSON and builds the frame that it describes.
 *
 * A line's tree is made of many small parts, and malloc would add a sixth to them. So jansson takes
 * its memory from large pieces here, which are all freed after each line.
 */
#include <jansson.h>

#include "base/containers.h"
#include "base/memory.h"
#include "cli/cli.h"
#include "conf/tree.h"
#include "dump/frame_text.h"
#include "os/lines.h"

#define PIECE_SIZE (64 * LG_KIB)
/* A larger part is a piece by itself, so the buffers that a long string outgrows are freed. */
#define LARGEST_SHARED (2 * LG_KIB)
#define ALIGNMENT sizeof(uint64_t)

static struct lg_map pieces = { .key_size = sizeof(void *), sizeof(void *) };
static uint8_t *shared;
static size_t room;

static void *new_piece(size_t size)
{
	void *piece = lg_realloc(NULL, size, 1);

	lg_map_set_pointer(&pieces, (const void *)&piece, piece);
	return piece;
}

/* The shared piece fills from its end, but never to its first byte, which give_back would free. */
static void *take(size_t size)
{
	if (size > LARGEST_SHARED)
		return new_piece(size);
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size >= room) {
		shared = new_piece(PIECE_SIZE);
		room = PIECE_SIZE;
	}
	room -= size;
	return shared + room;
}

static void give_back(void *part)
{
	if (lg_map_remove(&pieces, (const void *)&part))
		free(part);
}

static void free_pieces(void)
{
	size_t cursor = 0;

	for (void **piece; (piece = (void **)lg_map_next(&pieces, &cursor)) != NULL;)
		free(*piece);
	lg_map_free(&pieces);
	room = 0;
}

/* The hex of the largest body, and a little more. */
#define LONGEST_LINE (513 * LG_MIB)
/* Four times what the fullest batch has. It bounds the memory that a line takes once parsed. */
#define MAX_VALUES 1000000

struct line {
	struct lg_lines *lines;
	struct lg_tree_count count;
	bool is_blank;
	struct lg_error failure;
};

/* The parser is fed as the line arrives, so that the line itself is never held. */
static size_t feed_parser(void *buffer, size_t size, void *context)
{
	struct line *line = context;
	struct lg_span part;

	if (!lg_lines_part(line->lines, size, &part, &line->failure) ||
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

static bool rebuilds_marks;

static const struct cli_option options[] = {
	{ "marks", &cli_flag, &rebuilds_marks,
	  .help = "write each object's own member \"mark\" as a mark before it" },
	{ 0 },
};

/*
 * Under --marks a mark that stands on its own line is held, since its frame may have been left out.
 * It is used only if the next object has no mark of its own.
 */
static bool build_marked(json_t *object, struct lg_buf *stray, struct lg_error *error)
{
	static struct lg_buf mark, frame;
	json_t *own = json_object_get(object, "mark");

	if (json_is_object(own)) {
		mark.len = 0;
		json_object_set_new(own, "type", json_string("mark"));
		if (!lg_frame_build(&mark, own, stray, error))
			return lg_fail_in_member(error, "mark");
	}
	frame.len = 0;
	if (!lg_frame_build(&frame, object, stray, error))
		return false;
	bool is_mark = lg_frame_of(lg_buf_span(&frame)).type == LG_FRAME_MARK;

	if (!is_mark)
		lg_put_span(&cli_stdout()->buffer, lg_buf_span(&mark));
	mark.len = 0;
	lg_put_span(is_mark ? &mark : &cli_stdout()->buffer, lg_buf_span(&frame));
	return true;
}

static bool encode_line(void *context, struct lg_lines *lines, struct lg_error *error)
{
	struct line line = { lines, { .max_values = MAX_VALUES }, .is_blank = true };
	struct lg_buf stray = { 0 };
	json_error_t fault;
	json_t *object = json_load_callback(feed_parser, &line, JSON_REJECT_DUPLICATES, &fault);
	bool encoded;

	(void)context;
	if (line.failure.code != LG_OK)
		encoded = lg_fail(error, line.failure.code, "%s", line.failure.text);
	else if (object != NULL && rebuilds_marks)
		encoded = build_marked(object, &stray, error);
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
	free_pieces();
	cli_commit();
	return encoded;
}

static int run(struct cli_words paths)
{
	struct lg_error error;

	cli_stdout_for_frames();
	json_set_alloc_funcs(take, give_back);
	return cli_read_lines(paths, LONGEST_LINE, encode_line, NULL, &error) ? CLI_DONE
									      : cli_fail(&error);
}

static const struct cli_command program = {
	.name = "ledger-encode",
	.summary = "Turns the JSON Lines of ledger-decode back into frames.",
	.example = "ledger-decode --json in.frames | jq -c 'select(.height != 7)' |\n"
		   "    ledger-encode >out.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
