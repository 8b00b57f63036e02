#include "api/http.h"

#include <assert.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bucket.h"
#include "crypto/hash.h"
#include "os/clock.h"

#define BACKLOG 128
#define PORTS_TO_TRY 8
#define BURST_SECONDS 2
#define HEAD_MAX (8 * LG_KIB)
#define CONNECTION_MEMORY (128 * LG_KIB)

/*
 * Large replies that their clients have not yet read share one limit. Small ones are bounded by the
 * number of connections, so that health and payments are answered whoever has stopped reading.
 */
#define SMALL_REPLY_MAX LG_HTTP_PIECE_MAX
#define LARGE_REPLIES_MAX (64 * LG_MIB)
/* Left to itself, the kernel would hold megabytes more for each client that does not read. */
#define KERNEL_UNSENT_MAX (64 * LG_KIB)
/*
 * libmicrohttpd corks the socket, so the kernel keeps a part-filled segment for up to 200 ms, and
 * takes no more while half of the above waits. Loopback's segments of 64 KiB would stall on that.
 */
#define SEGMENT_MAX (KERNEL_UNSENT_MAX / 4)

/* For a whole request, however steadily it trickles in, and then for a whole reply. */
#define READ_TIMEOUT_MS 5000
#define WRITE_TIMEOUT_MS 30000
#define WRITE_TIMEOUT_WHEN_SHORT_OF_MEMORY_MS 5000
#define WRITE_TIMEOUT_WHEN_STOPPING_MS 1000
#define STEP_TIMEOUT_MS 10000
/* When all connections are taken, a client that has kept us waiting this long makes room. */
#define SLOW_CLIENT_MS 500
#define DEADLINE_INTERVAL_MS 100

struct lg_http_server {
	struct lg_http_setup setup;
	struct MHD_Daemon *daemon;
	uv_thread_t thread, *pool_threads;
	struct lg_task_queue pool;
	int wake; /* an eventfd, since libmicrohttpd wakes only a thread of its own */
	atomic_bool is_early, is_stopping;
	atomic_size_t large_reply_bytes;
	_Atomic uint64_t stream_wakes;

	/* The server's thread has the rest. */
	struct lg_list connections;
	struct lg_bucket requests;
	uint64_t accept_after_ms;
};

enum phase {
	IDLE,	  /* in the handshake, or between requests */
	READING,  /* the request line has come */
	HELD,	  /* suspended, until lg_http_server_end_hold */
	HANDLING, /* suspended, while other threads run the request's steps */
	WRITING,
	RESTING, /* suspended, as a stream that has sent all that there is */
	CLOSING,
};

struct connection {
	struct lg_list_node in_server;
	struct lg_http_server *server;
	struct MHD_Connection *socket;
	enum phase phase;
	uint64_t since_ms; /* when the phase began */
	bool has_shown_token;
	bool had_last_reply; /* in the middle of a request, whose rest is dropped */

	const struct lg_http_route *route; /* NULL until the head is accepted */
	struct lg_buf body;
	bool is_stream;
	size_t piece_sent;
	uint64_t stream_wakes; /* the server's, before the stream's last step */

	/* While it is HANDLING, these belong to whichever thread has the task. */
	struct lg_task task;
	struct lg_request request;
	size_t large_reply_bytes; /* its part of the server's */
	size_t steps_run;
	struct lg_task_queue *moves_to; /* set by a step, and cleared before the next */
	const char *queue_owner;
	lg_http_step *next_piece; /* NULL unless the reply is to go on */
	bool has_more_pieces;
	void **kept;
	size_t kept_count, kept_capacity;
};

/* Replies */

struct lg_buf *lg_reply(struct lg_request *request, unsigned status, const char *content_type)
{
	struct lg_reply *reply = &request->reply;

	reply->status = status;
	reply->content_type = content_type;
	reply->body.len = 0;
	reply->has_open_object = false;
	return &reply->body;
}

struct lg_json *lg_reply_json(struct lg_request *request, unsigned status)
{
	request->reply.json =
		(struct lg_json){ .out = lg_reply(request, status, "application/json") };
	return &request->reply.json;
}

struct lg_json *lg_reply_object(struct lg_request *request, unsigned status)
{
	lg_json_object(lg_reply_json(request, status), NULL);
	request->reply.has_open_object = true;
	return &request->reply.json;
}

