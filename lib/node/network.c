#include "node/network.h"

#include <stdio.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "quic/host.h"
#include "wire/control.h"

#define PUBLISH_INTERVAL_MS 180000
/* How long an incoming connection may go without a first byte. */
#define MUTE_MS 20000

struct connection {
	struct lg_network *network;
	struct lg_quic_conn *quic;
	struct lg_stream *stream; /* NULL until it opens, or if incoming until its first bytes */
	struct lg_peer *peer;	  /* NULL for a tool, which sends no hello */
	bool dialled, is_open, takes_peer_list;
	uint64_t opened_ms;
	struct lg_list_node in_network;
};

static struct connection *new_connection(struct lg_network *network)
{
	struct connection *connection = LG_NEW(struct connection);

	connection->network = network;
	lg_list_append(&network->connections, &connection->in_network);
	return connection;
}

static bool is_of_this_machine(const struct lg_endpoint *address)
{
	uv_interface_address_t *interfaces = NULL;
	bool found = lg_endpoint_is_loopback(address) || lg_endpoint_is_wildcard(address);
	int count = 0;

	if (found || uv_interface_addresses(&interfaces, &count) != 0)
		return found;
	for (int i = 0; i < count && !found; i++) {
		struct lg_endpoint ours = lg_sockaddr_endpoint((void *)&interfaces[i].address);

		found = memcmp(ours.ip, address->ip, sizeof ours.ip) == 0;
	}
	uv_free_interface_addresses(interfaces, count);
	return found;
}

static bool is_self(const struct lg_network *network, const struct lg_host *host)
{
	const struct lg_endpoint *local = &network->local;
	struct lg_endpoint address;

	if (host->port != local->port || !lg_host_literal(host, &address))
		return false;
	if (!lg_endpoint_is_wildcard(local))
		return lg_endpoint_equal(&address, local);
	return (lg_endpoint_is_ipv4(&address) || !lg_endpoint_is_ipv4(local)) &&
	       is_of_this_machine(&address);
}

/* Dialling */

static void dial(struct lg_network *network, struct lg_peer *peer)
{
	struct connection *connection = new_connection(network);

	connection->dialled = peer->is_dialled = true;
	connection->peer = peer;
	peer->connections++;
	network->spare_dials--;
	connection->quic = lg_quic_dial(network->quic, &peer->known.host, connection);
}

static void dial_due_peers(struct lg_network *network, uint64_t now_ms)
{
	struct lg_peer *peer;

	network->dial_ms = LG_NEVER;
	while (network->spare_dials > 0 &&
	       (peer = lg_peer_next_due(&network->table, now_ms, &network->dial_ms)) != NULL) {
		peer->dial_ms =
			lg_gateway_penalty_ms(network->gateway, &peer->known.address, now_ms);
		if (peer->dial_ms <= now_ms)
			dial(network, peer);
	}
}

/* Anyone can connect and leave, so only a configured peer is logged above the debug level. */
static enum lg_level level_for(const struct connection *connection, enum lg_level if_configured)
{
	return connection->dialled && connection->peer->known.configured ? if_configured : LG_DEBUG;
}

/* False if the connection leads to this very node, and has been closed. */
static bool dial_opened(struct connection *connection)
{
	struct lg_network *network = connection->network;
	struct lg_endpoint remote = lg_quic_peer(connection->quic);
	struct lg_host reached = lg_host_of(&remote);
	struct lg_peer *peer = connection->peer;

	if (is_self(network, &reached)) {
		struct lg_host name = peer->known.host;

		lg_network_remove_peer(network, &name);
		return false;
	}
	peer->known.address = remote;
	peer->known.last_failure[0] = '\0';
	lg_log(network->host.log, level_for(connection, LG_INFO), "linked to %s under %s",
	       lg_host_text(&peer->known.host).text, lg_quic_protocol(connection->quic));
	return true;
}

/* The same failure of a peer is logged once, however often it is dialled. */
static void note_end_of_dial(const struct connection *connection, const char *why)
{
	struct lg_known_peer *known = &connection->peer->known;
	bool is_news = strncmp(known->last_failure, why, sizeof known->last_failure - 1) != 0;

	lg_log(connection->network->host.log, is_news ? level_for(connection, LG_WARN) : LG_DEBUG,
	       "%s %s: %s", connection->is_open ? "lost the link to" : "cannot reach",
	       lg_host_text(&known->host).text, why);
	snprintf(known->last_failure, sizeof known->last_failure, "%s", why);
}

