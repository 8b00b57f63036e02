#include "wire/endpoint.h"

#include <arpa/inet.h>
#include <stdio.h>

#define IPV4_OFFSET 12
#define LONGEST_LITERAL 64

struct prefix {
	uint8_t ip[16];
	uint8_t bits;
};

#define IPV4_PREFIX(first, second, bits)                                                           \
	{                                                                                          \
		{ [10] = 0xff, 0xff, (first), (second) }, 96 + (bits)                              \
	}

static const struct prefix ipv4 = IPV4_PREFIX(0, 0, 0);
static const struct prefix loopback[] = { IPV4_PREFIX(127, 0, 8), { { [15] = 1 }, 128 } };
static const struct prefix not_routed[] = {
	IPV4_PREFIX(0, 0, 8),	   /* wildcard */
	IPV4_PREFIX(10, 0, 8),	   /* private */
	IPV4_PREFIX(172, 16, 12),  /* private */
	IPV4_PREFIX(192, 168, 16), /* private */
	IPV4_PREFIX(100, 64, 10),  /* private to a carrier */
	IPV4_PREFIX(169, 254, 16), /* link-local */
	IPV4_PREFIX(224, 0, 3),	   /* multicast, reserved and broadcast */
	{ { 0 }, 128 },		   /* wildcard */
	{ { 0xfc }, 7 },	   /* private */
	{ { 0xfe, 0x80 }, 9 },	   /* link-local and site-local */
	{ { 0xff }, 8 },	   /* multicast */
};

static bool is_within(const struct lg_endpoint *endpoint, const struct prefix *prefixes,
		      size_t count)
{
	for (const struct prefix *prefix = prefixes; prefix < prefixes + count; prefix++) {
		size_t whole = prefix->bits / 8u;
		size_t odd_bits = prefix->bits % 8u;

		if (memcmp(endpoint->ip, prefix->ip, whole) == 0 &&
		    (odd_bits == 0 ||
		     (endpoint->ip[whole] ^ prefix->ip[whole]) >> (8 - odd_bits) == 0))
			return true;
	}
	return false;
}

bool lg_endpoint_equal(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	return memcmp(a->ip, b->ip, sizeof a->ip) == 0 && a->port == b->port;
}

bool lg_endpoint_is_ipv4(const struct lg_endpoint *endpoint)
{
	return is_within(endpoint, &ipv4, 1);
}

bool lg_endpoint_is_loopback(const struct lg_endpoint *endpoint)
{
	return is_within(endpoint, loopback, LG_COUNT(loopback));
}

bool lg_endpoint_is_public(const struct lg_endpoint *endpoint)
{
	return !lg_endpoint_is_loopback(endpoint) &&
	       !is_within(endpoint, not_routed, LG_COUNT(not_routed));
}

struct lg_endpoint_text lg_endpoint_ip_text(const struct lg_endpoint *endpoint)
{
	struct lg_endpoint_text out;

	if (lg_endpoint_is_ipv4(endpoint))
		inet_ntop(AF_INET, endpoint->ip + IPV4_OFFSET, out.text, sizeof out.text);
	else
		inet_ntop(AF_INET6, endpoint->ip, out.text, sizeof out.text);
	return out;
}

struct lg_endpoint_text lg_endpoint_text(const struct lg_endpoint *endpoint)
{
	struct lg_endpoint_text out;

	snprintf(out.text, sizeof out.text, lg_endpoint_is_ipv4(endpoint) ? "%s:%u" : "[%s]:%u",
		 lg_endpoint_ip_text(endpoint).text, endpoint->port);
	return out;
}

bool lg_endpoint_parse_ip(struct lg_span text, struct lg_endpoint *endpoint)
{
	char literal[LONGEST_LITERAL + 1] = { 0 };

	if (text.len == 0 || text.len > LONGEST_LITERAL)
		return false;
	memcpy(literal, text.p, text.len);
	memcpy(endpoint->ip, ipv4.ip, sizeof endpoint->ip);
	if (inet_pton(AF_INET, literal, endpoint->ip + IPV4_OFFSET) == 1)
		return true;
	literal[strcspn(literal, "%")] = '\0';
	return inet_pton(AF_INET6, literal, endpoint->ip) == 1;
}
