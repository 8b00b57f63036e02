/* A node's HTTP API, as ledgerkit-api(5) describes it. */
#pragma once

#include "base/error.h"
#include "node/node.h"

struct lg_api;
struct lg_index;

/* The texts are borrowed for the API's life, and all but `host` may be NULL. */
struct lg_api_options {
	const char *host;
	uint16_t port;		       /* 0 takes any, which the data directory then names */
	const char *token;	       /* ahead of the environment's */
	const char *certificate, *key; /* PEM files */
	/* Where /health and /metrics are served without token or TLS. Port 0 is nowhere. */
	const char *open_host;
	uint16_t open_port;
	uint64_t requests_per_second; /* on each port */
	uint64_t heartbeat_ms;	      /* the driver's, by which silence is judged */
};

struct lg_api_options lg_api_defaults(void);

/* Whether the token, the certificate and the hosts would do. Takes no port. */
LG_MUST_USE bool lg_api_check(const struct lg_api_options *options, struct lg_error *error);

/* Checks the same and takes the ports, but writes and answers nothing. NULL on failure. */
struct lg_api *lg_api_open(const struct lg_api_options *options, struct lg_error *error);

/*
 * Starts to answer, and leaves token, certificate and URL in `data`, which must exist. Call it
 * before lg_node_run. `index` is NULL for a node without a ledger.
 */
LG_MUST_USE bool lg_api_start(struct lg_api *api, struct lg_node *node, struct lg_index *index,
			      const char *data, struct lg_error *error);

/* "https://HOST:PORT". */
const char *lg_api_url(const struct lg_api *api);

/* After lg_node_run, and before node, ledger and index are freed. Takes NULL too. */
void lg_api_close(struct lg_api *api);
