/* What the commands of ledger-spork share. */
#pragma once

#include "cli/sporks.h"
#include "dump/spork_json.h"

/* inputs.c: `begin` fills in the stored sporks, the time, and the key if the command takes one. */
extern struct lg_sporks *sporks;
extern int64_t clock_ms;
extern struct lg_p521_signer signer;
void begin(void);

extern const struct cli_option state_options[], data_options[], key_options[];

/* The stored data of the type, or else its empty value. It lasts until the next call. */
struct lg_span present_data(enum lg_spork_type type);
/* Lays the JSON of a file over the present data, or exits. The result lasts. */
const struct lg_buf *read_data(enum lg_spork_type type, const char *path);

/*
 * difference.c: hands `say` each line of what `data` would change, escaped and without its end. It
 * doubts a new mint that looks wrong, as in cli/brakes.h.
 */
void describe_difference(enum lg_spork_type type, struct lg_span data,
			 void (*say)(const char *line));
void say_line(const char *line);

/* keys.c */
extern const struct cli_command keygen_command, change_command, approve_command;
