/* What health says of a report in each state of a node, and what the log tells of its changes. */
#include "node/narrator.h"
#include "support/unit.h"

#define SECOND UINT64_C(1000)

static struct lg_node_report report;
static struct lg_driver_report *const driver = &report.driver;
static struct lg_health health;
static struct lg_narrator narrator;
static struct lg_buf lines;
static uint64_t now_ms;

static void write_line(struct lg_log *log, enum lg_level level, const char *text)
{
	(void)log, (void)level;
	lg_put_format(&lines, "%s\n", text);
}

static size_t told(const char *text)
{
	size_t count = 0;

	for (const char *at = lg_buf_text(&lines); (at = strstr(at, text)) != NULL; at++)
		count++;
	return count;
}

/* The node is the first of four validators, has just linked to the others, and has heard none. */
static int restart(void **fixture)
{
	static struct lg_log log = { write_line, LG_INFO };

	(void)fixture;
	now_ms = 1000 * SECOND;
	narrator = (struct lg_narrator){ .log = &log };
	report = (struct lg_node_report){ .has_ledger = true, .has_position = true };
	for (uint8_t i = 0; i < 5; i++) {
		report.validators[i].bytes[0] = i + 1;
		report.heard_ms[i] = LG_NEVER;
	}
	*driver = (struct lg_driver_report){ .height = 7,
					     .best_height = 7,
					     .knows_a_height = true,
					     .peers = 3,
					     .validator_count = 4,
					     .heartbeat_ms = 10 * SECOND,
					     .listening_ms = now_ms,
					     .tip_since_ms = now_ms,
					     .role = LG_ROLE_VOTING,
					     .key = report.validators[0],
					     .is_validator = true };
	lg_narrate(&narrator, &report, &health, now_ms);
	return 0;
}

static int forget_lines(void **fixture)
{
	(void)fixture;
	lg_buf_free(&lines);
	return 0;
}

static enum lg_health_state judge(void)
{
	lg_health_judge(&health, &report, now_ms);
	lg_narrate(&narrator, &report, &health, now_ms);
	return health.state;
}

/* In each of those seconds, that many of the other validators are heard. */
static enum lg_health_state after(uint64_t seconds, size_t others)
{
	for (; seconds > 0; seconds--) {
		report.published_ms = now_ms += SECOND;
		for (size_t i = 1; i <= others; i++)
			report.heard_ms[i] = now_ms;
		judge();
	}
	return health.state;
}

TEST(nobody_is_missing_before_a_heartbeat_is_due)
{
	assert_int_equal(after(11, 0), LG_HEALTH_CURRENT);
	assert_int_equal(health.counts[LG_AWAITED], 3);
	assert_int_equal(after(1, 0), LG_HEALTH_NO_QUORUM);
	assert_int_equal(health.counts[LG_MISSING], 3);
	assert_non_null(strstr(health.remedy, "missing validator"));
	assert_int_equal(told("quorum is lost"), 0);
}

TEST(until_it_hears_a_quorum_it_is_current_only_by_the_word_of_its_peers)
{
	driver->knows_a_height = false;
	assert_int_equal(after(1, 0), LG_HEALTH_ALONE);
	driver->knows_a_height = true;
	driver->best_height = 8;
	assert_int_equal(after(1, 0), LG_HEALTH_BEHIND);
	driver->tip_since_ms = now_ms;
	assert_int_equal(after(1, 2), LG_HEALTH_CURRENT);
}

TEST(a_node_that_does_not_vote_neither_counts_itself_nor_blames_others)
{
	static const enum lg_role idle[] = {
		LG_ROLE_IN_GRACE,    LG_ROLE_CATCHING_UP,    LG_ROLE_PROMOTION_FAILED,
		LG_ROLE_SITTING_OUT, LG_ROLE_SIGNER_REFUSES, LG_ROLE_SIGNER_DOWN,
		LG_ROLE_STOPPED,
	};

	for (size_t i = 0; i < 2 * LG_COUNT(idle); i++) {
		driver->role = idle[i / 2];
		driver->validator_count = 1 + i % 2;
		driver->peers = i % 2;
		report.heard_ms[0] = now_ms;
		assert_int_equal(after(1, 1), LG_HEALTH_NO_QUORUM);
		assert_non_null(strstr(health.reason, "own vote"));
		assert_null(health.remedy);
		assert_true(health.notice[0] != '\0');
	}
}

TEST(a_key_that_is_used_elsewhere_is_present_while_the_other_node_is_heard)
{
	driver->role = LG_ROLE_KEY_USED_ELSEWHERE;
	report.heard_ms[0] = now_ms;
	assert_int_equal(after(32, 2), LG_HEALTH_CURRENT);
	assert_int_equal(after(1, 2), LG_HEALTH_NO_QUORUM);
	assert_int_equal(health.presence[0], LG_OWN);
}

TEST(what_waits_only_in_a_node_that_does_not_vote_is_no_stall)
{
	report.position = (struct lg_position){ .running = true, .since_ms = now_ms };
	driver->role = LG_ROLE_SITTING_OUT;
	assert_int_equal(after(60, 3), LG_HEALTH_CURRENT);
	report.position.kept_ballots = 1;
	assert_int_equal(after(1, 3), LG_HEALTH_NO_QUORUM);
}

