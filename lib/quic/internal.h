/*
 * For lib/quic alone. Packets, timers and the owner's calls only change a connection's state and
 * make it due; its turn, in turn.c, then raises the events, sends, and sets the timer.
 */
#pragma once

#include "base/bucket.h"
#include "base/map.h"
#include "quic/quic.h"
#include "quic/side.h"
#include "quic/sockaddr.h"
#include "quic/tls.h"
#include "quic/udp.h"

/* Upstream cannot read back its own Retry token for a longer one over IPv6. */
#define LG_QUIC_ID_SIZE 16
/*
 * Every path carries this. ngtcp2 could find a larger size, but would not notice the path shrinking
 * later, and the connection would then stall while it looks alive.
 */
#define LG_QUIC_PACKET_SIZE NGTCP2_MAX_UDP_PAYLOAD_SIZE
#define LG_QUIC_SECRET_SIZE 32
#define LG_QUIC_LONG_HEADER_BIT 0x80

#define LG_QUIC_MAIN_STREAM 0
#define LG_QUIC_SIDE_STREAM 4

struct lg_quic_id {
	uint8_t bytes[LG_QUIC_ID_SIZE];
};

struct lg_quic {
	uv_loop_t *loop;
	struct lg_quic_options options;
	struct lg_tls tls;
	uint8_t reset_secret[LG_QUIC_SECRET_SIZE];

	struct lg_list conns;
	struct lg_list due; /* the connections that wait for a turn */
	uv_idle_t turns;    /* runs while any does */
	bool is_freed;

	struct lg_udp *listener;
	struct lg_map conn_by_id;
	uint8_t token_secret[LG_QUIC_SECRET_SIZE];
	struct lg_bucket stateless_replies;
};

struct lg_quic_stream {
	int64_t id;
	bool is_writable;
	struct lg_quic_outbox outbox;
};

struct lg_quic_dial {
	struct lg_name_lookup *lookup;
	struct lg_addresses addresses;
	size_t tried;
	uint64_t deadline_ns;
};

/* Times are those of uv_hrtime. */
struct lg_quic_conn {
	struct lg_quic *quic;
	void *owner;
	struct lg_list_node in_conns, in_due;
	bool is_due;
	uv_timer_t timer;

	bool is_incoming;
	struct lg_quic_dial dial;
	struct lg_quic_id *ids; /* under which the listener finds it */
	size_t id_count, id_capacity;

	/* A dial makes these anew for each address. */
	struct lg_udp *udp; /* the listener's, if it is incoming */
	struct lg_endpoint peer;
	ngtcp2_conn *transport;
	gnutls_session_t tls;
	ngtcp2_crypto_conn_ref tls_ref;

	const char *protocol; /* set once the owner knows of it as open */
	uint64_t heard_ns, wake_ns;

	struct lg_quic_stream main, side;
	bool owner_has_more;
	struct lg_side_reader side_reader;
	struct lg_buf inbox;
	size_t inbox_consumed;
	bool is_paused;
	bool peer_ended_stream, peer_restarted;

	bool has_ended;
	enum lg_quic_cause cause;
	char why[200];
};

/* The route in ngtcp2's form. It points into itself, so it cannot be copied. */
static inline void lg_quic_path_init(ngtcp2_path_storage *path, const struct lg_route *route)
{
	struct lg_sockaddr local = lg_sockaddr_of(&route->local, AF_INET6);
	struct lg_sockaddr remote = lg_sockaddr_of(&route->remote, AF_INET6);

	ngtcp2_path_storage_init(path, &local.any, local.len, &remote.any, remote.len, NULL);
}

static inline struct lg_route lg_quic_route_of(const ngtcp2_path *path)
{
	return (struct lg_route){ lg_sockaddr_endpoint(path->local.addr),
				  lg_sockaddr_endpoint(path->remote.addr) };
}

/* conn.c */

struct lg_quic_conn *lg_quic_conn_new(struct lg_quic *quic);
void lg_quic_conn_free(struct lg_quic_conn *conn);
/* Tells the peer nothing. The first end of a connection is the one that counts. */
void lg_quic_conn_end(struct lg_quic_conn *conn, enum lg_quic_cause cause, const char *format, ...)
	LG_PRINTF(3);
/* Tells the peer `reason`, and the owner `why`. */
void lg_quic_conn_hang_up(struct lg_quic_conn *conn, const char *reason, enum lg_quic_cause cause,
			  const char *why);
/* Ends it for an error of ngtcp2's, and tells the peer if that is due. */
void lg_quic_conn_fail(struct lg_quic_conn *conn, int library_error);
/* Ends it because TLS agreed on no protocol name. */
void lg_quic_conn_lack_protocol(struct lg_quic_conn *conn);
void lg_quic_conn_read(struct lg_quic_conn *conn, const struct lg_route *route,
		       struct lg_span datagram);
/* Ends it if the bounce proves that the peer's socket is gone. */
void lg_quic_conn_bounced(struct lg_quic_conn *conn, int cause, struct lg_span quoted);

/* transport.c */

ngtcp2_cid lg_quic_random_id(void);
/* Each ends the connection if it fails. `initial` carries a good Retry token. */
void lg_quic_transport_dial(struct lg_quic_conn *conn, uint64_t patience_ns);
void lg_quic_transport_accept(struct lg_quic_conn *conn, const struct lg_route *route,
			      const ngtcp2_pkt_hd *initial, const ngtcp2_cid *original_id);
void lg_quic_transport_free(struct lg_quic_conn *conn);
bool lg_quic_reset_token(const struct lg_quic *quic, const ngtcp2_cid *id, uint8_t *token);

/* send.c */

/* True if it stopped only to let others have their turn. */
bool lg_quic_send(struct lg_quic_conn *conn);
void lg_quic_send_close(struct lg_quic_conn *conn, const ngtcp2_ccerr *close);

/* turn.c */

void lg_quic_make_due(struct lg_quic_conn *conn);

/* dial.c */

/* Revives a dial that has ended, if another address is worth trying. */
bool lg_quic_dial_again(struct lg_quic_conn *conn);

/* listen.c */

void lg_quic_add_id(struct lg_quic_conn *conn, const ngtcp2_cid *id);
void lg_quic_remove_id(struct lg_quic_conn *conn, const uint8_t id[LG_QUIC_ID_SIZE]);

/* admit.c */

/* NULL if `peer` may start a handshake, which may have ended an older one; else why not. */
const char *lg_quic_admit(struct lg_quic *quic, const struct lg_endpoint *peer);
