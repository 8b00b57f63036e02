/* A node's answers, for people or as JSON Lines. All of its text is escaped. */
#pragma once

#include "ledger-ctl/ask.h"

extern bool as_json;

/* Says why, and exits with CLI_REFUSED. */
#define refuse(...) cli_die(LG_EINVALID, __VA_ARGS__)

/* A line of at most a few hundred bytes, to which it adds the newline. */
void print_line(const char *format, ...) LG_PRINTF(1);
/* The same for a line of any length, which it frees. */
void print_built_line(struct lg_buf *line);
void print_json(const json_t *value);

/* Under --json each of these two prints the object as it is. */

/* A line for each member, and for each entry of a list. */
void print_object(json_t *object);
/* One line, with how it stands if the object says so. */
void print_transaction(const json_t *tx);
