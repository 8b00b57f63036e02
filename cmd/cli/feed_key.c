/* A feed's public key as an option. */
#include "cli/feed_key.h"

bool cli_parse_feed_key(const char *text, struct lg_feed_key *key, struct lg_error *error)
{
	return lg_feed_key_parse(text, key) ||
	       lg_fail(error, LG_ECONFIG,
		       "must be a public key as ledger-keygen prints it, or ed448: and 114 hex digits");
}

static bool parse_option(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return cli_parse_feed_key(text, option->value, error);
}

const struct cli_type cli_feed_key = { "KEY", .parse = parse_option };
