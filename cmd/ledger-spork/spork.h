/* What the commands of ledger-spork share. They are in inputs.c. */
#pragma once

#include "cli/sporks.h"
#include "ledger-spork/difference.h"

/* `begin` fills these in: the stored sporks, the time, and the key if the command takes one. */
extern struct lg_sporks *sporks;
extern int64_t clock_ms;
extern struct lg_p521_signer signer;
void begin(void);

extern const struct cli_option state_options[], data_options[], key_options[];

/* Lays the JSON of a file over the present data, or exits. The result lasts. */
const struct lg_buf *read_data(enum lg_spork_type type, const char *path);
void say_line(const char *line);

/* keys.c */
extern const struct cli_command keygen_command, change_command, approve_command;
