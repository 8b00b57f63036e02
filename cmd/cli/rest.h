/* The options with which a program finds a node's HTTP API, and proves itself to it. */
#pragma once

#include "cli/cli.h"
#include "client/http.h"

/* --data, --resttoken, --restcert and --insecure. */
extern const struct cli_option cli_rest_credential_options[];
/* -R and -r. */
extern const struct cli_option cli_rest_address_options[];

/* For lg_http_new. With a NULL `url`, the options and the data directory locate the node. */
struct lg_http_options cli_rest_options(const char *url);
