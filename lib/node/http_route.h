/* What the handler of a route is given, and how it answers. */
#pragma once

#include <microhttpd.h>

#include "base/json.h"

struct lg_request {
	void *context;	      /* the server's */
	const char *argument; /* what stood for the route's '*' */
	struct lg_span body;
	struct MHD_Connection *connection;
};

/* The value of ?name=, or NULL. */
const char *lg_request_parameter(const struct lg_request *request, const char *name);

/* A handler sets `status`, and writes to `body` itself or through lg_reply_json. */
struct lg_reply {
	unsigned status;
	const char *content_type; /* NULL without a body */
	struct lg_buf body;
	struct lg_json json;
	const char *header; /* the name of one more header, or NULL */
	char *header_value; /* owned */
};

/* Starts the reply afresh, and returns its writer. */
struct lg_json *lg_reply_json(struct lg_reply *reply, unsigned status);
/* Starts it afresh as {"error":"..."}. Always false, for "return lg_reply_error(...)". */
bool lg_reply_error(struct lg_reply *reply, unsigned status, const char *format, ...) LG_PRINTF(3);
void lg_reply_header(struct lg_reply *reply, const char *name, const char *value);
void lg_reply_free(struct lg_reply *reply);

struct lg_http_route {
	const char *method;
	const char *path; /* one '*' may stand for a whole segment */
	void (*handle)(const struct lg_request *request, struct lg_reply *reply);
	size_t max_body; /* 0 stands for LG_HTTP_BODY_MAX */
	bool at_once;	 /* never waits, so it is answered however busy the other routes are */
};

#define LG_HTTP_BODY_MAX 4096

/*
 * The route of a request, with *argument set to a string that the caller frees. Otherwise NULL, and
 * the refusal is in `reply`.
 */
const struct lg_http_route *lg_http_route_find(const struct lg_http_route *const *tables,
					       const char *method, const char *path,
					       char **argument, struct lg_reply *reply);
