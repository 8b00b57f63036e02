/*
 * Who a peer is. Limits and scores are kept for its id: an IPv4 address, an IPv6 /64, or a port on
 * loopback. Gossip goes by its name, which adds the node key, since several nodes can share an id.
 */
#pragma once

#include "wire/endpoint.h"
#include "wire/node_key.h"

/* Plain bytes, with all that does not count zeroed, so it can be a table's key. */
struct lg_peer_id {
	struct lg_endpoint masked;
};

/* Likewise. The key is zeros if none was proved, so all such nodes of an id are one peer. */
struct lg_peer_name {
	struct lg_peer_id id;
	struct lg_key key;
};

struct lg_peer_id lg_peer_id_of(const struct lg_endpoint *remote);
/* The /48 around an IPv6 peer, and otherwise the id itself. */
struct lg_peer_id lg_peer_site(const struct lg_peer_id *id);

/* "192.0.2.1", "20010db800000001/64" or "127.0.0.1:53001". */
struct lg_endpoint_text lg_peer_id_text(const struct lg_peer_id *id);

static inline bool lg_peer_id_equal(const struct lg_peer_id *a, const struct lg_peer_id *b)
{
	return lg_endpoint_equal(&a->masked, &b->masked);
}
