#include "node/http_connection.h"

#include <gnutls/gnutls.h>
#include <sodium.h>
#include <sys/eventfd.h>

#include "base/memory.h"
#include "crypto/hash.h"
#include "os/clock.h"

#define HEAD_MAX (8 * LG_KIB)
/* For a whole request, however steadily it trickles in, and then for a whole reply. */
#define READ_TIMEOUT_MS 5000
#define WRITE_TIMEOUT_MS 30000
#define WRITE_TIMEOUT_WHEN_STOPPING_MS 1000
#define BURST_SECONDS 2
#define HANDLER_STACK LG_MIB

static struct lg_http_connection *connection_of(struct MHD_Connection *socket)
{
	return MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static const union MHD_ConnectionInfo *info_of(const struct lg_http_connection *connection,
					       enum MHD_ConnectionInfoType type)
{
	return MHD_get_connection_info(connection->request.connection, type);
}

static const char *header_of(const struct lg_http_connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection->request.connection, MHD_HEADER_KIND, name);
}

static void await_client(struct lg_http_connection *connection, enum lg_http_phase phase)
{
	if (connection->phase != LG_HTTP_CLOSING)
		connection->phase = phase;
	connection->since_ms = lg_clock_ms();
}

static void forget_request(struct lg_http_connection *connection)
{
	connection->route = NULL;
	free(connection->argument);
	connection->argument = NULL;
	lg_buf_free(&connection->body);
	lg_reply_free(&connection->reply);
}

void lg_http_on_connection(void *closure, struct MHD_Connection *socket, void **socket_context,
			   enum MHD_ConnectionNotificationCode code)
{
	struct lg_http_server *server = closure;
	struct lg_http_connection *connection = *socket_context;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		lg_list_remove(&server->connections, &connection->in_server);
		forget_request(connection);
		free(connection);
		return;
	}
	connection = LG_NEW(struct lg_http_connection);
	connection->server = server;
	connection->request.context = server->setup.context;
	connection->request.connection = socket;
	await_client(connection, LG_HTTP_IDLE);
	lg_list_append(&server->connections, &connection->in_server);
	*socket_context = connection;
}

void *lg_http_on_request_line(void *closure, const char *uri, struct MHD_Connection *socket)
{
	(void)closure, (void)uri;
	await_client(connection_of(socket), LG_HTTP_READING);
	return NULL;
}

void lg_http_on_completed(void *closure, struct MHD_Connection *socket, void **request_context,
			  enum MHD_RequestTerminationCode code)
{
	(void)closure, (void)request_context, (void)code;
	forget_request(connection_of(socket));
	await_client(connection_of(socket), LG_HTTP_IDLE);
}

void lg_http_connection_close(struct lg_http_connection *connection)
{
	shutdown(info_of(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, SHUT_RDWR);
	connection->phase = LG_HTTP_CLOSING;
}

static enum MHD_Result send_reply(struct lg_http_connection *connection)
{
	struct lg_reply *reply = &connection->reply;
	struct MHD_Response *response = MHD_create_response_from_buffer(
		reply->body.len, reply->body.p, MHD_RESPMEM_PERSISTENT);

	if (response == NULL)
		return MHD_NO;
	if (reply->content_type != NULL)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
					reply->content_type);
	if (reply->header != NULL)
		MHD_add_response_header(response, reply->header, reply->header_value);

	enum MHD_Result queued =
		MHD_queue_response(connection->request.connection, reply->status, response);

	MHD_destroy_response(response);
	await_client(connection, LG_HTTP_WRITING);
	return queued;
}

