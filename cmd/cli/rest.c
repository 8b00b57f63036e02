/* The options of the programs that call a node's HTTP API. */
#include "cli/rest.h"

static struct lg_http_options given;
static const char *host = LG_REST_DEFAULT_HOST;
static uint16_t port = LG_REST_DEFAULT_PORT;

const struct cli_option cli_rest_credential_options[] = {
	CLI_DATA_OPTION("the node's directory, which holds its token, certificate and port", 0),
	{ "resttoken", &cli_text, &given.token, .placeholder = "TOKEN",
	  .flags = CLI_CONFIG | CLI_SECRET,
	  .help = "the node's token, ahead of $" LG_REST_TOKEN_VARIABLE },
	{ "restcert", &cli_file, &given.certificate, .flags = CLI_CONFIG,
	  .help = "the certificate that the node must show" },
	{ "insecure", &cli_flag, &given.insecure, .help = "take any certificate" },
	{ 0 },
};

const struct cli_option cli_rest_address_options[] = {
	{ "resthost", &cli_text, &host, .letter = 'R', .placeholder = "HOST", .flags = CLI_CONFIG,
	  .help = "the host of the node's HTTP API (" LG_REST_DEFAULT_HOST ")" },
	{ "restport", &cli_port, &port, .letter = 'r', .flags = CLI_CONFIG,
	  .help = "its port (52884)" },
	{ 0 },
};

struct lg_http_options cli_rest_options(const char *url)
{
	struct lg_http_options options = given;

	options.data = cli_shared.data;
	options.url = url;
	if (url != NULL)
		return options;

	/* The data directory's address beats a config's, which the node's flags may override. */
	options.fallback_url = cli_keep(lg_rest_url(host, port));
	if (cli_typed("resthost") || cli_typed("restport"))
		options.url = options.fallback_url;
	return options;
}
