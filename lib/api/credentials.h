/* The API's token and certificate, and the files through which local clients learn of them. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Both are PEM text. Start one zeroed. */
struct lg_http_certificate {
	struct lg_buf chain, key;
};

/* A self-signed one that never expires, for `host`, this machine's name and loopback. */
LG_MUST_USE bool lg_http_certificate_make(struct lg_http_certificate *certificate, const char *host,
					  struct lg_error *error);
/* Wipes the key. */
void lg_http_certificate_free(struct lg_http_certificate *certificate);

/* Start one zeroed. */
struct lg_api_credentials {
	char *token;
	bool token_is_ours;
	char *read_token; /* set when they are published */
	struct lg_http_certificate certificate;
	char *data; /* the directory in which they were published, or NULL */
};

/*
 * Takes what the operator gave, any of which may be NULL, and makes a token if there is none.
 * Writes nothing. No error shows a secret.
 */
LG_MUST_USE bool lg_api_credentials_take(struct lg_api_credentials *credentials, const char *token,
					 const char *certificate_path, const char *key_path,
					 struct lg_error *error);

/*
 * Writes the certificate, the URL and a token of ours into `data`, which must be locked. Without
 * the operator's certificate it keeps that of an earlier start, or makes one for `host`. The
 * token that can only read is kept from start to start too.
 */
LG_MUST_USE bool lg_api_credentials_publish(struct lg_api_credentials *credentials,
					    const char *data, const char *host, const char *url,
					    struct lg_error *error);

/* Also removes the URL and the token from the data directory. */
void lg_api_credentials_free(struct lg_api_credentials *credentials);
