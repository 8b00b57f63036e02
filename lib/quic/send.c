/* Turns what a connection has to say into datagrams, many to a system call. */
#include "quic/internal.h"

/* A peer that leaves a hole in its acknowledgements cannot make us hold more, but for one blob. */
#define MAX_UNACKNOWLEDGED (4 * LG_MIB)
#define MAX_VECTORS 16

/* Datagrams for one route, all of full size but perhaps the last. */
struct train {
	struct lg_udp *udp;
	struct lg_route route;
	size_t len;
	uint8_t bytes[LG_UDP_MAX_SEGMENTS * LG_QUIC_PACKET_SIZE];
};

static void train_send(struct train *train)
{
	if (train->len > 0)
		lg_udp_send(train->udp, &train->route, (struct lg_span){ train->bytes, train->len },
			    LG_QUIC_PACKET_SIZE);
	train->len = 0;
}

/* Takes on the datagram that was written just past the end. */
static void train_add(struct train *train, const struct lg_route *route, size_t len)
{
	if (train->len > 0 && memcmp(route, &train->route, sizeof *route) != 0) {
		const uint8_t *datagram = train->bytes + train->len;

		train_send(train);
		memmove(train->bytes, datagram, len);
	}
	train->route = *route;
	train->len += len;
	if (len < LG_QUIC_PACKET_SIZE)
		train_send(train);
}

static void pull_from_owner(struct lg_quic_conn *conn)
{
	struct lg_quic_outbox *outbox = &conn->main.outbox;

	while (conn->owner_has_more && conn->main.is_writable && !conn->has_ended &&
	       outbox->unsent < LG_QUIC_PACKET_SIZE && outbox->held < MAX_UNACKNOWLEDGED) {
		/* Cleared beforehand, so that a lg_quic_wake from inside the event is not lost. */
		conn->owner_has_more = false;
		struct lg_blob *blob = conn->quic->options.events->next(conn->owner);

		if (blob != NULL) {
			conn->owner_has_more = true;
			lg_quic_outbox_add(outbox, blob);
		}
	}
}

/* The length of a packet with bytes of the stream, or 0 if none can go, or an error. */
static ngtcp2_ssize write_stream(struct lg_quic_conn *conn, struct lg_quic_stream *stream,
				 ngtcp2_path *path, uint8_t *packet, uint64_t now_ns)
{
	ngtcp2_vec vectors[MAX_VECTORS];
	size_t count = lg_quic_outbox_peek(&stream->outbox, vectors, MAX_VECTORS);
	ngtcp2_ssize taken = 0;

	if (count == 0 || !stream->is_writable)
		return 0;
	ngtcp2_ssize len =
		ngtcp2_conn_writev_stream(conn->transport, path, NULL, packet, LG_QUIC_PACKET_SIZE,
					  &taken, 0, stream->id, vectors, count, now_ns);
	if (len > 0 && taken > 0)
		lg_quic_outbox_mark_sent(&stream->outbox, (size_t)taken);
	if (len == NGTCP2_ERR_STREAM_SHUT_WR || len == NGTCP2_ERR_STREAM_NOT_FOUND) {
		stream->is_writable = false;
		conn->peer_ended_stream |= stream == &conn->main;
		return 0;
	}
	return len == NGTCP2_ERR_STREAM_DATA_BLOCKED ? 0 : len;
}

static ngtcp2_ssize write_packet(struct lg_quic_conn *conn, ngtcp2_path *path, uint8_t *packet,
				 uint64_t now_ns)
{
	ngtcp2_ssize len = write_stream(conn, &conn->side, path, packet, now_ns);

	if (len == 0)
		len = write_stream(conn, &conn->main, path, packet, now_ns);
	if (len == 0)
		len = ngtcp2_conn_write_pkt(conn->transport, path, NULL, packet,
					    LG_QUIC_PACKET_SIZE, now_ns);
	return len;
}

bool lg_quic_send(struct lg_quic_conn *conn)
{
	size_t quantum = ngtcp2_conn_get_send_quantum(conn->transport) / LG_QUIC_PACKET_SIZE;
	size_t allowed = LG_MAX(1, LG_MIN(quantum, LG_UDP_MAX_SEGMENTS));
	uint64_t now_ns = uv_hrtime();
	ngtcp2_path_storage path;
	struct train train;

	train.udp = conn->udp;
	train.len = 0;
	ngtcp2_path_storage_zero(&path);
	for (; allowed > 0; allowed--) {
		pull_from_owner(conn);
		if (conn->has_ended)
			return false;
		ngtcp2_ssize len = write_packet(conn, &path.path, train.bytes + train.len, now_ns);
		if (len < 0) {
			lg_quic_conn_fail(conn, (int)len);
			return false;
		}
		if (len == 0)
			break;
		struct lg_route route = lg_quic_route_of(&path.path);
		train_add(&train, &route, (size_t)len);
	}
	train_send(&train);
	/* Pacing the handshake would add 22 ms to it on ngtcp2 0.12. */
	if (conn->protocol != NULL)
		ngtcp2_conn_update_pkt_tx_time(conn->transport, now_ns);
	return allowed == 0;
}

/* Sent once. If it is lost, the peer's next packet bounces or draws a stateless reset. */
void lg_quic_send_close(struct lg_quic_conn *conn, const ngtcp2_ccerr *close)
{
	uint8_t packet[LG_QUIC_PACKET_SIZE];
	ngtcp2_path_storage path;

	if (conn->has_ended || conn->transport == NULL)
		return;
	ngtcp2_path_storage_zero(&path);
	ngtcp2_ssize len = ngtcp2_conn_write_connection_close(
		conn->transport, &path.path, NULL, packet, sizeof packet, close, uv_hrtime());
	if (len > 0) {
		struct lg_route route = lg_quic_route_of(&path.path);

		lg_udp_send(conn->udp, &route, (struct lg_span){ packet, (size_t)len },
			    sizeof packet);
	}
}
