/* Outgoing connections, each with a socket of its own. */
#include <errno.h>

#include "quic/internal.h"

static void on_datagram(void *context, const struct lg_route *route, struct lg_span datagram)
{
	lg_quic_conn_read(context, route, datagram);
}

static void on_bounce(void *context, const struct lg_endpoint *remote, int cause,
		      struct lg_span quoted)
{
	struct lg_quic_conn *conn = context;
	(void)remote;

	if (conn->protocol != NULL)
		lg_quic_conn_bounced(conn, cause, quoted);
	else if (cause == ECONNREFUSED)
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "nothing listens there");
	else if (cause == EHOSTUNREACH || cause == ENETUNREACH || cause == EACCES)
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "%s", uv_strerror(-cause));
}

static const struct lg_udp_events socket_events = { on_datagram, on_bounce };

/* A peer knows us by our address, so a dial leaves from the one at which we can be dialled. */
static bool find_source(const struct lg_quic *quic, const struct lg_endpoint *peer,
			struct lg_endpoint *source)
{
	if (quic->listener == NULL)
		return false;
	*source = lg_udp_local(quic->listener);
	source->port = 0;
	return !lg_endpoint_is_wildcard(source) &&
	       lg_endpoint_family(source) == lg_endpoint_family(peer) &&
	       lg_endpoint_is_loopback(source) == lg_endpoint_is_loopback(peer);
}

/* The system takes a wildcard address, as a node prints it, to mean this machine. */
static struct lg_endpoint destination_of(struct lg_endpoint address)
{
	const char *loopback = lg_endpoint_is_ipv4(&address) ? "127.0.0.1" : "::1";
	struct lg_endpoint here = address;

	if (lg_endpoint_is_wildcard(&address) &&
	    lg_endpoint_parse_ip(lg_span_text(loopback), &here))
		return here;
	return address;
}

/* The time that is left is shared among the addresses that are left. */
static void try_next_address(struct lg_quic_conn *conn)
{
	struct lg_quic_dial *dial = &conn->dial;
	uint64_t now_ns = uv_hrtime();
	uint64_t left_ns = LG_MAX(dial->deadline_ns, now_ns) - now_ns;
	uint64_t patience_ns = left_ns / (dial->addresses.count - dial->tried);
	struct lg_endpoint source;

	conn->peer = destination_of(dial->addresses.items[dial->tried++]);
	bool has_source = find_source(conn->quic, &conn->peer, &source);
	conn->udp = lg_udp_open(conn->quic->loop, has_source ? &source : NULL, &conn->peer,
				&socket_events, conn);
	if (conn->udp == NULL)
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "%s", uv_strerror(-errno));
	else
		lg_quic_transport_dial(conn, patience_ns);
	lg_quic_make_due(conn);
}

bool lg_quic_dial_again(struct lg_quic_conn *conn)
{
	if (conn->cause != LG_QUIC_UNREACHABLE || conn->dial.tried == conn->dial.addresses.count)
		return false;
	lg_quic_transport_free(conn);
	conn->has_ended = false;
	try_next_address(conn);
	return true;
}

static void on_found(void *context, const struct lg_addresses *found, const char *why)
{
	struct lg_quic_conn *conn = context;

	conn->dial.lookup = NULL;
	conn->dial.addresses = *found;
	if (found->count == 0)
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "its name does not resolve: %s", why);
	else
		try_next_address(conn);
}

struct lg_quic_conn *lg_quic_dial(struct lg_quic *quic, const struct lg_host *host, void *owner)
{
	struct lg_quic_conn *conn = lg_quic_conn_new(quic);
	struct lg_addresses literal = { .count = 1 };

	conn->owner = owner;
	conn->dial.deadline_ns = uv_hrtime() + quic->options.handshake_ms * NGTCP2_MILLISECONDS;
	if (lg_host_literal(host, &literal.items[0])) {
		on_found(conn, &literal, "");
		return conn;
	}
	conn->dial.lookup = lg_lookup_start(quic->loop, host, on_found, conn);
	if (conn->dial.lookup == NULL)
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "its name cannot be looked up");
	lg_quic_make_due(conn);
	return conn;
}
