/* The sync scheduler by itself, with the rules that ledger-fetch turns on. */
#include "driver/sync.h"
#include "support/unit.h"

static struct lg_sync *sync;
static struct lg_sync_peer peers[2];
static int64_t tip;
static uint64_t now_ms;

/* Two pipelined peers, on streams 0 and 1, of which the first wins a tie. */
static void start(struct lg_sync_options options, int64_t first_height, int64_t second_height)
{
	const int64_t heights[] = { first_height, second_height };

	options.window = LG_SYNC_MAX_WINDOW;
	options.last_height = options.last_height > 0 ? options.last_height : INT64_MAX;
	options.status_ms = 60000;
	options.never_ends = options.stops_at_advertised = true;
	sync = lg_sync_new(&options);
	tip = 0;
	now_ms = 0;
	for (uint16_t i = 0; i < 2; i++) {
		peers[i] = (struct lg_sync_peer){ .id.masked.port = i,
						  .stream = i,
						  .tie_break = i == 0,
						  .pipelined = true,
						  .room = 8,
						  .max_blocks = 16,
						  .poll_ms = LG_NEVER };
		assert_true(lg_sync_advertise(sync, (struct lg_peer_name){ .id = peers[i].id },
					      heights[i], now_ms));
	}
	lg_sync_set_peers(sync, peers, 2);
}

static int stop(void **state)
{
	(void)state;
	lg_sync_free(sync);
	return 0;
}

static struct lg_sync_request expect(enum lg_sync_action action)
{
	struct lg_sync_todo todo = lg_sync_step(sync, tip, now_ms);

	assert_int_equal(todo.action, action);
	return todo.request;
}

static uint64_t expect_ask(uint64_t stream, int64_t from, int64_t count)
{
	struct lg_sync_request request = expect(LG_SYNC_ASK);

	assert_int_equal(request.peer.stream, stream);
	assert_int_equal(request.from, from);
	assert_int_equal(request.count, count);
	return request.id;
}

static void answer(uint64_t id, int64_t count, size_t bytes)
{
	struct lg_buf buf = { 0 };

	lg_put_zeros(&buf, bytes);

	struct lg_blob *frames = lg_blob_take(&buf);

	lg_sync_answer(sync, id, frames, NULL, count, tip, now_ms);
	lg_blob_release(frames);
}

static void accept_next(void)
{
	const struct lg_sync_request *next = lg_sync_next(sync, tip);

	assert_non_null(next);
	assert_int_equal(next->from, tip + 1);
	for (; next->applied < next->count; tip++)
		lg_sync_applied(sync, true);
	lg_sync_release(sync, now_ms);
}

TEST(requests_alternate_and_end_at_what_is_advertised_and_wanted)
{
	start((struct lg_sync_options){ .last_height = 40 }, 100, 20);
	expect_ask(0, 1, 16);
	expect_ask(1, 17, 4);
	expect_ask(0, 21, 16);
	expect_ask(0, 37, 4);
	expect(LG_SYNC_WAIT);
}

TEST(answers_come_out_in_order_and_the_rest_of_a_short_one_is_asked_of_another)
{
	start((struct lg_sync_options){ 0 }, 32, 32);

	uint64_t first = expect_ask(0, 1, 16), second = expect_ask(1, 17, 16);

	answer(second, 16, 1);
	assert_null(lg_sync_next(sync, tip));
	answer(first, 10, 1);
	accept_next();
	assert_null(lg_sync_next(sync, tip));
	answer(expect_ask(1, 11, 6), 6, 1);
	accept_next();
	accept_next();
	assert_int_equal(tip, 32);
}

TEST(large_answers_narrow_the_window_and_are_not_held_past_the_limit)
{
	start((struct lg_sync_options){ .window_bytes = 1000, .max_bytes = 1000 }, 100, 100);

	uint64_t first = expect_ask(0, 1, 16), second = expect_ask(1, 17, 16);

	expect(LG_SYNC_WAIT);
	answer(second, 16, 1001);
	second = expect_ask(1, 17, 16);
	answer(first, 16, 1001);
	accept_next();
	answer(second, 16, 250);
	for (size_t more = 0; more < 3; more++)
		expect(LG_SYNC_ASK);
	expect(LG_SYNC_WAIT);
}

