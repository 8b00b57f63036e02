/* The listening socket: finds each datagram's connection, and answers strangers without state. */
#include <errno.h>
#include <sodium.h>

#include "base/memory.h"
#include "quic/internal.h"

#define RETRY_TOKEN_LIFE (30 * NGTCP2_SECONDS)
/* Shorter than what provoked it, so that two listeners cannot reset each other for ever. */
#define LONGEST_RESET 42
#define SHORTEST_RESET (NGTCP2_MIN_STATELESS_RESET_RANDLEN + NGTCP2_STATELESS_RESET_TOKENLEN)

static const struct lg_rate stateless_reply_rate = { .capacity = 1000, .per_second = 1000 };

/* A datagram that belongs to no connection, and room for the answer. */
struct stranger {
	struct lg_quic *quic;
	const struct lg_route *route;
	struct lg_span datagram;
	uint8_t reply[LG_QUIC_PACKET_SIZE];
};

void lg_quic_add_id(struct lg_quic_conn *conn, const ngtcp2_cid *id)
{
	struct lg_quic_conn **entry = lg_map_put(&conn->quic->conn_by_id, id->data);

	*entry = conn;
	LG_GROW(conn->ids, conn->id_capacity, conn->id_count + 1);
	memcpy(&conn->ids[conn->id_count++], id->data, LG_QUIC_ID_SIZE);
}

void lg_quic_remove_id(struct lg_quic_conn *conn, const uint8_t id[LG_QUIC_ID_SIZE])
{
	for (size_t i = 0; i < conn->id_count; i++) {
		if (memcmp(&conn->ids[i], id, LG_QUIC_ID_SIZE) == 0) {
			lg_map_remove(&conn->quic->conn_by_id, id);
			conn->ids[i] = conn->ids[--conn->id_count];
			return;
		}
	}
}

static void send_reply(struct stranger *stranger, ngtcp2_ssize len)
{
	if (len > 0)
		lg_udp_send(stranger->quic->listener, stranger->route,
			    (struct lg_span){ stranger->reply, (size_t)len },
			    sizeof stranger->reply);
}

static bool may_reply(struct lg_quic *quic)
{
	return lg_bucket_take(&quic->stateless_replies, stateless_reply_rate, 1,
			      uv_now(quic->loop));
}

static void send_versions(struct stranger *stranger, const ngtcp2_version_cid *ids)
{
	const uint32_t ours = NGTCP2_PROTO_VER_V1;

	if (stranger->datagram.len < LG_QUIC_PACKET_SIZE || !may_reply(stranger->quic))
		return;
	send_reply(stranger,
		   ngtcp2_pkt_write_version_negotiation(
			   stranger->reply, sizeof stranger->reply, (uint8_t)randombytes_random(),
			   ids->scid, ids->scidlen, ids->dcid, ids->dcidlen, &ours, 1));
}

static void send_reset(struct stranger *stranger, const ngtcp2_version_cid *ids)
{
	size_t len = LG_MIN(stranger->datagram.len - 1, LONGEST_RESET);
	uint8_t token[NGTCP2_STATELESS_RESET_TOKENLEN];
	uint8_t noise[LONGEST_RESET];
	ngtcp2_cid id;

	ngtcp2_cid_init(&id, ids->dcid, ids->dcidlen);
	if (len < SHORTEST_RESET || !may_reply(stranger->quic) ||
	    !lg_quic_reset_token(stranger->quic, &id, token))
		return;
	randombytes_buf(noise, sizeof noise);
	send_reply(stranger, ngtcp2_pkt_write_stateless_reset(stranger->reply, len, token, noise,
							      len - sizeof token));
}

static void send_retry(struct stranger *stranger, const ngtcp2_pkt_hd *initial)
{
	struct lg_sockaddr remote = lg_sockaddr_of(&stranger->route->remote, AF_INET6);
	uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN];
	ngtcp2_cid retry_id = lg_quic_random_id();
	ngtcp2_ssize token_len = ngtcp2_crypto_generate_retry_token(
		token, stranger->quic->token_secret, LG_QUIC_SECRET_SIZE, initial->version,
		&remote.any, remote.len, &retry_id, &initial->dcid, uv_hrtime());

	if (token_len < 0)
		return;
	send_reply(stranger, ngtcp2_crypto_write_retry(stranger->reply, sizeof stranger->reply,
						       initial->version, &initial->scid, &retry_id,
						       &initial->dcid, token, (size_t)token_len));
}

static void send_refusal(struct stranger *stranger, const ngtcp2_pkt_hd *initial, uint64_t code,
			 const char *reason)
{
	send_reply(stranger, ngtcp2_crypto_write_connection_close(
				     stranger->reply, sizeof stranger->reply, initial->version,
				     &initial->scid, &initial->dcid, code, (const uint8_t *)reason,
				     strlen(reason)));
}

