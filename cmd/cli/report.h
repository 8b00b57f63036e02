/* What programs say on standard error, always escaped and after the program's name. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum cli_status {
	CLI_DONE = 0,
	CLI_REFUSED = 1, /* or invalid, or unreachable */
	CLI_USAGE = 2,	 /* or configuration: also a file that is missing, locked or in the way */
	CLI_CUT = 3,
	CLI_CLOSED_PIPE = 141, /* what a shell shows for SIGPIPE */
};

/* One line. Any thread may call it. */
void cli_say(const char *format, ...) LG_PRINTF(1);
/* The same after "warning: ". */
void cli_warn(const char *format, ...) LG_PRINTF(1);

/* Says the error, unless it is a closed pipe, and returns its exit status. */
int cli_fail(const struct lg_error *error);
/* The same, but flushes standard output first, and exits. */
_Noreturn void cli_exit(const struct lg_error *error);
/* Says it with a pointer to --help, and exits with CLI_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) LG_PRINTF(1);

enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_DIM, CLI_RED, CLI_GREEN, CLI_YELLOW };

/* The escape sequence, or "" if `stream` is no terminal or NO_COLOR is set. CLI_PLAIN ends one. */
const char *cli_style(FILE *stream, enum cli_style style);

/*
 * Shows count, rate and time left, if standard error is a terminal and the work has lasted half a
 * second. Cheap enough to call for every item. `unit` is a plural; `total` is 0 if not known.
 */
void cli_progress(const char *unit, uint64_t done, uint64_t total);
/* Wipes the line. Messages and the end of the program do so themselves. */
void cli_progress_end(void);