bool lg_reply_error(struct lg_request *request, unsigned status, const char *format, ...)
{
	struct lg_error error;
	va_list arguments;

	if (request->reply.status >= MHD_HTTP_BAD_REQUEST)
		return false;
	va_start(arguments, format);
	vsnprintf(error.text, sizeof error.text, format, arguments);
	va_end(arguments);

	struct lg_json *json = lg_reply_json(request, status);

	lg_json_object(json, NULL);
	lg_json_string(json, "error", error.text);
	lg_json_object_end(json);
	if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
		lg_reply_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
	return false;
}

void lg_reply_header(struct lg_request *request, const char *name, const char *value)
{
	free(request->reply.header_value);
	request->reply.header = name;
	request->reply.header_value = lg_strdup(value);
}

static void free_reply(struct lg_reply *reply)
{
	lg_buf_free(&reply->body);
	free(reply->header_value);
	*reply = (struct lg_reply){ 0 };
}

static void enter_phase(struct connection *connection, enum phase phase)
{
	if (connection->phase != CLOSING)
		connection->phase = phase;
	connection->since_ms = lg_clock_ms();
}

static int descriptor_of(const struct connection *connection)
{
	return MHD_get_connection_info(connection->socket, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

static ssize_t read_piece(void *closure, uint64_t position, char *out, size_t max);

static enum MHD_Result send_reply(struct connection *connection)
{
	struct lg_reply *reply = &connection->request.reply;

	connection->is_stream = connection->next_piece != NULL;

	struct MHD_Response *response =
		connection->is_stream
			? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16 * LG_KIB,
							    read_piece, connection, NULL)
			: MHD_create_response_from_buffer(reply->body.len, reply->body.p,
							  MHD_RESPMEM_PERSISTENT);

	if (response == NULL)
		return MHD_NO;
	if (reply->content_type != NULL)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
					reply->content_type);
	if (reply->header != NULL)
		MHD_add_response_header(response, reply->header, reply->header_value);

	enum MHD_Result queued = MHD_queue_response(connection->socket, reply->status, response);

	MHD_destroy_response(response);
	enter_phase(connection, WRITING);
	return queued;
}

/* libmicrohttpd takes no reply in the middle of a request, so this one goes past it. */
static void send_last_reply(struct connection *connection)
{
	const union MHD_ConnectionInfo *tls =
		MHD_get_connection_info(connection->socket, MHD_CONNECTION_INFO_GNUTLS_SESSION);
	struct lg_reply *reply = &connection->request.reply;
	struct lg_buf text = { 0 };

	lg_put_format(&text, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n",
		      reply->status, MHD_get_reason_phrase_for(reply->status), reply->body.len);
	if (reply->content_type != NULL)
		lg_put_format(&text, "Content-Type: %s\r\n", reply->content_type);
	if (reply->header != NULL)
		lg_put_format(&text, "%s: %s\r\n", reply->header, reply->header_value);
	lg_put_text(&text, "\r\n");
	lg_put_span(&text, lg_buf_span(&reply->body));
	if (tls != NULL)
		gnutls_record_send(tls->tls_session, text.p, text.len);
	else
		send(descriptor_of(connection), text.p, text.len, MSG_NOSIGNAL);
	lg_buf_free(&text);
	connection->had_last_reply = true;
}

/* The steps of a request, on any thread */

static struct connection *connection_of(struct lg_request *request)
{
	return LG_CONTAINER_OF(request, struct connection, request);
}

const char *lg_request_parameter(struct lg_request *request, const char *name)
{
	return MHD_lookup_connection_value(connection_of(request)->socket, MHD_GET_ARGUMENT_KIND,
					   name);
}

struct parameter_search {
	const char *name, *value;
	size_t to_pass;
};

static enum MHD_Result try_parameter(void *closure, enum MHD_ValueKind kind, const char *name,
				     const char *value)
{
	struct parameter_search *search = closure;

	(void)kind;
	if (strcmp(name, search->name) != 0 || search->to_pass-- > 0)
		return MHD_YES;
	search->value = value != NULL ? value : "";
	return MHD_NO;
}

const char *lg_request_nth_parameter(struct lg_request *request, const char *name, size_t number)
{
	struct parameter_search search = { name, .to_pass = number };

	MHD_get_connection_values(connection_of(request)->socket, MHD_GET_ARGUMENT_KIND,
				  try_parameter, &search);
	return search.value;
}

static const char *header_of(const struct connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection->socket, MHD_HEADER_KIND, name);
}

const char *lg_request_header(struct lg_request *request, const char *name)
{
	return header_of(connection_of(request), name);
}

