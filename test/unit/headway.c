#include "client/headway.h"

#include "support/unit.h"

static uint64_t after(struct lg_headway *headway, uint64_t bytes, uint64_t now_ms)
{
	headway->bytes += bytes;
	lg_headway_update(headway, now_ms);
	return headway->last_ms;
}

TEST(headway_takes_4000_bytes_a_second)
{
	struct lg_headway headway = { 0 };

	lg_headway_begin(&headway, 500);
	assert_int_equal(after(&headway, 4000, 1500), 1500);
	assert_int_equal(after(&headway, 3999, 2500), 2499);
	assert_int_equal(after(&headway, 1, 9000), 2500);
}

TEST(headway_ends_after_256_mebibytes_of_one_wait)
{
	struct lg_headway headway = { 0 };

	assert_int_equal(after(&headway, 256 * LG_MIB, 10), 10);
	assert_int_equal(after(&headway, 1, 20), 10);
	lg_headway_begin(&headway, 30);
	assert_int_equal(after(&headway, 1000, 40), 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(headway_takes_4000_bytes_a_second),
		cmocka_unit_test(headway_ends_after_256_mebibytes_of_one_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
