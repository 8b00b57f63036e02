#include "node/network.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "node/node_key.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "quic/host.h"
#include "wire/control.h"
#include "wire/details.h"

#define PUBLISH_INTERVAL_MS 180000
/* How long an incoming connection may go without a first byte. */
#define MUTE_MS 20000
#define MAX_OWN_ADDRESSES 64
#define MAX_WAITING_TASKS 64

struct connection {
	struct lg_network *network;
	struct lg_quic_conn *quic;
	struct lg_stream *stream; /* NULL until it opens, or if incoming until its first bytes */
	struct lg_peer *peer;	  /* NULL for a tool, which sends no hello */
	bool dialled, is_open, is_admitted, takes_peer_list;
	struct lg_binding binding; /* once it is open */
	struct lg_key key;	   /* once it is admitted; zeros if it proved none */
	uint64_t asks_for;	   /* see struct lg_stream_task */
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

static const struct lg_gateway_setup *setup_of(const struct lg_network *network)
{
	return lg_gateway_setup(network->gateway);
}

/* The node key that the connection must prove, or zeros. */
static struct lg_key pin_of(const struct connection *connection)
{
	return connection->dialled && connection->peer != NULL ? connection->peer->known.pin
							       : (struct lg_key){ 0 };
}

/* Whether it counts as a link only once it is admitted. */
static bool needs_key(const struct connection *connection)
{
	struct lg_key pin = pin_of(connection);

	return lg_access_needs_key(&setup_of(connection->network)->access, &pin);
}

static bool is_linked(const struct connection *connection)
{
	return connection->is_admitted || (connection->is_open && !needs_key(connection));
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
	const struct lg_endpoint *local = network->local.items;
	struct lg_endpoint address;

	if (!lg_host_literal(host, &address))
		return false;
	if (lg_lru_get(&network->own_addresses, &address) != NULL)
		return true;
	if (host->port != local->port)
		return false;
	for (size_t i = 0; i < network->local.count; i++)
		if (lg_endpoint_equal(&address, &local[i]))
			return true;
	return lg_endpoint_is_wildcard(local) &&
	       (lg_endpoint_is_ipv4(&address) || !lg_endpoint_is_ipv4(local)) &&
	       is_of_this_machine(&address);
}

/* Dialling */

static struct connection *dial(struct lg_network *network, const struct lg_host *host)
{
	struct connection *connection = new_connection(network);

	connection->dialled = true;
	network->spare_dials--;
	connection->quic = lg_quic_dial(network->quic, host, connection);
	return connection;
}

static void dial_peer(struct lg_network *network, struct lg_peer *peer)
{
	dial(network, &peer->known.host)->peer = peer;
	peer->is_dialled = true;
	peer->connections++;
}

static void dial_for_status(const struct connection *quiet, uint64_t asks_for)
{
	struct lg_endpoint remote = lg_quic_peer(quiet->quic);
	struct lg_host host = lg_host_of(&remote);

	lg_log(quiet->network->host.log, LG_DEBUG, "%s has been quiet, so it is asked for a status",
	       lg_host_text(&host).text);
	if (quiet->network->spare_dials > 0)
		dial(quiet->network, &host)->asks_for = asks_for;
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
			dial_peer(network, peer);
	}
}

/* Anyone can connect and leave, so only a configured peer is logged above the debug level. */
static enum lg_level level_for(const struct connection *connection, enum lg_level if_configured)
{
	return connection->dialled && connection->peer->known.configured ? if_configured : LG_DEBUG;
}

static void note_link(const struct connection *connection)
{
	struct lg_known_peer *known = &connection->peer->known;

	known->last_failure[0] = '\0';
	lg_log(connection->network->host.log, level_for(connection, LG_INFO),
	       "linked to %s under %s", lg_host_text(&known->host).text,
	       lg_quic_protocol(connection->quic));
}

/* A pinned peer stays in the table: it is another node, and its address is what has gone wrong. */
static void drop_dial_to_self(struct connection *connection)
{
	struct lg_network *network = connection->network;
	struct lg_endpoint remote = lg_quic_peer(connection->quic);
	struct lg_key pin = pin_of(connection);

	if (connection->peer == NULL || lg_is_node_key(&pin)) {
		lg_quic_close(connection->quic, "that address leads back to this node");
		return;
	}

	struct lg_host name = connection->peer->known.host;

	lg_log(network->host.log, level_for(connection, LG_INFO),
	       "%s is this node itself, and is not dialled again", lg_host_text(&name).text);
	lg_lru_put(&network->own_addresses, &remote);
	lg_network_remove_peer(network, &name);
}

