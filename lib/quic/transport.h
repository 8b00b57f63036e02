/*
 * One QUIC connection as the protocol sees it: ngtcp2 with its TLS session and its two streams.
 * The caller hands it datagrams and the passing of time, and asks it to send. It raises no events
 * and keeps no timer: after each call, the caller looks at what has changed.
 */
#pragma once

#include "quic/listener.h"
#include "quic/quic.h"
#include "quic/tls.h"

/* Whether a connection has ended, and why. Zeroed, it has not. */
struct lg_quic_end {
	bool has_ended;
	enum lg_quic_cause cause;
	char why[200];
};

/* Only the first end of a connection is recorded. */
void lg_quic_end_set(struct lg_quic_end *end, enum lg_quic_cause cause, const char *format, ...)
	LG_PRINTF(3);

/* What the connections of one endpoint have in common. */
struct lg_transport_config {
	struct lg_quic_options options;
	struct lg_tls tls;
	uint8_t reset_secret[LG_QUIC_SECRET_SIZE];
};

/* All borrowed, for as long as the transport lives. */
struct lg_transport_setup {
	const struct lg_transport_config *config;
	struct lg_udp *udp;
	struct lg_quic_end *end; /* any call may set it */
	void *context;		 /* what lg_listener_read reports for this connection's datagrams */
};

struct lg_transport;

/* Both fail with NULL, and set the end. */
struct lg_transport *lg_transport_dial(struct lg_transport_setup setup,
				       const struct lg_endpoint *peer, uint64_t timeout_ns);
/* The caller then passes the first datagram to lg_transport_read. */
struct lg_transport *lg_transport_accept(struct lg_transport_setup setup,
					 struct lg_listener *listener,
					 const struct lg_first_packet *first);
/* Tells the peer nothing. Takes NULL too. */
void lg_transport_free(struct lg_transport *transport);

/* The calls from here to lg_transport_close are for a connection that has not ended. */

void lg_transport_read(struct lg_transport *transport, const struct lg_route *route,
		       struct lg_span datagram);
/* A datagram that began with `quoted` met a closed port. Ends the connection if it was its own. */
void lg_transport_port_closed(struct lg_transport *transport, struct lg_span quoted);

bool lg_transport_is_handshaking(const struct lg_transport *transport);
/* Call once, after the handshake. Returns the protocol agreed on, or NULL and sets the end. */
const char *lg_transport_open(struct lg_transport *transport);

/* When lg_transport_expire is next due, on the clock of uv_hrtime. */
uint64_t lg_transport_expiry_ns(const struct lg_transport *transport);
void lg_transport_expire(struct lg_transport *transport, uint64_t now_ns);

/*
 * Sends one burst, and takes bytes for the main stream from `next` as there is room. `next` gives
 * one share of a blob, or NULL, and may close the connection. True if there may be more to send.
 */
bool lg_transport_send(struct lg_transport *transport, struct lg_blob *(*next)(void *context));

/* Tells the peer `reason`. The caller sets the end. */
void lg_transport_close(struct lg_transport *transport, const char *reason);

/* The main stream's bytes that are not yet consumed. Valid until the next read or consume. */
struct lg_span lg_transport_unread(const struct lg_transport *transport);
/* The peer may send only as much more as is consumed, so at most one window is ever unread. */
void lg_transport_consume(struct lg_transport *transport, size_t len);
/* The peer has ended the main stream, in either direction, and nothing of it is unread. */
bool lg_transport_is_drained(const struct lg_transport *transport);

struct lg_endpoint lg_transport_local(const struct lg_transport *transport);
uint64_t lg_transport_rtt_us(const struct lg_transport *transport);
/* Once it is open. */
struct lg_binding lg_transport_binding(const struct lg_transport *transport);
