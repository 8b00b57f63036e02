/* The QUIC endpoint on a good link. */
#include "quic/quic.c" /* NOLINT(bugprone-suspicious-include): to see its connections */
#include "quic/stream.h"
#include "support/talker.h"
#include "support/unit.h"
#include "wire/control.h"

static struct talker dialler, listener;

static int stop_both(void **fixture)
{
	(void)fixture;
	talker_stop(&dialler);
	talker_stop(&listener);
	dialler = listener = (struct talker){ 0 };
	return 0;
}

static void connect_on(const char *address)
{
	talker_listen(&listener, address);
	talkers_connect(&dialler, &listener, &listener.address);
}

static void assert_same_ip(struct lg_endpoint endpoint, const char *ip)
{
	assert_string_equal(lg_endpoint_ip_text(&endpoint).text, ip);
}

TEST(many_windows_of_bytes_cross_both_ways)
{
	connect_on("127.0.0.1");
	assert_false(lg_quic_is_incoming(dialler.conn));
	assert_true(lg_quic_is_incoming(listener.conn));
	assert_int_equal(lg_quic_peer(listener.conn).port, lg_quic_local(dialler.conn).port);
	talkers_exchange(&dialler, &listener, 9 * LG_MIB);
}

/* The dialler's socket is connected, so it would hear no reply from another address. */
TEST(a_wildcard_listener_answers_from_the_address_dialled)
{
	static const char *const cases[][2] = {
		{ "0.0.0.0", "127.0.0.7" }, { "::", "127.0.0.9" }, { "::", "::1" }, { "::1", "::1" }
	};

	for (size_t i = 0; i < LG_COUNT(cases); i++) {
		talker_listen(&listener, cases[i][0]);
		struct lg_endpoint dialled = endpoint_at(cases[i][1], listener.address.port);

		talkers_connect(&dialler, &listener, &dialled);
		talkers_exchange(&dialler, &listener, 200 * LG_KIB);
		assert_same_ip(lg_quic_local(listener.conn), cases[i][1]);
		stop_both(NULL);
	}
}

TEST(a_dial_leaves_from_the_address_that_listens)
{
	talker_listen(&dialler, "127.0.0.5");
	connect_on("127.0.0.6");
	assert_same_ip(lg_quic_peer(listener.conn), "127.0.0.5");
}

TEST(a_name_is_looked_up)
{
	talker_listen(&listener, "127.0.0.1");
	talker_dial_name(&dialler, "LocalHost", listener.address.port);
	RUN_UNTIL(dialler.opened + dialler.closed > 0);
	assert_same_ip(lg_quic_peer(dialler.conn), "127.0.0.1");
}

TEST(the_listener_chooses_the_protocol)
{
	static const char *const offered[] = { "new/1", "c/1", "b/1" };
	static const char *const known[] = { "a/1", "b/1", "c/1" };

	dialler.options = (struct lg_quic_options){ .protocols = offered, .protocol_count = 3 };
	listener.options = (struct lg_quic_options){ .protocols = known, .protocol_count = 3 };
	connect_on("127.0.0.1");
	assert_ptr_equal(lg_quic_protocol(dialler.conn), offered[2]);
	assert_ptr_equal(lg_quic_protocol(listener.conn), known[1]);
}

TEST(no_protocol_in_common_is_told_to_the_dialler_alone)
{
	static const char *const offered[] = { "other/1" };

	dialler.options = (struct lg_quic_options){ .protocols = offered, .protocol_count = 1 };
	talker_listen(&listener, "127.0.0.1");
	talker_dial(&dialler, &listener.address);
	talker_expect_end(&dialler, LG_QUIC_NO_PROTOCOL, "it speaks none of the protocols offered");
	assert_int_equal(listener.opened + listener.closed, 0);
}

TEST(a_closed_port_is_reported_without_a_wait)
{
	talker_listen(&listener, "127.0.0.1");
	talker_stop(&listener);
	talker_dial(&dialler, &listener.address);
	talker_expect_end(&dialler, LG_QUIC_UNREACHABLE, "nothing listens there");
}

