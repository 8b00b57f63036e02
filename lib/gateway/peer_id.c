#include "gateway/peer_id.h"

#include <stdio.h>

#define HOST_PREFIX_BYTES 8
#define SITE_PREFIX_BYTES 6

static bool is_remote_ipv6(const struct lg_endpoint *endpoint)
{
	return !lg_endpoint_is_ipv4(endpoint) && !lg_endpoint_is_loopback(endpoint);
}

static struct lg_peer_id keep_prefix(struct lg_endpoint endpoint, size_t bytes)
{
	if (is_remote_ipv6(&endpoint))
		memset(endpoint.ip + bytes, 0, sizeof endpoint.ip - bytes);
	if (!lg_endpoint_is_loopback(&endpoint))
		endpoint.port = 0;
	return (struct lg_peer_id){ endpoint };
}

struct lg_peer_id lg_peer_id_of(const struct lg_endpoint *remote)
{
	return keep_prefix(*remote, HOST_PREFIX_BYTES);
}

struct lg_peer_id lg_peer_site(const struct lg_peer_id *id)
{
	return keep_prefix(id->masked, SITE_PREFIX_BYTES);
}

struct lg_endpoint_text lg_peer_id_text(const struct lg_peer_id *id)
{
	struct lg_endpoint_text out;

	if (lg_endpoint_is_loopback(&id->masked))
		return lg_endpoint_text(&id->masked);
	if (lg_endpoint_is_ipv4(&id->masked))
		return lg_endpoint_ip_text(&id->masked);
	snprintf(out.text, sizeof out.text, "%016" PRIx64 "/64",
		 lg_load_be(id->masked.ip, HOST_PREFIX_BYTES));
	return out;
}
