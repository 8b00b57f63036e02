/* What counts as progress while a tool waits for a peer. */
#include "client/progress.h"
#include "support/unit.h"

static uint64_t after(struct lg_progress *progress, uint64_t bytes, uint64_t now_ms)
{
	progress->bytes += bytes;
	lg_progress_update(progress, now_ms);
	return progress->last_ms;
}

TEST(progress_takes_4000_bytes_a_second)
{
	struct lg_progress progress = { 0 };

	lg_progress_begin(&progress, 500);
	assert_int_equal(after(&progress, 4000, 1500), 1500);
	assert_int_equal(after(&progress, 3999, 2500), 2499);
	assert_int_equal(after(&progress, 1, 9000), 2500);
}

TEST(a_burst_does_not_pay_for_a_later_trickle)
{
	struct lg_progress progress = { 0 };

	assert_int_equal(after(&progress, LG_MIB, 10), 10);
	assert_int_equal(after(&progress, 4, 5000), 11);
}

TEST(progress_ends_after_256_mebibytes_of_one_wait)
{
	struct lg_progress progress = { 0 };

	assert_int_equal(after(&progress, 256 * LG_MIB, 10), 10);
	assert_int_equal(after(&progress, 1, 20), 10);
	lg_progress_begin(&progress, 30);
	assert_int_equal(after(&progress, 1000, 40), 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(progress_takes_4000_bytes_a_second),
		cmocka_unit_test(a_burst_does_not_pay_for_a_later_trickle),
		cmocka_unit_test(progress_ends_after_256_mebibytes_of_one_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
