/*
 * In order: how a connection ends, ngtcp2's callbacks, set-up, reading, and sending. ngtcp2 may not
 * be re-entered from a callback, so the callbacks only record what happened.
 */
#include "quic/transport.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "quic/stream.h"

#define MAIN_STREAM 0
#define SIDE_STREAM 4

/* With the default of 333 ms, a lost first packet costs a second. */
#define INITIAL_RTT (100 * NGTCP2_MILLISECONDS)
/* Each side judges silence by its own limit, so what we announce is only a backstop. */
#define MIN_ANNOUNCED_IDLE_MS 60000
#define KEEP_ALIVES_PER_IDLE 4
#define MIN_KEEP_ALIVE (100 * NGTCP2_MILLISECONDS)
/* A peer that leaves a hole in its acknowledgements cannot make us hold more, but for one blob. */
#define MAX_UNACKNOWLEDGED (4 * LG_MIB)
/* For each encryption level. A long chain of certificates takes a quarter of this. */
#define MAX_HANDSHAKE_BYTES (64 * LG_KIB)
#define MAX_VECTORS 16
#define MAX_REASON 120
#define NO_PROTOCOL_CODE (NGTCP2_CRYPTO_ERROR | GNUTLS_A_NO_APPLICATION_PROTOCOL)

struct stream {
	int64_t id;
	bool is_writable;
	struct lg_send_queue queue;
};

struct lg_transport {
	const struct lg_transport_config *config;
	struct lg_udp *udp;
	struct lg_quic_end *end;
	void *context;

	ngtcp2_conn *conn;
	gnutls_session_t tls;
	ngtcp2_crypto_conn_ref tls_ref;
	struct lg_ticket_reader tickets;

	struct lg_listener *listener; /* NULL if we dialled */
	ngtcp2_cid *ids;	      /* under which the listener finds us */
	size_t id_count, id_capacity;

	struct stream main, side;
	struct lg_cutter side_cutter;
	struct lg_buf inbox; /* of the main stream */
	size_t inbox_consumed;

	bool is_open;
	bool has_sent_finished; /* of a dialler: its part of the handshake is over */
	bool peer_ended_stream, peer_restarted;
	const char *refusal; /* why a callback refused the peer's packet, or NULL */
	uint64_t refusal_code;
};

/* An ngtcp2_path_storage points into itself, so it cannot be returned. */
static void path_init(ngtcp2_path_storage *path, const struct lg_route *route)
{
	struct lg_sockaddr local = lg_sockaddr_of(&route->local, AF_INET6);
	struct lg_sockaddr remote = lg_sockaddr_of(&route->remote, AF_INET6);

	ngtcp2_path_storage_init(path, &local.any, local.len, &remote.any, remote.len, NULL);
}

static struct lg_route route_of(const ngtcp2_path *path)
{
	return (struct lg_route){ lg_sockaddr_endpoint(path->local.addr),
				  lg_sockaddr_endpoint(path->remote.addr) };
}

/* Ending */

void lg_quic_end_set(struct lg_quic_end *end, enum lg_quic_cause cause, const char *format, ...)
{
	va_list arguments;

	if (end->has_ended)
		return;
	end->has_ended = true;
	end->cause = cause;
	va_start(arguments, format);
	vsnprintf(end->why, sizeof end->why, format, arguments);
	va_end(arguments);
}

/* Sent once. If it is lost, the peer's next packet bounces or draws a stateless reset. */
static void send_close(struct lg_transport *transport, const ngtcp2_ccerr *close)
{
	uint8_t packet[LG_QUIC_PACKET_SIZE];
	ngtcp2_path_storage path;

	ngtcp2_path_storage_zero(&path);
	ngtcp2_ssize len = ngtcp2_conn_write_connection_close(
		transport->conn, &path.path, NULL, packet, sizeof packet, close, uv_hrtime());
	if (len > 0) {
		struct lg_route route = route_of(&path.path);

		lg_udp_send(transport->udp, &route, (struct lg_span){ packet, (size_t)len },
			    sizeof packet);
	}
}

