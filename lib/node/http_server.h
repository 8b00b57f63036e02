/*
 * An HTTP server that its clients cannot hold up or grow. One thread moves the bytes of every
 * connection; a route that may wait runs on a thread of its own.
 */
#pragma once

#include "base/error.h"
#include "node/http_route.h"
#include "wire/endpoint.h"

/* A socket for a server, or -1: with LG_ELOCKED if the port is in use, and else LG_ECONFIG. */
int lg_http_listen(struct lg_endpoint *address, struct lg_error *error);

/* All that it points to is borrowed for the server's life. */
struct lg_http_setup {
	int listener;		       /* from lg_http_listen, and still the caller's to close */
	const char *certificate, *key; /* PEM, or NULL for plain HTTP */
	const char *token;	       /* NULL serves everyone */
	const struct lg_http_route *const
		*tables; /* ends with NULL, and each table with a NULL path */
	void *context;	 /* for the handlers */
	size_t max_connections;
	uint64_t requests_per_second;
};

struct lg_http_server;

/* NULL on failure. */
struct lg_http_server *lg_http_server_start(const struct lg_http_setup *setup,
					    struct lg_error *error);
/* Waits for running handlers, and briefly for their replies to leave. Takes NULL too. */
void lg_http_server_stop(struct lg_http_server *server);
