/* The options of the programs that dial peers. */
#include "cli/peer.h"

#include <stdlib.h>

#define LONGEST_TIMEOUT_MS 3600000

static uint64_t timeout_ms = LG_CLIENT_TIMEOUT_MS;
static bool no_extensions;

const struct cli_option cli_timeout_options[] = {
	{ "timeout-millis", &cli_u64, &timeout_ms, .min = 1, .max = LONGEST_TIMEOUT_MS,
	  .help = "give up on a peer that is silent for so long" },
	{ 0 },
};

const struct cli_option cli_protocol_options[] = {
	{ "no-extensions", &cli_flag, &no_extensions,
	  .help = "offer peers only upstream's protocol, and not ledgerkit/1" },
	{ 0 },
};

uint32_t cli_given_timeout_ms(void)
{
	return cli_given("timeout-millis") ? (uint32_t)timeout_ms : 0;
}

struct lg_client_options cli_client_options(const char *peer)
{
	struct lg_client_options options = { .timeout_ms = (uint32_t)timeout_ms,
					     .no_extensions = no_extensions };
	char *tidy = lg_trimmed(peer);
	struct lg_pinned_host typed;
	struct lg_error error;
	bool parsed = lg_pinned_host_parse(tidy, &typed, &error);

	free(tidy);
	if (!parsed)
		cli_usage_error("%s: %s", peer, error.text);
	options.host = typed.host;
	options.pin = typed.pin;
	return options;
}