void *lg_request_keep(struct lg_request *request, void *memory)
{
	struct connection *connection = connection_of(request);

	LG_GROW(connection->kept, connection->kept_capacity, connection->kept_count + 1);
	return connection->kept[connection->kept_count++] = memory;
}

void *lg_request_state(struct lg_request *request, size_t size)
{
	if (request->state == NULL)
		request->state = lg_request_keep(request, lg_alloc(1, size));
	return request->state;
}

static void free_kept(struct connection *connection)
{
	if (connection->request.release != NULL)
		connection->request.release(connection->request.state);
	connection->request.release = NULL;
	connection->request.state = NULL;
	while (connection->kept_count > 0)
		free(connection->kept[--connection->kept_count]);
}

void lg_request_move(struct lg_request *request, struct lg_task_queue *queue, const char *owner)
{
	connection_of(request)->moves_to = queue;
	connection_of(request)->queue_owner = owner;
}

void lg_to_pool(struct lg_request *request)
{
	lg_request_move(request, &connection_of(request)->server->pool, "the disk");
}

/* Returns whether the request is to go on in another thread. Otherwise it has its reply. */
static bool run_steps(struct connection *connection)
{
	struct lg_request *request = &connection->request;
	lg_http_step *next_piece = connection->next_piece;

	connection->moves_to = NULL;
	connection->next_piece = NULL;
	if (next_piece != NULL)
		next_piece(request);
	while (request->reply.status == 0 && connection->moves_to == NULL) {
		assert(connection->steps_run < LG_HTTP_MAX_STEPS);
		connection->route->steps[connection->steps_run++](request);
	}
	if (request->reply.has_open_object)
		lg_json_object_end(&request->reply.json);
	return request->reply.status == 0;
}

/* Only a GET has a large reply, so one that is replaced here can simply be asked for again. */
static void end_steps(struct connection *connection)
{
	struct lg_http_server *server = connection->server;
	size_t size = connection->request.reply.body.len;

	if (connection->next_piece == NULL)
		free_kept(connection);
	if (size <= SMALL_REPLY_MAX)
		return;
	if (atomic_fetch_add(&server->large_reply_bytes, size) + size <= LARGE_REPLIES_MAX) {
		connection->large_reply_bytes = size;
		return;
	}
	server->large_reply_bytes -= size;
	free_reply(&connection->request.reply);
	lg_reply_error(&connection->request, MHD_HTTP_TOO_MANY_REQUESTS,
		       "%zu MiB of other answers have not been read yet",
		       LARGE_REPLIES_MAX / LG_MIB);
}

/* Hands a suspended connection back to the server's thread, which may free it at once. */
static void resume(struct connection *connection)
{
	int wake = connection->server->wake;

	end_steps(connection);
	MHD_resume_connection(connection->socket);
	eventfd_write(wake, 1);
}

static void refuse_as_stopping(struct connection *connection)
{
	lg_reply_error(&connection->request, MHD_HTTP_SERVICE_UNAVAILABLE, "the node is stopping");
	resume(connection);
}

static void move(struct connection *connection)
{
	struct lg_task_queue *queue = connection->moves_to;
	enum lg_post_result result = lg_task_queue_post(queue, &connection->task);

	if (result == LG_QUEUE_CLOSED) {
		refuse_as_stopping(connection);
	} else if (result == LG_QUEUE_FULL) {
		lg_reply_error(&connection->request, MHD_HTTP_TOO_MANY_REQUESTS,
			       "%zu other requests wait for %s", queue->max_tasks,
			       connection->queue_owner);
		resume(connection);
	}
}

static void run_after_move(struct lg_task *task)
{
	struct connection *connection = LG_CONTAINER_OF(task, struct connection, task);

	if (run_steps(connection))
		move(connection);
	else
		resume(connection);
}

/* Streams. A stream is WRITING, HANDLING and RESTING by turns, and so holds one piece at most. */

void lg_request_stream(struct lg_request *request, lg_http_step *step, bool has_more)
{
	connection_of(request)->next_piece = step;
	connection_of(request)->has_more_pieces = has_more;
}

void lg_http_server_wake_streams(struct lg_http_server *server)
{
	server->stream_wakes++;
	eventfd_write(server->wake, 1);
}

static void wake_if_due(struct connection *connection, uint64_t rested_ms)
{
	struct lg_http_server *server = connection->server;
	uint64_t wakes = server->stream_wakes;

	if (!connection->has_more_pieces && wakes == connection->stream_wakes &&
	    rested_ms < LG_HTTP_STREAM_REST_MS && !server->is_stopping)
		return;
	connection->stream_wakes = wakes;
	lg_to_pool(&connection->request);
	enter_phase(connection, HANDLING);
	move(connection);
}

