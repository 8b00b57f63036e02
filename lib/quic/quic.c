/*
 * The endpoint: its connections, their sockets and timers, and the calls to their owners.
 *
 * Datagrams, timers and the owner's calls only change a connection's state and make it due. The
 * loop then gives it a turn, which raises its events, sends, and sets its timer. Owners are called
 * from turns alone, which is why an event may call anything.
 */
#include "quic/quic.h"

#include <errno.h>
#include <sodium.h>

#include "base/containers.h"
#include "base/memory.h"
#include "quic/transport.h"

#define FIRST_SOUND_VERSION 0x010400
#define IPV6_NETWORK_SIZE 8
/* Connections from an IPv4 address or an IPv6 /64. Loopback is exempt. */
#define MAX_PER_ADDRESS 8
/* Unfinished ones. The oldest gives way. */
#define MAX_HANDSHAKES 64
/* A timer this late means that we were not running, so the silence may not be the peer's. */
#define OWN_STALL NGTCP2_SECONDS

struct lg_quic {
	uv_loop_t *loop;
	struct lg_transport_config config;
	struct lg_udp *udp; /* NULL unless it listens, as is the listener */
	struct lg_listener *listener;

	struct lg_list conns;
	struct lg_list due; /* the connections that wait for a turn */
	uv_idle_t turns;    /* runs while any does */
	bool is_freed;
};

struct dial {
	struct lg_name_lookup *lookup;
	struct lg_addresses addresses;
	size_t tried;
	uint64_t deadline_ns;
	struct lg_udp *udp; /* a new one for each address */
};

/* Times are those of uv_hrtime. */
struct lg_quic_conn {
	struct lg_quic *quic;
	void *owner;
	struct lg_list_node in_conns, in_due;
	bool is_due;
	uv_timer_t timer;
	uint64_t heard_ns, wake_ns;

	bool is_incoming;
	struct dial dial;
	struct lg_endpoint peer;
	struct lg_transport *transport; /* NULL while the name is looked up */

	const char *protocol; /* set once the owner has had the `opened` event */
	bool owner_has_more;
	bool is_paused;
	struct lg_quic_end end;
};

static void take_turns(uv_idle_t *turns);

/* A connection */

static void make_due(struct lg_quic_conn *conn)
{
	if (conn->is_due || conn->quic->is_freed)
		return;
	conn->is_due = true;
	lg_list_append(&conn->quic->due, &conn->in_due);
	uv_idle_start(&conn->quic->turns, take_turns);
}

static struct lg_quic_conn *conn_new(struct lg_quic *quic)
{
	struct lg_quic_conn *conn = LG_NEW(struct lg_quic_conn);

	conn->quic = quic;
	conn->wake_ns = UINT64_MAX;
	uv_timer_init(quic->loop, &conn->timer);
	lg_list_append(&quic->conns, &conn->in_conns);
	return conn;
}

static void on_timer_closed(uv_handle_t *timer)
{
	free(LG_CONTAINER_OF(timer, struct lg_quic_conn, timer));
}

static void conn_free(struct lg_quic_conn *conn)
{
	lg_list_remove(&conn->quic->conns, &conn->in_conns);
	if (conn->is_due)
		lg_list_remove(&conn->quic->due, &conn->in_due);
	lg_transport_free(conn->transport);
	lg_udp_close(conn->dial.udp);
	uv_close((uv_handle_t *)&conn->timer, on_timer_closed);
}

/* Tells the peer nothing. */
static void end_conn(struct lg_quic_conn *conn, enum lg_quic_cause cause, const char *why)
{
	lg_quic_end_set(&conn->end, cause, "%s", why);
	if (conn->dial.lookup != NULL)
		lg_lookup_cancel(conn->dial.lookup);
	conn->dial.lookup = NULL;
	make_due(conn);
}

static void read_datagram(void *context, const struct lg_route *route, struct lg_span datagram)
{
	struct lg_quic_conn *conn = context;

	if (conn->end.has_ended)
		return;
	conn->heard_ns = uv_hrtime();
	lg_transport_read(conn->transport, route, datagram);
	make_due(conn);
}

