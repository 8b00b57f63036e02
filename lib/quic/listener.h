/*
 * The listening side before a connection exists. It finds each datagram's connection by its id,
 * and answers all other datagrams without keeping state: with a Retry, a list of versions or a
 * stateless reset. So a forged source address costs no memory.
 */
#pragma once

#include "quic/compat.h"
#include "quic/udp.h"

/* Upstream cannot read back its own Retry token for a longer id over IPv6. */
#define LG_QUIC_ID_SIZE 16
/*
 * Every path carries this. ngtcp2 could find a larger size, but would not notice the path shrinking
 * later, and the connection would then stall while it looks alive.
 */
#define LG_QUIC_PACKET_SIZE NGTCP2_MAX_UDP_PAYLOAD_SIZE
#define LG_QUIC_SECRET_SIZE 32
#define LG_QUIC_LONG_HEADER_BIT 0x80

ngtcp2_cid lg_quic_random_id(void);
/* The token with which a restarted endpoint proves that the connection with this id is gone. */
LG_MUST_USE bool lg_quic_reset_token(const uint8_t secret[LG_QUIC_SECRET_SIZE],
				     const ngtcp2_cid *id, uint8_t *token);

struct lg_listener;

/* Borrows both. It only sends on the socket: the caller reads it. */
struct lg_listener *lg_listener_new(struct lg_udp *udp,
				    const uint8_t reset_secret[LG_QUIC_SECRET_SIZE]);
/* Takes NULL too. */
void lg_listener_free(struct lg_listener *listener);

/* The ids are LG_QUIC_ID_SIZE bytes long. */
void lg_listener_add_id(struct lg_listener *listener, const ngtcp2_cid *id, void *conn);
void lg_listener_remove_id(struct lg_listener *listener, const ngtcp2_cid *id);

/* An Initial packet whose Retry token proves its source address. It points into the datagram. */
struct lg_first_packet {
	struct lg_route route;
	ngtcp2_pkt_hd header;
	ngtcp2_cid original_id; /* to which the peer wrote before the Retry */
};

/* With neither `conn` nor `is_first`, the datagram has been answered or dropped. */
struct lg_listener_result {
	void *conn;    /* as given to lg_listener_add_id */
	bool is_first; /* the caller accepts `first`, or refuses it */
	struct lg_first_packet first;
};

/* The datagram must not be empty. `now_ms` limits the rate of answers. */
struct lg_listener_result lg_listener_read(struct lg_listener *listener,
					   const struct lg_route *route, struct lg_span datagram,
					   uint64_t now_ms);
void lg_listener_refuse(struct lg_listener *listener, const struct lg_first_packet *first,
			const char *reason);
