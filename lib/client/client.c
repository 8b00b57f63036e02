/* Joins one QUIC connection to one link, and runs the timer that both need. */
#include "client/client.h"

#include <sodium.h>
#include <stdio.h>

#include "base/memory.h"
#include "client/progress.h"
#include "wire/control.h"
#include "wire/packet.h"

/* Enough to keep a fast and distant peer busy. */
#define WINDOW (4 * LG_MIB)

struct lg_client {
	struct lg_client_options options;
	struct lg_quic *quic;
	struct lg_quic_conn *conn; /* NULL once it has closed */
	struct lg_link *link;	   /* NULL until it has opened */

	struct lg_signer throwaway_key;
	enum lg_protocol protocol;
	struct lg_endpoint local, peer;

	struct lg_progress progress;
	uint64_t useless_bytes; /* of skipped frames, and not yet left out of the progress */
	uv_timer_t timer;
	uint64_t ready_by_ms, alarm_ms;
	bool is_ready, is_paused, is_freed;
	struct lg_error failure; /* why we hung up */
};

/* Noticing a node at our own address */

static bool same_ip(const struct lg_endpoint *a, const struct lg_endpoint *b)
{
	return memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

/* Reads the kernel's table, since binding the port to test it could keep a node from starting. */
static bool lists_default_port(const char *socket_table)
{
	FILE *table = fopen(socket_table, "re");
	char line[256];
	char port[sizeof "FFFF"];
	char wanted[sizeof port];
	bool found = false;

	if (table == NULL)
		return false;
	snprintf(wanted, sizeof wanted, "%04X", LG_DEFAULT_PORT);
	while (!found && fgets(line, sizeof line, table) != NULL)
		found = sscanf(line, "%*s %*[^:]:%4s", port) == 1 && strcmp(port, wanted) == 0;
	fclose(table);
	return found;
}

static bool lists_address(struct lg_span peer_list, const struct lg_endpoint *address)
{
	struct lg_endpoint peers[LG_PEERS_MAX];
	size_t count;

	if (lg_peers_decode(peer_list, peers, &count) != LG_VALID)
		return false;
	for (size_t i = 0; i < count; i++)
		if (same_ip(&peers[i], address))
			return true;
	return false;
}

static bool shows_neighbour(const struct lg_client *client, const struct lg_frame *frame)
{
	if (lg_endpoint_is_loopback(&client->local))
		return false;
	if (frame->type == LG_FRAME_PEER_LIST || frame->type == LG_FRAME_PUBLISH_PEERS)
		return lists_address(frame->body, &client->local);
	return frame->type == LG_FRAME_STATUS &&
	       (same_ip(&client->local, &client->peer) || lists_default_port("/proc/net/udp") ||
		lists_default_port("/proc/net/udp6"));
}

/* The connection */

static uint64_t now_of(const struct lg_client *client)
{
	return uv_now(client->timer.loop);
}

static void on_timer(uv_timer_t *timer);

static void set_timer(struct lg_client *client)
{
	uint64_t now_ms = now_of(client);
	uint64_t wake_ms = client->alarm_ms;

	if (client->is_freed || client->conn == NULL || client->link == NULL)
		return;
	wake_ms = LG_MIN(wake_ms, lg_link_wake_ms(client->link, now_ms));
	if (!client->is_ready)
		wake_ms = LG_MIN(wake_ms, client->ready_by_ms);
	uv_timer_start(&client->timer, on_timer, LG_MAX(wake_ms, now_ms + 1) - now_ms, 0);
}

static bool is_live(const struct lg_client *client)
{
	return !client->is_freed && client->conn != NULL && client->failure.code == LG_OK;
}

static void give_turn(struct lg_client *client)
{
	if (is_live(client) && client->is_ready && client->options.events->turn != NULL)
		client->options.events->turn(client->options.context);
}

static void tap(struct lg_client *client, enum lg_direction direction, struct lg_span bytes)
{
	if (is_live(client) && client->options.events->tap != NULL && bytes.len > 0)
		client->options.events->tap(client->options.context, direction, bytes);
}

static bool check_time(struct lg_client *client, uint64_t now_ms)
{
	if (client->is_paused)
		lg_link_excuse(client->link, now_ms);
	else if (!client->is_ready && now_ms >= client->ready_by_ms)
		return lg_fail(&client->failure, LG_EUNREACHABLE,
			       "it took the connection, but said nothing within %g s",
			       client->options.timeout_ms / 1000.0);
	return lg_link_tick(client->link, now_ms, &client->failure);
}

static void on_timer(uv_timer_t *timer)
{
	struct lg_client *client = LG_CONTAINER_OF(timer, struct lg_client, timer);
	uint64_t now_ms = now_of(client);

	if (!is_live(client))
		return;
	if (!check_time(client, now_ms)) {
		lg_quic_close(client->conn, "");
		return;
	}
	if (now_ms >= client->alarm_ms)
		client->alarm_ms = LG_NEVER;
	give_turn(client);
	lg_client_wake(client);
	set_timer(client);
}

/* Under upstream's name a request may be repeated, and so be answered twice. */
static void on_skipped(void *context, uint16_t type, const char *why)
{
	struct lg_client *client = context;
	bool may_be_repeat = type == LG_FRAME_BLOCK_BATCH && client->protocol == LG_PROTOCOL_LEDGER;
	(void)why;

	if (type != LG_FRAME_PUBLISH_SPORK && !may_be_repeat)
		client->useless_bytes +=
			LG_FRAME_HEADER_SIZE + lg_link_cutter(client->link)->header.size;
}

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	struct lg_client *client = context;
	uint8_t seed[sizeof client->throwaway_key.seed];

	client->protocol = lg_protocol_named(lg_quic_protocol(conn));
	client->local = lg_quic_local(conn);
	client->peer = lg_quic_peer(conn);
	randombytes_buf(seed, sizeof seed);
	lg_signer_from_seed(&client->throwaway_key, seed);

	struct lg_link_options options = {
		.protocol = client->protocol,
		.features = client->options.features | LG_FEATURE_GRANTS,
		.wants_no_transactions = client->options.wants_no_transactions,
		.node_key = &client->throwaway_key,
		.binding = lg_quic_binding(conn),
		.dialled = true,
		.skipped = on_skipped,
		.context = client,
	};

	client->link = lg_link_new(&options, now_of(client));
}

