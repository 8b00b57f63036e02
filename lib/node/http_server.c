#include "node/http_server.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "node/http_connection.h"
#include "os/clock.h"
#include "quic/sockaddr.h"

#define BACKLOG 128
#define CONNECTION_MEMORY (128 * LG_KIB)
#define TEND_INTERVAL_MS 100
/* How long a client may keep us waiting before it has to make room for another. */
#define PATIENCE_WHEN_FULL_MS 500

int lg_http_listen(struct lg_endpoint *address, struct lg_error *error)
{
	struct lg_sockaddr local = lg_sockaddr_of(address, lg_endpoint_family(address));
	int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1;

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
	    bind(fd, &local.any, local.len) == 0 && listen(fd, BACKLOG) == 0 &&
	    getsockname(fd, &local.any, &local.len) == 0) {
		*address = lg_sockaddr_endpoint(&local.any);
		return fd;
	}
	lg_error_set(error, errno == EADDRINUSE ? LG_ELOCKED : LG_ECONFIG,
		     "cannot listen on TCP %s: %s", lg_endpoint_text(address).text,
		     strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

static bool is_full(const struct lg_http_server *server)
{
	return server->connections.count >= server->setup.max_connections;
}

static bool yields_before(const struct lg_http_connection *a, const struct lg_http_connection *b)
{
	if (a->has_shown_token != b->has_shown_token)
		return b->has_shown_token;
	return a->since_ms < b->since_ms;
}

/* The connection to close for a newcomer: NULL if none is slow, or one is going already. */
static struct lg_http_connection *slowest(struct lg_http_server *server, uint64_t now_ms)
{
	struct lg_http_connection *found = NULL;

	LG_LIST_FOR_EACH (struct lg_http_connection, connection, &server->connections, in_server) {
		if (connection->phase == LG_HTTP_CLOSING)
			return NULL;
		if (connection->phase == LG_HTTP_HANDLING ||
		    now_ms < connection->since_ms + PATIENCE_WHEN_FULL_MS)
			continue;
		if (found == NULL || yields_before(connection, found))
			found = connection;
	}
	return found;
}

static bool can_welcome(struct lg_http_server *server, uint64_t now_ms)
{
	return !server->stopping && now_ms >= server->accept_after_ms &&
	       (!is_full(server) || slowest(server, now_ms) != NULL);
}

static void welcome(struct lg_http_server *server, uint64_t now_ms)
{
	struct sockaddr_storage remote;
	socklen_t len = sizeof remote;

	if (is_full(server)) {
		struct lg_http_connection *slow = slowest(server, now_ms);

		if (slow != NULL)
			lg_http_connection_close(slow);
		return;
	}

	int fd = accept4(server->setup.listener, (struct sockaddr *)&remote, &len,
			 SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0)
		MHD_add_connection(server->daemon, fd, (struct sockaddr *)&remote, len);
	else if (errno != EAGAIN && errno != ECONNABORTED)
		server->accept_after_ms = now_ms + TEND_INTERVAL_MS;
}

struct descriptors {
	fd_set read, write, except;
	int highest;
};

static void watch(struct descriptors *set, int fd)
{
	FD_SET(fd, &set->read);
	set->highest = LG_MAX(set->highest, fd);
}

/* Not epoll, with which libmicrohttpd spins while a client stalls in the TLS handshake. */
static void wait_for_events(struct lg_http_server *server, struct descriptors *set)
{
	uint64_t now_ms = lg_clock_ms();
	MHD_UNSIGNED_LONG_LONG wait_ms = TEND_INTERVAL_MS;
	bool all_quiet = server->connections.count == 0 && now_ms >= server->accept_after_ms;

	*set = (struct descriptors){ 0 };
	MHD_get_fdset(server->daemon, &set->read, &set->write, &set->except, &set->highest);
	watch(set, server->wake);
	if (can_welcome(server, now_ms))
		watch(set, server->setup.listener);
	MHD_get_timeout(server->daemon, &wait_ms);

	struct timeval timeout = { .tv_usec = (long)LG_MIN(wait_ms, TEND_INTERVAL_MS) * 1000 };

	if (select(set->highest + 1, &set->read, &set->write, &set->except,
		   all_quiet ? NULL : &timeout) < 0)
		*set = (struct descriptors){ 0 };
}

static bool owes_a_reply(struct lg_http_server *server)
{
	LG_LIST_FOR_EACH (struct lg_http_connection, connection, &server->connections, in_server)
		if (connection->phase >= LG_HTTP_HANDLING && connection->phase <= LG_HTTP_WRITING)
			return true;
	return false;
}

static void serve(void *argument)
{
	struct lg_http_server *server = argument;
	struct descriptors set;
	eventfd_t wakes;

	while (!server->stopping || owes_a_reply(server)) {
		wait_for_events(server, &set);
		if (FD_ISSET(server->wake, &set.read))
			eventfd_read(server->wake, &wakes);
		LG_LIST_FOR_EACH (struct lg_http_connection, connection, &server->connections,
				  in_server)
			lg_http_connection_tend(connection, lg_clock_ms());
		if (FD_ISSET(server->setup.listener, &set.read))
			welcome(server, lg_clock_ms());
		MHD_run_from_select(server->daemon, &set.read, &set.write, &set.except);
	}
}

static struct MHD_Daemon *start_daemon(struct lg_http_server *server)
{
	const struct lg_http_setup *setup = &server->setup;
	unsigned flags = MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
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
	return MHD_start_daemon(flags, 0, NULL, NULL, lg_http_on_request, NULL,
				MHD_OPTION_NOTIFY_CONNECTION, lg_http_on_connection, server,
				MHD_OPTION_URI_LOG_CALLBACK, lg_http_on_request_line, NULL,
				MHD_OPTION_NOTIFY_COMPLETED, lg_http_on_completed, NULL,
				MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
				MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
}

struct lg_http_server *lg_http_server_start(const struct lg_http_setup *setup,
					    struct lg_error *error)
{
	struct lg_http_server *server = LG_NEW(struct lg_http_server);

	server->setup = *setup;
	server->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (server->wake >= 0 && (server->daemon = start_daemon(server)) != NULL) {
		lg_thread_start(&server->thread, "http", serve, server);
		return server;
	}
	lg_error_set(error, LG_EIO, "cannot start the HTTP server: %s", strerror(errno));
	if (server->wake >= 0)
		close(server->wake);
	free(server);
	return NULL;
}

void lg_http_server_stop(struct lg_http_server *server)
{
	if (server == NULL)
		return;
	server->stopping = true;
	eventfd_write(server->wake, 1);
	uv_thread_join(&server->thread);
	MHD_stop_daemon(server->daemon);
	close(server->wake);
	free(server);
}
