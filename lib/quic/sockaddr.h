/* Endpoints as the system spells them. */
#pragma once

#include <netinet/in.h>

#include "wire/endpoint.h"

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

/* Under AF_INET6 an IPv4 endpoint stays mapped. AF_INET takes only an IPv4 one. */
struct lg_sockaddr lg_sockaddr_of(const struct lg_endpoint *endpoint, int family);
struct lg_endpoint lg_sockaddr_endpoint(const struct sockaddr *address);
