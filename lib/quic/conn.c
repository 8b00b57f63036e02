/* A connection's life, and the ways in which it ends. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "quic/internal.h"

#define NO_PROTOCOL_CODE (NGTCP2_CRYPTO_ERROR | GNUTLS_A_NO_APPLICATION_PROTOCOL)
#define LONGEST_REASON 120

struct lg_quic_conn *lg_quic_conn_new(struct lg_quic *quic)
{
	struct lg_quic_conn *conn = LG_NEW(struct lg_quic_conn);

	conn->quic = quic;
	conn->main.id = LG_QUIC_MAIN_STREAM;
	conn->side.id = LG_QUIC_SIDE_STREAM;
	conn->wake_ns = UINT64_MAX;
	uv_timer_init(quic->loop, &conn->timer);
	lg_list_append(&quic->conns, &conn->in_conns);
	return conn;
}

static void on_timer_closed(uv_handle_t *timer)
{
	free(LG_CONTAINER_OF(timer, struct lg_quic_conn, timer));
}

void lg_quic_conn_free(struct lg_quic_conn *conn)
{
	lg_list_remove(&conn->quic->conns, &conn->in_conns);
	if (conn->is_due)
		lg_list_remove(&conn->quic->due, &conn->in_due);
	lg_quic_transport_free(conn);
	while (conn->id_count > 0)
		lg_quic_remove_id(conn, conn->ids[0].bytes);
	free(conn->ids);
	lg_quic_outbox_free(&conn->main.outbox);
	lg_quic_outbox_free(&conn->side.outbox);
	lg_buf_free(&conn->inbox);
	uv_close((uv_handle_t *)&conn->timer, on_timer_closed);
}

void lg_quic_conn_end(struct lg_quic_conn *conn, enum lg_quic_cause cause, const char *format, ...)
{
	va_list arguments;

	if (conn->has_ended)
		return;
	conn->has_ended = true;
	conn->cause = cause;
	va_start(arguments, format);
	vsnprintf(conn->why, sizeof conn->why, format, arguments);
	va_end(arguments);
	if (conn->dial.lookup != NULL)
		lg_lookup_cancel(conn->dial.lookup);
	conn->dial.lookup = NULL;
	lg_quic_make_due(conn);
}

/* As upstream does, with a transport error of 0: ngtcp2 mishandles an early application error. */
void lg_quic_conn_hang_up(struct lg_quic_conn *conn, const char *reason, enum lg_quic_cause cause,
			  const char *why)
{
	ngtcp2_ccerr close;

	ngtcp2_ccerr_default(&close);
	ngtcp2_ccerr_set_transport_error(&close, NGTCP2_NO_ERROR, (const uint8_t *)reason,
					 strnlen(reason, LONGEST_REASON));
	lg_quic_send_close(conn, &close);
	lg_quic_conn_end(conn, cause, "%s", why);
}

void lg_quic_close(struct lg_quic_conn *conn, const char *reason)
{
	lg_quic_conn_hang_up(conn, reason, LG_QUIC_CLOSED_HERE, reason);
	conn->dial.tried = conn->dial.addresses.count;
	conn->is_paused = true;
}

static void end_without_protocol(struct lg_quic_conn *conn)
{
	lg_quic_conn_end(conn, LG_QUIC_NO_PROTOCOL, "it speaks none of the protocols offered");
}

void lg_quic_conn_lack_protocol(struct lg_quic_conn *conn)
{
	ngtcp2_ccerr close;

	ngtcp2_ccerr_default(&close);
	ngtcp2_ccerr_set_tls_alert(&close, GNUTLS_A_NO_APPLICATION_PROTOCOL, NULL, 0);
	lg_quic_send_close(conn, &close);
	end_without_protocol(conn);
}

static void end_as_peer_did(struct lg_quic_conn *conn)
{
	const enum lg_quic_cause cause = LG_QUIC_CLOSED_BY_PEER;
	ngtcp2_ccerr close = lg_compat_peer_close(conn->transport);

	if (conn->peer_restarted)
		lg_quic_conn_end(conn, cause, "it has restarted, or forgotten the connection");
	else if (close.error_code == NO_PROTOCOL_CODE && conn->protocol == NULL)
		end_without_protocol(conn);
	else if (close.reasonlen > 0)
		lg_quic_conn_end(conn, cause, "it closed the connection: %.*s",
				 (int)LG_MIN(close.reasonlen, LONGEST_REASON), close.reason);
	else if (close.error_code != NGTCP2_NO_ERROR)
		lg_quic_conn_end(conn, cause, "it closed the connection with QUIC error 0x%" PRIx64,
				 close.error_code);
	else
		lg_quic_conn_end(conn, cause, "it closed the connection");
}

