/* The public key of a feed, or of the key that vouches for one, as an option's value. */
#pragma once

#include "cli/cli.h"
#include "feed/key.h"

/* Takes hex of either case, with or without "ed25519:" or "ed448:". The error gives the cause. */
LG_MUST_USE bool cli_parse_feed_key(const char *text, struct lg_feed_key *key,
				    struct lg_error *error);

extern const struct cli_type cli_feed_key; /* struct lg_feed_key */