static void hand_over(struct lg_client *client, const struct lg_link_frame *frame)
{
	const struct lg_client_events *events = client->options.events;
	const struct lg_key *pin = &client->options.pin;

	if (is_live(client) && !client->is_ready && lg_link_is_settled(client->link)) {
		if (lg_is_node_key(pin) &&
		    !lg_pin_holds(pin, lg_link_peer_key(client->link), &client->failure)) {
			lg_quic_close(client->conn, "");
			return;
		}
		client->is_ready = true;
		if (events->ready != NULL)
			events->ready(client->options.context);
	}
	if (!is_live(client) || !client->is_ready || frame == NULL)
		return;
	if (client->options.shares_address != NULL && shows_neighbour(client, &frame->frame)) {
		client->options.shares_address(&client->local);
		client->options.shares_address = NULL;
	}
	if (events->frame != NULL)
		events->frame(client->options.context, frame);
}

static void count_bytes(struct lg_client *client, size_t len)
{
	uint64_t useless = LG_MIN(len, client->useless_bytes);

	client->useless_bytes -= useless;
	client->progress.bytes += len - useless;
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct lg_client *client = owner;
	enum lg_link_read result = LG_LINK_FRAME;
	struct lg_span rest = bytes;

	while (result == LG_LINK_FRAME && is_live(client) && !client->is_paused) {
		struct lg_span before = rest;
		struct lg_link_frame frame;
		struct lg_error error;

		result = lg_link_read(client->link, &rest, now_of(client), &frame, &error);
		tap(client, LG_RECEIVED, (struct lg_span){ before.p, before.len - rest.len });
		count_bytes(client, before.len - rest.len);
		if (result == LG_LINK_FRAME && frame.frame.type != LG_FRAME_BLOCK_BATCH)
			client->progress.bytes -= frame.bytes.len;
		if (result != LG_LINK_BROKEN) {
			hand_over(client, result == LG_LINK_FRAME ? &frame : NULL);
		} else if (is_live(client)) {
			client->failure = error;
			lg_quic_close(client->conn, "");
		}
	}
	lg_progress_update(&client->progress, now_of(client));
	give_turn(client);
	lg_client_wake(client);
	return bytes.len - rest.len;
}

static struct lg_blob *on_next(void *owner)
{
	struct lg_client *client = owner;
	struct lg_blob *frame = lg_link_pull(client->link, now_of(client));

