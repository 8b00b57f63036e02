/*
 * The brakes on payments that look wrong. A command checks all that it is about to sign or send,
 * which gives a warning for each doubt, and then calls cli_settle_doubts.
 */
#pragma once

#include "cli/cli.h"
#include "wire/address.h"

/* --strict. */
extern const struct cli_option cli_brake_options[];
bool cli_is_strict(void);
/* Whether someone at a terminal sees the warnings, and can be asked. */
bool cli_is_attended(void);
/* Whether a doubt could stop the program: one of those two holds. */
bool cli_can_stop(void);

/* A warning that counts as a doubt. */
void cli_doubt(const char *format, ...) LG_PRINTF(1);

/*
 * If no doubt could stop the program, keeps their warnings until cli_release_warnings. A script
 * that reads both streams as one then still finds its lines where they have always been.
 */
void cli_hold_warnings(void);
void cli_release_warnings(void);

/* Each of these is true if it had a doubt. */

/* About an account that no key file can open. */
bool cli_check_recipient(const struct lg_address *recipient);
/* `asked` is the fee that the policy or the node is known to require, which is never doubted. */
bool cli_check_fee(int64_t amount, int64_t fee, int64_t asked);
/* The same rule, without a warning. */
bool cli_fee_is_excessive(int64_t amount, int64_t fee, int64_t asked);

/* After this many in a batch, no more are looked for. */
#define CLI_MAX_DOUBTS 20

/* Whether there were any since the doubts were last settled. */
bool cli_has_doubts(void);

/*
 * If there were doubts since the last call: refuses under --strict, asks on a terminal, and
 * otherwise goes on. A refusal exits with `consequence`, such as "nothing was signed".
 */
void cli_settle_doubts(const char *consequence);
/* The same, but a refusal is an error. It may run on another thread while nothing is checked. */
LG_MUST_USE bool cli_pass_doubts(const char *consequence, struct lg_error *error);