/* libmicrohttpd calls this when the client has room for more. */
static ssize_t read_piece(void *closure, uint64_t position, char *out, size_t max)
{
	struct connection *connection = closure;
	struct lg_buf *piece = &connection->request.reply.body;
	size_t len = LG_MIN(max, piece->len - connection->piece_sent);

	(void)position;
	enter_phase(connection, WRITING);
	if (connection->request.reply.status != MHD_HTTP_OK || connection->phase == CLOSING)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (len > 0) {
		memcpy(out, piece->p + connection->piece_sent, len);
		connection->piece_sent += len;
		return (ssize_t)len;
	}
	if (connection->next_piece == NULL || connection->server->is_stopping)
		return MHD_CONTENT_READER_END_OF_STREAM;
	piece->len = connection->piece_sent = 0;
	enter_phase(connection, RESTING);
	MHD_suspend_connection(connection->socket);
	wake_if_due(connection, 0);
	return 0;
}

/* Admitting a request. Each check that fails has put its refusal into the reply. */

/* Hashes are compared, so that the time taken tells nothing of the token, not even its length. */
static bool shows_token(const char *authorization, const char *token)
{
	const struct lg_span parts[] = { lg_span_text("Bearer "), lg_span_text(token) };
	struct lg_hash wanted = lg_hash_of_parts(parts, LG_COUNT(parts));
	struct lg_hash shown = lg_hash_of(lg_span_text(authorization ? authorization : ""));

	return sodium_memcmp(&wanted, &shown, sizeof wanted) == 0;
}