static void note_close(struct connection *connection, const char *why, uint64_t now_ms)
{
	struct lg_network *network = connection->network;
	struct lg_peer *peer = connection->peer;

	if (connection->dialled && peer != NULL) {
		note_end_of_dial(connection, why);
		lg_peer_dial_ended(peer, connection->is_open ? now_ms - connection->opened_ms : 0,
				   now_ms);
	} else if (connection->is_open) {
		struct lg_endpoint remote = lg_quic_peer(connection->quic);

		lg_log(network->host.log, LG_DEBUG, "the link with %s ended: %s",
		       lg_endpoint_text(&remote).text, why);
	}
	if (peer != NULL)
		lg_peer_release(&network->table, peer);
	if (peer != NULL || connection->dialled)
		network->dial_ms = now_ms;
	network->spare_dials += connection->dialled;
}

/* Discovery: what peers tell us of themselves and of others, and what we tell them */

static void on_hello(struct lg_gateway_host *host, void *owner, uint16_t port)
{
	struct lg_network *network = LG_CONTAINER_OF(host, struct lg_network, host);
	struct connection *connection = owner;
	struct lg_endpoint address = lg_quic_peer(connection->quic);

	address.port = port;

	struct lg_host sender = lg_host_of(&address);

	if (is_self(network, &sender))
		return;
	connection->peer = lg_peer_learn(&network->table, &sender, LG_PEER_FROM_HELLO);
	if (connection->peer == NULL)
		return;
	connection->peer->connections++;
	/* A configured peer that has dialled us is up again, so we dial it at once. */
	if (connection->peer->known.configured)
		network->dial_ms = connection->peer->dial_ms = 0;
}

/* A private address means nothing outside its network, nor a loopback one outside its machine. */
static bool is_meaningful(const struct lg_endpoint *address, const struct lg_endpoint *other_side)
{
	if (address->port == 0 || lg_endpoint_is_wildcard(address))
		return false;
	if (lg_endpoint_is_loopback(address))
		return lg_endpoint_is_loopback(other_side);
	return lg_endpoint_is_public(address) || !lg_endpoint_is_public(other_side);
}

static void on_peer_list(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
			 size_t count)
{
	struct lg_network *network = LG_CONTAINER_OF(host, struct lg_network, host);
	const struct connection *connection = owner;
	struct lg_endpoint sender = lg_quic_peer(connection->quic);
	bool is_vouched = network->discovers && connection->dialled && connection->peer != NULL &&
			  connection->peer->known.configured;

	for (size_t i = 0; i < count; i++) {
		struct lg_host listed = lg_host_of(&peers[i]);

		if (!is_meaningful(&peers[i], &sender) || (is_vouched && is_self(network, &listed)))
			continue;
		if (lg_peer_learn(&network->table, &listed,
				  is_vouched ? LG_PEER_FROM_LIST : LG_PEER_FROM_STRANGER) == NULL)
			break;
	}
	if (is_vouched)
		network->dial_ms = 0;
}

/* We list only peers that we have reached, so that no stranger can steer whom others dial. */
static void send_peers(struct connection *to)
{
	struct lg_network *network = to->network;
	struct lg_endpoint peers[LG_PEERS_MAX], receiver = lg_quic_peer(to->quic);
	struct lg_buf buf = { 0 };
	size_t count = 0;

	LG_LIST_FOR_EACH (struct connection, link, &network->connections, in_network)
		if (link->dialled && link->stream != NULL && link->peer != NULL &&
		    link->peer != to->peer && count < LG_COUNT(peers) &&
		    is_meaningful(&link->peer->known.address, &receiver))
			peers[count++] = link->peer->known.address;
	if (count == 0)
		return;
	lg_put_peers_frame(&buf, to->takes_peer_list ? LG_FRAME_PEER_LIST : LG_FRAME_PUBLISH_PEERS,
			   peers, count);

	struct lg_blob *frame = lg_blob_take(&buf);

	lg_gateway_send_on(network->gateway, to->stream, frame);
	lg_blob_release(frame);
}

static void on_wants_peers(struct lg_gateway_host *host, void *owner)
{
	struct connection *connection = owner;

	(void)host;
	connection->takes_peer_list = true;
	send_peers(connection);
}

static void publish_peers(struct lg_network *network)
{
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network)
		if (connection->stream != NULL)
			send_peers(connection);
}

/* Between QUIC and the gateway */

