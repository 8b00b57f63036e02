#include "node/peer_table.h"

#include <stdio.h>

#include "node/network.h"
#include "support/unit.h"

#define DAY_MS (UINT64_C(24) * 3600 * 1000)

static struct lg_peer *learn(struct lg_peer_table *table, const char *ip, unsigned port,
			     enum lg_peer_source source)
{
	struct lg_host host = { .port = (uint16_t)port };

	snprintf(host.name, sizeof host.name, "%s", ip);
	return lg_peer_learn(table, &host, source);
}

/* Starts every dial that is due, and counts them. */
static size_t dial_all(struct lg_peer_table *table, uint64_t now_ms, uint64_t *wake_ms)
{
	struct lg_peer *peer;
	size_t count = 0;

	for (; (peer = lg_peer_next_due(table, now_ms, wake_ms)) != NULL; count++) {
		peer->is_dialled = true;
		peer->connections++;
	}
	return count;
}

/* Dials the one peer when it is due, has that fail, and returns when it is due again. */
static uint64_t fail_to_reach(struct lg_peer_table *table, struct lg_peer *peer, uint64_t now_ms)
{
	uint64_t wake_ms;

	assert_int_equal(dial_all(table, now_ms, &wake_ms), 1);
	lg_peer_dial_ended(peer, 0, now_ms);
	lg_peer_release(table, peer);
	assert_int_equal(dial_all(table, now_ms, &wake_ms), 0);
	return wake_ms;
}

static void a_named_peer_is_still_dialled_each_minute_after_a_day(void **state)
{
	struct lg_peer_table table = LG_PEER_TABLE;
	struct lg_peer *peer = learn(&table, "node.example", 1, LG_PEER_FROM_OPERATOR);
	uint64_t now_ms = 0, gap_ms = 0;

	(void)state;
	for (; now_ms < DAY_MS; now_ms += gap_ms) {
		gap_ms = fail_to_reach(&table, peer, now_ms) - now_ms;
		assert_in_range(gap_ms, 100, 60000);
	}
	assert_true(gap_ms >= 10000);
	lg_peer_table_free(&table);
}

static void a_listed_peer_is_forgotten_after_three_failures(void **state)
{
	struct lg_peer_table table = LG_PEER_TABLE;
	struct lg_peer *peer = learn(&table, "10.0.0.1", 1, LG_PEER_FROM_LIST);
	uint64_t now_ms = 0;

	(void)state;
	for (int failures = 0; failures < 3; failures++)
		now_ms = fail_to_reach(&table, peer, now_ms);
	assert_int_equal(table.peers.count, 0);
	lg_peer_table_free(&table);
}

static void few_listed_peers_are_dialled_and_one_of_each_public_network(void **state)
{
	struct lg_peer_table table = LG_PEER_TABLE;
	uint64_t wake_ms;

	(void)state;
	learn(&table, "11.1.0.1", 1, LG_PEER_FROM_LIST);
	learn(&table, "11.1.200.1", 1, LG_PEER_FROM_LIST);
	learn(&table, "11.2.0.1", 1, LG_PEER_FROM_LIST);
	learn(&table, "11.3.0.1", 1, LG_PEER_FROM_STRANGER);
	assert_int_equal(dial_all(&table, 0, &wake_ms), 2);
	for (unsigned port = 1; port <= 100; port++)
		learn(&table, "10.0.0.1", port, LG_PEER_FROM_LIST);
	assert_int_equal(dial_all(&table, 0, &wake_ms), LG_PEER_MAX_DISCOVERED - 2);
	lg_peer_table_free(&table);
}

static void in_a_full_table_an_entry_yields_only_to_a_higher_standing(void **state)
{
	struct lg_peer_table table = LG_PEER_TABLE;

	(void)state;
	for (enum lg_peer_source source = 0; source <= LG_PEER_FROM_OPERATOR; source++) {
		unsigned first = (unsigned)source * 2 * LG_PEER_TABLE_MAX;

		for (unsigned i = 1; i <= LG_PEER_TABLE_MAX; i++)
			assert_non_null(learn(&table, "10.0.0.1", first + i, source));
		assert_null(learn(&table, "10.0.0.2", 1, source));
		assert_int_equal(table.peers.count, LG_PEER_TABLE_MAX);
	}
	lg_peer_table_free(&table);
}

static void a_named_peer_finds_a_place_even_if_connected_strangers_hold_them_all(void **state)
{
	struct lg_network network = { .table = LG_PEER_TABLE };
	struct lg_host named = { "10.0.0.2", 0 };

	(void)state;
	for (unsigned port = 1; port <= LG_PEER_TABLE_MAX; port++)
		learn(&network.table, "10.0.0.1", port, LG_PEER_FROM_HELLO)->connections++;
	for (named.port = 1; named.port <= 1000; named.port++)
		assert_int_equal(
			lg_network_add_peer(&network, &(struct lg_pinned_host){ .host = named }),
			LG_PEER_ADDED);
	assert_int_equal(lg_network_add_peer(&network, &(struct lg_pinned_host){ .host = named }),
			 LG_PEER_TABLE_FULL);
	lg_peer_table_free(&network.table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_named_peer_is_still_dialled_each_minute_after_a_day),
		cmocka_unit_test(a_listed_peer_is_forgotten_after_three_failures),
		cmocka_unit_test(few_listed_peers_are_dialled_and_one_of_each_public_network),
		cmocka_unit_test(in_a_full_table_an_entry_yields_only_to_a_higher_standing),
		cmocka_unit_test(
			a_named_peer_finds_a_place_even_if_connected_strangers_hold_them_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