	if (frame == NULL) {
		give_turn(client);
		frame = lg_link_pull(client->link, now_of(client));
	}
	if (frame != NULL)
		tap(client, LG_SENT, lg_blob_span(frame));
	else
		set_timer(client);
	return frame;
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct lg_client *client = owner;

	client->conn = NULL;
	uv_timer_stop(&client->timer);
	if (cause == LG_QUIC_NO_PROTOCOL)
		lg_error_set(
			&client->failure, LG_EUNREACHABLE,
			"it runs no ledger: it does not speak %s; ledger-probe lists what it does",
			lg_protocol_names[LG_PROTOCOL_LEDGER]);
	else if (client->failure.code == LG_OK)
		lg_error_set(&client->failure, LG_EUNREACHABLE, "%s", why);
	else
		cause = client->failure.code == LG_EINVALID ? LG_QUIC_BROKEN : LG_QUIC_SILENT;
	client->options.events->closed(client->options.context, cause, &client->failure);
}

struct lg_client *lg_client_dial(uv_loop_t *loop, const struct lg_client_options *options)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };
	enum lg_protocol first =
		options->no_extensions ? LG_PROTOCOL_LEDGER : LG_PROTOCOL_LEDGERKIT;
	struct lg_client *client = LG_NEW(struct lg_client);
	struct lg_client_options *own = &client->options;

	*own = *options;
	if (own->timeout_ms == 0)
		own->timeout_ms = LG_CLIENT_TIMEOUT_MS;

	uv_timer_init(loop, &client->timer);
	uv_update_time(loop);
	client->ready_by_ms = uv_now(loop) + own->timeout_ms;
	client->alarm_ms = LG_NEVER;
	lg_client_begin_wait(client);
	client->quic =
		lg_quic_new(loop, &(struct lg_quic_options){
					  .events = &events,
					  .context = client,
					  .protocols = lg_protocol_names + first,
					  .protocol_count = (options->takes_any_protocol
								     ? LG_PROTOCOLS
								     : LG_PROTOCOL_LEDGER + 1) -
							    first,
					  .handshake_ms = own->timeout_ms,
					  .idle_ms = own->timeout_ms,
					  .window = WINDOW,
				  });
	client->conn = lg_quic_dial(client->quic, &own->host, client);
	return client;
}

static void on_timer_closed(uv_handle_t *timer)
{
	struct lg_client *client = LG_CONTAINER_OF(timer, struct lg_client, timer);

	lg_link_free(client->link);
	free(client);
}

void lg_client_free(struct lg_client *client)
{
	if (client == NULL)
		return;
	client->is_freed = true;
	lg_quic_free(client->quic);
	uv_close((uv_handle_t *)&client->timer, on_timer_closed);
}

enum lg_protocol lg_client_protocol(const struct lg_client *client)
{
	return client->protocol;
}

struct lg_endpoint lg_client_peer(const struct lg_client *client)
{
	return client->peer;
}

struct lg_link *lg_client_link(struct lg_client *client)
{
	return client->link;
}

void lg_client_wake(struct lg_client *client)
{
	if (is_live(client))
		lg_quic_wake(client->conn);
}

bool lg_client_send(struct lg_client *client, struct lg_buf *frame)
{
	struct lg_blob *blob = lg_blob_take(frame);
	bool queued = lg_link_send(client->link, blob);

	lg_blob_release(blob);
	if (queued)
		lg_client_wake(client);
	return queued;
}

void lg_client_request(struct lg_client *client, uint64_t id, int64_t from, int32_t count)
{
	struct lg_buf frame = { 0 };

	lg_put_block_request_frame(&frame, id, &(struct lg_block_request){ from, count });
	lg_client_send(client, &frame);
}

void lg_client_alarm(struct lg_client *client, uint64_t at_ms)
{
	client->alarm_ms = at_ms;
	set_timer(client);
}

void lg_client_begin_wait(struct lg_client *client)
{
	lg_progress_begin(&client->progress, now_of(client));
}

uint64_t lg_client_progress_ms(const struct lg_client *client)
{
	return client->progress.last_ms;
}

void lg_client_pause(struct lg_client *client, bool paused)
{
	if (client->is_paused && !paused && is_live(client)) {
		if (client->link != NULL)
			lg_link_excuse(client->link, now_of(client));
		lg_quic_resume(client->conn);
	}
	client->is_paused = paused;
}
