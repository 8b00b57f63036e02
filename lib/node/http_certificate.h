/* A server's certificate and its private key. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Both are PEM text. Start one zeroed. */
struct lg_http_certificate {
	struct lg_buf chain, key;
};

/* Fails with LG_ECONFIG or LG_EMISSING, leaving it empty, unless the two belong together. */
LG_MUST_USE bool lg_http_certificate_read(struct lg_http_certificate *certificate,
					  const char *chain_path, const char *key_path,
					  struct lg_error *error);

/* A self-signed one that never expires, for `host`, this machine's name and loopback. */
LG_MUST_USE bool lg_http_certificate_make(struct lg_http_certificate *certificate, const char *host,
					  struct lg_error *error);

/* Whether it is self-signed and made out to `host`, as lg_http_certificate_make leaves one. */
bool lg_http_certificate_is_ours_for(const struct lg_http_certificate *certificate,
				     const char *host);

/* Wipes the key. */
void lg_http_certificate_free(struct lg_http_certificate *certificate);
