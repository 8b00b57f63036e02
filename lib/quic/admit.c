/* The limits on incoming connections. They are applied only to addresses that Retry has proved. */
#include "quic/internal.h"

#define IPV6_NETWORK_SIZE 8

static bool share_address(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	bool is_ipv4 = lg_endpoint_is_ipv4(a) || lg_endpoint_is_ipv4(b);

	return memcmp(a->ip, b->ip, is_ipv4 ? sizeof a->ip : IPV6_NETWORK_SIZE) == 0;
}

const char *lg_quic_admit(struct lg_quic *quic, const struct lg_endpoint *peer)
{
	const struct lg_quic_options *limits = &quic->options;
	struct lg_quic_conn *oldest_handshake = NULL;
	size_t incoming = 0;
	size_t handshakes = 0;
	size_t from_address = 0;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns) {
		if (!conn->is_incoming || conn->has_ended)
			continue;
		incoming++;
		from_address += share_address(&conn->peer, peer);
		if (!ngtcp2_conn_get_handshake_completed(conn->transport) && handshakes++ == 0)
			oldest_handshake = conn;
	}
	if (from_address >= limits->max_per_address && !lg_endpoint_is_loopback(peer))
		return "too many connections from your address";
	if (incoming < limits->max_incoming && handshakes < limits->max_handshakes)
		return NULL;
	if (oldest_handshake == NULL)
		return "too many connections";
	lg_quic_close(oldest_handshake, "too many handshakes");
	return NULL;
}
