/* For http_server.c, which keeps the connections, and http_connection.c, which serves one. */
#pragma once

#include <stdatomic.h>

#include "base/bucket.h"
#include "base/list.h"
#include "node/http_server.h"
#include "os/thread.h"

/* Only the server's thread touches it, but for `wake` and `stopping`. */
struct lg_http_server {
	struct lg_http_setup setup;
	struct MHD_Daemon *daemon;
	uv_thread_t thread;
	int wake; /* an eventfd */
	atomic_bool stopping;
	struct lg_list connections;
	size_t handlers_running;
	struct lg_bucket requests;
	uint64_t accept_after_ms;
};

enum lg_http_phase {
	LG_HTTP_IDLE,	  /* in the handshake, or between requests */
	LG_HTTP_READING,  /* the request line has come */
	LG_HTTP_HANDLING, /* suspended, while the handler's thread owns request and reply */
	LG_HTTP_HANDLED,
	LG_HTTP_WRITING,
	LG_HTTP_CLOSING,
};

struct lg_http_connection {
	struct lg_list_node in_server;
	struct lg_http_server *server;
	enum lg_http_phase phase;
	uint64_t since_ms; /* when it began to wait for its client */
	bool has_shown_token;
	bool had_last_reply; /* in the middle of a request, whose rest is dropped */

	const struct lg_http_route *route; /* NULL until the head is accepted */
	char *argument;
	struct lg_buf body;
	struct lg_request request;
	struct lg_reply reply;
	uv_thread_t handler;
	atomic_bool handler_done;
};

/* libmicrohttpd's four callbacks. The first takes the server as its closure. */
void lg_http_on_connection(void *closure, struct MHD_Connection *socket, void **socket_context,
			   enum MHD_ConnectionNotificationCode code);
void *lg_http_on_request_line(void *closure, const char *uri, struct MHD_Connection *socket);
enum MHD_Result lg_http_on_request(void *closure, struct MHD_Connection *socket, const char *path,
				   const char *method, const char *version, const char *upload,
				   size_t *upload_size, void **request_context);
void lg_http_on_completed(void *closure, struct MHD_Connection *socket, void **request_context,
			  enum MHD_RequestTerminationCode code);

/* Takes over the reply of a handler that has finished, and ends a wait that is too long. */
void lg_http_connection_tend(struct lg_http_connection *connection, uint64_t now_ms);
/* Not while it is LG_HTTP_HANDLING. The connection goes away in a later turn of the loop. */
void lg_http_connection_close(struct lg_http_connection *connection);
