/* A tool's side of a node's HTTPS API, over one connection that is kept between calls. */
#pragma once

#include "client/http_terms.h"
#include "wire/message.h"

#define LG_HTTP_ANSWER_MAX (16 * LG_MIB)

/*
 * Any text may be NULL, and all of it is borrowed for as long as the client lives. Where no
 * certificate is known, a server on loopback may show any, and another one that the system trusts.
 */
struct lg_http_options {
	const char *url;	 /* "https://HOST:PORT", perhaps with a path to put before routes */
	const char *token;	 /* overrides the environment's */
	const char *certificate; /* a PEM file: the server must hold the key of its first entry */
	const char *data;	 /* a node's directory, which supplies what the above leave out */
	const char *fallback_url; /* if neither of those names one; NULL is the default port here */
	bool insecure;		  /* take any certificate */
	/* The longest wait for a connection, or for progress. 0 is 4 s for one and 15 s for the
	 * other. */
	uint32_t timeout_ms;
};

struct lg_http;

/* Contacts no one and reads nothing yet. */
struct lg_http *lg_http_new(const struct lg_http_options *options);
void lg_http_free(struct lg_http *http);

struct lg_http_request {
	const char *method;
	const char *path;
	const char *content_type; /* NULL without a body */
	struct lg_span body;
	bool takes_401;	   /* as an answer, where it does not mean that the token was refused */
	uint64_t limit_ms; /* for the whole call, or 0 */

	/*
	 * For an answer without end, or NULL. It is given the body of a 200 as it arrives, and no
	 * bytes at least once a second. False hangs up, and is no failure.
	 */
	bool (*take)(void *context, struct lg_span bytes);
	void *context;
};

/* Start one zeroed, use it for any number of calls, then free `body`. */
struct lg_http_answer {
	long status;
	struct lg_buf body;
};

/*
 * True if the node answered with any status but 401. A node that is dead, silent, slower than 4000
 * bytes a second or behind a proxy that cannot reach it gives LG_EUNREACHABLE, and may or may not
 * have acted; the next call reads the data directory again, and so finds a node that has restarted.
 * A refused token or certificate, or another server's page, gives LG_EINVALID. Errors name the node
 * and never the token.
 */
LG_MUST_USE bool lg_http_call(struct lg_http *http, const struct lg_http_request *request,
			      struct lg_http_answer *answer, struct lg_error *error);

/*
 * True for a status from 200 to 299. Otherwise sets the node's own words: LG_EUNREACHABLE for
 * 429, 503 and 504, which are worth another try, and else LG_EINVALID.
 */
LG_MUST_USE bool lg_http_succeeded(const struct lg_http *http, const struct lg_http_answer *answer,
				   struct lg_error *error);

/* Whether the last call went to this machine. */
bool lg_http_is_loopback(const struct lg_http *http);

/* The node's chain, height and tip. Fails as the two above do. */
LG_MUST_USE bool lg_http_tip(struct lg_http *http, struct lg_status *tip, struct lg_error *error);

/*
 * Replaces *frames with block-batch frames of the heights from `from` on, up to `to`, the node's
 * tip or about 1 MiB, whichever comes first. They are unchecked, and none means `from` is past the
 * tip.
 */
LG_MUST_USE bool lg_http_blocks(struct lg_http *http, int64_t from, int64_t to,
				struct lg_buf *frames, struct lg_error *error);