static void read_bounce(struct lg_quic_conn *conn, int cause, struct lg_span quoted)
{
	if (conn->end.has_ended || cause != ECONNREFUSED)
		return;
	lg_transport_port_closed(conn->transport, quoted);
	make_due(conn);
}

void lg_quic_close(struct lg_quic_conn *conn, const char *reason)
{
	if (!conn->end.has_ended && conn->transport != NULL)
		lg_transport_close(conn->transport, reason);
	end_conn(conn, LG_QUIC_CLOSED_HERE, reason);
	conn->dial.tried = conn->dial.addresses.count;
	conn->is_paused = true;
}

void lg_quic_set_owner(struct lg_quic_conn *conn, void *owner)
{
	conn->owner = owner;
}

void lg_quic_wake(struct lg_quic_conn *conn)
{
	if (!conn->owner_has_more)
		make_due(conn);
	conn->owner_has_more = true;
}

void lg_quic_resume(struct lg_quic_conn *conn)
{
	if (conn->is_paused && !conn->end.has_ended) {
		conn->is_paused = false;
		make_due(conn);
	}
}

bool lg_quic_is_incoming(const struct lg_quic_conn *conn)
{
	return conn->is_incoming;
}

const char *lg_quic_protocol(const struct lg_quic_conn *conn)
{
	return conn->protocol;
}

struct lg_endpoint lg_quic_peer(const struct lg_quic_conn *conn)
{
	return conn->peer;
}

struct lg_endpoint lg_quic_local(const struct lg_quic_conn *conn)
{
	return lg_transport_local(conn->transport);
}

uint64_t lg_quic_rtt_us(const struct lg_quic_conn *conn)
{
	return lg_transport_rtt_us(conn->transport);
}

struct lg_binding lg_quic_binding(const struct lg_quic_conn *conn)
{
	return lg_transport_binding(conn->transport);
}

/* Dialling */

static void on_dial_bounce(void *context, const struct lg_endpoint *remote, int cause,
			   struct lg_span quoted)
{
	struct lg_quic_conn *conn = context;
	(void)remote;

	if (conn->protocol != NULL)
		read_bounce(conn, cause, quoted);
	else if (cause == ECONNREFUSED)
		end_conn(conn, LG_QUIC_UNREACHABLE, "nothing listens there");
	else if (cause == EHOSTUNREACH || cause == ENETUNREACH || cause == EACCES)
		end_conn(conn, LG_QUIC_UNREACHABLE, uv_strerror(-cause));
}

static const struct lg_udp_events dial_events = { read_datagram, on_dial_bounce };

/* A peer knows us by our address, so a dial leaves from the one at which we can be dialled. */
static bool find_source(const struct lg_quic *quic, const struct lg_endpoint *peer,
			struct lg_endpoint *source)
{
	if (quic->udp == NULL)
		return false;
	*source = lg_udp_local(quic->udp);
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
	struct dial *dial = &conn->dial;
	uint64_t now_ns = uv_hrtime();
	uint64_t left_ns = LG_MAX(dial->deadline_ns, now_ns) - now_ns;
	uint64_t timeout_ns = left_ns / (dial->addresses.count - dial->tried);
	struct lg_endpoint source;

	conn->peer = destination_of(dial->addresses.items[dial->tried++]);
	bool has_source = find_source(conn->quic, &conn->peer, &source);
	dial->udp = lg_udp_open(conn->quic->loop, has_source ? &source : NULL, &conn->peer,
				&dial_events, conn);
	if (dial->udp == NULL)
		end_conn(conn, LG_QUIC_UNREACHABLE, uv_strerror(-errno));
	else
		conn->transport = lg_transport_dial(
			(struct lg_transport_setup){ &conn->quic->config, dial->udp, &conn->end,
						     conn },
			&conn->peer, timeout_ns);
	make_due(conn);
}

/* Revives a dial that has ended, if another address is worth trying. */
static bool dial_again(struct lg_quic_conn *conn)
{
	if (conn->end.cause != LG_QUIC_UNREACHABLE ||
	    conn->dial.tried == conn->dial.addresses.count)
		return false;
	lg_transport_free(conn->transport);
	conn->transport = NULL;
	lg_udp_close(conn->dial.udp);
	conn->end.has_ended = false;
	try_next_address(conn);
	return true;
}

