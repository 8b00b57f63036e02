/*
 * Where a peer is, in three forms: a host as people type it, the endpoints that its name resolves
 * to, and an endpoint as the system's socket calls take it.
 */
#pragma once

#include <netinet/in.h>
#include <uv.h>

#include "base/error.h"
#include "wire/endpoint.h"
#include "wire/node_key.h"

#define LG_HOST_NAME_MAX 253
#define LG_HOST_MAX_ADDRESSES 4

/* A plain value, zero-padded so that it can be compared as bytes. */
struct lg_host {
	char name[LG_HOST_NAME_MAX + 1]; /* in lower case; or an IP literal, without brackets */
	uint16_t port;
};

/*
 * Takes "name", "name:port", "192.0.2.1:port", "[::1]:port", "[::1]" and "::1", with white space
 * around them. Fails with LG_ECONFIG and the cause, which does not repeat the text.
 */
LG_MUST_USE bool lg_host_parse(const char *text, uint16_t default_port, struct lg_host *host,
			       struct lg_error *error);

/* A host, and the node key that it must prove. */
struct lg_pinned_host {
	struct lg_host host;
	struct lg_key pin; /* zeros if any key or none will do */
};

/* A node key as people type it. Fails as above. */
LG_MUST_USE bool lg_node_key_parse(const char *text, struct lg_key *key, struct lg_error *error);
/* A host as above, with or without "KEY@" in front. */
LG_MUST_USE bool lg_pinned_host_parse(const char *text, struct lg_pinned_host *peer,
				      struct lg_error *error);

struct lg_host lg_host_of(const struct lg_endpoint *endpoint);
/* False if the host is a name. */
LG_MUST_USE bool lg_host_literal(const struct lg_host *host, struct lg_endpoint *endpoint);

/* "node.example:52883" or "[::1]:52883". */
struct lg_host_text {
	char text[LG_HOST_NAME_MAX + sizeof "[]:65535"];
};
struct lg_host_text lg_host_text(const struct lg_host *host);

struct lg_addresses {
	struct lg_endpoint items[LG_HOST_MAX_ADDRESSES];
	size_t count;
};

/*
 * The addresses that need no look-up: a literal's own, and for "localhost" 127.0.0.1 and, if the
 * machine has it, ::1. None for any other name.
 */
struct lg_addresses lg_host_addresses(const struct lg_host *host);
/* Those addresses, or else the first that a blocking look-up finds. Fails with LG_ECONFIG. */
LG_MUST_USE bool lg_host_resolve_now(const struct lg_host *host, struct lg_addresses *local,
				     struct lg_error *error);
/*
 * Both steps for where to listen, given as an option's `text` and a port of its own. The text may
 * only repeat that port, or the default. Errors name the option.
 */
LG_MUST_USE bool lg_host_resolve_option(const char *option, const char *text, uint16_t port,
					uint16_t default_port, struct lg_host *host,
					struct lg_addresses *local, struct lg_error *error);

/* `why` is the resolver's complaint if there is no address. */
typedef void lg_lookup_done(void *context, const struct lg_addresses *found, const char *why);

/* Calls `done` once, from the loop, and then frees itself. NULL if it cannot be started. */
struct lg_name_lookup *lg_lookup_start(uv_loop_t *loop, const struct lg_host *host,
				       lg_lookup_done *done, void *context);
/* `done` will not be called. */
void lg_lookup_cancel(struct lg_name_lookup *lookup);

struct lg_sockaddr {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t len;
};

/* AF_INET or AF_INET6. */
int lg_endpoint_family(const struct lg_endpoint *endpoint);
bool lg_endpoint_is_wildcard(const struct lg_endpoint *endpoint);
/*
 * Whether an address may be told to, or taken from, a peer at `other_side`. A private address means
 * nothing outside its network, nor a loopback one outside its machine.
 */
bool lg_endpoint_is_meaningful(const struct lg_endpoint *address,
			       const struct lg_endpoint *other_side);

/* Under AF_INET6 an IPv4 endpoint stays mapped. AF_INET takes only an IPv4 one. */
struct lg_sockaddr lg_sockaddr_of(const struct lg_endpoint *endpoint, int family);
struct lg_endpoint lg_sockaddr_endpoint(const struct sockaddr *address);
