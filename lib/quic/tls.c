/* GnuTLS set up for QUIC: the ciphers, the self-signed certificate, and ALPN. */
#include "quic/tls.h"

#include <assert.h>
#include <gnutls/x509.h>

#include "quic/quic.h"

/* quiche refuses a handshake in middlebox compatibility mode. */
static const char priorities[] =
	"NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305:"
	"-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1:%DISABLE_TLS13_COMPAT_MODE";

void lg_tls_init(struct lg_tls *tls, const char *const *protocols, size_t protocol_count)
{
	assert(protocol_count > 0 && protocol_count <= LG_QUIC_MAX_PROTOCOLS);
	*tls = (struct lg_tls){ .protocols = protocols, .protocol_count = protocol_count };
	if (gnutls_priority_init(&tls->priority, priorities, NULL) < 0)
		tls->priority = NULL;
	else if (gnutls_certificate_allocate_credentials(&tls->credentials) < 0)
		tls->credentials = NULL;
}

void lg_tls_free(struct lg_tls *tls)
{
	if (tls->credentials != NULL)
		gnutls_certificate_free_credentials(tls->credentials);
	if (tls->priority != NULL)
		gnutls_priority_deinit(tls->priority);
}

/* P-256, because BoringSSL refuses an Ed25519 handshake signature. No date can make it invalid. */
bool lg_tls_self_sign(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, const char *subject)
{
	const unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);
	const uint8_t serial = 1;

	return gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, curve, 0) >= 0 &&
	       gnutls_x509_crt_set_version(certificate, 3) >= 0 &&
	       gnutls_x509_crt_set_serial(certificate, &serial, sizeof serial) >= 0 &&
	       gnutls_x509_crt_set_dn(certificate, subject, NULL) >= 0 &&
	       gnutls_x509_crt_set_activation_time(certificate, 0) >= 0 &&
	       gnutls_x509_crt_set_expiration_time(certificate, (time_t)-1) >= 0 &&
	       gnutls_x509_crt_set_key(certificate, key) >= 0 &&
	       gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) >= 0;
}

bool lg_tls_make_certificate(struct lg_tls *tls, struct lg_error *error)
{
	gnutls_x509_crt_t certificate = NULL;
	gnutls_x509_privkey_t key = NULL;
	bool made = tls->credentials != NULL && gnutls_x509_crt_init(&certificate) >= 0 &&
		    gnutls_x509_privkey_init(&key) >= 0 &&
		    lg_tls_self_sign(certificate, key, "CN=ledgerkit") &&
		    gnutls_certificate_set_x509_key(tls->credentials, &certificate, 1, key) >= 0;

	gnutls_x509_crt_deinit(certificate);
	gnutls_x509_privkey_deinit(key);
	return made || lg_fail(error, LG_ECONFIG,
			       "GnuTLS cannot make a P-256 certificate for TLS 1.3; "
			       "see whether the system's crypto policy forbids one");
}

static bool offer_protocols(const struct lg_tls *tls, gnutls_session_t session)
{
	gnutls_datum_t names[LG_QUIC_MAX_PROTOCOLS];

	for (size_t i = 0; i < tls->protocol_count; i++)
		names[i] = (gnutls_datum_t){ (uint8_t *)tls->protocols[i],
					     (unsigned)strlen(tls->protocols[i]) };
	return gnutls_alpn_set_protocols(session, names, (unsigned)tls->protocol_count,
					 GNUTLS_ALPN_MANDATORY | GNUTLS_ALPN_SERVER_PRECEDENCE) >=
	       0;
}

gnutls_session_t lg_tls_start(const struct lg_tls *tls, bool is_listener,
			      ngtcp2_crypto_conn_ref *ref)
{
	const unsigned flags = GNUTLS_NO_END_OF_EARLY_DATA | GNUTLS_NO_TICKETS |
			       (is_listener ? GNUTLS_SERVER : GNUTLS_CLIENT | GNUTLS_KEY_SHARE_TOP);
	gnutls_session_t session;

	if (tls->credentials == NULL || gnutls_init(&session, flags) < 0)
		return NULL;
	gnutls_session_set_ptr(session, ref);
	int configured = is_listener ? ngtcp2_crypto_gnutls_configure_server_session(session)
				     : ngtcp2_crypto_gnutls_configure_client_session(session);
	if (configured == 0 && gnutls_priority_set(session, tls->priority) >= 0 &&
	    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials) >= 0 &&
	    offer_protocols(tls, session))
		return session;
	gnutls_deinit(session);
	return NULL;
}

const char *lg_tls_protocol(const struct lg_tls *tls, gnutls_session_t session)
{
	gnutls_datum_t chosen;

	if (gnutls_alpn_get_selected_protocol(session, &chosen) < 0)
		return NULL;
	for (size_t i = 0; i < tls->protocol_count; i++)
		if (lg_span_equal(lg_span_text(tls->protocols[i]),
				  (struct lg_span){ chosen.data, chosen.size }))
			return tls->protocols[i];
	return NULL;
}

bool lg_tls_skip_tickets(struct lg_ticket_reader *reader, struct lg_span bytes)
{
	while (bytes.len > 0) {
		size_t used = LG_MIN(reader->to_skip, bytes.len);

		reader->to_skip -= used;
		if (used == 0) {
			reader->header[reader->have++] = bytes.p[used++];
			if (reader->header[0] != GNUTLS_HANDSHAKE_NEW_SESSION_TICKET)
				return false;
		}
		if (reader->have == sizeof reader->header) {
			reader->to_skip = (size_t)lg_load_be(reader->header + 1, 3);
			reader->have = 0;
		}
		bytes = lg_span_after(bytes, used);
	}
	return true;
}
