/* The HTTP server with clients that do not read, and with requests that wait for another thread. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "api/http.h"
#include "os/clock.h"
#include "quic/host.h"
#include "support/unit.h"

#define MAX_CONNECTIONS 40

static struct lg_http_server *server;
static struct lg_endpoint address;
static struct lg_http_listeners listeners;
/* The test itself plays the thread that owns this. */
static struct lg_task_queue queue;

static void answer_with_size(struct lg_request *request)
{
	request->reply.status = MHD_HTTP_OK;
	lg_put_format(&request->reply.body, "%*s", (int)strtol(request->argument, NULL, 10), "");
}

static void to_queue(struct lg_request *request)
{
	lg_request_move(request, &queue, "the test");
}

static atomic_size_t pieces_made;

static void flood(struct lg_request *request)
{
	pieces_made++;
	request->reply.status = MHD_HTTP_OK;
	lg_put_zeros(&request->reply.body, LG_HTTP_PIECE_MAX);
	lg_request_stream(request, flood, true);
}

static atomic_char news;

static void tell_news(struct lg_request *request)
{
	request->reply.status = MHD_HTTP_OK;
	lg_put_u8(&request->reply.body, (uint8_t)news);
	lg_request_stream(request, tell_news, false);
}

static void begin_stream(struct lg_request *request)
{
	(request->argument[0] == '1' ? flood : tell_news)(request);
}

static const struct lg_http_quota streams = { 1000, "streams" };

static int start(void **state)
{
	static const struct lg_http_route routes[] = {
		{ "GET", "/now/*", .steps = { answer_with_size } },
		{ "GET", "/pool/*", .steps = { lg_to_pool, answer_with_size } },
		{ "GET", "/queue/*", .steps = { to_queue, lg_to_pool, answer_with_size } },
		{ "GET", "/stream/*", .steps = { lg_to_pool, begin_stream }, .quota = &streams },
		{ 0 },
	};
	static const struct lg_http_route *const tables[] = { routes, NULL };
	struct lg_addresses local = lg_host_addresses(&(struct lg_host){ .name = "127.0.0.1" });
	struct lg_error error;

	(void)state;
	assert_true(lg_http_listen(&local, &listeners, &error));
	address = local.items[0];
	lg_task_queue_init(&queue, 2);
	server = lg_http_server_start(&(struct lg_http_setup){ listeners, .tables = tables,
							       .pool_threads = 2,
							       .max_connections = MAX_CONNECTIONS,
							       .requests_per_second = 1000000 },
				      &error);
	return server == NULL;
}

static int stop(void **state)
{
	(void)state;
	lg_http_server_stop(server);
	lg_task_queue_free(&queue);
	lg_http_listeners_close(&listeners);
	return 0;
}

static int ask(const char *route, size_t size)
{
	struct lg_sockaddr remote = lg_sockaddr_of(&address, AF_INET);
	int client = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(client, &remote.any, remote.len), 0);
	assert_true(dprintf(client, "GET /%s/%zu HTTP/1.0\r\n\r\n", route, size) > 0);
	return client;
}

/* Reads nothing past the status. */
static long status_on(int client)
{
	char line[sizeof "HTTP/1.1 200"] = "";

	assert_int_equal(recv(client, line, sizeof line - 1, MSG_WAITALL), sizeof line - 1);
	return strtol(strchr(line, ' '), NULL, 10);
}

static long last_status_on(int client)
{
	long status = status_on(client);

	close(client);
	return status;
}

/* Waits for the end of the answer, and returns how much of it came. */
static size_t read_to_end(int client)
{
	static char bytes[64 * LG_KIB];
	size_t total = 0;

	for (ssize_t got; (got = read(client, bytes, sizeof bytes)) > 0;)
		total += (size_t)got;
	close(client);
	return total;
}

TEST(unread_answers_share_64_mib_and_small_ones_are_still_given)
{
	int stuck[33];

	for (size_t i = 0; i < LG_COUNT(stuck); i++) {
		stuck[i] = ask("pool", 2 * LG_MIB);
		assert_int_equal(status_on(stuck[i]),
				 i < 32 ? MHD_HTTP_OK : MHD_HTTP_TOO_MANY_REQUESTS);
	}
	assert_int_equal(last_status_on(ask("now", 64 * LG_KIB + 1)), MHD_HTTP_TOO_MANY_REQUESTS);
	assert_int_equal(last_status_on(ask("pool", 64 * LG_KIB)), MHD_HTTP_OK);

	/* An answer that is read gives its memory back. */
	assert_true(read_to_end(stuck[0]) > 2 * LG_MIB);
	assert_true(read_to_end(ask("pool", 2 * LG_MIB)) > 2 * LG_MIB);
	for (size_t i = 1; i < LG_COUNT(stuck); i++)
		close(stuck[i]);
}

TEST(a_client_that_holds_memory_which_others_need_is_cut_off_after_5_s)
{
	uint64_t began_ms = lg_clock_ms();
	int stuck = ask("pool", 64 * LG_MIB);

	assert_int_equal(status_on(stuck), MHD_HTTP_OK);
	while (last_status_on(ask("pool", LG_MIB)) != MHD_HTTP_OK)
		uv_sleep(100);
	assert_true(lg_clock_ms() - began_ms >= 5000);
	/* Nor did the kernel hold much for it. */
	assert_in_range(read_to_end(stuck), 1, LG_MIB);
}

