#include <sodium.h>

#include "base/memory.h"
#include "quic/internal.h"

#define FIRST_SOUND_VERSION 0x010400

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
	if (options->max_per_address == 0)
		options->max_per_address = 8;
	if (options->max_handshakes == 0)
		options->max_handshakes = 64;
}

struct lg_quic *lg_quic_new(uv_loop_t *loop, const struct lg_quic_options *options)
{
	struct lg_quic *quic = LG_NEW(struct lg_quic);
	struct lg_span secret = options->reset_secret;

	quic->loop = loop;
	quic->options = *options;
	fill_defaults(&quic->options);
	lg_tls_init(&quic->tls, options->protocols, options->protocol_count);
	uv_idle_init(loop, &quic->turns);
	quic->conn_by_id = LG_MAP(struct lg_quic_id, struct lg_quic_conn *);
	randombytes_buf(quic->token_secret, LG_QUIC_SECRET_SIZE);
	if (secret.len == 0)
		randombytes_buf(quic->reset_secret, LG_QUIC_SECRET_SIZE);
	else
		crypto_generichash(quic->reset_secret, LG_QUIC_SECRET_SIZE, secret.p, secret.len,
				   NULL, 0);
	return quic;
}

/* Not sooner, since the owner may call lg_quic_free from inside a connection's turn. */
static void on_closed(uv_handle_t *turns)
{
	struct lg_quic *quic = LG_CONTAINER_OF(turns, struct lg_quic, turns);

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &quic->conns, in_conns)
		lg_quic_conn_free(conn);
	lg_map_free(&quic->conn_by_id);
	lg_tls_free(&quic->tls);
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
	lg_udp_close(quic->listener);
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