/*
 * Behind a router that loops back, a node cannot know its own address. But then it holds both ends
 * of one connection. That shows under every protocol name, and not for a copy of our node key.
 */
static struct connection *dial_behind(const struct connection *incoming)
{
	LG_LIST_FOR_EACH (struct connection, ours, &incoming->network->connections, in_network)
		if (ours->dialled && ours->is_open &&
		    memcmp(&ours->binding, &incoming->binding, sizeof ours->binding) == 0)
			return ours;
	return NULL;
}

/* False if the connection leads to this very node, and has been closed. */
static bool dial_opened(struct connection *connection)
{
	struct lg_endpoint remote = lg_quic_peer(connection->quic);
	struct lg_host reached = lg_host_of(&remote);

	if (is_self(connection->network, &reached)) {
		drop_dial_to_self(connection);
		return false;
	}
	connection->peer->known.address = remote;
	if (is_linked(connection))
		note_link(connection);
	return true;
}

static void on_admitted(struct lg_gateway_host *host, void *owner, const struct lg_key *key)
{
	struct connection *connection = owner;
	struct lg_endpoint remote = lg_quic_peer(connection->quic);

	if (connection->dialled && connection->peer != NULL && !is_linked(connection))
		note_link(connection);
	connection->is_admitted = true;
	connection->key = *key;
	if (lg_key_equal(key, &setup_of(connection->network)->node_key->key))
		lg_log(host->log, LG_WARN,
		       "the node at %s has this node's key; if its data directory is a copy, delete "
		       "the " LG_NODE_KEY_FILE " in it, and restart it",
		       lg_endpoint_ip_text(&remote).text);
}

/* The same failure of a peer is logged once, however often it is dialled. */
static void note_end_of_dial(const struct connection *connection, const char *why)
{
	struct lg_known_peer *known = &connection->peer->known;
	bool is_news = strncmp(known->last_failure, why, sizeof known->last_failure - 1) != 0;

	lg_log(connection->network->host.log, is_news ? level_for(connection, LG_WARN) : LG_DEBUG,
	       "%s %s: %s", is_linked(connection) ? "lost the link to" : "cannot reach",
	       lg_host_text(&known->host).text, why);
	snprintf(known->last_failure, sizeof known->last_failure, "%s", why);
}

static void note_close(struct connection *connection, const char *why, uint64_t now_ms)
{
	struct lg_network *network = connection->network;
	struct lg_peer *peer = connection->peer;

	if (connection->dialled && peer != NULL) {
		note_end_of_dial(connection, why);
		lg_peer_dial_ended(peer, is_linked(connection) ? now_ms - connection->opened_ms : 0,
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
	const struct lg_peer *known = lg_peer_find(&network->table, &sender);
	bool is_another = known != NULL && lg_is_node_key(&known->known.pin) &&
			  !lg_key_equal(&known->known.pin, &connection->key);

	if (is_another || is_self(network, &sender))
		return;
	connection->peer = lg_peer_learn(&network->table, &sender, LG_PEER_FROM_HELLO);
	if (connection->peer == NULL)
		return;
	connection->peer->connections++;
	/* A configured peer that has dialled us is up again, so we dial it at once. */
	if (connection->peer->known.configured)
		network->dial_ms = connection->peer->dial_ms = 0;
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

		if (!lg_endpoint_is_meaningful(&peers[i], &sender) ||
		    (is_vouched && is_self(network, &listed)))
			continue;
		if (lg_peer_learn(&network->table, &listed,
				  is_vouched ? LG_PEER_FROM_LIST : LG_PEER_FROM_STRANGER) == NULL)
			break;
	}
	if (is_vouched)
		network->dial_ms = 0;
}

/* We list only peers that we have reached, so that no stranger can steer whom others dial. */
static bool is_published(const struct connection *link)
{
	return link->dialled && link->is_admitted && link->peer != NULL &&
	       !lg_access_is_private(&setup_of(link->network)->access, &link->key);
}

/* Takes over the buffer, which holds one frame. */
static void send_frame(const struct connection *to, struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);

	lg_gateway_send_on(to->network->gateway, to->stream, frame);
	lg_blob_release(frame);
}

static void send_peers(struct connection *to)
{
	struct lg_network *network = to->network;
	struct lg_endpoint peers[LG_PEERS_MAX], receiver = lg_quic_peer(to->quic);
	struct lg_buf buf = { 0 };
	size_t count = 0;

	LG_LIST_FOR_EACH (struct connection, link, &network->connections, in_network)
		if (is_published(link) && link->peer != to->peer && count < LG_COUNT(peers) &&
		    lg_endpoint_is_meaningful(&link->peer->known.address, &receiver))
			peers[count++] = link->peer->known.address;
	if (count == 0)
		return;
	lg_put_peers_frame(&buf, to->takes_peer_list ? LG_FRAME_PEER_LIST : LG_FRAME_PUBLISH_PEERS,
			   peers, count);
	send_frame(to, &buf);
}

