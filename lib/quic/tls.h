/* TLS as the protocol uses it: to encrypt and to choose a protocol name, but to identify no one. */
#pragma once

#include "base/error.h"
#include "quic/compat.h"

/* What all the connections of one endpoint share. Zeroed, it can be freed. */
struct lg_tls {
	gnutls_priority_t priority;
	gnutls_certificate_credentials_t credentials;
	const char *const *protocols;
	size_t protocol_count;
};

/* Borrows the names. After a failure, lg_tls_start fails too. */
void lg_tls_init(struct lg_tls *tls, const char *const *protocols, size_t protocol_count);
void lg_tls_free(struct lg_tls *tls);

/* Generates `key`, and completes a certificate for it that never expires. */
LG_MUST_USE bool lg_tls_self_sign(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key,
				  const char *subject);

/* Makes the self-signed certificate that a listener needs. It is never stored. */
LG_MUST_USE bool lg_tls_make_certificate(struct lg_tls *tls, struct lg_error *error);

/* NULL on failure; otherwise end it with gnutls_deinit. `ref` must last as long. */
gnutls_session_t lg_tls_start(const struct lg_tls *tls, bool is_listener,
			      ngtcp2_crypto_conn_ref *ref);

/* The entry of `protocols` that the handshake chose, or NULL. */
const char *lg_tls_protocol(const struct lg_tls *tls, gnutls_session_t session);

/* Follows the TLS messages that a listener sends after the handshake. Start one zeroed. */
struct lg_ticket_reader {
	uint8_t header[4]; /* a type, and a length of 24 bits */
	size_t have;
	size_t to_skip;
};

/* Drops session tickets without storing them. False at the first byte of any other message. */
LG_MUST_USE bool lg_tls_skip_tickets(struct lg_ticket_reader *reader, struct lg_span bytes);
