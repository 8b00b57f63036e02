/*
 * A program's standard streams. Data goes to standard output, and a failed write ends the program.
 * Messages and progress go to standard error, escaped and after the program's name.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "os/input.h"
#include "os/lines.h"
#include "os/output.h"

/* A list of operands or option values. The texts last as long as the program. */
struct cli_words {
	const char **items;
	size_t count, capacity;
};

void cli_words_add(struct cli_words *words, const char *text);

enum cli_status {
	CLI_DONE = 0,
	CLI_REFUSED = 1, /* or invalid, or unreachable */
	CLI_USAGE = 2,	 /* or configuration; also a missing, locked or existing file */
	CLI_CUT = 3,
	CLI_CLOSED_PIPE = 141, /* what a shell shows for SIGPIPE */
};

/* One line. Any thread may call it. */
void cli_say(const char *format, ...) LG_PRINTF(1);
/* The same after "warning: ". */
void cli_warn(const char *format, ...) LG_PRINTF(1);
/* A short text that needs no freeing, such as a table's cell or a route. A longer one is cut. */
struct cli_phrase {
	char text[512];
};
struct cli_phrase cli_phrase(const char *format, ...) LG_PRINTF(1);
/* The ending of a noun after this number: "" or "s". */
const char *cli_plural(uint64_t count);

/* Says the error, unless it is a closed pipe, and returns its exit status. */
int cli_fail(const struct lg_error *error);
/* The same, but flushes standard output first, and exits. */
_Noreturn void cli_exit(const struct lg_error *error);
/* The same for an error that is worded here. */
_Noreturn void cli_die(enum lg_err code, const char *format, ...) LG_PRINTF(2);
/* Says it with a pointer to --help, and exits with CLI_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) LG_PRINTF(1);

enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_RED, CLI_GREEN, CLI_YELLOW };

/* The escape sequence, or "" if `stream` is no terminal or NO_COLOR is set. CLI_PLAIN ends one. */
const char *cli_style(FILE *stream, enum cli_style style);

/*
 * Shows count, rate and time left, if standard error is a terminal and the work has lasted half a
 * second. Cheap enough to call for every item. `unit` is a plural; `total` is 0 if not known.
 */
void cli_progress(const char *unit, uint64_t done, uint64_t total);
/* Wipes the line. Messages and the end of the program do so themselves. */
void cli_progress_end(void);

/* Standard output, which cli_main flushes at the end. Do not mix it with printf. */
struct lg_output *cli_stdout(void);
/* The same, after a usage error if it is a terminal. */
struct lg_output *cli_stdout_for_frames(void);

/* lg_output_commit and lg_output_flush on standard output. */
void cli_commit(void);
void cli_flush(void);
/* For a unit too large to hold: writes each part at once, and commits after the last. */
void cli_commit_part(bool is_last);
/* Not escaped: pass foreign text through lg_put_escaped. */
void cli_print(const char *format, ...) LG_PRINTF(1);

/* Around the members of one object of JSON Lines on standard output. */
struct lg_json cli_json_begin(void);
void cli_json_end(struct lg_json *json);

/* Opens a file of frames, or "-", such that standard output is flushed before any wait. */
struct lg_input *cli_open_input(const char *path);

/* The operands, or "-" alone if there are none. */
struct cli_words cli_input_paths(struct cli_words operands);

/* False stops the reading. The error is then given the file and byte of the frame. */
typedef bool cli_frame_handler(void *context, const struct lg_input_item *item,
			       struct lg_error *error);

/* Hands over every frame up to the end of the input. */
LG_MUST_USE bool cli_read_input(struct lg_input *input, cli_frame_handler *handle, void *context,
				struct lg_error *error);
/* The same for every file in turn, or for standard input if there are none. */
LG_MUST_USE bool cli_read_frames(struct cli_words paths, cli_frame_handler *handle, void *context,
				 struct lg_error *error);

/* Reads the present line. False stops the reading, and the error is then given file and line. */
typedef bool cli_line_handler(void *context, struct lg_lines *lines, struct lg_error *error);

/* As cli_read_frames, for text whose lines have at most `longest` bytes. */
LG_MUST_USE bool cli_read_lines(struct cli_words paths, size_t longest, cli_line_handler *handle,
				void *context, struct lg_error *error);

/* For cli_main. Names the program in messages, and the command in the pointer to --help. */
void cli_name_program(const char *program, const char *command);
/* For cli_main. Flushes standard output, and returns the status to exit with. */
int cli_finish(int status);
