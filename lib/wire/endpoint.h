/* An IP address and a port, as a plain value that can be compared and hashed. */
#pragma once

#include "base/bytes.h"

#define LG_DEFAULT_PORT 52883

struct lg_endpoint {
	uint8_t ip[16]; /* IPv4 is held mapped, as ::ffff:a.b.c.d */
	uint16_t port;
};

struct lg_endpoint_text {
	char text[56];
};

/* "192.0.2.1:52883" or "[2001:db8::1]:52883". */
struct lg_endpoint_text lg_endpoint_text(const struct lg_endpoint *endpoint);
/* The address alone, without brackets. */
struct lg_endpoint_text lg_endpoint_ip_text(const struct lg_endpoint *endpoint);

/* An IP literal, of which any "%scope" is dropped. Never a name. Leaves the port alone. */
LG_MUST_USE bool lg_endpoint_parse_ip(struct lg_span text, struct lg_endpoint *endpoint);

bool lg_endpoint_equal(const struct lg_endpoint *a, const struct lg_endpoint *b);
bool lg_endpoint_is_ipv4(const struct lg_endpoint *endpoint);
bool lg_endpoint_is_loopback(const struct lg_endpoint *endpoint);
/* Neither loopback, private, link-local, multicast nor wildcard. */
bool lg_endpoint_is_public(const struct lg_endpoint *endpoint);