/* libmicrohttpd takes no reply in the middle of a request, so this one goes past it. */
static void send_last_reply(struct lg_http_connection *connection)
{
	struct lg_reply *reply = &connection->reply;
	struct lg_buf text = { 0 };

	lg_put_format(&text, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n",
		      reply->status, MHD_get_reason_phrase_for(reply->status), reply->body.len);
	if (reply->content_type != NULL)
		lg_put_format(&text, "Content-Type: %s\r\n", reply->content_type);
	if (reply->header != NULL)
		lg_put_format(&text, "%s: %s\r\n", reply->header, reply->header_value);
	lg_put_text(&text, "\r\n");
	lg_put_span(&text, lg_buf_span(&reply->body));
	if (connection->server->setup.certificate != NULL)
		gnutls_record_send(
			info_of(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
			text.p, text.len);
	else
		send(info_of(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, text.p,
		     text.len, MSG_NOSIGNAL);
	lg_buf_free(&text);
	connection->had_last_reply = true;
}

/*
 * A close with bytes unread resets the connection, and the client may then never see the refusal.
 * So a body that is on its way is read and dropped, for as long as a request may take to arrive.
 */
static enum MHD_Result refuse_head(struct lg_http_connection *connection)
{
	const char *length = header_of(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
	bool has_body = (length != NULL && strcmp(length, "0") != 0) ||
			header_of(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;

	if (!has_body || header_of(connection, MHD_HTTP_HEADER_EXPECT) != NULL)
		return send_reply(connection);
	send_last_reply(connection);
	return MHD_YES;
}

/* Hangs up at its end. */
static enum MHD_Result drop_body(size_t *upload_size)
{
	if (*upload_size == 0)
		return MHD_NO;
	*upload_size = 0;
	return MHD_YES;
}

/* Hashes are compared, so that the time taken tells nothing of the token, not even its length. */
static bool shows_token(const char *authorization, const char *token)
{
	const struct lg_span parts[] = { lg_span_text("Bearer "), lg_span_text(token) };
	struct lg_hash wanted = lg_hash_of_parts(parts, LG_COUNT(parts));
	struct lg_hash shown = lg_hash_of(lg_span_text(authorization ? authorization : ""));

	return sodium_memcmp(&wanted, &shown, sizeof wanted) == 0;
}

static bool admit_client(struct lg_http_connection *connection)
{
	struct lg_http_server *server = connection->server;
	struct lg_reply *reply = &connection->reply;
	uint64_t per_second = server->setup.requests_per_second;
	struct lg_rate rate = { BURST_SECONDS * per_second, per_second };

	if (server->setup.token != NULL &&
	    !shows_token(header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION),
			 server->setup.token)) {
		reply->status = MHD_HTTP_UNAUTHORIZED;
		lg_reply_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
		return false;
	}
	connection->has_shown_token = server->setup.token != NULL;
	if (!lg_bucket_take(&server->requests, rate, 1, lg_clock_ms()))
		return lg_reply_error(reply, MHD_HTTP_TOO_MANY_REQUESTS,
				      "more than %" PRIu64 " requests a second", per_second);
	if (info_of(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size > HEAD_MAX)
		return lg_reply_error(reply, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
				      "the request's line and headers are over %zu bytes",
				      HEAD_MAX);
	return true;
}

static bool admit_body(struct lg_http_connection *connection, uint64_t size)
{
	size_t most = connection->route->max_body ? connection->route->max_body : LG_HTTP_BODY_MAX;

	return size <= most || lg_reply_error(&connection->reply, MHD_HTTP_CONTENT_TOO_LARGE,
					      "the body is over %zu bytes", most);
}

static bool admit_head(struct lg_http_connection *connection, const char *method, const char *path)
{
	const char *length = header_of(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);

	if (!admit_client(connection))
		return false;
	connection->route = lg_http_route_find(connection->server->setup.tables, method, path,
					       &connection->argument, &connection->reply);
	return connection->route != NULL &&
	       admit_body(connection, length != NULL ? strtoull(length, NULL, 10) : 0);
}

static void run_handler(void *argument)
{
	struct lg_http_connection *connection = argument;

	connection->route->handle(&connection->request, &connection->reply);
	connection->handler_done = true;
	eventfd_write(connection->server->wake, 1);
}

/* Not by lg_thread_start, since a crowd of clients must not be able to abort the node. */
static bool start_handler(struct lg_http_connection *connection)
{
	const uv_thread_options_t options = { UV_THREAD_HAS_STACK_SIZE, HANDLER_STACK };

	connection->handler_done = false;
	return uv_thread_create_ex(&connection->handler, &options, run_handler, connection) == 0;
}

static enum MHD_Result dispatch(struct lg_http_connection *connection)
{
	struct lg_http_server *server = connection->server;
	/* The other connections stay free for the routes that are answered at once. */
	size_t most_handlers = server->setup.max_connections * 3 / 4;

	connection->request.argument = connection->argument;
	connection->request.body = lg_buf_span(&connection->body);
	if (connection->route->at_once) {
		connection->route->handle(&connection->request, &connection->reply);
		return send_reply(connection);
	}
	if (server->handlers_running >= most_handlers) {
		lg_reply_error(&connection->reply, MHD_HTTP_TOO_MANY_REQUESTS,
			       "%zu other requests are being answered", most_handlers);
		return send_reply(connection);
	}
	if (!start_handler(connection)) {
		lg_reply_error(&connection->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
			       "the node has no thread to spare for the request");
		return send_reply(connection);
	}
	server->handlers_running++;
	connection->phase = LG_HTTP_HANDLING;
	MHD_suspend_connection(connection->request.connection);
	return MHD_YES;
}

/* Called for the head, for each piece of the body, at its end, and again once it is resumed. */
enum MHD_Result lg_http_on_request(void *closure, struct MHD_Connection *socket, const char *path,
				   const char *method, const char *version, const char *upload,
				   size_t *upload_size, void **request_context)
{
	struct lg_http_connection *connection = connection_of(socket);

	(void)closure, (void)version, (void)request_context;
	if (connection->phase == LG_HTTP_CLOSING)
		return MHD_NO;
	if (connection->phase == LG_HTTP_HANDLED)
		return send_reply(connection);
	if (connection->had_last_reply)
		return drop_body(upload_size);
	if (connection->route == NULL)
		return admit_head(connection, method, path) ? MHD_YES : refuse_head(connection);
	if (*upload_size == 0)
		return dispatch(connection);
	if (admit_body(connection, connection->body.len + *upload_size))
		lg_put(&connection->body, upload, *upload_size);
	else
		send_last_reply(connection);
	*upload_size = 0;
	return MHD_YES;
}

void lg_http_connection_tend(struct lg_http_connection *connection, uint64_t now_ms)
{
	struct lg_http_server *server = connection->server;
	enum lg_http_phase phase = connection->phase;
	uint64_t waited_ms = now_ms - connection->since_ms;
	uint64_t write_ms = server->stopping ? WRITE_TIMEOUT_WHEN_STOPPING_MS : WRITE_TIMEOUT_MS;

	if (phase == LG_HTTP_HANDLING && connection->handler_done) {
		uv_thread_join(&connection->handler);
		server->handlers_running--;
		await_client(connection, LG_HTTP_HANDLED);
		MHD_resume_connection(connection->request.connection);
	} else if (phase == LG_HTTP_READING && waited_ms > READ_TIMEOUT_MS) {
		if (!connection->had_last_reply) {
			lg_reply_error(&connection->reply, MHD_HTTP_REQUEST_TIMEOUT,
				       "the request took over %d s to arrive",
				       READ_TIMEOUT_MS / 1000);
			send_last_reply(connection);
		}
		lg_http_connection_close(connection);
	} else if ((phase == LG_HTTP_IDLE && waited_ms > READ_TIMEOUT_MS) ||
		   (phase == LG_HTTP_WRITING && waited_ms > write_ms)) {
		lg_http_connection_close(connection);
	}
}