TEST(advice_on_a_role_is_given_only_where_it_holds)
{
	driver->role = LG_ROLE_SITTING_OUT;
	after(1, 3);
	assert_non_null(strstr(health.notice_remedy, "--sign-now"));
	driver->best_height = 99;
	after(1, 3);
	assert_null(health.notice_remedy);

	driver->role = LG_ROLE_IN_GRACE;
	driver->is_validator = false;
	after(1, 3);
	assert_non_null(strstr(health.notice, "not a validator's at the height"));

	/* A sole validator's signer, which has yet to tell the key. */
	*driver = (struct lg_driver_report){ .validator_count = 1, .role = LG_ROLE_SIGNER_DOWN };
	assert_int_equal(after(1, 0), LG_HEALTH_NO_QUORUM);
	assert_true(health.remedy == NULL && health.notice_remedy == NULL);
	driver->signer.failures = 1;
	after(1, 0);
	assert_non_null(health.notice_remedy);
}

TEST(a_stuck_ledger_is_not_blamed_on_the_validators)
{
	after(20, 3);
	report.position = (struct lg_position){ .running = true, .since_ms = now_ms };
	now_ms += 14 * SECOND;
	assert_int_equal(judge(), LG_HEALTH_CURRENT);
	now_ms += 60 * SECOND;
	assert_int_equal(judge(), LG_HEALTH_HALTED);
	assert_int_equal(health.counts[LG_MISSING], 0);
	assert_int_equal(told("health is now halted: the ledger has done nothing for 74 s"), 1);
}

TEST(a_lost_quorum_is_told_once_and_is_back_only_when_it_is_heard)
{
	after(20, 3);
	after(100, 1);
	driver->peers = 0;
	after(5, 0);
	driver->peers = 1;
	driver->listening_ms = now_ms;
	assert_int_equal(after(5, 1), LG_HEALTH_CURRENT);
	assert_int_equal(told("quorum is back"), 0);
	after(100, 2);
	assert_int_equal(told("the quorum is lost; health is now no-quorum: 2 of 4"), 1);
	assert_int_equal(told("the quorum is back after 78 s; health is now current"), 1);
	assert_int_equal(told("\n"), 5);
}

TEST(validators_that_were_heard_only_before_the_loss_do_not_bring_the_quorum_back)
{
	after(5, 3);
	driver->peers = 0;
	after(1, 0);
	driver->peers = 1;
	assert_int_equal(after(5, 1), LG_HEALTH_CURRENT);
	assert_int_equal(told("quorum is lost") + told("quorum is back"), 1);
	after(1, 2);
	assert_int_equal(told("quorum is back after 6 s"), 1);
}

TEST(an_hour_of_flapping_takes_a_line_a_minute_and_the_last_line_is_true)
{
	for (int second = 0; second < 3600; second++) {
		driver->peers = second % 2 == 0;
		driver->role = second % 2 == 0 ? LG_ROLE_VOTING : LG_ROLE_SIGNER_DOWN;
		after(1, 3);
	}
	after(60, 3);
	assert_in_range(told("health is now"), 60, 71);
	assert_in_range(told("the role is now"), 60, 71);
	assert_int_equal(told("quorum is lost"), told("quorum is back") + 1);
	assert_int_equal(told("now voting"), told("now signer-down"));
	assert_true(told("not each change is logged") > 100);
}

TEST(a_long_sync_shows_its_progress_and_then_the_validators_that_it_has_brought)
{
	after(1, 0);
	driver->best_height = 60007;
	driver->validator_count = 5;
	report.validators[3].bytes[0] = 9;
	for (; driver->height < driver->best_height; driver->height += 100)
		after(1, 3);
	assert_int_equal(told("at height 507 of 60007, 100.0 blocks a second, about 595 s left"),
			 1);
	assert_in_range(told("syncing: "), 10, 14);
	after(9, 3);
	assert_int_equal(told("the validators number 5, and a quorum 4; added 0900"), 1);
	assert_int_equal(told("; added 0500") + told("; removed 0400"), 2);
}

#define HEALTH_TEST(name) cmocka_unit_test_setup_teardown(name, restart, forget_lines)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HEALTH_TEST(nobody_is_missing_before_a_heartbeat_is_due),
		HEALTH_TEST(until_it_hears_a_quorum_it_is_current_only_by_the_word_of_its_peers),
		HEALTH_TEST(a_node_that_does_not_vote_neither_counts_itself_nor_blames_others),
		HEALTH_TEST(a_key_that_is_used_elsewhere_is_present_while_the_other_node_is_heard),
		HEALTH_TEST(what_waits_only_in_a_node_that_does_not_vote_is_no_stall),
		HEALTH_TEST(advice_on_a_role_is_given_only_where_it_holds),
		HEALTH_TEST(a_stuck_ledger_is_not_blamed_on_the_validators),
		HEALTH_TEST(a_lost_quorum_is_told_once_and_is_back_only_when_it_is_heard),
		HEALTH_TEST(
			validators_that_were_heard_only_before_the_loss_do_not_bring_the_quorum_back),
		HEALTH_TEST(an_hour_of_flapping_takes_a_line_a_minute_and_the_last_line_is_true),
		HEALTH_TEST(
			a_long_sync_shows_its_progress_and_then_the_validators_that_it_has_brought),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
