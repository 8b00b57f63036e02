/* The QUIC endpoint on bad links and hosts. SOAK=1 runs the long forms. */
#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/rng.h"
#include "quic/quic.c" /* NOLINT(bugprone-suspicious-include): to see its connections */
#include "support/relay.h"
#include "support/talker.h"
#include "support/unit.h"

#define LARGEST_PROPOSAL 528445
#define INITIAL_SIZE 1200

static struct talker dialler, listener;
static struct relay_faults faults;
static struct relay *relay;
static struct lg_endpoint relay_address;

static struct {
	int cause;	  /* of failed sends, or 0 */
	bool only_trains; /* else one send in five fails */
	size_t sends, failures;
	size_t trains; /* sends of several datagrams that went through */
} sending;

/* Takes the place of the C library's for the code under test. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	bool is_train = message->msg_iov->iov_len > INITIAL_SIZE;

	if (sending.cause != 0 && (sending.only_trains ? is_train : ++sending.sends % 5 == 0)) {
		sending.failures++;
		errno = sending.cause;
		return -1;
	}
	sending.trains += is_train;
	return syscall(SYS_sendmsg, fd, message, flags);
}

static void stop_relay(void)
{
	if (relay != NULL)
		relay_stop(relay);
	relay = NULL;
}

static int stop_all(void **fixture)
{
	(void)fixture;
	stop_relay();
	talker_stop(&dialler);
	talker_stop(&listener);
	dialler = listener = (struct talker){ 0 };
	faults = (struct relay_faults){ 0 };
	memset(&sending, 0, sizeof sending);
	return 0;
}

static void start_relay(void)
{
	relay_address = endpoint_at("127.0.0.1", 0);
	relay = relay_start(uv_default_loop(), &relay_address, &listener.address, &faults);
	assert_non_null(relay);
}

static void connect_through_relay(void)
{
	talker_listen(&listener, "127.0.0.1");
	start_relay();
	talkers_connect(&dialler, &listener, &relay_address);
}

static void connect_directly(void)
{
	talker_listen(&listener, "127.0.0.1");
	talkers_connect(&dialler, &listener, &listener.address);
}

static size_t count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	assert_non_null(directory);
	while (readdir(directory) != NULL)
		count++;
	closedir(directory);
	return count;
}

/* A sanitizer's allocator reports 0 here, and finds leaks by itself. */
static size_t heap_in_use(void)
{
	return mallinfo2().uordblks;
}

TEST(the_largest_proposal_crosses_loss_reordering_duplicates_and_delay)
{
	for (size_t seed = 1; seed <= trial_length(1, 20); seed++) {
		stop_all(NULL);
		faults = (struct relay_faults){ .loss_percent = 20,
						.duplicate_percent = 10,
						.delay_ms = 80,
						.jitter_ms = 40,
						.seed = seed };
		connect_through_relay();
		talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
	}
}

TEST(a_path_that_shrinks_to_1232_bytes_loses_nothing)
{
	connect_through_relay();
	talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
	faults.largest = 1232;
	talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
}

TEST(datagrams_leave_many_to_a_call)
{
	connect_directly();
	talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
	assert_true(sending.trains > 0);
}

TEST(sends_that_fail_now_and_then_are_only_losses)
{
	static const int causes[] = { EMSGSIZE, EIO, EAGAIN, ENOBUFS, EPERM };

	for (size_t i = 0; i < LG_COUNT(causes); i++) {
		stop_all(NULL);
		sending.cause = causes[i];
		connect_directly();
		talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
		assert_true(sending.failures > 0);
	}
}

TEST(a_host_that_refuses_segmentation_is_sent_single_datagrams)
{
	static const int causes[] = { EIO, EINVAL, EMSGSIZE };

	for (size_t i = 0; i < LG_COUNT(causes); i++) {
		stop_all(NULL);
		sending.cause = causes[i];
		sending.only_trains = true;
		connect_directly();
		talkers_exchange(&dialler, &listener, LARGEST_PROPOSAL);
		assert_true(sending.failures > 0);
	}
}