static bool admit_client(struct connection *connection, const char *method)
{
	const char *authorization = header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	struct lg_http_server *server = connection->server;
	struct lg_request *request = &connection->request;
	uint64_t per_second = server->setup.requests_per_second;
	struct lg_rate rate = { BURST_SECONDS * per_second, per_second };
	bool may_act =
		server->setup.token == NULL || shows_token(authorization, server->setup.token);

	if (!may_act && (server->setup.read_token == NULL ||
			 !shows_token(authorization, server->setup.read_token))) {
		lg_reply(request, MHD_HTTP_UNAUTHORIZED, NULL);
		lg_reply_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
		return false;
	}
	connection->has_shown_token = server->setup.token != NULL;
	if (!may_act && strcmp(method, MHD_HTTP_METHOD_GET) != 0 &&
	    strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return lg_reply_error(request, MHD_HTTP_FORBIDDEN, "this token can only read");
	if (!lg_bucket_take(&server->requests, rate, 1, lg_clock_ms()))
		return lg_reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
				      "more than %" PRIu64 " requests a second", per_second);
	if (MHD_get_connection_info(connection->socket, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
		    ->header_size > HEAD_MAX)
		return lg_reply_error(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
				      "the request's line and headers are over %zu bytes",
				      HEAD_MAX);
	return true;
}

static bool path_matches(const char *pattern, const char *path, struct lg_span *argument)
{
	const char *first = NULL;

	*argument = lg_span_text("");
	for (; *pattern != '\0'; pattern++) {
		if (*pattern == '*') {
			first = first != NULL ? first : path;
			path += strcspn(path, "/");
			*argument =
				(struct lg_span){ (const uint8_t *)first, (size_t)(path - first) };
		} else if (*pattern != *path++) {
			return false;
		}
	}
	return *path == '\0';
}

static bool find_route(struct connection *connection, const char *method, const char *path)
{
	const struct lg_http_route *const *table = connection->server->setup.tables;
	struct lg_request *request = &connection->request;
	struct lg_buf allowed = { 0 };
	struct lg_span segment;

	if (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
		method = MHD_HTTP_METHOD_GET;
	for (; *table != NULL; table++) {
		for (const struct lg_http_route *route = *table; route->path != NULL; route++) {
			if (!path_matches(route->path, path, &segment))
				continue;
			if (strcmp(route->method, method) == 0) {
				connection->route = route;
				request->argument = lg_request_keep(
					request, lg_format("%.*s", (int)segment.len, segment.p));
				lg_buf_free(&allowed);
				return true;
			}
			lg_put_format(&allowed, "%s%s", allowed.len > 0 ? ", " : "", route->method);
		}
	}
	if (allowed.len == 0)
		return lg_reply_error(request, MHD_HTTP_NOT_FOUND,
				      "no such route; see ledgerkit-api(5)");
	lg_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s",
		       lg_buf_text(&allowed));
	lg_reply_header(request, MHD_HTTP_HEADER_ALLOW, lg_buf_text(&allowed));
	lg_buf_free(&allowed);
	return false;
}

static bool admit_body(struct connection *connection, uint64_t size)
{
	size_t max = connection->route->max_body ? connection->route->max_body : LG_HTTP_BODY_MAX;

	return size <= max || lg_reply_error(&connection->request, MHD_HTTP_CONTENT_TOO_LARGE,
					     "the body is over %zu bytes", max);
}

static bool admit_head(struct connection *connection, const char *method, const char *path)
{
	const char *length = header_of(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);

	return admit_client(connection, method) && find_route(connection, method, path) &&
	       admit_body(connection, length != NULL ? strtoull(length, NULL, 10) : 0);
}

static bool admit_next_step(struct connection *connection)
{
	struct lg_http_server *server = connection->server;
	const struct lg_http_quota *quota = connection->route->quota;
	/* The other connections stay free for the routes that are answered at once. */
	size_t max_handled = server->setup.max_connections * 3 / 4;
	size_t max_in_quota =
		quota != NULL ? LG_MIN(quota->max, server->setup.max_connections / 2) : SIZE_MAX;
	size_t handled = 0, in_quota = 0;

	LG_LIST_FOR_EACH (struct connection, other, &server->connections, in_server) {
		bool is_handled =
			other->phase == HELD || other->phase == HANDLING || other->is_stream;

		handled += is_handled;
		in_quota += is_handled && other->route->quota == quota;
	}
	if (handled >= max_handled)
		return lg_reply_error(&connection->request, MHD_HTTP_TOO_MANY_REQUESTS,
				      "%zu other requests are being answered", max_handled);
	return quota == NULL || in_quota < max_in_quota ||
	       lg_reply_error(&connection->request, MHD_HTTP_TOO_MANY_REQUESTS, "%zu %s",
			      max_in_quota, quota->refusal);
}

/* libmicrohttpd's callbacks */

static struct connection *connection_on(struct MHD_Connection *socket)
{
	return MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void forget_request(struct connection *connection)
{
	connection->server->large_reply_bytes -= connection->large_reply_bytes;
	connection->large_reply_bytes = 0;
	connection->route = NULL;
	connection->steps_run = 0;
	connection->is_stream = false;
	connection->next_piece = NULL;
	connection->piece_sent = 0;
	free_kept(connection);
	lg_buf_free(&connection->body);
	free_reply(&connection->request.reply);
}

static void on_connection(void *closure, struct MHD_Connection *socket, void **socket_context,
			  enum MHD_ConnectionNotificationCode code)
{
	struct lg_http_server *server = closure;
	struct connection *connection = *socket_context;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		lg_list_remove(&server->connections, &connection->in_server);
		forget_request(connection);
		free(connection->kept);
		free(connection);
		return;
	}
	connection = LG_NEW(struct connection);
	connection->server = server;
	connection->socket = socket;
	connection->task.run = run_after_move;
	connection->request.context = server->setup.context;
	enter_phase(connection, IDLE);
	lg_list_append(&server->connections, &connection->in_server);
	*socket_context = connection;
}

static void *on_request_line(void *closure, const char *uri, struct MHD_Connection *socket)
{
	(void)closure, (void)uri;
	enter_phase(connection_on(socket), READING);
	return NULL;
}

/*
 * A close with bytes unread resets the connection, and the client may then never see the refusal.
 * So a body that is on its way is read and dropped, for as long as a request may take to arrive.
 */
static enum MHD_Result refuse_head(struct connection *connection)
{
	const char *length = header_of(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
	bool has_body = (length != NULL && strcmp(length, "0") != 0) ||
			header_of(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;

	if (!has_body || header_of(connection, MHD_HTTP_HEADER_EXPECT) != NULL)
		return send_reply(connection);
	send_last_reply(connection);
	return MHD_YES;
}

static enum MHD_Result hold(struct connection *connection)
{
	if (!admit_next_step(connection))
		return send_reply(connection);
	enter_phase(connection, HELD);
	MHD_suspend_connection(connection->socket);
	return MHD_YES;
}

static enum MHD_Result begin_steps(struct connection *connection)
{
	const struct lg_http_route *early_route = connection->server->setup.early_route;

	if (connection->server->is_early) {
		if (strcmp(connection->route->path, early_route->path) != 0)
			return hold(connection);
		connection->route = early_route;
	}
	connection->stream_wakes = connection->server->stream_wakes;
	connection->request.body = lg_buf_span(&connection->body);

	bool moves = run_steps(connection);

	lg_buf_free(&connection->body);
	if (!moves || !admit_next_step(connection)) {
		end_steps(connection);
		return send_reply(connection);
	}
	enter_phase(connection, HANDLING);
	MHD_suspend_connection(connection->socket);
	move(connection);
	return MHD_YES;
}

/* Called for the head, for each piece of the body, at its end, and again once it is resumed. */
static enum MHD_Result on_request(void *closure, struct MHD_Connection *socket, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **request_context)
{
	struct connection *connection = connection_on(socket);
	size_t size = *upload_size;

	(void)closure, (void)version, (void)request_context;
	*upload_size = 0;
	if (connection->phase == CLOSING)
		return MHD_NO;
	if (connection->phase == HANDLING)
		return send_reply(connection);
	if (connection->had_last_reply)
		return size > 0 ? MHD_YES : MHD_NO; /* drop the body, and hang up at its end */
	if (connection->route == NULL)
		return admit_head(connection, method, path) ? MHD_YES : refuse_head(connection);
	if (size == 0)
		return begin_steps(connection);
	if (admit_body(connection, connection->body.len + size))
		lg_put(&connection->body, upload, size);
	else
		send_last_reply(connection);
	return MHD_YES;
}

static void on_completed(void *closure, struct MHD_Connection *socket, void **request_context,
			 enum MHD_RequestTerminationCode code)
{
	(void)closure, (void)request_context, (void)code;
	forget_request(connection_on(socket));
	enter_phase(connection_on(socket), IDLE);
}

/* Deadlines. A trickle defeats libmicrohttpd's own timeout, which starts anew with each byte. */

/* libmicrohttpd frees the connection in its next run. */
static void hang_up(struct connection *connection)
{
	shutdown(descriptor_of(connection), SHUT_RDWR);
	connection->phase = CLOSING;
}

/* A request whose client has given up is dropped, so that nothing is done behind its back. */
static void end_hold_if_due(struct connection *connection)
{
	struct pollfd client = { descriptor_of(connection), .events = POLLRDHUP };

	if (poll(&client, 1, 0) > 0) {
		hang_up(connection);
		resume(connection);
	} else if (connection->server->is_stopping) {
		enter_phase(connection, HANDLING);
		refuse_as_stopping(connection);
	} else if (!connection->server->is_early) {
		enter_phase(connection, READING);
		MHD_resume_connection(connection->socket);
	}
}

static uint64_t write_timeout_ms(const struct connection *connection)
{
	const struct lg_http_server *server = connection->server;

	if (server->is_stopping)
		return WRITE_TIMEOUT_WHEN_STOPPING_MS;
	if (connection->large_reply_bytes > 0 &&
	    server->large_reply_bytes > LARGE_REPLIES_MAX / 4 * 3)
		return WRITE_TIMEOUT_WHEN_SHORT_OF_MEMORY_MS;
	return WRITE_TIMEOUT_MS;
}

static void enforce_deadline(struct connection *connection, uint64_t now_ms)
{
	uint64_t waited_ms = now_ms - connection->since_ms;
	enum phase phase = connection->phase;

	if (phase == HELD) {
		end_hold_if_due(connection);
	} else if (phase == RESTING) {
		wake_if_due(connection, waited_ms);
	} else if (phase == HANDLING && connection->server->is_stopping &&
		   lg_task_cancel(&connection->task)) {
		refuse_as_stopping(connection);
	} else if (phase == HANDLING && waited_ms > STEP_TIMEOUT_MS &&
		   lg_task_cancel(&connection->task)) {
		lg_reply_error(&connection->request, MHD_HTTP_GATEWAY_TIMEOUT,
			       "%s gave no answer in %d s", connection->queue_owner,
			       STEP_TIMEOUT_MS / 1000);
		resume(connection);
	} else if (phase == READING && waited_ms > READ_TIMEOUT_MS) {
		if (!connection->had_last_reply) {
			lg_reply_error(&connection->request, MHD_HTTP_REQUEST_TIMEOUT,
				       "the request took over %d s to arrive",
				       READ_TIMEOUT_MS / 1000);
			send_last_reply(connection);
		}
		hang_up(connection);
	} else if ((phase == IDLE && waited_ms > READ_TIMEOUT_MS) ||
		   (phase == WRITING && waited_ms > write_timeout_ms(connection))) {
		hang_up(connection);
	}
}

static bool is_suspended(const struct connection *connection)
{
	return connection->phase == HELD || connection->phase == HANDLING ||
	       connection->phase == RESTING;
}

static bool goes_before(const struct connection *a, const struct connection *b)
{
	if (a->has_shown_token != b->has_shown_token)
		return b->has_shown_token;
	return a->since_ms < b->since_ms;
}

/* The connection to close for a newcomer: NULL if none is slow, or one is going already. */
static struct connection *slowest(const struct lg_http_server *server, uint64_t now_ms)
{
	struct connection *found = NULL;

	LG_LIST_FOR_EACH (struct connection, connection, &server->connections, in_server) {
		if (connection->phase == CLOSING)
			return NULL;
		if (!is_suspended(connection) && now_ms >= connection->since_ms + SLOW_CLIENT_MS &&
		    (found == NULL || goes_before(connection, found)))
			found = connection;
	}
	return found;
}

/* The server */

static bool is_full(const struct lg_http_server *server)
{
	return server->connections.count >= server->setup.max_connections;
}

struct descriptors {
	fd_set read, write, except;
};

/* Not epoll, with which libmicrohttpd spins while a client stalls in the TLS handshake. */
static void wait_for_events(struct lg_http_server *server, struct descriptors *set)
{
	const struct lg_http_listeners *listeners = &server->setup.listeners;
	uint64_t now_ms = lg_clock_ms();
	MHD_UNSIGNED_LONG_LONG wait_ms = DEADLINE_INTERVAL_MS;
	bool may_accept = !server->is_stopping && now_ms >= server->accept_after_ms;
	bool has_deadlines = server->connections.count > 0 || !may_accept;
	int highest = server->wake;

	*set = (struct descriptors){ 0 };
	FD_SET(server->wake, &set->read);
	MHD_get_fdset(server->daemon, &set->read, &set->write, &set->except, &highest);
	may_accept = may_accept && (!is_full(server) || slowest(server, now_ms) != NULL);
	for (size_t i = 0; may_accept && i < listeners->count; i++) {
		FD_SET(listeners->fds[i], &set->read);
		highest = LG_MAX(highest, listeners->fds[i]);
	}
	MHD_get_timeout(server->daemon, &wait_ms);

	struct timeval timeout = { .tv_usec = (long)LG_MIN(wait_ms, DEADLINE_INTERVAL_MS) * 1000 };

	if (select(highest + 1, &set->read, &set->write, &set->except,
		   has_deadlines ? &timeout : NULL) < 0)
		*set = (struct descriptors){ 0 };
}

/* libmicrohttpd would listen on one socket only, and turn away those for whom it has no room. */
static void accept_client(struct lg_http_server *server, int listener, uint64_t now_ms)
{
	struct lg_sockaddr client = { .len = sizeof client.v6 };

	if (is_full(server)) {
		struct connection *slow = slowest(server, now_ms);

		if (slow != NULL)
			hang_up(slow);
		return;
	}

	int fd = accept4(listener, &client.any, &client.len, SOCK_NONBLOCK | SOCK_CLOEXEC);

	/* Without a pause, a lack of descriptors would spin. */
	if (fd < 0 || MHD_add_connection(server->daemon, fd, &client.any, client.len) != MHD_YES)
		server->accept_after_ms = now_ms + DEADLINE_INTERVAL_MS;
}

/* libmicrohttpd runs on our thread and not on its own, so that the deadlines need no lock. */
static void run_once(struct lg_http_server *server)
{
	const struct lg_http_listeners *listeners = &server->setup.listeners;
	struct descriptors set;
	eventfd_t wakes;

	wait_for_events(server, &set);

	uint64_t now_ms = lg_clock_ms();

	if (FD_ISSET(server->wake, &set.read))
		eventfd_read(server->wake, &wakes);
	LG_LIST_FOR_EACH (struct connection, connection, &server->connections, in_server)
		enforce_deadline(connection, now_ms);
	for (size_t i = 0; i < listeners->count; i++)
		if (FD_ISSET(listeners->fds[i], &set.read))
			accept_client(server, listeners->fds[i], now_ms);
	MHD_run_from_select(server->daemon, &set.read, &set.write, &set.except);
}

static bool owes_a_reply(const struct lg_http_server *server)
{
	LG_LIST_FOR_EACH (struct connection, connection, &server->connections, in_server)
		if (is_suspended(connection) || connection->phase == WRITING)
			return true;
	return false;
}

static void run_server(void *argument)
{
	struct lg_http_server *server = argument;

	while (!server->is_stopping || owes_a_reply(server))
		run_once(server);
}

static void run_pool_thread(void *pool)
{
	while (lg_task_queue_wait(pool, LG_NEVER))
		lg_task_queue_run(pool);
}

/* Fails with errno. */
static bool add_listener(struct lg_http_listeners *listeners, struct lg_endpoint *address)
{
	struct lg_sockaddr local = lg_sockaddr_of(address, lg_endpoint_family(address));
	int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, max_unsent = KERNEL_UNSENT_MAX, max_segment = SEGMENT_MAX;

	if (fd < 0)
		return false;
	listeners->fds[listeners->count++] = fd;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &max_unsent, sizeof max_unsent) != 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &max_segment, sizeof max_segment) != 0 ||
	    bind(fd, &local.any, local.len) != 0 || listen(fd, BACKLOG) != 0 ||
	    getsockname(fd, &local.any, &local.len) != 0)
		return false;
	*address = lg_sockaddr_endpoint(&local.any);
	return true;
}