static bool verify_token(const struct stranger *stranger, const ngtcp2_pkt_hd *initial,
			 ngtcp2_cid *original_id)
{
	struct lg_sockaddr remote = lg_sockaddr_of(&stranger->route->remote, AF_INET6);
	struct lg_span token = lg_compat_token(initial);

	return ngtcp2_crypto_verify_retry_token(original_id, token.p, token.len,
						stranger->quic->token_secret, LG_QUIC_SECRET_SIZE,
						initial->version, &remote.any, remote.len,
						&initial->dcid, RETRY_TOKEN_LIFE, uv_hrtime()) == 0;
}

static void accept_proven(struct stranger *stranger, const ngtcp2_pkt_hd *initial,
			  const ngtcp2_cid *original_id)
{
	const char *refusal = lg_quic_admit(stranger->quic, &stranger->route->remote);

	if (refusal != NULL) {
		send_refusal(stranger, initial, NGTCP2_CONNECTION_REFUSED, refusal);
		return;
	}
	struct lg_quic_conn *conn = lg_quic_conn_new(stranger->quic);

	conn->is_incoming = true;
	conn->udp = stranger->quic->listener;
	conn->peer = stranger->route->remote;
	lg_quic_transport_accept(conn, stranger->route, initial, original_id);
	lg_quic_conn_read(conn, stranger->route, stranger->datagram);
}

/* Everyone is sent a Retry first, so a forged address costs us no memory and no place. */
static void greet(struct stranger *stranger)
{
	ngtcp2_pkt_hd initial;
	ngtcp2_cid original_id;

	if (ngtcp2_accept(&initial, stranger->datagram.p, stranger->datagram.len) != 0 ||
	    initial.type != NGTCP2_PKT_INITIAL)
		return;
	struct lg_span token = lg_compat_token(&initial);
	if (token.len == 0 || token.p[0] != NGTCP2_CRYPTO_TOKEN_MAGIC_RETRY)
		send_retry(stranger, &initial);
	else if (verify_token(stranger, &initial, &original_id))
		accept_proven(stranger, &initial, &original_id);
	else
		send_refusal(stranger, &initial, NGTCP2_INVALID_TOKEN, "the Retry token is stale");
}

static void answer_stranger(struct stranger *stranger, const ngtcp2_version_cid *ids)
{
	if ((stranger->datagram.p[0] & LG_QUIC_LONG_HEADER_BIT) == 0)
		send_reset(stranger, ids);
	else if (ids->version == NGTCP2_PROTO_VER_V1)
		greet(stranger);
	else if (ids->version != 0) /* which is itself a list of versions */
		send_versions(stranger, ids);
}

static void on_datagram(void *context, const struct lg_route *route, struct lg_span datagram)
{
	struct lg_quic *quic = context;
	struct lg_quic_conn **known = NULL;
	ngtcp2_version_cid ids;
	int status = ngtcp2_pkt_decode_version_cid(&ids, datagram.p, datagram.len, LG_QUIC_ID_SIZE);

	if (status != 0 && status != NGTCP2_ERR_VERSION_NEGOTIATION)
		return;
	if (ids.dcidlen == LG_QUIC_ID_SIZE)
		known = lg_map_get(&quic->conn_by_id, ids.dcid);
	if (known != NULL)
		lg_quic_conn_read(*known, route, datagram);
	else
		answer_stranger(&(struct stranger){ quic, route, datagram, { 0 } }, &ids);
}

static void on_bounce(void *context, const struct lg_endpoint *remote, int cause,
		      struct lg_span quoted)
{
	struct lg_quic *quic = context;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns)
		if (conn->is_incoming && lg_endpoint_equal(&conn->peer, remote))
			lg_quic_conn_bounced(conn, cause, quoted);
}

static const struct lg_udp_events socket_events = { on_datagram, on_bounce };

static const char *remedy_for(int cause)
{
	switch (cause) {
	case EADDRINUSE:
		return "; stop what uses the port, or choose another";
	case EADDRNOTAVAIL:
		return "; choose an address of this machine";
	case EACCES:
		return "; choose a port above 1023";
	default:
		return "";
	}
}

bool lg_quic_listen(struct lg_quic *quic, struct lg_endpoint *local, struct lg_error *error)
{
	if (!lg_tls_make_certificate(&quic->tls, error))
		return false;
	quic->listener = lg_udp_open(quic->loop, local, NULL, &socket_events, quic);
	if (quic->listener == NULL) {
		int cause = errno;

		return lg_fail(error, LG_ECONFIG, "cannot listen on UDP %s: %s%s",
			       lg_endpoint_text(local).text, uv_strerror(-cause),
			       remedy_for(cause));
	}
	local->port = lg_udp_local(quic->listener).port;
	return true;
}
