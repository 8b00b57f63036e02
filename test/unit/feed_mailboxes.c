/* No peer can make the feeds' mailboxes grow, or draw more than its share. */
#include "feed/mailboxes.h"

#include "feed/message.h"
#include "support/unit.h"

#define STREAM 7

static struct lg_mailboxes *mailboxes;
static struct lg_feed_service *service;
static struct lg_error error;
static uint64_t now_ms;

static int set_up(void **fixture)
{
	(void)fixture;
	mailboxes = lg_mailboxes_new(NULL, NULL, NULL);
	service = lg_mailboxes_service(mailboxes);
	service->opened(service, STREAM, false);
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	service->closed(service, STREAM);
	lg_mailboxes_free(mailboxes);
	return 0;
}

static const uint8_t chunk[LG_FEED_MAX_CHUNK];

static bool receive(uint16_t type, size_t len)
{
	return service->receive(service, STREAM, &(struct lg_frame){ type, { chunk, len } },
				&error);
}

static size_t take_all(bool *lost_replies)
{
	struct lg_blob *frame;
	size_t bytes = 0;

	while ((frame = lg_mailboxes_take(mailboxes, STREAM, now_ms, lost_replies)) != NULL) {
		bytes += frame->len;
		lg_blob_release(frame);
	}
	return bytes;
}

TEST(a_flood_of_requests_ends_the_stream)
{
	size_t taken = 0;

	while (taken < 1000 && receive(LG_FRAME_FEED_CANCEL, 2))
		taken++;
	assert_in_range(taken, LG_FEED_MAX_REQUESTS, 256);
}

TEST(replies_are_dropped_if_nobody_asked_or_too_many_wait_and_the_stream_stays)
{
	bool lost_replies;

	assert_true(receive(LG_FRAME_BLOB_DATA, sizeof chunk));
	assert_int_equal(take_all(&lost_replies), 0);
	assert_false(lost_replies);

	lg_mailboxes_expect(mailboxes, STREAM, true);
	for (size_t i = 0; i < 1000; i++)
		assert_true(receive(LG_FRAME_BLOB_DATA, sizeof chunk));
	assert_in_range(take_all(&lost_replies), LG_MIB, 9 * LG_MIB);
	assert_true(lost_replies);
	assert_true(receive(LG_FRAME_BLOB_DATA, sizeof chunk));
	assert_true(take_all(&lost_replies) > 0);
	assert_false(lost_replies);
}

static void queue_chunk(uint64_t stream)
{
	struct lg_buf frame = { 0 };

	lg_put_frame(&frame, &(struct lg_frame){ LG_FRAME_BLOB_DATA, LG_SPAN_OF(chunk) });
	lg_mailboxes_send(mailboxes, stream, &frame, now_ms);
}

TEST(no_more_is_made_for_a_peer_that_does_not_read)
{
	size_t queued = 0;

	for (; queued < 100 && lg_mailboxes_has_room(mailboxes, STREAM, now_ms); queued++)
		queue_chunk(STREAM);
	assert_int_equal(queued, 2);
	while (queued-- > 0)
		lg_blob_release(service->pull(service, STREAM));
	assert_null(service->pull(service, STREAM));
	assert_true(lg_mailboxes_has_room(mailboxes, STREAM, now_ms));
}

/* Lets the buckets refill first, so that only the bounds on memory count. */
static bool gets_room(uint64_t stream)
{
	now_ms += 1000;
	return lg_mailboxes_has_room(mailboxes, stream, now_ms);
}

TEST(past_16_mib_for_peers_that_do_not_read_the_others_get_a_frame_at_a_time)
{
	const uint64_t first_deaf = 100, past_deaf = first_deaf + 128;

	for (uint64_t deaf = first_deaf; deaf < past_deaf; deaf++) {
		service->opened(service, deaf, false);
		queue_chunk(deaf);
		queue_chunk(deaf);
	}
	for (size_t turn = 0; turn < 3; turn++) {
		assert_true(gets_room(STREAM));
		queue_chunk(STREAM);
		assert_false(lg_mailboxes_has_room(mailboxes, STREAM, now_ms));
		lg_blob_release(service->pull(service, STREAM));
	}
	queue_chunk(STREAM);
	service->closed(service, first_deaf);
	service->closed(service, first_deaf + 1);
	assert_true(gets_room(STREAM));
}

TEST(a_stream_is_accepted_once_and_only_while_it_is_open)
{
	uint64_t stream;
	bool dialled;

	service->opened(service, STREAM + 1, true);
	service->closed(service, STREAM + 1);
	assert_true(lg_mailboxes_accept(mailboxes, &stream, &dialled));
	assert_int_equal(stream, STREAM);
	assert_false(dialled);
	assert_false(lg_mailboxes_accept(mailboxes, &stream, &dialled));
	assert_true(lg_mailboxes_is_open(mailboxes, STREAM));
	assert_false(lg_mailboxes_is_open(mailboxes, STREAM + 1));
}

#define WITH_STREAM(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STREAM(a_stream_is_accepted_once_and_only_while_it_is_open),
		WITH_STREAM(a_flood_of_requests_ends_the_stream),
		WITH_STREAM(
			replies_are_dropped_if_nobody_asked_or_too_many_wait_and_the_stream_stays),
		WITH_STREAM(no_more_is_made_for_a_peer_that_does_not_read),
		WITH_STREAM(
			past_16_mib_for_peers_that_do_not_read_the_others_get_a_frame_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
