/* What the programs that handle sporks share: the board's keys. */
#pragma once

#include "cli/cli.h"
#include "conf/key_file.h"
#include "spork/rules.h"

/* Adds to a struct lg_board_keys the keys of a list with commas. It may be repeated. */
extern const struct cli_type cli_board_keys;
/* Exits with a usage error unless the option has given enough keys for a board. */
void cli_need_board(const char *option, const struct lg_board_keys *keys);

extern const struct lg_key_kind cli_board_key_kind;
/* A random key that is not yet stored, for lg_secret_free. */
struct lg_key_file *cli_new_board_key(const char *path);
/* It borrows the file's secret. */
struct lg_p521_signer cli_board_signer(const struct lg_key_file *file);