static bool add_listeners(struct lg_http_listeners *listeners, struct lg_addresses *local,
			  struct lg_error *error)
{
	for (size_t i = 0; i < local->count; i++) {
		local->items[i].port = local->items[0].port;
		if (!add_listener(listeners, &local->items[i])) {
			int cause = errno;

			lg_http_listeners_close(listeners);
			return lg_fail(error, cause == EADDRINUSE ? LG_ELOCKED : LG_ECONFIG,
				       "cannot listen on TCP %s: %s",
				       lg_endpoint_text(&local->items[i]).text, strerror(cause));
		}
	}
	return true;
}

bool lg_http_listen(struct lg_addresses *local, struct lg_http_listeners *listeners,
		    struct lg_error *error)
{
	uint16_t port = local->items[0].port;

	listeners->count = 0;
	/* The port that the system chooses for one address may be taken on the next. */
	for (int tries = port == 0 ? PORTS_TO_TRY : 1; tries > 0; tries--) {
		local->items[0].port = port;
		if (add_listeners(listeners, local, error))
			return true;
	}
	return false;
}

void lg_http_listeners_close(struct lg_http_listeners *listeners)
{
	while (listeners->count > 0)
		close(listeners->fds[--listeners->count]);
}

static struct MHD_Daemon *start_daemon(struct lg_http_server *server)
{
	const struct lg_http_setup *setup = &server->setup;
	unsigned flags = MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
	struct MHD_OptionItem tls[] = {
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)setup->certificate },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)setup->key },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END, 0, NULL },
	};

	if (setup->certificate != NULL)
		flags |= MHD_USE_TLS;
	else
		tls[0].option = MHD_OPTION_END;
	/* clang-format off */
	return MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL,
				MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
				MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
				MHD_OPTION_URI_LOG_CALLBACK, on_request_line, NULL,
				MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
				MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	/* clang-format on */
}