TEST(a_port_in_use_is_refused_with_a_remedy)
{
	struct lg_error error;

	connect_on("127.0.0.1");
	assert_false(lg_quic_listen(dialler.quic, &(struct lg_addresses){ { listener.address }, 1 },
				    &error));
	assert_int_equal(error.code, LG_ECONFIG);
	assert_non_null(strstr(error.text, "stop what uses the port"));
}

TEST(the_peer_is_told_the_reason_for_a_close)
{
	connect_on("127.0.0.1");
	lg_quic_close(listener.conn, "enough");
	talker_expect_end(&listener, LG_QUIC_CLOSED_HERE, "enough");
	talker_expect_end(&dialler, LG_QUIC_CLOSED_BY_PEER, "it closed the connection: enough");
}

TEST(an_owner_that_stops_reading_holds_one_window_and_can_resume)
{
	listener.options.window = 64 * LG_KIB;
	listener.appetite = 1000;
	connect_on("127.0.0.1");
	talker_send(&dialler, 5 * LG_MIB);
	RUN_UNTIL(listener.received == listener.appetite);
	assert_in_range(run_for(300), 0, 100);
	assert_in_range(dialler.sent, 0, 3 * listener.options.window);

	listener.appetite = SIZE_MAX;
	lg_quic_resume(listener.conn);
	talkers_exchange(&dialler, &listener, 0);
	assert_in_range(listener.most_offered, 1, listener.options.window);
}

TEST(a_window_of_one_kibibyte_is_enough)
{
	listener.options.window = dialler.options.window = LG_KIB;
	connect_on("127.0.0.1");
	talkers_exchange(&dialler, &listener, 400 * LG_KIB);
}

TEST(a_quiet_link_outlives_the_idle_time_and_costs_little)
{
	listener.options.idle_ms = 1500;
	connect_on("127.0.0.1");
	assert_in_range(run_for(4000), 0, 400);
	assert_int_equal(listener.closed + dialler.closed, 0);
	talkers_exchange(&dialler, &listener, 1);
}

TEST(a_connection_past_the_limit_is_refused_until_a_place_is_free)
{
	struct talker late = { 0 };

	listener.options.max_incoming = 1;
	connect_on("127.0.0.1");
	talker_dial(&late, &listener.address);
	talker_expect_end(&late, LG_QUIC_CLOSED_BY_PEER,
			  "it closed the connection: too many connections");
	talker_stop(&dialler);
	RUN_UNTIL(listener.closed == 1);
	talkers_connect(&late, &listener, &listener.address);
	talker_stop(&late);
}

/* Loopback is exempt, so the connections are relabelled. That changes no packet's route. */
static void assert_limit_per_address(const char *ip, const char *same, const char *other)
{
	struct lg_endpoint peers[] = { endpoint_at(same, 1), endpoint_at(other, 1) };
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &listener.quic->conns, in_conns) {
		assert_null(admit(listener.quic, &peers[0]));
		conn->peer = endpoint_at(ip, 1);
		if (++count == 8)
			break;
	}
	assert_string_equal(admit(listener.quic, &peers[0]),
			    "too many connections from your address");
	assert_null(admit(listener.quic, &peers[1]));
}

TEST(an_address_has_8_connections_and_all_have_256)
{
	static struct talker crowd[257];

	talker_listen(&listener, "127.0.0.1");
	for (size_t i = 0; i < 256; i++) {
		talker_dial(&crowd[i], &listener.address);
		RUN_UNTIL(listener.opened == i + 1);
		if (i == 8) {
			assert_limit_per_address("192.0.2.1", "192.0.2.1", "192.0.2.2");
			assert_limit_per_address("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1");
		}
	}
	talker_dial(&crowd[256], &listener.address);
	talker_expect_end(&crowd[256], LG_QUIC_CLOSED_BY_PEER,
			  "it closed the connection: too many connections");
	for (size_t i = 0; i < LG_COUNT(crowd); i++)
		talker_stop(&crowd[i]);
}

