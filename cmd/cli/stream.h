/* Standard output, and the input files that a command line names. These exit if output fails. */
#pragma once

#include "cli/option.h"
#include "os/input.h"
#include "os/lines.h"
#include "os/output.h"

/* Standard output, which cli_main flushes at the end. Do not mix it with printf. */
struct lg_output *cli_stdout(void);
/* The same, after a usage error if it is a terminal. */
struct lg_output *cli_stdout_for_frames(void);

/* lg_output_commit and lg_output_flush on standard output. */
void cli_commit(void);
void cli_flush(void);
/* Not escaped: pass foreign text through lg_put_escaped. */
void cli_print(const char *format, ...) LG_PRINTF(1);

/* Opens a file of frames, or "-", such that standard output is flushed before any wait. */
struct lg_input *cli_open_input(const char *path);
/* The same for text, whose lines have at most `longest` bytes. */
struct lg_lines *cli_open_lines(const char *path, size_t longest);

/* The operands, or "-" alone if there are none. */
struct cli_words cli_input_paths(struct cli_words operands);

/* False stops the reading. The error is then given the file and byte of the frame. */
typedef bool cli_frame_handler(void *context, const struct lg_input_item *item,
			       struct lg_error *error);

/* Hands over every frame of every file in turn, or of standard input if there are none. */
LG_MUST_USE bool cli_read_frames(struct cli_words paths, cli_frame_handler *handle, void *context,
				 struct lg_error *error);
