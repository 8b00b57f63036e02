/* For client/http.c: where a node is, and how it and its client know each other. */
#pragma once

#include "client/http.h"

/* Start one zeroed. It owns its texts. */
struct lg_http_target {
	char *url; /* without a final slash */
	bool is_loopback;
	char *token, *token_source;
	char *certificate, *pin; /* a path, and its key as libcurl wants it; or both NULL */
};

/*
 * Fills the target afresh from the options, the environment and the data directory. Fails with
 * LG_EUNREACHABLE if the directory shows no running node, and otherwise as for a bad option.
 */
LG_MUST_USE bool lg_http_target_find(struct lg_http_target *target,
				     const struct lg_http_options *options, struct lg_error *error);
void lg_http_target_free(struct lg_http_target *target);