TEST(an_answer_gives_more_time_only_to_the_requests_that_were_made_after_it)
{
	for (size_t answered = 0; answered < 2; answered++) {
		start((struct lg_sync_options){ .timeout_ms = 3000, .tick_ms = 5000 }, 32, 0);

		uint64_t requests[2];

		requests[0] = expect_ask(0, 1, 16);
		requests[1] = expect_ask(0, 17, 16);
		now_ms = 2000;
		answer(requests[answered], 16, 1);
		now_ms = answered == 0 ? 4999 : 2999;
		expect(LG_SYNC_WAIT);
		now_ms++;
		assert_int_equal(expect(LG_SYNC_SILENT).id, requests[1 - answered]);
		if (answered == 0)
			lg_sync_free(sync);
	}
}

TEST(a_slow_peer_is_overtaken_and_then_asked_only_for_what_no_other_has)
{
	start((struct lg_sync_options){ .slow_ms = 1000 }, 16, 16);

	uint64_t late = expect_ask(0, 1, 16);

	now_ms = 999;
	expect(LG_SYNC_WAIT);
	now_ms = 1000;
	assert_int_equal(expect(LG_SYNC_SLOW).id, late);
	assert_int_equal(expect(LG_SYNC_CANCEL).id, late);
	assert_null(lg_sync_find(sync, 0, late));
	expect_ask(1, 1, 16);
	assert_true(
		lg_sync_advertise(sync, (struct lg_peer_name){ .id = peers[0].id }, 40, now_ms));
	assert_true(
		lg_sync_advertise(sync, (struct lg_peer_name){ .id = peers[1].id }, 32, now_ms));
	expect_ask(1, 17, 16);
	expect_ask(0, 33, 8);
}

TEST(a_peer_is_polled_when_that_is_due_and_only_above_a_block_that_exists)
{
	start((struct lg_sync_options){ 0 }, 5, 5);
	peers[1].poll_ms = 100;
	lg_sync_set_peers(sync, peers, 2);

	uint64_t first = expect_ask(0, 1, 5);

	now_ms = 100;
	expect(LG_SYNC_WAIT);
	answer(first, 5, 1);
	assert_int_equal(lg_sync_step(sync, tip, 99).action, LG_SYNC_WAIT);
	assert_true(lg_sync_find(sync, 1, expect_ask(1, 6, 16))->is_poll);
	expect(LG_SYNC_WAIT);
}

TEST(a_liars_answers_are_thrown_away_but_for_the_one_in_use)
{
	start((struct lg_sync_options){ 0 }, 32, 0);

	uint64_t first = expect_ask(0, 1, 16), second = expect_ask(0, 17, 16);

	answer(first, 16, 1);
	answer(second, 16, 1);
	assert_non_null(lg_sync_next(sync, tip));
	lg_sync_blame(sync, peers[0].id, now_ms);
	accept_next();
	assert_null(lg_sync_next(sync, tip));
	assert_false(
		lg_sync_advertise(sync, (struct lg_peer_name){ .id = peers[0].id }, 32, now_ms));
	expect(LG_SYNC_WAIT);
}

#define SYNC_TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SYNC_TEST(requests_alternate_and_end_at_what_is_advertised_and_wanted),
		SYNC_TEST(
			answers_come_out_in_order_and_the_rest_of_a_short_one_is_asked_of_another),
		SYNC_TEST(large_answers_narrow_the_window_and_are_not_held_past_the_limit),
		SYNC_TEST(an_answer_gives_more_time_only_to_the_requests_that_were_made_after_it),
		SYNC_TEST(a_slow_peer_is_overtaken_and_then_asked_only_for_what_no_other_has),
		SYNC_TEST(a_peer_is_polled_when_that_is_due_and_only_above_a_block_that_exists),
		SYNC_TEST(a_liars_answers_are_thrown_away_but_for_the_one_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