/* Always a transport error, as upstream sends: ngtcp2 mishandles an early application error. */
static void close_with(struct lg_transport *transport, uint64_t code, const char *reason)
{
	ngtcp2_ccerr close;

	ngtcp2_ccerr_default(&close);
	ngtcp2_ccerr_set_transport_error(&close, code, (const uint8_t *)reason,
					 strnlen(reason, MAX_REASON));
	send_close(transport, &close);
}

void lg_transport_close(struct lg_transport *transport, const char *reason)
{
	close_with(transport, NGTCP2_NO_ERROR, reason);
}

static void end_without_protocol(struct lg_transport *transport)
{
	lg_quic_end_set(transport->end, LG_QUIC_NO_PROTOCOL,
			"it speaks none of the protocols offered");
}

static void end_as_peer_did(struct lg_transport *transport)
{
	const enum lg_quic_cause cause = LG_QUIC_CLOSED_BY_PEER;
	ngtcp2_ccerr close = lg_compat_peer_close(transport->conn);

	if (transport->peer_restarted)
		lg_quic_end_set(transport->end, cause,
				"it has restarted, or forgotten the connection");
	else if (close.error_code == NO_PROTOCOL_CODE && !transport->is_open)
		end_without_protocol(transport);
	else if (close.reasonlen > 0)
		lg_quic_end_set(transport->end, cause, "it closed the connection: %.*s",
				(int)LG_MIN(close.reasonlen, MAX_REASON), close.reason);
	else if (close.error_code != NGTCP2_NO_ERROR)
		lg_quic_end_set(transport->end, cause,
				"it closed the connection with QUIC error 0x%" PRIx64,
				close.error_code);
	else
		lg_quic_end_set(transport->end, cause, "it closed the connection");
}

static void end_as_broken(struct lg_transport *transport, int library_error)
{
	ngtcp2_ccerr close;

	ngtcp2_ccerr_default(&close);
	if (library_error == NGTCP2_ERR_CRYPTO)
		ngtcp2_ccerr_set_tls_alert(&close, ngtcp2_conn_get_tls_alert(transport->conn), NULL,
					   0);
	else
		ngtcp2_ccerr_set_liberr(&close, library_error, NULL, 0);
	send_close(transport, &close);
	lg_quic_end_set(transport->end, LG_QUIC_BROKEN, "QUIC failed with %s",
			ngtcp2_strerror(library_error));
}

/* Ends the connection for an error of ngtcp2's, and tells the peer where QUIC asks for that. */
static void fail(struct lg_transport *transport, int library_error)
{
	if (transport->refusal != NULL) {
		close_with(transport, transport->refusal_code, transport->refusal);
		lg_quic_end_set(transport->end, LG_QUIC_BROKEN, "it sent %s", transport->refusal);
		return;
	}
	switch (library_error) {
	case NGTCP2_ERR_DRAINING:
		end_as_peer_did(transport);
		break;
	case NGTCP2_ERR_HANDSHAKE_TIMEOUT:
		lg_quic_end_set(transport->end, LG_QUIC_UNREACHABLE, "no answer within %g s",
				transport->config->options.handshake_ms / 1000.0);
		break;
	case NGTCP2_ERR_IDLE_CLOSE:
		lg_quic_end_set(transport->end, LG_QUIC_SILENT, "it fell silent");
		break;
	case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
		lg_quic_end_set(transport->end, LG_QUIC_BROKEN, "it does not speak QUIC version 1");
		break;
	case NGTCP2_ERR_DROP_CONN:
	case NGTCP2_ERR_RETRY:
		lg_quic_end_set(transport->end, LG_QUIC_BROKEN, "its first packet is no handshake");
		break;
	default:
		end_as_broken(transport, library_error);
	}
}

/* Callbacks */

/* A callback returns this to close the connection with `code`. `what` is a noun phrase. */
static int refuse(struct lg_transport *transport, uint64_t code, const char *what)
{
	transport->refusal = what;
	transport->refusal_code = code;
	return NGTCP2_ERR_CALLBACK_FAILURE;
}

static void add_id(struct lg_transport *transport, const ngtcp2_cid *id)
{
	lg_listener_add_id(transport->listener, id, transport->context);
	LG_GROW(transport->ids, transport->id_capacity, transport->id_count + 1);
	transport->ids[transport->id_count++] = *id;
}

static struct stream *stream_of(struct lg_transport *transport, int64_t id)
{
	return id == MAIN_STREAM ? &transport->main : &transport->side;
}