static void on_found(void *context, const struct lg_addresses *found, const char *why)
{
	struct lg_quic_conn *conn = context;

	conn->dial.lookup = NULL;
	conn->dial.addresses = *found;
	if (found->count == 0)
		lg_quic_end_set(&conn->end, LG_QUIC_UNREACHABLE, "its name does not resolve: %s",
				why);
	else
		try_next_address(conn);
	make_due(conn);
}

struct lg_quic_conn *lg_quic_dial(struct lg_quic *quic, const struct lg_host *host, void *owner)
{
	struct lg_quic_conn *conn = conn_new(quic);
	struct lg_addresses known = lg_host_addresses(host);

	conn->owner = owner;
	conn->dial.deadline_ns =
		uv_hrtime() + quic->config.options.handshake_ms * NGTCP2_MILLISECONDS;
	if (known.count > 0) {
		on_found(conn, &known, "");
		return conn;
	}
	conn->dial.lookup = lg_lookup_start(quic->loop, host, on_found, conn);
	if (conn->dial.lookup == NULL)
		end_conn(conn, LG_QUIC_UNREACHABLE, "no thread can be had to look up its name");
	make_due(conn);
	return conn;
}

/* Listening */

static bool share_address(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	bool is_ipv4 = lg_endpoint_is_ipv4(a) || lg_endpoint_is_ipv4(b);

	return memcmp(a->ip, b->ip, is_ipv4 ? sizeof a->ip : IPV6_NETWORK_SIZE) == 0;
}

/*
 * NULL if `peer` may start a handshake, for which the oldest unfinished one may have been closed;
 * otherwise why not. The limits apply only to addresses that a Retry has proved.
 */
static const char *admit(struct lg_quic *quic, const struct lg_endpoint *peer)
{
	struct lg_quic_conn *oldest_handshake = NULL;
	size_t incoming = 0;
	size_t handshakes = 0;
	size_t from_address = 0;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns) {
		if (!conn->is_incoming || conn->end.has_ended)
			continue;
		incoming++;
		from_address += share_address(&conn->peer, peer);
		if (lg_transport_is_handshaking(conn->transport) && handshakes++ == 0)
			oldest_handshake = conn;
	}
	if (from_address >= MAX_PER_ADDRESS && !lg_endpoint_is_loopback(peer))
		return "too many connections from your address";
	if (incoming < quic->config.options.max_incoming && handshakes < MAX_HANDSHAKES)
		return NULL;
	if (oldest_handshake == NULL)
		return "too many connections";
	lg_quic_close(oldest_handshake, "too many handshakes");
	return NULL;
}

/* NULL if it was refused. */
static struct lg_quic_conn *accept_conn(struct lg_quic *quic, const struct lg_first_packet *first)
{
	const char *refusal = admit(quic, &first->route.remote);

	if (refusal != NULL) {
		lg_listener_refuse(quic->listener, first, refusal);
		return NULL;
	}
	struct lg_quic_conn *conn = conn_new(quic);
	struct lg_transport_setup setup = { &quic->config, quic->udp, &conn->end, conn };

	conn->is_incoming = true;
	conn->peer = first->route.remote;
	conn->transport = lg_transport_accept(setup, quic->listener, first);
	make_due(conn);
	return conn;
}

static void on_listener_datagram(void *context, const struct lg_route *route,
				 struct lg_span datagram)
{
	struct lg_quic *quic = context;
	struct lg_listener_result result =
		lg_listener_read(quic->listener, route, datagram, uv_now(quic->loop));

	if (result.is_first)
		result.conn = accept_conn(quic, &result.first);
	if (result.conn != NULL)
		read_datagram(result.conn, route, datagram);
}

static void on_listener_bounce(void *context, const struct lg_endpoint *remote, int cause,
			       struct lg_span quoted)
{
	struct lg_quic *quic = context;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns)
		if (conn->is_incoming && lg_endpoint_equal(&conn->peer, remote))
			read_bounce(conn, cause, quoted);
}

static const struct lg_udp_events listener_events = { on_listener_datagram, on_listener_bounce };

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

