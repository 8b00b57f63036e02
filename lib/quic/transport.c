/* Sets ngtcp2 up for a connection. Its callbacks only take notes: they never call the owner. */
#include <sodium.h>

#include "quic/internal.h"

/* With the default of 333 ms, a lost first packet costs a second. */
#define INITIAL_RTT (100 * NGTCP2_MILLISECONDS)
/* Each side judges silence by its own limit, so what we announce is only a backstop. */
#define SHORTEST_ANNOUNCED_IDLE_MS 60000

ngtcp2_cid lg_quic_random_id(void)
{
	ngtcp2_cid id = { .datalen = LG_QUIC_ID_SIZE };

	randombytes_buf(id.data, id.datalen);
	return id;
}

bool lg_quic_reset_token(const struct lg_quic *quic, const ngtcp2_cid *id, uint8_t *token)
{
	return ngtcp2_crypto_generate_stateless_reset_token(token, quic->reset_secret,
							    sizeof quic->reset_secret, id) == 0;
}

static struct lg_quic_stream *stream_of(struct lg_quic_conn *conn, int64_t id)
{
	return id == LG_QUIC_MAIN_STREAM ? &conn->main : &conn->side;
}

/* NOLINTBEGIN(misc-unused-parameters): ngtcp2 fixes these signatures */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void on_random(uint8_t *out, size_t len, const ngtcp2_rand_ctx *context)
{
	randombytes_buf(out, len);
}