static void open_stream(struct connection *connection)
{
	struct lg_stream_setup setup = {
		.owner = connection,
		.remote = lg_quic_peer(connection->quic),
		.protocol = lg_protocol_named(lg_quic_protocol(connection->quic)),
		.dialled = connection->dialled,
		.configured = connection->peer != NULL && connection->peer->known.configured,
	};

	connection->stream = lg_gateway_open(connection->network->gateway, &setup, lg_clock_ms());
}

static struct connection *connection_of(struct lg_network *network, struct lg_quic_conn *quic)
{
	if (!lg_quic_is_incoming(quic))
		LG_LIST_FOR_EACH (struct connection, ours, &network->connections, in_network)
			if (ours->quic == quic)
				return ours;

	struct connection *connection = new_connection(network);

	connection->quic = quic;
	lg_quic_set_owner(quic, connection);
	return connection;
}

static void on_opened(void *context, struct lg_quic_conn *quic)
{
	struct lg_network *network = context;
	struct connection *connection = connection_of(network, quic);

	connection->is_open = true;
	connection->opened_ms = lg_clock_ms();
	if (!connection->dialled)
		network->mute_ms = LG_MIN(network->mute_ms, connection->opened_ms + MUTE_MS);
	else if (dial_opened(connection))
		open_stream(connection);
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct connection *connection = owner;

	if (connection->stream == NULL)
		open_stream(connection);
	return lg_gateway_receive(connection->network->gateway, connection->stream, bytes,
				  lg_clock_ms());
}

static struct lg_blob *on_next(void *owner)
{
	struct connection *connection = owner;

	if (connection->stream == NULL)
		return NULL;
	return lg_gateway_pull(connection->network->gateway, connection->stream, lg_clock_ms());
}

static void free_connection(struct connection *connection)
{
	struct lg_network *network = connection->network;

	if (connection->stream != NULL)
		lg_gateway_closed(network->gateway, connection->stream, lg_clock_ms());
	lg_list_remove(&network->connections, &connection->in_network);
	free(connection);
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct connection *connection = owner;

	(void)cause;
	note_close(connection, why, lg_clock_ms());
	free_connection(connection);
}

static void hang_up_on_mutes(struct lg_network *network, uint64_t now_ms)
{
	network->mute_ms = LG_NEVER;
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network) {
		uint64_t deadline_ms = connection->opened_ms + MUTE_MS;

		if (connection->dialled || connection->stream != NULL)
			continue;
		if (now_ms >= deadline_ms)
			lg_quic_close(connection->quic, "nothing was sent");
		else
			network->mute_ms = LG_MIN(network->mute_ms, deadline_ms);
	}
}

static void do_task(const struct lg_stream_task *task)
{
	struct connection *connection = task->owner;

	if (task->close_reason != NULL) {
		lg_quic_close(connection->quic, task->close_reason);
		return;
	}
	if (task->resume)
		lg_quic_resume(connection->quic);
	lg_quic_wake(connection->quic);
}

static void do_what_is_due(struct lg_network *network)
{
	uint64_t now_ms = lg_clock_ms();
	struct lg_stream_task task;

	if (now_ms >= network->dial_ms)
		dial_due_peers(network, now_ms);
	if (now_ms >= network->mute_ms)
		hang_up_on_mutes(network, now_ms);
	if (now_ms >= network->publish_ms) {
		publish_peers(network);
		network->publish_ms = now_ms + PUBLISH_INTERVAL_MS;
	}
	while (lg_gateway_next_task(network->gateway, now_ms, &task))
		do_task(&task);
}

static void on_alarm(uv_timer_t *alarm)
{
	do_what_is_due(LG_CONTAINER_OF(alarm, struct lg_network, alarm));
}

static void on_wake_up(uv_async_t *wake_up)
{
	do_what_is_due(LG_CONTAINER_OF(wake_up, struct lg_network, wake_up));
}

static void set_alarm(uv_prepare_t *before_sleep)
{
	struct lg_network *network = LG_CONTAINER_OF(before_sleep, struct lg_network, before_sleep);
	uint64_t now_ms = lg_clock_ms();

	lg_gateway_exchange(network->gateway, now_ms);

	uint64_t gateway_ms = lg_gateway_wake_ms(network->gateway);
	uint64_t due_ms = LG_MIN(LG_MIN(gateway_ms, network->dial_ms),
				 LG_MIN(network->publish_ms, network->mute_ms));

	uv_update_time(before_sleep->loop);
	uv_timer_start(&network->alarm, on_alarm, due_ms - LG_MIN(due_ms, now_ms), 0);
}

