/* The table of connection ids, and the stateless answers of RFC 9000 sections 6, 8.1 and 10.3. */
#include "quic/listener.h"

#include <sodium.h>

#include "base/bucket.h"
#include "base/containers.h"
#include "base/memory.h"
#include "quic/host.h"

#define RETRY_TOKEN_LIFE (30 * NGTCP2_SECONDS)
#define MIN_RESET_SIZE (NGTCP2_MIN_STATELESS_RESET_RANDLEN + NGTCP2_STATELESS_RESET_TOKENLEN)
#define MAX_RESET_SIZE 42

static const struct lg_rate reply_rate = { .capacity = 1000, .per_second = 1000 };

struct id {
	uint8_t bytes[LG_QUIC_ID_SIZE];
};

struct lg_listener {
	struct lg_udp *udp;
	const uint8_t *reset_secret;
	uint8_t retry_secret[LG_QUIC_SECRET_SIZE];
	struct lg_map conn_by_id;
	struct lg_bucket replies; /* limits resets and lists of versions */
	uint8_t reply[LG_QUIC_PACKET_SIZE];
};

ngtcp2_cid lg_quic_random_id(void)
{
	ngtcp2_cid id = { .datalen = LG_QUIC_ID_SIZE };

	randombytes_buf(id.data, id.datalen);
	return id;
}

bool lg_quic_reset_token(const uint8_t secret[LG_QUIC_SECRET_SIZE], const ngtcp2_cid *id,
			 uint8_t *token)
{
	return ngtcp2_crypto_generate_stateless_reset_token(token, secret, LG_QUIC_SECRET_SIZE,
							    id) == 0;
}

struct lg_listener *lg_listener_new(struct lg_udp *udp,
				    const uint8_t reset_secret[LG_QUIC_SECRET_SIZE])
{
	struct lg_listener *listener = LG_NEW(struct lg_listener);

	listener->udp = udp;
	listener->reset_secret = reset_secret;
	listener->conn_by_id = LG_MAP(struct id, void *);
	randombytes_buf(listener->retry_secret, sizeof listener->retry_secret);
	return listener;
}

void lg_listener_free(struct lg_listener *listener)
{
	if (listener == NULL)
		return;
	lg_map_free(&listener->conn_by_id);
	sodium_memzero(listener, sizeof *listener);
	free(listener);
}

void lg_listener_add_id(struct lg_listener *listener, const ngtcp2_cid *id, void *conn)
{
	lg_map_set_pointer(&listener->conn_by_id, id->data, conn);
}

void lg_listener_remove_id(struct lg_listener *listener, const ngtcp2_cid *id)
{
	lg_map_remove(&listener->conn_by_id, id->data);
}

/* `len` is what ngtcp2 wrote into listener->reply, or its error. */
static void send_reply(struct lg_listener *listener, const struct lg_route *route, ngtcp2_ssize len)
{
	if (len > 0)
		lg_udp_send(listener->udp, route, (struct lg_span){ listener->reply, (size_t)len },
			    sizeof listener->reply);
}

static void send_versions(struct lg_listener *listener, const struct lg_route *route,
			  const ngtcp2_version_cid *ids)
{
	const uint32_t ours = NGTCP2_PROTO_VER_V1;

	send_reply(listener, route,
		   ngtcp2_pkt_write_version_negotiation(
			   listener->reply, sizeof listener->reply, (uint8_t)randombytes_random(),
			   ids->scid, ids->scidlen, ids->dcid, ids->dcidlen, &ours, 1));
}

static void send_reset(struct lg_listener *listener, const struct lg_route *route,
		       const ngtcp2_version_cid *ids, size_t len)
{
	uint8_t token[NGTCP2_STATELESS_RESET_TOKENLEN];
	uint8_t noise[MAX_RESET_SIZE];
	ngtcp2_cid id;

	ngtcp2_cid_init(&id, ids->dcid, ids->dcidlen);
	if (!lg_quic_reset_token(listener->reset_secret, &id, token))
		return;
	randombytes_buf(noise, sizeof noise);
	send_reply(listener, route,
		   ngtcp2_pkt_write_stateless_reset(listener->reply, len, token, noise,
						    len - sizeof token));
}