static bool fail_to_listen(const struct lg_endpoint *local, struct lg_error *error)
{
	int cause = errno;

	return lg_fail(error, LG_ECONFIG, "cannot listen on UDP %s: %s%s",
		       lg_endpoint_text(local).text, uv_strerror(-cause), remedy_for(cause));
}

bool lg_quic_listen(struct lg_quic *quic, struct lg_addresses *local, struct lg_error *error)
{
	struct lg_endpoint *first = &local->items[0], *second = &local->items[1];

	if (!lg_tls_make_certificate(&quic->config.tls, error))
		return false;
	quic->udp = lg_udp_open(quic->loop, first, NULL, &listener_events, quic);
	if (quic->udp == NULL)
		return fail_to_listen(first, error);
	quic->listener = lg_listener_new(quic->udp, quic->config.reset_secret);
	first->port = second->port = lg_udp_local(quic->udp).port;
	return local->count == 1 || lg_udp_add_twin(quic->udp, second) ||
	       fail_to_listen(second, error);
}

/* Turns */

static uint64_t idle_ns(const struct lg_quic_conn *conn)
{
	return conn->quic->config.options.idle_ms * NGTCP2_MILLISECONDS;
}

static void open_if_ready(struct lg_quic_conn *conn)
{
	const struct lg_quic_options *options = &conn->quic->config.options;

	if (conn->protocol != NULL || lg_transport_is_handshaking(conn->transport))
		return;
	conn->protocol = lg_transport_open(conn->transport);
	if (conn->protocol == NULL)
		return;
	conn->owner_has_more = true;
	options->events->opened(options->context, conn);
}

static void offer_unread(struct lg_quic_conn *conn)
{
	if (conn->protocol == NULL || conn->is_paused)
		return;
	struct lg_span unread = lg_transport_unread(conn->transport);
	if (unread.len == 0)
		return;
	/* Paused beforehand, so that a lg_quic_resume from inside the event is not lost. */
	conn->is_paused = true;
	size_t consumed = conn->quic->config.options.events->received(conn->owner, unread);

	if (consumed == unread.len)
		conn->is_paused = false;
	lg_transport_consume(conn->transport, consumed);
}

static struct lg_blob *next_from_owner(void *context)
{
	struct lg_quic_conn *conn = context;

	if (!conn->owner_has_more || conn->end.has_ended)
		return NULL;
	/* Cleared beforehand, so that a lg_quic_wake from inside the event is not lost. */
	conn->owner_has_more = false;
	struct lg_blob *blob = conn->quic->config.options.events->next(conn->owner);

	conn->owner_has_more |= blob != NULL;
	return blob;
}

static void handle_time(struct lg_quic_conn *conn)
{
	uint64_t now_ns = uv_hrtime();

	if (now_ns > conn->wake_ns && now_ns - conn->wake_ns > OWN_STALL)
		conn->heard_ns = now_ns;
	if (conn->protocol != NULL && now_ns - conn->heard_ns >= idle_ns(conn))
		lg_quic_end_set(&conn->end, LG_QUIC_SILENT, "it has been silent for %g s",
				conn->quic->config.options.idle_ms / 1000.0);
	else if (lg_transport_expiry_ns(conn->transport) <= now_ns)
		lg_transport_expire(conn->transport, now_ns);
}

static void on_timer(uv_timer_t *timer)
{
	make_due(LG_CONTAINER_OF(timer, struct lg_quic_conn, timer));
}

/* At least a millisecond ahead, so that no state of a connection can make the loop spin. */
static void set_timer(struct lg_quic_conn *conn, uint64_t wake_ns)
{
	uint64_t now_ns = uv_hrtime();

	conn->wake_ns = LG_MAX(wake_ns, now_ns);
	uv_timer_start(&conn->timer, on_timer, (conn->wake_ns - now_ns) / NGTCP2_MILLISECONDS + 1,
		       0);
}

static void await_lookup(struct lg_quic_conn *conn)
{
	if (uv_hrtime() < conn->dial.deadline_ns)
		set_timer(conn, conn->dial.deadline_ns);
	else
		end_conn(conn, LG_QUIC_UNREACHABLE, "looking up its name took too long");
}

