#include "quic/sockaddr.h"

#define IPV4_OFFSET 12

int lg_endpoint_family(const struct lg_endpoint *endpoint)
{
	return lg_endpoint_is_ipv4(endpoint) ? AF_INET : AF_INET6;
}

bool lg_endpoint_is_wildcard(const struct lg_endpoint *endpoint)
{
	size_t start = lg_endpoint_is_ipv4(endpoint) ? IPV4_OFFSET : 0;

	return lg_span_is_zero(lg_span_after(LG_SPAN_OF(endpoint->ip), start));
}

struct lg_sockaddr lg_sockaddr_of(const struct lg_endpoint *endpoint, int family)
{
	struct lg_sockaddr out;

	memset(&out, 0, sizeof out);
	out.any.sa_family = (sa_family_t)family;
	if (family == AF_INET) {
		out.v4.sin_port = htons(endpoint->port);
		memcpy(&out.v4.sin_addr, endpoint->ip + IPV4_OFFSET, sizeof out.v4.sin_addr);
		out.len = sizeof out.v4;
	} else {
		out.v6.sin6_port = htons(endpoint->port);
		memcpy(&out.v6.sin6_addr, endpoint->ip, sizeof out.v6.sin6_addr);
		out.len = sizeof out.v6;
	}
	return out;
}

struct lg_endpoint lg_sockaddr_endpoint(const struct sockaddr *address)
{
	struct lg_endpoint out = { .ip = { [10] = 0xff, 0xff } };

	if (address->sa_family == AF_INET) {
		const struct sockaddr_in *v4 = (const void *)address;

		memcpy(out.ip + IPV4_OFFSET, &v4->sin_addr, sizeof v4->sin_addr);
		out.port = ntohs(v4->sin_port);
	} else {
		const struct sockaddr_in6 *v6 = (const void *)address;

		memcpy(out.ip, &v6->sin6_addr, sizeof out.ip);
		out.port = ntohs(v6->sin6_port);
	}
	return out;
}