static void wake(struct lg_gateway_host *host)
{
	uv_async_send(&LG_CONTAINER_OF(host, struct lg_network, host)->wake_up);
}

static void tap(struct lg_gateway_host *host, const struct lg_endpoint *peer,
		enum lg_direction direction, struct lg_span frame)
{
	struct lg_capture *capture = LG_CONTAINER_OF(host, struct lg_network, host)->capture;

	if (capture != NULL)
		lg_capture_frame(capture, peer, direction, frame);
}

bool lg_network_listen(struct lg_network *network, uv_loop_t *loop, struct lg_quic_options options,
		       struct lg_error *error)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };

	network->host.wake_network = wake;
	network->host.hello = on_hello;
	network->host.peers = on_peer_list;
	network->host.wants_peers = on_wants_peers;
	network->host.tap = tap;
	network->table = LG_PEER_TABLE;
	network->spare_dials = lg_descriptor_share(LG_DESCRIPTORS_FOR_DIALS);
	network->publish_ms = lg_clock_ms() + PUBLISH_INTERVAL_MS;
	network->mute_ms = LG_NEVER;
	uv_async_init(loop, &network->wake_up, on_wake_up);
	uv_timer_init(loop, &network->alarm);
	uv_prepare_init(loop, &network->before_sleep);
	uv_prepare_start(&network->before_sleep, set_alarm);

	options.events = &events;
	options.context = network;
	network->quic = lg_quic_new(loop, &options);
	return lg_quic_listen(network->quic, &network->local, error);
}

void lg_network_close(struct lg_network *network)
{
	lg_quic_free(network->quic);
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network)
		free_connection(connection);
	lg_peer_table_free(&network->table);
	uv_close((uv_handle_t *)&network->wake_up, NULL);
	uv_close((uv_handle_t *)&network->before_sleep, NULL);
	uv_close((uv_handle_t *)&network->alarm, NULL);
}

/* The operator's changes to the table */

/* The table forgets no peer that is connected, so strangers could hold all its places. */
static bool hang_up_on_weakest(struct lg_network *network)
{
	const struct lg_peer *weakest = NULL;

	LG_LIST_FOR_EACH (struct lg_peer, peer, &network->table.peers, in_table)
		if (peer->source < (weakest ? weakest->source : LG_PEER_FROM_OPERATOR))
			weakest = peer;
	if (weakest == NULL)
		return false;

	struct lg_host name = weakest->known.host;

	return lg_network_remove_peer(network, &name);
}

enum lg_peer_added lg_network_add_peer(struct lg_network *network, const struct lg_host *host)
{
	const struct lg_peer *before = lg_peer_find(&network->table, host);
	bool was_known = before != NULL;

	if (is_self(network, host))
		return LG_PEER_IS_SELF;
	if (was_known && before->known.configured)
		return LG_PEER_WAS_CONFIGURED;

	struct lg_peer *peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);

	if (peer == NULL && hang_up_on_weakest(network))
		peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);
	if (peer == NULL)
		return LG_PEER_TABLE_FULL;
	network->dial_ms = peer->dial_ms = 0;
	return was_known ? LG_PEER_WAS_HEARD_OF : LG_PEER_ADDED;
}

bool lg_network_remove_peer(struct lg_network *network, const struct lg_host *host)
{
	struct lg_peer *peer = lg_peer_find(&network->table, host);

	if (peer == NULL)
		return false;
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network) {
		if (connection->peer != peer)
			continue;
		connection->peer = NULL;
		lg_quic_close(connection->quic, "the peer was removed");
	}
	lg_peer_forget(&network->table, peer);
	return true;
}

static struct lg_known_peer describe(const struct lg_network *network, const struct lg_peer *peer)
{
	struct lg_known_peer known = peer->known;

	if (peer->connections == 0)
		return known;
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network) {
		if (connection->peer != peer || !connection->is_open)
			continue;
		known.connected = true;
		known.round_trip_us = lg_quic_rtt_us(connection->quic);
		if (connection->dialled)
			known.failed_dials = 0;
	}
	return known;
}

struct lg_known_peer *lg_network_peers(const struct lg_network *network, size_t *count)
{
	struct lg_known_peer *peers = lg_alloc(network->table.peers.count, sizeof *peers);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_peer, peer, &network->table.peers, in_table)
		peers[(*count)++] = describe(network, peer);
	return peers;
}
