#include "node/peer_table.h"
#include "support/unit.h"

#define MINUTE_MS UINT64_C(60000)
#define DAY_MS (MINUTE_MS * 60 * 24)

TEST(a_peer_that_is_dead_for_a_day_is_still_dialled_each_minute)
{
	struct lg_peer_table table = LG_PEER_TABLE;
	struct lg_peer *peer =
		lg_peer_learn(&table, &(struct lg_host){ "127.0.0.1", 1 }, LG_PEER_FROM_OPERATOR);
	uint64_t now_ms = 0, wake_ms, dials = 0;

	while (now_ms < DAY_MS) {
		assert_ptr_equal(lg_peer_next_due(&table, now_ms, &wake_ms), peer);
		lg_peer_dial_ended(peer, 0, now_ms);
		dials++;
		assert_null(lg_peer_next_due(&table, now_ms, &wake_ms));
		assert_in_range(wake_ms, now_ms + 1, now_ms + MINUTE_MS);
		now_ms = wake_ms;
	}
	assert_in_range(dials, DAY_MS / MINUTE_MS, DAY_MS / 10000);
	lg_peer_table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_peer_that_is_dead_for_a_day_is_still_dialled_each_minute),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
