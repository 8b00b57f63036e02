/* What the HTTP API and its clients agree on. */
#pragma once

#include "base/error.h"

/* What a running node leaves in its data directory for local clients. */
#define LG_REST_TOKEN_FILE "rest.token"
#define LG_REST_CERTIFICATE_FILE "rest.crt"
#define LG_REST_URL_FILE "rest.url"
#define LG_REST_READ_TOKEN_FILE "rest.read-token"
/* The key of that certificate, if the node made it. */
#define LG_REST_KEY_FILE "rest.key"

#define LG_REST_TOKEN_VARIABLE "HEDGEHOG_REST_TOKEN"
#define LG_REST_DEFAULT_HOST "localhost"
#define LG_REST_DEFAULT_PORT 52884

#define LG_REST_TOKEN_MAX 1024
#define LG_REST_FILE_MAX LG_MIB
/* The most transactions in one request or answer. */
#define LG_REST_PAGE_MAX 1000

#define LG_REST_FRAMES_TYPE "application/octet-stream"

/* Where a client finds a server that listens on `host`, which may be a wildcard. Free it. */
char *lg_rest_url(const char *host, uint16_t port);

/* The token of the option, or else of the environment, or NULL. */
const char *lg_rest_given_token(const char *option);
/* Whether it can stand in a header. Fails with LG_ECONFIG, which does not repeat it. */
LG_MUST_USE bool lg_rest_token_check(const char *token, struct lg_error *error);