TEST(a_dial_that_is_never_answered_ends)
{
	dialler.options.handshake_ms = 300;
	faults.loss_percent = 100;
	talker_listen(&listener, "127.0.0.1");
	start_relay();
	talker_dial(&dialler, &relay_address);
	talker_expect_end(&dialler, LG_QUIC_UNREACHABLE, "no answer within 0.3 s");
}

TEST(both_sides_notice_a_dead_link)
{
	dialler.options.idle_ms = listener.options.idle_ms = 1500;
	connect_through_relay();
	faults.loss_percent = 100;
	talker_send(&dialler, LG_MIB);
	talker_expect_end(&dialler, LG_QUIC_SILENT, "it has been silent for 1.5 s");
	talker_expect_end(&listener, LG_QUIC_SILENT, "it has been silent for 1.5 s");
}

TEST(a_restarted_listener_resets_its_old_peers)
{
	talker_listen(&listener, "127.0.0.1");
	lg_quic_set_reset_secret(listener.quic, lg_span_text("kept on disk"));
	start_relay();
	talkers_connect(&dialler, &listener, &relay_address);
	talkers_exchange(&dialler, &listener, 1);
	faults.loss_percent = 100;
	talker_stop(&listener);
	run_for(20);
	talker_listen(&listener, lg_endpoint_text(&listener.address).text);
	lg_quic_set_reset_secret(listener.quic, lg_span_text("kept on disk"));
	faults.loss_percent = 0;
	talker_send(&dialler, 100);
	talker_expect_end(&dialler, LG_QUIC_CLOSED_BY_PEER,
			  "it has restarted, or forgotten the connection");
}

TEST(a_peer_whose_socket_has_gone_is_noticed_at_the_next_packet)
{
	connect_through_relay();
	talkers_exchange(&dialler, &listener, 1);
	stop_relay();
	talker_send(&dialler, 1);
	talker_send(&listener, 1);
	talker_expect_end(&dialler, LG_QUIC_CLOSED_BY_PEER, "it has stopped");
	talker_expect_end(&listener, LG_QUIC_CLOSED_BY_PEER, "it has stopped");
}

static int socket_to(const struct lg_endpoint *peer)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(peer->port),
					     .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

	assert_int_equal(0, connect(fd, (const struct sockaddr *)&address, sizeof address));
	return fd;
}

TEST(empty_short_and_random_datagrams_disturb_no_connection)
{
	struct lg_rng rng = { 1 };
	uint8_t junk[1500];

	connect_directly();
	int fd = socket_to(&listener.address);
	for (size_t i = 0; i < trial_length(6000, 1000000); i++) {
		size_t len = i % 2 == 0 ? i / 2 % 64 : lg_rng_below(&rng, sizeof junk);

		lg_rng_fill(&rng, junk, sizeof junk);
		/* Versions 0 and 1 and a plausible id get past the first checks. */
		if (i % 3 == 0)
			lg_store_be(junk + 1, 4, lg_rng_below(&rng, 2));
		if (i % 9 < 6)
			junk[5] %= 24;
		assert_int_equal(send(fd, junk, len, 0), len);
		uv_run(uv_default_loop(), UV_RUN_NOWAIT);
	}
	close(fd);
	talkers_exchange(&dialler, &listener, 1000);
	assert_int_equal(listener.opened, 1);
}

TEST(an_unknown_version_is_told_of_version_1)
{
	const uint8_t initial[INITIAL_SIZE] = { 0xC0, 0x1A, 0x2A, 0x3A, 0x4A, 8, [14] = 8 };
	uint8_t reply[INITIAL_SIZE] = { 0 };
	ssize_t len = 0;

	talker_listen(&listener, "127.0.0.1");
	int fd = socket_to(&listener.address);
	assert_int_equal(send(fd, initial, sizeof initial, 0), sizeof initial);
	RUN_UNTIL((len = recv(fd, reply, sizeof reply, 0)) > 0);
	close(fd);
	assert_int_equal(lg_load_be(reply + 1, 4), 0);
	assert_int_equal(lg_load_be(reply + len - 4, 4), 1);
}

