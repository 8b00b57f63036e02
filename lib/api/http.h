/*
 * An HTTP server that its clients cannot hold up or grow, on libmicrohttpd. One thread moves the
 * bytes of every connection. A route is a list of steps, which run in order until one has replied.
 * They begin on that thread, where none may wait: for what takes time, or belongs to another
 * thread, one of them moves the request there. So a request that waits holds no thread.
 */
#pragma once

#include <microhttpd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "os/thread.h"
#include "quic/host.h"

/* Requests */

struct lg_reply {
	unsigned status;	  /* 0 until a step has replied */
	const char *content_type; /* NULL without a body */
	struct lg_buf body;
	struct lg_json json;
	bool has_open_object;
	const char *header; /* the name of one more header, or NULL */
	char *header_value; /* owned */
};

struct lg_request {
	void *context;		      /* the server's */
	const char *argument;	      /* what stood from the route's first '*' to its last */
	struct lg_span body;	      /* only until the request moves */
	void *state;		      /* for one step to leave to the next */
	void (*release)(void *state); /* if set, it frees what the state owns after the last step */
	struct lg_reply reply;
};

typedef void lg_http_step(struct lg_request *request);

/* Starts the reply afresh, and returns its body. Without one, `content_type` is NULL. */
struct lg_buf *lg_reply(struct lg_request *request, unsigned status, const char *content_type);
/* The same for JSON. */
struct lg_json *lg_reply_json(struct lg_request *request, unsigned status);
/* The same for the members of an object, which the server closes after the step. */
struct lg_json *lg_reply_object(struct lg_request *request, unsigned status);
/*
 * Starts it afresh as {"error":"..."}. The first refusal stands, so a step may check one thing
 * after another. Always false, for "return lg_reply_error(...)".
 */
bool lg_reply_error(struct lg_request *request, unsigned status, const char *format, ...)
	LG_PRINTF(3);
void lg_reply_header(struct lg_request *request, const char *name, const char *value);

/* The value of ?name=, or NULL. Only until the request moves. */
const char *lg_request_parameter(struct lg_request *request, const char *name);
/* The same for a parameter that may be repeated, by its number from 0, and for a header. */
const char *lg_request_nth_parameter(struct lg_request *request, const char *name, size_t number);
const char *lg_request_header(struct lg_request *request, const char *name);

/* Returns `memory`, and frees it after the last step, also if a step never gets to run. */
void *lg_request_keep(struct lg_request *request, void *memory);
/* A zeroed array that is kept in that way. */
#define LG_REQUEST_ARRAY(request, type, count)                                                     \
	((type *)lg_request_keep((request), lg_alloc((count), sizeof(type))))
/* The request's state, which is a zeroed one of this size if no step has asked for it before. */
void *lg_request_state(struct lg_request *request, size_t size);

/*
 * Has the owner of `queue` run the steps after the present one. In their place the reply is 429 if
 * the queue is full, 503 if it is closed, and 504 if they have not started within 10 s. Those name
 * the `owner`.
 */
void lg_request_move(struct lg_request *request, struct lg_task_queue *queue, const char *owner);
/* The step that moves it to the server's own pool of threads, where steps may read the disk. */
lg_http_step lg_to_pool;

/* The body of one step of a stream has at most this size, and nothing more is held for a client. */
#define LG_HTTP_PIECE_MAX (64 * LG_KIB)
#define LG_HTTP_STREAM_REST_MS 2000

/*
 * For a step that has made a 200: its body is only a piece of the reply. When that has been sent,
 * the pool runs `step` for the next: at once if `has_more`, and otherwise after the next
 * lg_http_server_wake_streams or LG_HTTP_STREAM_REST_MS. A step that does not call this again ends
 * the reply with its piece, and one that refuses ends it without.
 */
void lg_request_stream(struct lg_request *request, lg_http_step *step, bool has_more);

/* Routes */

#define LG_HTTP_BODY_MAX 4096
#define LG_HTTP_MAX_STEPS 8

/*
 * Routes that point to one quota have at most `max` requests between their first move and the
 * reply, or in a stream, and at most half of the connections.
 */
struct lg_http_quota {
	size_t max;
	const char *refusal; /* follows that number in the 429 */
};

struct lg_http_route {
	const char *method;
	const char *path;			/* each '*' stands for a whole segment */
	lg_http_step *steps[LG_HTTP_MAX_STEPS]; /* the last must reply */
	size_t max_body;			/* 0 stands for LG_HTTP_BODY_MAX */
	const struct lg_http_quota *quota;	/* may be NULL */
};

/* The server */

struct lg_http_listeners {
	int fds[LG_HOST_MAX_ADDRESSES];
	size_t count;
};

/*
 * A socket for each address, all with the port of the first. Port 0 is replaced by the one chosen.
 * Fails with no socket: with LG_ELOCKED if the port is in use, and else LG_ECONFIG.
 */
LG_MUST_USE bool lg_http_listen(struct lg_addresses *local, struct lg_http_listeners *listeners,
				struct lg_error *error);
void lg_http_listeners_close(struct lg_http_listeners *listeners);

/* All that it points to is borrowed for the server's life. */
struct lg_http_setup {
	struct lg_http_listeners listeners; /* still the caller's to close */
	const char *certificate, *key;	    /* PEM, or NULL for plain HTTP */
	const char *token;		    /* NULL serves everyone */
	/* The list ends with NULL, and each table with a NULL path. */
	const struct lg_http_route *const *tables;
	void *context; /* for the steps */
	size_t pool_threads;
	size_t max_connections;
	uint64_t requests_per_second;
	const char *read_token; /* is good for GET and HEAD alone; may be NULL */
	/*
	 * If set, it stands in for the route of its path until lg_http_server_end_hold. Other
	 * requests wait for that, as long as their clients do.
	 */
	const struct lg_http_route *early_route;
};

struct lg_http_server;

/* NULL on failure. */
struct lg_http_server *lg_http_server_start(const struct lg_http_setup *setup,
					    struct lg_error *error);
/* For any thread. Serves every route from now on, also to those who wait. Takes NULL too. */
void lg_http_server_end_hold(struct lg_http_server *server);
/* For any thread, and it never waits. Has each stream that rests take a step. */
void lg_http_server_wake_streams(struct lg_http_server *server);
/*
 * Ends the streams, refuses the requests that wait, finishes those in the pool, and gives the
 * replies a moment to leave. No thread outside the pool may still be running a step. Takes NULL
 * too.
 */
void lg_http_server_stop(struct lg_http_server *server);