struct lg_http_server *lg_http_server_start(const struct lg_http_setup *setup,
					    struct lg_error *error)
{
	struct lg_http_server *server = LG_NEW(struct lg_http_server);

	server->setup = *setup;
	server->is_early = setup->early_route != NULL;
	server->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (server->wake >= 0)
		server->daemon = start_daemon(server);
	if (server->daemon == NULL) {
		lg_error_set(error, LG_EIO, "cannot start the HTTP server: %s", strerror(errno));
		if (server->wake >= 0)
			close(server->wake);
		free(server);
		return NULL;
	}
	lg_task_queue_init(&server->pool, setup->max_connections);
	server->pool_threads = lg_alloc(setup->pool_threads, sizeof *server->pool_threads);
	for (size_t i = 0; i < setup->pool_threads; i++)
		lg_thread_start(&server->pool_threads[i], "http pool", run_pool_thread,
				&server->pool);
	lg_thread_start(&server->thread, "http", run_server, server);
	return server;
}

void lg_http_server_end_hold(struct lg_http_server *server)
{
	if (server == NULL)
		return;
	server->is_early = false;
	eventfd_write(server->wake, 1);
}

void lg_http_server_stop(struct lg_http_server *server)
{
	if (server == NULL)
		return;
	server->is_stopping = true;
	eventfd_write(server->wake, 1);
	uv_thread_join(&server->thread);
	lg_task_queue_close(&server->pool);
	for (size_t i = 0; i < server->setup.pool_threads; i++)
		uv_thread_join(&server->pool_threads[i]);
	MHD_stop_daemon(server->daemon);
	close(server->wake);
	lg_task_queue_free(&server->pool);
	free(server->pool_threads);
	free(server);
}