static void send_retry(struct lg_listener *listener, const struct lg_first_packet *first)
{
	const ngtcp2_pkt_hd *header = &first->header;
	struct lg_sockaddr remote = lg_sockaddr_of(&first->route.remote, AF_INET6);
	uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN];
	ngtcp2_cid retry_id = lg_quic_random_id();
	ngtcp2_ssize token_len = ngtcp2_crypto_generate_retry_token(
		token, listener->retry_secret, sizeof listener->retry_secret, header->version,
		&remote.any, remote.len, &retry_id, &header->dcid, uv_hrtime());

	if (token_len < 0)
		return;
	send_reply(listener, &first->route,
		   ngtcp2_crypto_write_retry(listener->reply, sizeof listener->reply,
					     header->version, &header->scid, &retry_id,
					     &header->dcid, token, (size_t)token_len));
}

static void send_refusal(struct lg_listener *listener, const struct lg_first_packet *first,
			 uint64_t code, const char *reason)
{
	const ngtcp2_pkt_hd *header = &first->header;

	send_reply(listener, &first->route,
		   ngtcp2_crypto_write_connection_close(
			   listener->reply, sizeof listener->reply, header->version, &header->scid,
			   &header->dcid, code, (const uint8_t *)reason, strlen(reason)));
}

void lg_listener_refuse(struct lg_listener *listener, const struct lg_first_packet *first,
			const char *reason)
{
	send_refusal(listener, first, NGTCP2_CONNECTION_REFUSED, reason);
}

/* True for an Initial packet with a good Retry token. Every other Initial is answered here. */
static bool read_initial(struct lg_listener *listener, struct lg_span datagram,
			 struct lg_first_packet *first)
{
	struct lg_sockaddr remote = lg_sockaddr_of(&first->route.remote, AF_INET6);
	ngtcp2_pkt_hd *header = &first->header;

	if (ngtcp2_accept(header, datagram.p, datagram.len) != 0 ||
	    header->type != NGTCP2_PKT_INITIAL)
		return false;
	struct lg_span token = lg_compat_token(header);
	if (token.len == 0 || token.p[0] != NGTCP2_CRYPTO_TOKEN_MAGIC_RETRY) {
		send_retry(listener, first);
		return false;
	}
	if (ngtcp2_crypto_verify_retry_token(&first->original_id, token.p, token.len,
					     listener->retry_secret, sizeof listener->retry_secret,
					     header->version, &remote.any, remote.len,
					     &header->dcid, RETRY_TOKEN_LIFE, uv_hrtime()) == 0)
		return true;
	send_refusal(listener, first, NGTCP2_INVALID_TOKEN, "the Retry token is stale");
	return false;
}

static bool may_reply(struct lg_listener *listener, uint64_t now_ms)
{
	return lg_bucket_take(&listener->replies, reply_rate, 1, now_ms);
}

struct lg_listener_result lg_listener_read(struct lg_listener *listener,
					   const struct lg_route *route, struct lg_span datagram,
					   uint64_t now_ms)
{
	struct lg_listener_result result = { .first.route = *route };
	ngtcp2_version_cid ids;
	int status = ngtcp2_pkt_decode_version_cid(&ids, datagram.p, datagram.len, LG_QUIC_ID_SIZE);

	if (status != 0 && status != NGTCP2_ERR_VERSION_NEGOTIATION)
		return result;
	if (ids.dcidlen == LG_QUIC_ID_SIZE)
		result.conn = lg_map_pointer(&listener->conn_by_id, ids.dcid);
	if (result.conn != NULL)
		return result;
	if ((datagram.p[0] & LG_QUIC_LONG_HEADER_BIT) == 0) {
		/* Shorter than its cause, so two listeners cannot reset each other for ever. */
		size_t len = LG_MIN(datagram.len - 1, MAX_RESET_SIZE);

		if (len >= MIN_RESET_SIZE && may_reply(listener, now_ms))
			send_reset(listener, route, &ids, len);
	} else if (ids.version == NGTCP2_PROTO_VER_V1) {
		result.is_first = read_initial(listener, datagram, &result.first);
	} else if (ids.version != 0) { /* version 0 is itself a list of versions */
		if (datagram.len >= LG_QUIC_PACKET_SIZE && may_reply(listener, now_ms))
			send_versions(listener, route, &ids);
	}
	return result;
}
