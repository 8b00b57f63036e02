/* A connection's turn: the one place from which its owner is called. */
#include "quic/internal.h"

#define KEEP_ALIVES_PER_IDLE 4
#define SHORTEST_KEEP_ALIVE (100 * NGTCP2_MILLISECONDS)
/* A timer this late means that we were not running, and the silence may be our own. */
#define OWN_STALL NGTCP2_SECONDS

static uint64_t idle_ns(const struct lg_quic_conn *conn)
{
	return conn->quic->options.idle_ms * NGTCP2_MILLISECONDS;
}

static void keep_alive(struct lg_quic_conn *conn)
{
	uint64_t theirs =
		ngtcp2_conn_get_remote_transport_params(conn->transport)->max_idle_timeout;
	uint64_t idle = theirs == 0 ? idle_ns(conn) : LG_MIN(theirs, idle_ns(conn));

	ngtcp2_conn_set_keep_alive_timeout(
		conn->transport, LG_MAX(idle / KEEP_ALIVES_PER_IDLE, SHORTEST_KEEP_ALIVE));
}

static void open_if_ready(struct lg_quic_conn *conn)
{
	const struct lg_quic_options *options = &conn->quic->options;

	if (conn->protocol != NULL || !ngtcp2_conn_get_handshake_completed(conn->transport))
		return;
	/* TLS lets a peer through that names no protocol at all. */
	const char *protocol = lg_tls_protocol(&conn->quic->tls, conn->tls);
	if (protocol == NULL) {
		lg_quic_conn_lack_protocol(conn);
		return;
	}
	if (!conn->is_incoming) {
		if (ngtcp2_conn_open_bidi_stream(conn->transport, &conn->main.id, NULL) != 0) {
			lg_quic_conn_hang_up(conn, "", LG_QUIC_BROKEN, "it allows no stream");
			return;
		}
		conn->main.is_writable = true;
	}
	keep_alive(conn);
	conn->protocol = protocol;
	conn->owner_has_more = true;
	options->events->opened(options->context, conn);
}

/* Credit is given only for what the owner consumed, which bounds the inbox by the window. */
static void offer_inbox(struct lg_quic_conn *conn)
{
	struct lg_span waiting = lg_span_after(lg_buf_span(&conn->inbox), conn->inbox_consumed);

	if (conn->protocol == NULL || conn->is_paused || waiting.len == 0)
		return;
	/* Paused beforehand, so that a lg_quic_resume from inside the event is not lost. */
	conn->is_paused = true;
	size_t consumed = conn->quic->options.events->received(conn->owner, waiting);

	conn->inbox_consumed += consumed;
	if (consumed == waiting.len) {
		conn->is_paused = false;
		conn->inbox_consumed = 0;
		lg_buf_free(&conn->inbox);
	} else if (conn->inbox_consumed > conn->inbox.len / 2) {
		lg_buf_drop(&conn->inbox, conn->inbox_consumed);
		conn->inbox_consumed = 0;
	}
	ngtcp2_conn_extend_max_stream_offset(conn->transport, LG_QUIC_MAIN_STREAM, consumed);
	ngtcp2_conn_extend_max_offset(conn->transport, consumed);
}

static void handle_time(struct lg_quic_conn *conn)
{
	uint64_t now_ns = uv_hrtime();
	int status = 0;

	if (now_ns > conn->wake_ns && now_ns - conn->wake_ns > OWN_STALL)
		conn->heard_ns = now_ns;
	if (conn->protocol != NULL && now_ns - conn->heard_ns >= idle_ns(conn))
		lg_quic_conn_end(conn, LG_QUIC_SILENT, "it has been silent for %g s",
				 conn->quic->options.idle_ms / 1000.0);
	else if (ngtcp2_conn_get_expiry(conn->transport) <= now_ns)
		status = ngtcp2_conn_handle_expiry(conn->transport, now_ns);
	if (status != 0)
		lg_quic_conn_fail(conn, status);
}

static void on_timer(uv_timer_t *timer)
{
	lg_quic_make_due(LG_CONTAINER_OF(timer, struct lg_quic_conn, timer));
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
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "looking up its name took too long");
}

static void advance(struct lg_quic_conn *conn)
{
	open_if_ready(conn);
	offer_inbox(conn);
	if (!conn->has_ended)
		handle_time(conn);
	if (!conn->has_ended && lg_quic_send(conn))
		lg_quic_make_due(conn);
	if (!conn->has_ended && conn->peer_ended_stream && conn->inbox.len == 0)
		lg_quic_conn_hang_up(conn, "", LG_QUIC_CLOSED_BY_PEER, "it ended the stream");
	if (conn->has_ended)
		return;
	uint64_t silent_ns = conn->protocol != NULL ? conn->heard_ns + idle_ns(conn) : UINT64_MAX;
	uint64_t expiry_ns = ngtcp2_conn_get_expiry(conn->transport);
	set_timer(conn, LG_MIN(expiry_ns, silent_ns));
}

static void finish(struct lg_quic_conn *conn)
{
	struct lg_quic *quic = conn->quic;

	offer_inbox(conn);
	if (quic->is_freed || lg_quic_dial_again(conn))
		return;
	if (!conn->is_incoming || conn->protocol != NULL)
		quic->options.events->closed(conn->owner, conn->cause, conn->why);
	lg_quic_conn_free(conn);
}

/* What becomes due meanwhile waits for the next round, so that sockets are read in between. */
static void take_turns(uv_idle_t *turns)
{
	struct lg_quic *quic = LG_CONTAINER_OF(turns, struct lg_quic, turns);

	for (size_t left = quic->due.count; left > 0 && !quic->is_freed; left--) {
		struct lg_quic_conn *conn =
			LG_CONTAINER_OF(lg_list_pop(&quic->due), struct lg_quic_conn, in_due);

		conn->is_due = false;
		if (conn->has_ended)
			finish(conn);
		else if (conn->transport == NULL)
			await_lookup(conn);
		else
			advance(conn);
	}
	if (quic->due.count == 0)
		uv_idle_stop(turns);
}

void lg_quic_make_due(struct lg_quic_conn *conn)
{
	if (conn->is_due || conn->quic->is_freed)
		return;
	conn->is_due = true;
	lg_list_append(&conn->quic->due, &conn->in_due);
	uv_idle_start(&conn->quic->turns, take_turns);
}