/* Each gets its Retry and answers it, so that the listener must make a connection. */
static void abandon_handshakes(size_t count)
{
	struct talker stranger = { 0 };

	faults.replies = 1;
	start_relay();
	for (size_t i = 0; i < count; i++) {
		talker_dial(&stranger, &relay_address);
		run_for(1);
	}
	run_for(50);
	stop_relay();
	talker_stop(&stranger);
	assert_int_equal(stranger.opened, 0);
}

TEST(handshakes_that_never_finish_take_bounded_memory_and_no_place)
{
	const size_t wave = 100;
	size_t before = 0;

	connect_directly();
	before = heap_in_use();
	for (size_t done = 0; done < trial_length(1000, 10000); done += wave)
		abandon_handshakes(wave);
	assert_in_range(heap_in_use(), before == 0 ? 0 : before + LG_MIB, before + 12 * LG_MIB);
	talkers_exchange(&dialler, &listener, 1000);
	talkers_connect(&dialler, &listener, &listener.address);
	assert_int_equal(listener.opened, 2);
}

/* Also gives the port of the oldest. */
static size_t count_handshakes(uint16_t *oldest_port)
{
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_quic_conn, conn, &listener.quic->conns, in_conns)
		if (!conn->end.has_ended && count++ == 0)
			*oldest_port = conn->peer.port;
	return count;
}

TEST(the_65th_unfinished_handshake_ends_the_oldest)
{
	struct talker stranger = { 0 };
	uint16_t first_port = 0, oldest_port = 0;

	talker_listen(&listener, "127.0.0.1");
	faults.replies = 1;
	start_relay();
	for (size_t count = 1; count <= 64; count++) {
		talker_dial(&stranger, &relay_address);
		RUN_UNTIL(count_handshakes(&first_port) == count);
	}
	talker_dial(&stranger, &relay_address);
	RUN_UNTIL(count_handshakes(&oldest_port) != 64 || oldest_port != first_port);
	assert_int_equal(count_handshakes(&oldest_port), 64);
	stop_relay();
	talker_stop(&stranger);
}

static void reconnect(size_t times)
{
	for (size_t i = 0; i < times; i++) {
		size_t closed = listener.closed + dialler.closed;

		talkers_connect(&dialler, &listener, &listener.address);
		lg_quic_close(i % 2 == 0 ? dialler.conn : listener.conn, "");
		RUN_UNTIL(listener.closed + dialler.closed == closed + 2);
	}
	run_for(1);
}

TEST(reconnections_leave_descriptors_and_memory_where_they_began)
{
	talker_listen(&listener, "127.0.0.1");
	reconnect(50);
	size_t descriptors = count_descriptors();
	size_t heap = heap_in_use();

	reconnect(trial_length(500, 10000));
	assert_int_equal(count_descriptors(), descriptors);
	assert_in_range(heap_in_use(), 0, heap + 64 * LG_KIB);
}

#define TRIAL(test) cmocka_unit_test_teardown(test, stop_all)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRIAL(the_largest_proposal_crosses_loss_reordering_duplicates_and_delay),
		TRIAL(a_path_that_shrinks_to_1232_bytes_loses_nothing),
		TRIAL(datagrams_leave_many_to_a_call),
		TRIAL(sends_that_fail_now_and_then_are_only_losses),
		TRIAL(a_host_that_refuses_segmentation_is_sent_single_datagrams),
		TRIAL(a_dial_that_is_never_answered_ends),
		TRIAL(both_sides_notice_a_dead_link),
		TRIAL(a_restarted_listener_resets_its_old_peers),
		TRIAL(a_peer_whose_socket_has_gone_is_noticed_at_the_next_packet),
		TRIAL(empty_short_and_random_datagrams_disturb_no_connection),
		TRIAL(an_unknown_version_is_told_of_version_1),
		TRIAL(the_65th_unfinished_handshake_ends_the_oldest),
		TRIAL(handshakes_that_never_finish_take_bounded_memory_and_no_place),
		TRIAL(reconnections_leave_descriptors_and_memory_where_they_began),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
