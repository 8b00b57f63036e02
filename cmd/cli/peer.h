/* What the programs that dial peers share. */
#pragma once

#include "cli/cli.h"
#include "client/client.h"

/* A busy node holds frames back for a while, so it is given this many times the timeout. */
#define CLI_STALL_FACTOR 8

/* --timeout-millis, and --no-extensions for a program that may pass for one of upstream's. */
extern const struct cli_option cli_timeout_options[], cli_protocol_options[];

/* The value of --timeout-millis if it was given, and otherwise 0. */
uint32_t cli_given_timeout_ms(void);

/* All but events and context, for the peer as it was typed: [KEY@]HOST[:PORT], or it exits. */
struct lg_client_options cli_client_options(const char *peer);