static void advance(struct lg_quic_conn *conn)
{
	open_if_ready(conn);
	offer_unread(conn);
	if (!conn->end.has_ended)
		handle_time(conn);
	if (!conn->end.has_ended && lg_transport_send(conn->transport, next_from_owner))
		make_due(conn);
	if (!conn->end.has_ended && lg_transport_is_drained(conn->transport)) {
		lg_transport_close(conn->transport, "");
		end_conn(conn, LG_QUIC_CLOSED_BY_PEER, "it ended the stream");
	}
	if (conn->end.has_ended) {
		make_due(conn); /* for its last turn */
		return;
	}
	uint64_t silent_ns = conn->protocol != NULL ? conn->heard_ns + idle_ns(conn) : UINT64_MAX;
	uint64_t expiry_ns = lg_transport_expiry_ns(conn->transport);
	set_timer(conn, LG_MIN(expiry_ns, silent_ns));
}

static void finish(struct lg_quic_conn *conn)
{
	struct lg_quic *quic = conn->quic;

	offer_unread(conn);
	if (quic->is_freed || dial_again(conn))
		return;
	if (!conn->is_incoming || conn->protocol != NULL)
		quic->config.options.events->closed(conn->owner, conn->end.cause, conn->end.why);
	conn_free(conn);
}

/* What becomes due meanwhile waits for the next pass, so that sockets are read in between. */
static void take_turns(uv_idle_t *turns)
{
	struct lg_quic *quic = LG_CONTAINER_OF(turns, struct lg_quic, turns);

	for (size_t left = quic->due.count; left > 0 && !quic->is_freed; left--) {
		struct lg_quic_conn *conn =
			LG_CONTAINER_OF(lg_list_pop(&quic->due), struct lg_quic_conn, in_due);

		conn->is_due = false;
		if (conn->end.has_ended)
			finish(conn);
		else if (conn->transport == NULL)
			await_lookup(conn);
		else
			advance(conn);
	}
	if (quic->due.count == 0)
		uv_idle_stop(turns);
}

/* The endpoint */

static void fill_defaults(struct lg_quic_options *options)
{
	if (options->handshake_ms == 0)
		options->handshake_ms = 10000;
	if (options->idle_ms == 0)
		options->idle_ms = 20000;
	if (options->window == 0)
		options->window = LG_MIB;
	if (options->max_incoming == 0)
		options->max_incoming = 256;
}

void lg_quic_set_reset_secret(struct lg_quic *quic, struct lg_span secret)
{
	crypto_generichash(quic->config.reset_secret, LG_QUIC_SECRET_SIZE, secret.p, secret.len,
			   NULL, 0);
}

struct lg_quic *lg_quic_new(uv_loop_t *loop, const struct lg_quic_options *options)
{
	struct lg_quic *quic = LG_NEW(struct lg_quic);

	quic->loop = loop;
	quic->config.options = *options;
	fill_defaults(&quic->config.options);
	lg_tls_init(&quic->config.tls, options->protocols, options->protocol_count);
	uv_idle_init(loop, &quic->turns);
	randombytes_buf(quic->config.reset_secret, LG_QUIC_SECRET_SIZE);
	return quic;
}

/* The memory goes only now, as the owner may call lg_quic_free inside a connection's turn. */
static void on_closed(uv_handle_t *turns)
{
	struct lg_quic *quic = LG_CONTAINER_OF(turns, struct lg_quic, turns);

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns)
		conn_free(conn);
	lg_listener_free(quic->listener);
	lg_tls_free(&quic->config.tls);
	sodium_memzero(quic, sizeof *quic);
	free(quic);
}

void lg_quic_free(struct lg_quic *quic)
{
	if (quic == NULL)
		return;
	quic->is_freed = true;
	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns)
		lg_quic_close(conn, "");
	lg_udp_close(quic->udp);
	uv_close((uv_handle_t *)&quic->turns, on_closed);
}

const char *lg_quic_library_version(void)
{
	return ngtcp2_version(0)->version_str;
}

bool lg_quic_library_is_fragile(void)
{
	return ngtcp2_version(FIRST_SOUND_VERSION) == NULL;
}
