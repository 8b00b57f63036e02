/* Carries bytes between QUIC connections and the gateway, and keeps the thread's one timer. */
#include "node/network.h"

#include "base/memory.h"
#include "os/clock.h"
#include "os/descriptors.h"

#define PUBLISH_INTERVAL_MS 180000
/* How long an incoming connection may go without a first byte. */
#define MUTE_MS 20000

static struct lg_connection *new_connection(struct lg_network *network)
{
	struct lg_connection *connection = LG_NEW(struct lg_connection);

	connection->network = network;
	lg_list_append(&network->connections, &connection->in_network);
	return connection;
}

void lg_network_dial(struct lg_network *network, struct lg_peer *peer)
{
	struct lg_connection *connection = new_connection(network);

	connection->dialled = peer->is_dialled = true;
	connection->peer = peer;
	peer->connections++;
	network->spare_dials--;
	connection->quic = lg_quic_dial(network->quic, &peer->known.host, connection);
}

static void open_stream(struct lg_connection *connection)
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

static struct lg_connection *connection_of(struct lg_network *network, struct lg_quic_conn *quic)
{
	if (!lg_quic_is_incoming(quic))
		LG_LIST_FOR_EACH (struct lg_connection, dial, &network->connections, in_network)
			if (dial->quic == quic)
				return dial;

	struct lg_connection *connection = new_connection(network);

	connection->quic = quic;
	lg_quic_set_owner(quic, connection);
	return connection;
}

static void on_opened(void *context, struct lg_quic_conn *quic)
{
	struct lg_network *network = context;
	struct lg_connection *connection = connection_of(network, quic);

	connection->is_open = true;
	connection->opened_ms = lg_clock_ms();
	if (!connection->dialled)
		network->mute_ms = LG_MIN(network->mute_ms, connection->opened_ms + MUTE_MS);
	else if (lg_dial_opened(connection))
		open_stream(connection);
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct lg_connection *connection = owner;

	if (connection->stream == NULL)
		open_stream(connection);
	return lg_gateway_receive(connection->network->gateway, connection->stream, bytes,
				  lg_clock_ms());
}

static struct lg_blob *on_next(void *owner)
{
	struct lg_connection *connection = owner;

	if (connection->stream == NULL)
		return NULL;
	return lg_gateway_pull(connection->network->gateway, connection->stream, lg_clock_ms());
}

static void free_connection(struct lg_connection *connection)
{
	struct lg_network *network = connection->network;

	if (connection->stream != NULL)
		lg_gateway_closed(network->gateway, connection->stream, lg_clock_ms());
	lg_list_remove(&network->connections, &connection->in_network);
	free(connection);
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct lg_connection *connection = owner;

	(void)cause;
	lg_dial_closed(connection, why, lg_clock_ms());
	free_connection(connection);
}

static void hang_up_on_mutes(struct lg_network *network, uint64_t now_ms)
{
	network->mute_ms = LG_NEVER;
	LG_LIST_FOR_EACH (struct lg_connection, connection, &network->connections, in_network) {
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
	struct lg_connection *connection = task->owner;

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
		lg_dial_due_peers(network, now_ms);
	if (now_ms >= network->mute_ms)
		hang_up_on_mutes(network, now_ms);
	if (now_ms >= network->publish_ms) {
		lg_publish_peers(network);
		network->publish_ms = now_ms + PUBLISH_INTERVAL_MS;
	}
	while (lg_gateway_next_task(network->gateway, now_ms, &task))
		do_task(&task);
}

static void on_alarm(uv_timer_t *alarm)
{
	do_what_is_due(LG_CONTAINER_OF(alarm, struct lg_network, alarm));
}

static void on_tasks(uv_async_t *chores_wait)
{
	do_what_is_due(LG_CONTAINER_OF(chores_wait, struct lg_network, chores_wait));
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
	uv_async_send(&LG_CONTAINER_OF(host, struct lg_network, host)->chores_wait);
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
	network->host.hello = lg_discover_hello;
	network->host.peers = lg_discover_peers;
	network->host.wants_peers = lg_discover_wants_peers;
	network->host.tap = tap;
	network->table = LG_PEER_TABLE;
	network->spare_dials = lg_descriptor_share(LG_DESCRIPTORS_FOR_DIALS);
	network->publish_ms = lg_clock_ms() + PUBLISH_INTERVAL_MS;
	network->mute_ms = LG_NEVER;
	uv_async_init(loop, &network->chores_wait, on_tasks);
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
	LG_LIST_FOR_EACH (struct lg_connection, connection, &network->connections, in_network)
		free_connection(connection);
	lg_peer_table_free(&network->table);
	uv_close((uv_handle_t *)&network->chores_wait, NULL);
	uv_close((uv_handle_t *)&network->before_sleep, NULL);
	uv_close((uv_handle_t *)&network->alarm, NULL);
}
