/* Which votes count as made, left out and missed, at an observer that is sent each block. */
#include "api/attendance.h"
#include "support/scene.h"

#define SLOW 3

static struct lg_attendance *attendance;
static struct actor *courier;

/* The certificates lack one validator. */
static int watch(void **fixture)
{
	scene_open(fixture);
	start_at(1);
	attendance = lg_attendance_new(scene->node.driver);
	courier = peer(LG_PROTOCOL_LEDGERKIT);
	scene->absent = &scene->validators[SLOW];
	return 0;
}

static int unwatch(void **fixture)
{
	scene_close(fixture);
	lg_attendance_free(attendance);
	return 0;
}

static void decide_after(uint64_t ms)
{
	pass(ms);
	say_message(courier, decision(block_at(report().height + 1)));
	pass(10);
}

static struct lg_validator_record record_of(size_t validator)
{
	struct lg_attendance_report all = lg_attendance_report(attendance, 0);
	struct lg_validator_record record = all.validators[validator];

	lg_attendance_report_free(&all);
	return record;
}

static void assert_votes(size_t validator, uint64_t made, uint64_t missed, uint64_t left_out)
{
	struct lg_validator_record record = record_of(validator);

	assert_int_equal(record.recent[LG_VOTE_MADE], made);
	assert_int_equal(record.recent[LG_VOTE_MISSED], missed);
	assert_int_equal(record.recent[LG_VOTE_LEFT_OUT], left_out);
}

TEST(a_validator_that_is_always_too_slow_but_is_heard_misses_nothing)
{
	for (int64_t time = 1; time <= 8; time++) {
		say_heartbeat(courier, SLOW, time);
		decide_after(5000);
		decide_after(5000);
	}
	assert_votes(SLOW, 0, 0, 16);
	assert_votes(0, 16, 0, 0);
	assert_int_equal(record_of(0).recent[LG_PROPOSAL_MADE], 4);
}

TEST(the_heights_of_a_long_silence_are_missed_and_stay_so)
{
	decide_after(1000);
	say_heartbeat(courier, SLOW, 1);
	decide_after(15000);
	decide_after(15000);
	assert_votes(SLOW, 0, 0, 3);
	decide_after(15000);
	assert_votes(SLOW, 0, 3, 1);
	scene->absent = NULL;
	decide_after(1000);
	assert_votes(SLOW, 1, 3, 1);
	assert_int_equal(record_of(SLOW).total[LG_VOTE_MISSED], 3);
}

TEST(blocks_of_a_sync_are_shown_but_raise_no_counter_and_are_never_missed)
{
	block_at(41);
	pass(40000);
	courier->serves_up_to = 41;
	say_status(courier, 41);
	pass(2000);
	decide_after(1000);
	assert_votes(SLOW, 0, 0, 41);
	assert_votes(0, 41, 0, 0);
	assert_int_equal(record_of(0).total[LG_VOTE_MADE], 1);
	decide_after(40000);
	assert_votes(SLOW, 0, 2, 40);
}

#define ATTENDANCE_TEST(name) cmocka_unit_test_setup_teardown(name, watch, unwatch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ATTENDANCE_TEST(a_validator_that_is_always_too_slow_but_is_heard_misses_nothing),
		ATTENDANCE_TEST(the_heights_of_a_long_silence_are_missed_and_stay_so),
		ATTENDANCE_TEST(
			blocks_of_a_sync_are_shown_but_raise_no_counter_and_are_never_missed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