TEST(a_segment_is_too_small_to_stall_a_long_answer_on_loopback)
{
	int client = ask("pool", LG_MIB), segment;

	assert_int_equal(getsockopt(client, IPPROTO_TCP, TCP_MAXSEG, &segment,
				    &(socklen_t){ sizeof segment }),
			 0);
	assert_in_range(segment, 1, 16 * LG_KIB);
	assert_true(read_to_end(client) > LG_MIB);
}

TEST(a_newcomer_waits_for_room_when_all_connections_are_taken)
{
	int stuck[MAX_CONNECTIONS];

	for (size_t i = 0; i < LG_COUNT(stuck); i++) {
		stuck[i] = ask("now", LG_MIB);
		assert_int_equal(status_on(stuck[i]), MHD_HTTP_OK);
	}
	assert_int_equal(last_status_on(ask("now", 1)), MHD_HTTP_OK);
	/* The client that had kept the server waiting longest made that room. */
	assert_true(read_to_end(stuck[0]) < LG_MIB);
	for (size_t i = 1; i < LG_COUNT(stuck); i++)
		close(stuck[i]);
}

/* Returns once the request waits there. */
static int ask_queue(void)
{
	int client = ask("queue", 1);

	assert_true(lg_task_queue_wait(&queue, LG_NEVER));
	return client;
}

TEST(a_request_waits_for_another_thread_while_others_are_answered)
{
	int client = ask_queue();

	assert_int_equal(last_status_on(ask("now", 1)), MHD_HTTP_OK);
	assert_int_equal(last_status_on(ask("pool", 1)), MHD_HTTP_OK);
	lg_task_queue_run(&queue);
	assert_int_equal(last_status_on(client), MHD_HTTP_OK);
}

TEST(a_full_queue_is_a_429_and_a_closed_one_a_503)
{
	struct lg_task others[2] = { 0 };

	for (size_t i = 0; i < LG_COUNT(others); i++)
		assert_int_equal(lg_task_queue_post(&queue, &others[i]), LG_POSTED);
	assert_int_equal(last_status_on(ask("queue", 1)), MHD_HTTP_TOO_MANY_REQUESTS);
	lg_task_queue_close(&queue);
	assert_int_equal(last_status_on(ask("queue", 1)), MHD_HTTP_SERVICE_UNAVAILABLE);
}

TEST(a_stop_answers_the_requests_that_still_wait_and_takes_them_back)
{
	int client = ask_queue();

	lg_http_server_stop(server);
	server = NULL;
	assert_int_equal(last_status_on(client), MHD_HTTP_SERVICE_UNAVAILABLE);
	assert_int_equal(queue.tasks.count, 0);
}

static void await_byte(int client, char wanted)
{
	for (char byte = 0; byte != wanted;)
		assert_int_equal(read(client, &byte, 1), 1);
}

TEST(streams_that_are_not_read_stand_still_delay_nobody_and_leave_half_of_the_connections)
{
	int listening = ask("stream", 0), stuck[MAX_CONNECTIONS / 2 - 1];

	assert_int_equal(status_on(listening), MHD_HTTP_OK);
	for (size_t i = 0; i < LG_COUNT(stuck); i++) {
		stuck[i] = ask("stream", 1);
		assert_int_equal(status_on(stuck[i]), MHD_HTTP_OK);
	}
	assert_int_equal(last_status_on(ask("stream", 0)), MHD_HTTP_TOO_MANY_REQUESTS);
	/* Without the wake-up each of these would take a rest of 2 s, and the alarm would go off.
	 */
	for (int i = 0; i < 200; i++) {
		news = i % 2 ? '!' : '?';
		lg_http_server_wake_streams(server);
		await_byte(listening, news);
		assert_int_equal(last_status_on(ask("pool", 1)), MHD_HTTP_OK);
	}
	/* Only what the sockets' buffers hold has been made for the others. */
	assert_in_range(pieces_made, LG_COUNT(stuck), LG_COUNT(stuck) * LG_MIB / LG_HTTP_PIECE_MAX);
	lg_http_server_stop(server);
	server = NULL;
	read_to_end(listening);
	for (size_t i = 0; i < LG_COUNT(stuck); i++)
		close(stuck[i]);
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SERVER(unread_answers_share_64_mib_and_small_ones_are_still_given),
		WITH_SERVER(a_client_that_holds_memory_which_others_need_is_cut_off_after_5_s),
		WITH_SERVER(a_segment_is_too_small_to_stall_a_long_answer_on_loopback),
		WITH_SERVER(a_newcomer_waits_for_room_when_all_connections_are_taken),
		WITH_SERVER(a_request_waits_for_another_thread_while_others_are_answered),
		WITH_SERVER(a_full_queue_is_a_429_and_a_closed_one_a_503),
		WITH_SERVER(a_stop_answers_the_requests_that_still_wait_and_takes_them_back),
		WITH_SERVER(
			streams_that_are_not_read_stand_still_delay_nobody_and_leave_half_of_the_connections),
	};

	alarm(300); /* a test that fails here waits for ever */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