/* NOLINTBEGIN(misc-unused-parameters): ngtcp2 fixes these signatures */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void on_random(uint8_t *out, size_t len, const ngtcp2_rand_ctx *context)
{
	randombytes_buf(out, len);
}

static int on_new_id(ngtcp2_conn *conn, ngtcp2_cid *id, uint8_t *token, size_t len, void *user)
{
	struct lg_transport *transport = user;

	*id = lg_quic_random_id();
	if (transport->listener != NULL)
		add_id(transport, id);
	if (!lg_quic_reset_token(transport->config->reset_secret, id, token))
		return NGTCP2_ERR_CALLBACK_FAILURE;
	return 0;
}

static int on_id_retired(ngtcp2_conn *conn, const ngtcp2_cid *id, void *user)
{
	struct lg_transport *transport = user;

	for (size_t i = 0; i < transport->id_count; i++) {
		if (lg_span_equal((struct lg_span){ id->data, id->datalen },
				  (struct lg_span){ transport->ids[i].data, LG_QUIC_ID_SIZE })) {
			lg_listener_remove_id(transport->listener, id);
			transport->ids[i] = transport->ids[--transport->id_count];
			break;
		}
	}
	return 0;
}

/*
 * RFC 9000 section 5.1.1 gives the listener's first connection id the number 0, and ties the reset
 * token of its transport parameters to that id. ngtcp2 before 1.22 aborts if the id has been
 * replaced by the time that it applies the token, so such a dial fails instead.
 */
static int on_peer_id(ngtcp2_conn *conn, lg_compat_id_status status, uint64_t sequence,
		      const ngtcp2_cid *id, const uint8_t *token, void *user)
{
	struct lg_transport *transport = user;

	if (transport->listener != NULL || status != NGTCP2_CONNECTION_ID_STATUS_TYPE_ACTIVATE)
		return 0;
	if (sequence > 0 && !transport->has_sent_finished)
		return refuse(transport, NGTCP2_INTERNAL_ERROR,
			      "a replacement for its connection id before the handshake was over");
	/* ngtcp2 activates id 0 as it sends our Finished. */
	transport->has_sent_finished = true;
	return 0;
}

/*
 * A listener may send HANDSHAKE_DONE only when it has our Finished (RFC 9001 section 4.1.2). At an
 * earlier one, ngtcp2 frees the state that it needs to send the Finished, and then crashes.
 */
static int on_confirmed(ngtcp2_conn *conn, void *user)
{
	struct lg_transport *transport = user;

	if (transport->listener == NULL && !transport->has_sent_finished)
		return refuse(transport, NGTCP2_PROTOCOL_VIOLATION,
			      "HANDSHAKE_DONE before the handshake was over");
	return 0;
}

/*
 * TLS is given the handshake, up to a limit (RFC 9000 section 7.5), and nothing after it. RFC 9001
 * forbids a KeyUpdate (section 6) and a late request for a certificate (section 4.4). That leaves
 * a listener's session tickets, for which we have no use.
 */
static int on_tls_data(ngtcp2_conn *conn, ngtcp2_encryption_level level, uint64_t offset,
		       const uint8_t *data, size_t len, void *user)
{
	struct lg_transport *transport = user;

	if (level == NGTCP2_ENCRYPTION_LEVEL_1RTT) {
		if (transport->listener == NULL &&
		    lg_tls_skip_tickets(&transport->tickets, (struct lg_span){ data, len }))
			return 0;
		return refuse(transport, NGTCP2_CRYPTO_ERROR | GNUTLS_A_UNEXPECTED_MESSAGE,
			      "a TLS message that QUIC forbids after the handshake");
	}
	if (offset + len > MAX_HANDSHAKE_BYTES)
		return refuse(transport, NGTCP2_CRYPTO_BUFFER_EXCEEDED,
			      "a TLS handshake of more than 64 KiB");
	return ngtcp2_crypto_recv_crypto_data_cb(conn, level, offset, data, len, user);
}