static void on_wants_peers(struct lg_gateway_host *host, void *owner)
{
	struct connection *connection = owner;

	(void)host;
	connection->takes_peer_list = true;
	send_peers(connection);
}

/* A node that has dialled us is given by its key alone, since we do not publish it. */
static void on_wants_details(struct lg_gateway_host *host, void *owner)
{
	struct lg_network *network = LG_CONTAINER_OF(host, struct lg_network, host);
	struct connection *to = owner;
	struct lg_endpoint receiver = lg_quic_peer(to->quic);
	struct lg_details details = { LG_VERSION, .stuck_ms = (int64_t)lg_health_stalled_ms(
							  network->published) };
	struct lg_buf buf = { 0 };

	LG_LIST_FOR_EACH (struct connection, link, &network->connections, in_network) {
		if (link == to || !link->is_admitted || link->peer == NULL ||
		    lg_access_is_private(&setup_of(network)->access, &link->key) ||
		    details.link_count == LG_DETAILS_MAX_LINKS)
			continue;
		struct lg_listed_link *listed = &details.links[details.link_count++];

		listed->node_key = link->key;
		listed->dialled = link->dialled;
		if (is_published(link) &&
		    lg_endpoint_is_meaningful(&link->peer->known.address, &receiver))
			listed->address = link->peer->known.address;
	}
	lg_put_details_frame(&buf, &details);
	send_frame(to, &buf);
}

static void publish_peers(struct lg_network *network)
{
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network)
		if (connection->is_admitted)
			send_peers(connection);
}

/* Between QUIC and the gateway */

/* Like the frames of a link, its end is marked with the port of its hello. */
static void capture_event(const struct connection *connection, enum lg_direction direction,
			  enum lg_link_event event, const char *detail)
{
	struct lg_capture *capture = connection->network->capture;
	struct lg_buf frame = { 0 };

	if (capture == NULL)
		return;
	struct lg_endpoint peer = lg_quic_peer(connection->quic);

	if (!connection->dialled && connection->peer != NULL)
		peer.port = connection->peer->known.host.port;
	lg_put_link_frame(&frame, event, detail);
	lg_capture_frame(capture, &peer, direction, lg_buf_span(&frame));
	lg_buf_free(&frame);
}

static void open_stream(struct connection *connection)
{
	struct lg_stream_setup setup = {
		.owner = connection,
		.remote = lg_quic_peer(connection->quic),
		.protocol = lg_protocol_named(lg_quic_protocol(connection->quic)),
		.dialled = connection->dialled,
		.configured = connection->peer != NULL && connection->peer->known.configured,
		.binding = connection->binding,
		.pin = pin_of(connection),
		.asks_for = connection->asks_for,
	};

	capture_event(connection, connection->dialled ? LG_SENT : LG_RECEIVED, LG_LINK_OPENED,
		      lg_quic_protocol(connection->quic));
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
	connection->binding = lg_quic_binding(quic);
	if (connection->dialled) {
		if (connection->asks_for != 0 || dial_opened(connection))
			open_stream(connection);
		return;
	}

	struct connection *ours = dial_behind(connection);

	network->mute_ms = LG_MIN(network->mute_ms, connection->opened_ms + MUTE_MS);
	if (ours != NULL) {
		drop_dial_to_self(ours);
		lg_quic_close(quic, "that address leads back to this node");
	}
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

	if (connection->stream != NULL)
		capture_event(connection, cause == LG_QUIC_CLOSED_HERE ? LG_SENT : LG_RECEIVED,
			      LG_LINK_CLOSED, why);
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
	if (task->asks_for != 0)
		dial_for_status(connection, task->asks_for);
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
	struct lg_network *network = LG_CONTAINER_OF(wake_up, struct lg_network, wake_up);

	if (network->is_stopping)
		uv_stop(&network->loop);
	do_what_is_due(network);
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

bool lg_network_listen(struct lg_network *network, struct lg_quic_options options,
		       struct lg_error *error)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };
	uv_loop_t *loop = &network->loop;

	lg_loop_init(loop);
	lg_task_queue_init(&network->tasks, MAX_WAITING_TASKS);
	lg_task_queue_attach(&network->tasks, loop);
	lg_mutex_init(&network->gateway_lock);
	network->host.lock = &network->gateway_lock.lock;
	network->host.wake_network = wake;
	network->host.admitted = on_admitted;
	network->host.hello = on_hello;
	network->host.peers = on_peer_list;
	network->host.wants_peers = on_wants_peers;
	network->host.wants_details = on_wants_details;
	network->host.tap = tap;
	network->table = LG_PEER_TABLE;
	network->own_addresses = LG_LRU(struct lg_endpoint, bool, MAX_OWN_ADDRESSES);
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