static void end_as_broken(struct lg_quic_conn *conn, int library_error)
{
	ngtcp2_ccerr close;

	ngtcp2_ccerr_default(&close);
	if (library_error == NGTCP2_ERR_CRYPTO)
		ngtcp2_ccerr_set_tls_alert(&close, ngtcp2_conn_get_tls_alert(conn->transport), NULL,
					   0);
	else
		ngtcp2_ccerr_set_liberr(&close, library_error, NULL, 0);
	lg_quic_send_close(conn, &close);
	lg_quic_conn_end(conn, LG_QUIC_BROKEN, "QUIC failed with %s",
			 ngtcp2_strerror(library_error));
}

void lg_quic_conn_fail(struct lg_quic_conn *conn, int library_error)
{
	switch (library_error) {
	case NGTCP2_ERR_DRAINING:
		end_as_peer_did(conn);
		break;
	case NGTCP2_ERR_HANDSHAKE_TIMEOUT:
		lg_quic_conn_end(conn, LG_QUIC_UNREACHABLE, "no answer within %g s",
				 conn->quic->options.handshake_ms / 1000.0);
		break;
	case NGTCP2_ERR_IDLE_CLOSE:
		lg_quic_conn_end(conn, LG_QUIC_SILENT, "it fell silent");
		break;
	case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
		lg_quic_conn_end(conn, LG_QUIC_BROKEN, "it does not speak QUIC version 1");
		break;
	case NGTCP2_ERR_DROP_CONN:
	case NGTCP2_ERR_RETRY:
		lg_quic_conn_end(conn, LG_QUIC_BROKEN, "its first packet is no handshake");
		break;
	default:
		end_as_broken(conn, library_error);
	}
}

void lg_quic_conn_read(struct lg_quic_conn *conn, const struct lg_route *route,
		       struct lg_span datagram)
{
	ngtcp2_path_storage path;

	if (conn->has_ended)
		return;
	lg_quic_path_init(&path, route);
	conn->heard_ns = uv_hrtime();
	int status = ngtcp2_conn_read_pkt(conn->transport, &path.path, NULL, datagram.p,
					  datagram.len, conn->heard_ns);
	if (status != 0)
		lg_quic_conn_fail(conn, status);
	lg_quic_make_due(conn);
}

/* Anyone can forge ICMP, but only someone on the path can quote the connection's id. */
void lg_quic_conn_bounced(struct lg_quic_conn *conn, int cause, struct lg_span quoted)
{
	if (conn->has_ended || cause != ECONNREFUSED)
		return;
	const ngtcp2_cid *id = ngtcp2_conn_get_dcid(conn->transport);
	if (quoted.len > id->datalen && (quoted.p[0] & LG_QUIC_LONG_HEADER_BIT) == 0 &&
	    memcmp(quoted.p + 1, id->data, id->datalen) == 0)
		lg_quic_conn_end(conn, LG_QUIC_CLOSED_BY_PEER, "it has stopped");
}

void lg_quic_set_owner(struct lg_quic_conn *conn, void *owner)
{
	conn->owner = owner;
}

void lg_quic_wake(struct lg_quic_conn *conn)
{
	if (!conn->owner_has_more)
		lg_quic_make_due(conn);
	conn->owner_has_more = true;
}

void lg_quic_resume(struct lg_quic_conn *conn)
{
	if (conn->is_paused && !conn->has_ended) {
		conn->is_paused = false;
		lg_quic_make_due(conn);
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
	return lg_quic_route_of(ngtcp2_conn_get_path(conn->transport)).local;
}

uint64_t lg_quic_rtt_us(const struct lg_quic_conn *conn)
{
	ngtcp2_conn_info info;

	ngtcp2_conn_get_conn_info(conn->transport, &info);
	return info.smoothed_rtt / NGTCP2_MICROSECONDS;
}