static int on_data(ngtcp2_conn *conn, uint32_t flags, int64_t stream_id, uint64_t offset,
		   const uint8_t *data, size_t len, void *user, void *stream_user)
{
	struct lg_transport *transport = user;

	if (offset == 0)
		stream_of(transport, stream_id)->is_writable = true;
	if (stream_id == MAIN_STREAM) {
		if (len > 0)
			lg_put(&transport->inbox, data, len);
		transport->peer_ended_stream |= (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0;
		return 0;
	}
	lg_side_read(&transport->side_cutter, (struct lg_span){ data, len },
		     &transport->side.queue);
	ngtcp2_conn_extend_max_offset(conn, len);
	return ngtcp2_conn_extend_max_stream_offset(conn, stream_id, len);
}

static int on_acknowledged(ngtcp2_conn *conn, int64_t stream_id, uint64_t offset, uint64_t len,
			   void *user, void *stream_user)
{
	lg_send_queue_mark_acknowledged(&stream_of(user, stream_id)->queue, (size_t)len);
	return 0;
}

static int on_stream_reset(ngtcp2_conn *conn, int64_t stream_id, uint64_t final_size, uint64_t code,
			   void *user, void *stream_user)
{
	struct lg_transport *transport = user;

	transport->peer_ended_stream |= stream_id == MAIN_STREAM;
	return 0;
}

static int on_stateless_reset(ngtcp2_conn *conn, const ngtcp2_pkt_stateless_reset *reset,
			      void *user)
{
	struct lg_transport *transport = user;

	transport->peer_restarted = true;
	return 0;
}

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */

static const ngtcp2_callbacks callbacks = {
	.client_initial = ngtcp2_crypto_client_initial_cb,
	.recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
	.recv_retry = ngtcp2_crypto_recv_retry_cb,
	.recv_crypto_data = on_tls_data,
	.encrypt = ngtcp2_crypto_encrypt_cb,
	.decrypt = ngtcp2_crypto_decrypt_cb,
	.hp_mask = ngtcp2_crypto_hp_mask_cb,
	.update_key = ngtcp2_crypto_update_key_cb,
	.delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
	.delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
	.get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
	.version_negotiation = ngtcp2_crypto_version_negotiation_cb,
	.rand = on_random,
	.get_new_connection_id = on_new_id,
	.remove_connection_id = on_id_retired,
	.handshake_confirmed = on_confirmed,
	.dcid_status = on_peer_id,
	.recv_stream_data = on_data,
	.acked_stream_data_offset = on_acknowledged,
	.stream_reset = on_stream_reset,
	.recv_stateless_reset = on_stateless_reset,
};

/* Set-up */

static ngtcp2_settings settings_for(uint64_t timeout_ns)
{
	ngtcp2_settings settings;

	ngtcp2_settings_default(&settings);
	settings.initial_ts = uv_hrtime();
	settings.initial_rtt = INITIAL_RTT;
	settings.handshake_timeout = timeout_ns;
	settings.max_tx_udp_payload_size = LG_QUIC_PACKET_SIZE;
	settings.no_pmtud = 1;
	/* CUBIC takes every loss for congestion, and all but stops on a lossy link. */
	settings.cc_algo = LG_COMPAT_BBR;
	return settings;
}

static ngtcp2_transport_params parameters_for(const struct lg_quic_options *options)
{
	ngtcp2_transport_params params;

	ngtcp2_transport_params_default(&params);
	params.initial_max_stream_data_bidi_local = options->window;
	params.initial_max_stream_data_bidi_remote = options->window;
	/* A main stream that is not being read leaves credit for the side stream. */
	params.initial_max_data = 2 * options->window;
	params.max_idle_timeout =
		LG_MAX(options->idle_ms, MIN_ANNOUNCED_IDLE_MS) * NGTCP2_MILLISECONDS;
	return params;
}

static struct lg_transport *transport_new(struct lg_transport_setup setup)
{
	struct lg_transport *transport = LG_NEW(struct lg_transport);

	transport->config = setup.config;
	transport->udp = setup.udp;
	transport->end = setup.end;
	transport->context = setup.context;
	transport->main.id = MAIN_STREAM;
	transport->side.id = SIDE_STREAM;
	return transport;
}

void lg_transport_free(struct lg_transport *transport)
{
	if (transport == NULL)
		return;
	ngtcp2_conn_del(transport->conn);
	if (transport->tls != NULL)
		gnutls_deinit(transport->tls);
	for (size_t i = 0; i < transport->id_count; i++)
		lg_listener_remove_id(transport->listener, &transport->ids[i]);
	free(transport->ids);
	lg_send_queue_free(&transport->main.queue);
	lg_send_queue_free(&transport->side.queue);
	lg_cutter_free(&transport->side_cutter);
	lg_buf_free(&transport->inbox);
	free(transport);
}

static ngtcp2_conn *conn_of(ngtcp2_crypto_conn_ref *ref)
{
	return LG_CONTAINER_OF(ref, struct lg_transport, tls_ref)->conn;
}

/* `status` is that of making transport->conn. If either step failed, the transport is freed. */
static struct lg_transport *add_tls(struct lg_transport *transport, int status)
{
	transport->tls_ref.get_conn = conn_of;
	if (status == 0)
		transport->tls = lg_tls_start(&transport->config->tls, transport->listener != NULL,
					      &transport->tls_ref);
	else
		transport->conn = NULL;
	if (transport->tls == NULL) {
		lg_quic_end_set(transport->end, LG_QUIC_BROKEN,
				"QUIC with TLS 1.3 cannot be set up here");
		lg_transport_free(transport);
		return NULL;
	}
	ngtcp2_conn_set_tls_native_handle(transport->conn, transport->tls);
	return transport;
}

struct lg_transport *lg_transport_dial(struct lg_transport_setup setup,
				       const struct lg_endpoint *peer, uint64_t timeout_ns)
{
	struct lg_transport *transport = transport_new(setup);
	ngtcp2_settings settings = settings_for(timeout_ns);
	ngtcp2_transport_params params = parameters_for(&setup.config->options);
	ngtcp2_cid their_id = lg_quic_random_id();
	ngtcp2_cid our_id = lg_quic_random_id();
	ngtcp2_path_storage path;

	path_init(&path, &(struct lg_route){ lg_udp_local(setup.udp), *peer });
	int status = ngtcp2_conn_client_new(&transport->conn, &their_id, &our_id, &path.path,
					    NGTCP2_PROTO_VER_V1, &callbacks, &settings, &params,
					    NULL, transport);
	return add_tls(transport, status);
}

struct lg_transport *lg_transport_accept(struct lg_transport_setup setup,
					 struct lg_listener *listener,
					 const struct lg_first_packet *first)
{
	const struct lg_quic_options *options = &setup.config->options;
	struct lg_transport *transport = transport_new(setup);
	ngtcp2_settings settings = settings_for(options->handshake_ms * NGTCP2_MILLISECONDS);
	ngtcp2_transport_params params = parameters_for(options);
	ngtcp2_cid our_id = lg_quic_random_id();
	ngtcp2_path_storage path;

	params.initial_max_streams_bidi = 2;
	params.original_dcid = first->original_id;
	params.retry_scid = first->header.dcid;
	lg_compat_set_retry(&settings, &params, lg_compat_token(&first->header));
	params.stateless_reset_token_present = lg_quic_reset_token(
		setup.config->reset_secret, &our_id, params.stateless_reset_token);
	transport->listener = listener;
	add_id(transport, &our_id);
	add_id(transport, &first->header.dcid);

	path_init(&path, &first->route);
	int status = ngtcp2_conn_server_new(&transport->conn, &first->header.scid, &our_id,
					    &path.path, NGTCP2_PROTO_VER_V1, &callbacks, &settings,
					    &params, NULL, transport);
	return add_tls(transport, status);
}

bool lg_transport_is_handshaking(const struct lg_transport *transport)
{
	return !ngtcp2_conn_get_handshake_completed(transport->conn);
}

static void start_keep_alive(struct lg_transport *transport)
{
	uint64_t ours = transport->config->options.idle_ms * NGTCP2_MILLISECONDS;
	uint64_t theirs =
		ngtcp2_conn_get_remote_transport_params(transport->conn)->max_idle_timeout;
	uint64_t idle = theirs == 0 ? ours : LG_MIN(theirs, ours);

	ngtcp2_conn_set_keep_alive_timeout(transport->conn,
					   LG_MAX(idle / KEEP_ALIVES_PER_IDLE, MIN_KEEP_ALIVE));
}

const char *lg_transport_open(struct lg_transport *transport)
{
	const char *protocol = lg_tls_protocol(&transport->config->tls, transport->tls);

	/* TLS lets a peer through that names no protocol at all. */
	if (protocol == NULL) {
		close_with(transport, NO_PROTOCOL_CODE, "");
		end_without_protocol(transport);
		return NULL;
	}
	if (transport->listener == NULL) {
		if (ngtcp2_conn_open_bidi_stream(transport->conn, &transport->main.id, NULL) != 0) {
			lg_transport_close(transport, "");
			lg_quic_end_set(transport->end, LG_QUIC_BROKEN, "it allows no stream");
			return NULL;
		}
		transport->main.is_writable = true;
	}
	start_keep_alive(transport);
	transport->is_open = true;
	return protocol;
}

/* Reading */

void lg_transport_read(struct lg_transport *transport, const struct lg_route *route,
		       struct lg_span datagram)
{
	ngtcp2_path_storage path;

	path_init(&path, route);
	int status = ngtcp2_conn_read_pkt(transport->conn, &path.path, NULL, datagram.p,
					  datagram.len, uv_hrtime());
	if (status != 0 || transport->refusal != NULL)
		fail(transport, status);
}

/* Anyone can forge ICMP, but only someone on the path can quote the connection's id. */
void lg_transport_port_closed(struct lg_transport *transport, struct lg_span quoted)
{
	const ngtcp2_cid *id = ngtcp2_conn_get_dcid(transport->conn);

	if (quoted.len > id->datalen && (quoted.p[0] & LG_QUIC_LONG_HEADER_BIT) == 0 &&
	    memcmp(quoted.p + 1, id->data, id->datalen) == 0)
		lg_quic_end_set(transport->end, LG_QUIC_CLOSED_BY_PEER, "it has stopped");
}

uint64_t lg_transport_expiry_ns(const struct lg_transport *transport)
{
	return ngtcp2_conn_get_expiry(transport->conn);
}

void lg_transport_expire(struct lg_transport *transport, uint64_t now_ns)
{
	int status = ngtcp2_conn_handle_expiry(transport->conn, now_ns);

	if (status != 0)
		fail(transport, status);
}

struct lg_span lg_transport_unread(const struct lg_transport *transport)
{
	return lg_span_after(lg_buf_span(&transport->inbox), transport->inbox_consumed);
}

void lg_transport_consume(struct lg_transport *transport, size_t len)
{
	transport->inbox_consumed += len;
	if (transport->inbox_consumed == transport->inbox.len) {
		lg_buf_free(&transport->inbox);
		transport->inbox_consumed = 0;
	} else if (transport->inbox_consumed > transport->inbox.len / 2) {
		lg_buf_drop(&transport->inbox, transport->inbox_consumed);
		transport->inbox_consumed = 0;
	}
	ngtcp2_conn_extend_max_stream_offset(transport->conn, MAIN_STREAM, len);
	ngtcp2_conn_extend_max_offset(transport->conn, len);
}

bool lg_transport_is_drained(const struct lg_transport *transport)
{
	return transport->peer_ended_stream && transport->inbox.len == 0;
}

struct lg_endpoint lg_transport_local(const struct lg_transport *transport)
{
	return route_of(ngtcp2_conn_get_path(transport->conn)).local;
}

struct lg_binding lg_transport_binding(const struct lg_transport *transport)
{
	struct lg_binding binding;

	/* After a failure it is random, so that no peer can prove a key against it. */
	if (gnutls_prf_rfc5705(transport->tls, strlen(LG_BINDING_LABEL), LG_BINDING_LABEL, 0, NULL,
			       sizeof binding, (char *)binding.bytes) < 0)
		randombytes_buf(&binding, sizeof binding);
	return binding;
}

uint64_t lg_transport_rtt_us(const struct lg_transport *transport)
{
	ngtcp2_conn_info info;

	ngtcp2_conn_get_conn_info(transport->conn, &info);
	return info.smoothed_rtt / NGTCP2_MICROSECONDS;
}

/* Sending */

/* The datagrams of one system call: for one route, and all of full size but perhaps the last. */
struct burst {
	struct lg_udp *udp;
	struct lg_route route;
	size_t len;
	uint8_t bytes[LG_UDP_MAX_SEGMENTS * LG_QUIC_PACKET_SIZE];
};

static void burst_send(struct burst *burst)
{
	if (burst->len > 0)
		lg_udp_send(burst->udp, &burst->route, (struct lg_span){ burst->bytes, burst->len },
			    LG_QUIC_PACKET_SIZE);
	burst->len = 0;
}

/* Adds the datagram that has been written at burst->bytes + burst->len. */
static void burst_add(struct burst *burst, const struct lg_route *route, size_t len)
{
	if (burst->len > 0 && memcmp(route, &burst->route, sizeof *route) != 0) {
		const uint8_t *datagram = burst->bytes + burst->len;

		burst_send(burst);
		memmove(burst->bytes, datagram, len);
	}
	burst->route = *route;
	burst->len += len;
	if (len < LG_QUIC_PACKET_SIZE)
		burst_send(burst);
}

static void fill_queue(struct lg_transport *transport, struct lg_blob *(*next)(void *context))
{
	struct lg_send_queue *queue = &transport->main.queue;

	while (transport->main.is_writable && queue->unsent < LG_QUIC_PACKET_SIZE &&
	       queue->held < MAX_UNACKNOWLEDGED) {
		struct lg_blob *blob = next(transport->context);

		if (blob == NULL)
			return;
		lg_send_queue_add(queue, blob);
	}
}

/* The length of a packet with bytes of the stream, or 0 if none can go, or an error. */
static ngtcp2_ssize write_stream(struct lg_transport *transport, struct stream *stream,
				 ngtcp2_path *path, uint8_t *packet, uint64_t now_ns)
{
	ngtcp2_vec vectors[MAX_VECTORS];
	size_t count = lg_send_queue_peek(&stream->queue, vectors, MAX_VECTORS);
	ngtcp2_ssize taken = 0;

	if (count == 0 || !stream->is_writable)
		return 0;
	ngtcp2_ssize len =
		ngtcp2_conn_writev_stream(transport->conn, path, NULL, packet, LG_QUIC_PACKET_SIZE,
					  &taken, 0, stream->id, vectors, count, now_ns);
	if (len > 0 && taken > 0)
		lg_send_queue_mark_sent(&stream->queue, (size_t)taken);
	if (len == NGTCP2_ERR_STREAM_SHUT_WR || len == NGTCP2_ERR_STREAM_NOT_FOUND) {
		stream->is_writable = false;
		transport->peer_ended_stream |= stream == &transport->main;
		return 0;
	}
	return len == NGTCP2_ERR_STREAM_DATA_BLOCKED ? 0 : len;
}

static ngtcp2_ssize write_packet(struct lg_transport *transport, ngtcp2_path *path, uint8_t *packet,
				 uint64_t now_ns)
{
	ngtcp2_ssize len = write_stream(transport, &transport->side, path, packet, now_ns);

	if (len == 0)
		len = write_stream(transport, &transport->main, path, packet, now_ns);
	if (len == 0)
		len = ngtcp2_conn_write_pkt(transport->conn, path, NULL, packet,
					    LG_QUIC_PACKET_SIZE, now_ns);
	return len;
}

bool lg_transport_send(struct lg_transport *transport, struct lg_blob *(*next)(void *context))
{
	size_t quantum = ngtcp2_conn_get_send_quantum(transport->conn) / LG_QUIC_PACKET_SIZE;
	size_t allowed = LG_MAX(1, LG_MIN(quantum, LG_UDP_MAX_SEGMENTS));
	uint64_t now_ns = uv_hrtime();
	ngtcp2_path_storage path;
	struct burst burst;

	burst.udp = transport->udp;
	burst.len = 0;
	ngtcp2_path_storage_zero(&path);
	for (; allowed > 0; allowed--) {
		fill_queue(transport, next);
		if (transport->end->has_ended)
			return false;
		ngtcp2_ssize len =
			write_packet(transport, &path.path, burst.bytes + burst.len, now_ns);
		if (len < 0) {
			fail(transport, (int)len);
			return false;
		}
		if (len == 0)
			break;
		struct lg_route route = route_of(&path.path);
		burst_add(&burst, &route, (size_t)len);
	}
	burst_send(&burst);
	/* Pacing the handshake would add 22 ms to it on ngtcp2 0.12. */
	if (transport->is_open)
		ngtcp2_conn_update_pkt_tx_time(transport->conn, now_ns);
	return allowed == 0;
}