static int on_new_id(ngtcp2_conn *transport, ngtcp2_cid *id, uint8_t *token, size_t len, void *user)
{
	struct lg_quic_conn *conn = user;

	*id = lg_quic_random_id();
	if (conn->is_incoming)
		lg_quic_add_id(conn, id);
	return lg_quic_reset_token(conn->quic, id, token) ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

static int on_id_retired(ngtcp2_conn *transport, const ngtcp2_cid *id, void *user)
{
	lg_quic_remove_id(user, id->data);
	return 0;
}

static int on_data(ngtcp2_conn *transport, uint32_t flags, int64_t stream_id, uint64_t offset,
		   const uint8_t *data, size_t len, void *user, void *stream_user)
{
	struct lg_quic_conn *conn = user;

	if (offset == 0)
		stream_of(conn, stream_id)->is_writable = true;
	if (stream_id == LG_QUIC_MAIN_STREAM) {
		if (len > 0)
			lg_put(&conn->inbox, data, len);
		conn->peer_ended_stream |= (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0;
		return 0;
	}
	lg_side_read(&conn->side_reader, (struct lg_span){ data, len }, &conn->side.outbox);
	ngtcp2_conn_extend_max_offset(transport, len);
	return ngtcp2_conn_extend_max_stream_offset(transport, stream_id, len);
}

static int on_acknowledged(ngtcp2_conn *transport, int64_t stream_id, uint64_t offset, uint64_t len,
			   void *user, void *stream_user)
{
	lg_quic_outbox_mark_acknowledged(&stream_of(user, stream_id)->outbox, (size_t)len);
	return 0;
}

static int on_stream_reset(ngtcp2_conn *transport, int64_t stream_id, uint64_t final_size,
			   uint64_t code, void *user, void *stream_user)
{
	struct lg_quic_conn *conn = user;

	conn->peer_ended_stream |= stream_id == LG_QUIC_MAIN_STREAM;
	return 0;
}

static int on_stateless_reset(ngtcp2_conn *transport, const ngtcp2_pkt_stateless_reset *reset,
			      void *user)
{
	struct lg_quic_conn *conn = user;

	conn->peer_restarted = true;
	return 0;
}

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */

static const ngtcp2_callbacks callbacks = {
	.client_initial = ngtcp2_crypto_client_initial_cb,
	.recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
	.recv_retry = ngtcp2_crypto_recv_retry_cb,
	.recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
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
	.recv_stream_data = on_data,
	.acked_stream_data_offset = on_acknowledged,
	.stream_reset = on_stream_reset,
	.recv_stateless_reset = on_stateless_reset,
};

static ngtcp2_settings settings_for(uint64_t patience_ns)
{
	ngtcp2_settings settings;

	ngtcp2_settings_default(&settings);
	settings.initial_ts = uv_hrtime();
	settings.initial_rtt = INITIAL_RTT;
	settings.handshake_timeout = patience_ns;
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
	/* A main stream that is not being read leaves credit for the second one. */
	params.initial_max_data = 2 * options->window;
	params.max_idle_timeout =
		LG_MAX(options->idle_ms, SHORTEST_ANNOUNCED_IDLE_MS) * NGTCP2_MILLISECONDS;
	return params;
}

static ngtcp2_conn *transport_of(ngtcp2_crypto_conn_ref *ref)
{
	return LG_CONTAINER_OF(ref, struct lg_quic_conn, tls_ref)->transport;
}

static void add_tls(struct lg_quic_conn *conn, int transport_status)
{
	conn->tls_ref.get_conn = transport_of;
	if (transport_status == 0)
		conn->tls = lg_tls_start(&conn->quic->tls, conn->is_incoming, &conn->tls_ref);
	else
		conn->transport = NULL;
	if (conn->tls == NULL)
		lg_quic_conn_end(conn, LG_QUIC_BROKEN, "QUIC with TLS 1.3 cannot be set up here");
	else
		ngtcp2_conn_set_tls_native_handle(conn->transport, conn->tls);
}

void lg_quic_transport_dial(struct lg_quic_conn *conn, uint64_t patience_ns)
{
	ngtcp2_settings settings = settings_for(patience_ns);
	ngtcp2_transport_params params = parameters_for(&conn->quic->options);
	ngtcp2_cid their_id = lg_quic_random_id();
	ngtcp2_cid our_id = lg_quic_random_id();
	ngtcp2_path_storage path;

	lg_quic_path_init(&path, &(struct lg_route){ lg_udp_local(conn->udp), conn->peer });
	int status = ngtcp2_conn_client_new(&conn->transport, &their_id, &our_id, &path.path,
					    NGTCP2_PROTO_VER_V1, &callbacks, &settings, &params,
					    NULL, conn);
	add_tls(conn, status);
}

void lg_quic_transport_accept(struct lg_quic_conn *conn, const struct lg_route *route,
			      const ngtcp2_pkt_hd *initial, const ngtcp2_cid *original_id)
{
	const struct lg_quic_options *options = &conn->quic->options;
	ngtcp2_settings settings = settings_for(options->handshake_ms * NGTCP2_MILLISECONDS);
	ngtcp2_transport_params params = parameters_for(options);
	ngtcp2_cid our_id = lg_quic_random_id();
	ngtcp2_path_storage path;

	params.initial_max_streams_bidi = 2;
	params.original_dcid = *original_id;
	params.retry_scid = initial->dcid;
	lg_compat_set_retry(&settings, &params, lg_compat_token(initial));
	params.stateless_reset_token_present =
		lg_quic_reset_token(conn->quic, &our_id, params.stateless_reset_token);
	lg_quic_add_id(conn, &our_id);
	lg_quic_add_id(conn, &initial->dcid);

	lg_quic_path_init(&path, route);
	int status = ngtcp2_conn_server_new(&conn->transport, &initial->scid, &our_id, &path.path,
					    NGTCP2_PROTO_VER_V1, &callbacks, &settings, &params,
					    NULL, conn);
	add_tls(conn, status);
}

void lg_quic_transport_free(struct lg_quic_conn *conn)
{
	ngtcp2_conn_del(conn->transport);
	if (conn->tls != NULL)
		gnutls_deinit(conn->tls);
	if (!conn->is_incoming)
		lg_udp_close(conn->udp);
	conn->transport = NULL;
	conn->tls = NULL;
	conn->udp = NULL;
}