TEST(the_second_stream_answers_pings_and_drops_the_rest)
{
	struct lg_cutter reader = { 0 };
	struct lg_send_queue answers = { 0 };
	struct lg_buf stream = { 0 };
	struct lg_buf expected = { 0 };
	ngtcp2_vec answer;
	size_t begun = lg_frame_begin(&stream, 5020);

	lg_put_zeros(&stream, 1000);
	lg_length_end(&stream, begun);
	lg_put_ping_frame(&stream, (struct lg_ping){ .id = 1, .answer = true });
	lg_put_ping_frame(&stream, (struct lg_ping){ .id = 2 });
	lg_put_ping_frame(&expected, (struct lg_ping){ .id = 2, .answer = true });
	for (size_t i = 0; i < stream.len; i++)
		lg_side_read(&reader, (struct lg_span){ stream.p + i, 1 }, &answers);
	assert_int_equal(answers.unsent, expected.len);
	lg_send_queue_peek(&answers, &answer, 1);
	assert_memory_equal(answer.base, expected.p, expected.len);

	for (int i = 0; i < 1000; i++)
		lg_side_read(&reader, lg_buf_span(&stream), &answers);
	assert_int_equal(answers.parts.count, 16);
	lg_cutter_free(&reader);
	lg_send_queue_free(&answers);
	lg_buf_free(&stream);
	lg_buf_free(&expected);
}

TEST(hosts_are_read_as_people_type_them)
{
	static const char *const good[][2] = {
		{ " Node.Example ", "node.example:52883" }, { "192.0.2.1:1\r\n", "192.0.2.1:1" },
		{ "[::1]:53001", "[::1]:53001" },	    { "[::1]", "[::1]:52883" },
		{ "0:0:0:0:0:0:0:1", "[::1]:52883" },
	};
	static const char *const bad[] = { "",	    ":1",   "a:",	"a:65536", "a:x",
					   "[::1",  "a b",  "[::1]:",	"a/b",	   "1.2.3",
					   "53001", "a:-1", "1.2.3.256" };
	struct lg_host host;
	struct lg_error error;

	for (size_t i = 0; i < LG_COUNT(good); i++) {
		assert_true(lg_host_parse(good[i][0], 52883, &host, &error));
		assert_string_equal(lg_host_text(&host).text, good[i][1]);
	}
	for (size_t i = 0; i < LG_COUNT(bad); i++)
		if (lg_host_parse(bad[i], 52883, &host, &error))
			fail_msg("\"%s\" was taken for a host", bad[i]);
}

#define WITH_TALKERS(test) cmocka_unit_test_teardown(test, stop_both)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TALKERS(many_windows_of_bytes_cross_both_ways),
		WITH_TALKERS(a_wildcard_listener_answers_from_the_address_dialled),
		WITH_TALKERS(a_dial_leaves_from_the_address_that_listens),
		WITH_TALKERS(a_name_is_looked_up),
		WITH_TALKERS(the_listener_chooses_the_protocol),
		WITH_TALKERS(no_protocol_in_common_is_told_to_the_dialler_alone),
		WITH_TALKERS(a_closed_port_is_reported_without_a_wait),
		WITH_TALKERS(a_port_in_use_is_refused_with_a_remedy),
		WITH_TALKERS(the_peer_is_told_the_reason_for_a_close),
		WITH_TALKERS(an_owner_that_stops_reading_holds_one_window_and_can_resume),
		WITH_TALKERS(a_window_of_one_kibibyte_is_enough),
		WITH_TALKERS(a_quiet_link_outlives_the_idle_time_and_costs_little),
		WITH_TALKERS(a_connection_past_the_limit_is_refused_until_a_place_is_free),
		WITH_TALKERS(an_address_has_8_connections_and_all_have_256),
		cmocka_unit_test(the_second_stream_answers_pings_and_drops_the_rest),
		cmocka_unit_test(hosts_are_read_as_people_type_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
