/*
 * A UDP socket on a libuv loop, with what uv_udp_t lacks: the local address of each datagram,
 * segmentation and receive offload, and the ICMP errors ("bounces") that our datagrams draw.
 */
#pragma once

#include <uv.h>

#include "wire/endpoint.h"

/* What one send may hold. */
#define LG_UDP_MAX_SEGMENTS 52

struct lg_route {
	struct lg_endpoint local, remote;
};

/* An event may close the socket. */
struct lg_udp_events {
	/* Never empty. */
	void (*received)(void *context, const struct lg_route *route, struct lg_span datagram);
	/* ICMP reported errno `cause` for a datagram of ours, of which `quoted` is the start. */
	void (*bounced)(void *context, const struct lg_endpoint *remote, int cause,
			struct lg_span quoted);
};

struct lg_udp;

/*
 * Binds to `local` and connects to `remote`; one of them may be NULL. The wildcard "::" serves IPv4
 * too, and only that on a machine without IPv6. Fails with NULL and errno.
 */
struct lg_udp *lg_udp_open(uv_loop_t *loop, const struct lg_endpoint *local,
			   const struct lg_endpoint *remote, const struct lg_udp_events *events,
			   void *context);
/* Has it serve an address of the other family too, with the same events. Fails with errno. */
LG_MUST_USE bool lg_udp_add_twin(struct lg_udp *udp, const struct lg_endpoint *local);
/* No event follows. Takes NULL too. */
void lg_udp_close(struct lg_udp *udp);

struct lg_endpoint lg_udp_local(const struct lg_udp *udp);

/*
 * Sends `bytes` as datagrams of `segment` bytes, the last perhaps shorter. What the system refuses
 * is lost, as it might be anywhere on the way.
 */
void lg_udp_send(struct lg_udp *udp, const struct lg_route *route, struct lg_span bytes,
		 size_t segment);