void lg_network_stop(struct lg_network *network)
{
	network->is_stopping = true;
	uv_async_send(&network->wake_up);
}

void lg_network_close(struct lg_network *network)
{
	lg_quic_free(network->quic);
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network)
		free_connection(connection);
	lg_peer_table_free(&network->table);
	lg_lru_free(&network->own_addresses);
	uv_close((uv_handle_t *)&network->wake_up, NULL);
	uv_close((uv_handle_t *)&network->before_sleep, NULL);
	uv_close((uv_handle_t *)&network->alarm, NULL);
	lg_task_queue_close(&network->tasks);
	uv_run(&network->loop, UV_RUN_DEFAULT);
	uv_loop_close(&network->loop);
	lg_capture_stop(network->capture);
	lg_gateway_free(network->gateway);
	lg_task_queue_free(&network->tasks);
	lg_mutex_free(&network->gateway_lock);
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

/* `before` is the entry that stands for it so far, or NULL. */
static enum lg_peer_added add_peer(struct lg_network *network, const struct lg_pinned_host *named,
				   const struct lg_peer *before)
{
	const struct lg_host *host = &named->host;
	bool was_known = before != NULL, is_pinned = lg_is_node_key(&named->pin);

	if (is_self(network, host) ||
	    (is_pinned && lg_key_equal(&named->pin, &setup_of(network)->node_key->key)))
		return LG_PEER_IS_SELF;
	if (was_known && before->known.configured)
		return LG_PEER_WAS_CONFIGURED;
	/* The links that it has were not held to the pin. */
	if (was_known && is_pinned)
		lg_network_remove_peer(network, host);

	struct lg_peer *peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);

	if (peer == NULL && hang_up_on_weakest(network))
		peer = lg_peer_learn(&network->table, host, LG_PEER_FROM_OPERATOR);
	if (peer == NULL)
		return LG_PEER_TABLE_FULL;
	peer->known.pin = named->pin;
	network->dial_ms = peer->dial_ms = 0;
	return was_known ? LG_PEER_WAS_HEARD_OF : LG_PEER_ADDED;
}

enum lg_peer_added lg_network_add_peer(struct lg_network *network,
				       const struct lg_pinned_host *named)
{
	return add_peer(network, named, lg_peer_find(&network->table, &named->host));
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

static bool is_in(struct lg_peer_list list, const struct lg_pinned_host *named)
{
	for (size_t i = 0; i < list.count; i++)
		if (memcmp(&list.items[i], named, sizeof *named) == 0)
			return true;
	return false;
}

static void add_listed(struct lg_network *network, const struct lg_pinned_host *named)
{
	const struct lg_peer *known = lg_peer_named(&network->table, &named->host);

	if (known != NULL && !lg_key_equal(&known->known.pin, &named->pin) &&
	    lg_is_node_key(&named->pin)) {
		lg_network_remove_peer(network, &named->host);
		known = NULL;
	}

	enum lg_peer_added added = add_peer(network, named, known);

	if (added == LG_PEER_TABLE_FULL)
		lg_log(network->host.log, LG_WARN, "the peer table has no room for %s",
		       lg_host_text(&named->host).text);
	else if (added == LG_PEER_ADDED || added == LG_PEER_WAS_HEARD_OF)
		lg_log(network->host.log, LG_INFO, "added the peer %s",
		       lg_host_text(&named->host).text);
}

/* As at a start, each line has an entry of its own, even if a name leads to a listed address. */
void lg_network_change_peers(struct lg_network *network, struct lg_peer_list before,
			     struct lg_peer_list after)
{
	for (size_t i = 0; i < before.count; i++) {
		const struct lg_host *host = &before.items[i].host;

		if (!is_in(after, &before.items[i]) &&
		    lg_peer_named(&network->table, host) != NULL &&
		    lg_network_remove_peer(network, host))
			lg_log(network->host.log, LG_INFO, "removed the peer %s",
			       lg_host_text(host).text);
	}
	for (size_t i = 0; i < after.count; i++)
		if (!is_in(before, &after.items[i]))
			add_listed(network, &after.items[i]);
}

static struct lg_known_peer describe(const struct lg_network *network, const struct lg_peer *peer)
{
	struct lg_known_peer known = peer->known;

	if (peer->connections == 0)
		return known;
	LG_LIST_FOR_EACH (struct connection, connection, &network->connections, in_network) {
		if (connection->peer != peer || !is_linked(connection))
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
