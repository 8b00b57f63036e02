/* The sizes of the buckets, who gets a token, and how scores rise and fall. */
#include "gateway/limiter.h"

#include "support/unit.h"

static struct lg_limiter limiter;

static int open_limiter(void **fixture)
{
	struct lg_rates rates = lg_rates_default();

	*fixture = &limiter;
	lg_limiter_init(&limiter, &rates, &rates);
	return 0;
}

static int close_limiter(void **fixture)
{
	lg_limiter_free(*fixture);
	return 0;
}

#define LIMITER_TEST(name) cmocka_unit_test_setup_teardown(name, open_limiter, close_limiter)

static struct lg_peer_id id_of(const char *ip, uint16_t port)
{
	struct lg_endpoint endpoint = { .port = port };

	assert_true(lg_endpoint_parse_ip(lg_span_text(ip), &endpoint));
	return lg_peer_id_of(&endpoint);
}

static struct lg_ticket ticket_of(uint16_t number, enum lg_kind kind)
{
	return (struct lg_ticket){ .peer = id_of("127.0.0.1", number), .kind = kind };
}

/* How many in a row get that answer. */
static size_t drain(struct lg_ticket ticket, enum lg_passage passage, uint64_t now_ms)
{
	size_t count = 0;

	while (lg_limiter_admit(&limiter, &ticket, now_ms) == passage)
		count++;
	return count;
}

/* How many copies in a row are admitted. */
static size_t drain_copies(struct lg_ticket ticket, uint64_t now_ms)
{
	size_t count = 0;

	for (; lg_limiter_admit(&limiter, &ticket, now_ms) == LG_PASS_HANDLE; count++)
		lg_limiter_refund_copy(&limiter, &ticket);
	return count;
}

static void assert_rates(const struct lg_rate *actual, const struct lg_rate expected[5])
{
	assert_memory_equal(actual, expected, 5 * sizeof *expected);
}

TEST(the_buckets_have_upstreams_sizes)
{
	struct lg_rates fixed = lg_rates_default(), of_4 = lg_rates_for_network(4);
	struct lg_rates of_100 = lg_rates_for_network(100);

	assert_rates(
		fixed.peer,
		(struct lg_rate[]){ { 200, 50 }, { 20, 2 }, { 2000, 500 }, { 10, 1 }, { 40, 10 } });
	assert_rates(
		fixed.shared,
		(struct lg_rate[]){
			{ 2000, 500 }, { 500, 20 }, { 20000, 5000 }, { 200, 20 }, { 200, 100 } });
	assert_rates(
		of_4.peer,
		(struct lg_rate[]){ { 400, 100 }, { 8, 2 }, { 2000, 500 }, { 10, 1 }, { 40, 10 } });
	assert_rates(
		of_4.shared,
		(struct lg_rate[]){
			{ 3600, 900 }, { 500, 20 }, { 20000, 5000 }, { 200, 20 }, { 200, 100 } });
	assert_rates(of_100.peer,
		     (struct lg_rate[]){
			     { 400, 100 }, { 200, 20 }, { 8080, 2020 }, { 10, 1 }, { 40, 10 } });
	assert_rates(of_100.shared, (struct lg_rate[]){ { 3600, 900 },
							{ 720, 180 },
							{ 72720, 18180 },
							{ 792, 198 },
							{ 200, 100 } });
}

TEST(a_peer_is_its_address_its_64_or_on_loopback_its_port)
{
	struct lg_peer_id ids[] = { id_of("192.0.2.1", 1), id_of("::ffff:192.0.2.1", 2),
				    id_of("2001:db8:0:1::7", 3), id_of("127.0.0.1", 53001) };

	assert_string_equal(lg_peer_id_text(&ids[0]).text, "192.0.2.1");
	assert_true(lg_peer_id_equal(&ids[0], &ids[1]));
	assert_string_equal(lg_peer_id_text(&ids[2]).text, "20010db800000001/64");
	assert_string_equal(lg_peer_id_text(&ids[3]).text, "127.0.0.1:53001");
}

TEST(a_bucket_refills_by_the_millisecond)
{
	struct lg_ticket ticket = ticket_of(1, LG_KIND_TRANSACTION);

	assert_int_equal(drain(ticket, LG_PASS_HANDLE, 0), 200);
	assert_int_equal(lg_limiter_admit(&limiter, &ticket, 19), LG_PASS_OVERRUN);
	assert_int_equal(drain(ticket, LG_PASS_HANDLE, 20), 1);
	assert_int_equal(drain(ticket, LG_PASS_HANDLE, 3600000), 200);
}

TEST(a_site_has_four_peers_worth)
{
	const char *ips[] = { "2001:db8:0:1::", "2001:db8:0:2::", "2001:db8:0:3::",
			      "2001:db8:0:4::", "2001:db8:0:5::", "2001:db8:1:5::" };

	for (size_t i = 0; i < LG_COUNT(ips); i++) {
		struct lg_ticket ticket = { id_of(ips[i], 1), .kind = LG_KIND_STATUS };

		assert_int_equal(drain(ticket, LG_PASS_HANDLE, 0), i == 4 ? 0 : 10);
	}
}

TEST(when_the_shared_bucket_is_empty_only_credit_passes)
{
	struct lg_ticket late = ticket_of(99, LG_KIND_CONSENSUS);

	for (uint16_t peer = 1; peer <= 10; peer++)
		assert_int_equal(drain(ticket_of(peer, LG_KIND_CONSENSUS), LG_PASS_HANDLE, 0),
				 2000);
	assert_int_equal(lg_limiter_admit(&limiter, &late, 0), LG_PASS_REFUSE);
	for (size_t i = 0; i < 3; i++)
		lg_limiter_reward(&limiter, &late.peer, 0);
	assert_int_equal(drain(late, LG_PASS_HANDLE, 0), 6);
	for (size_t i = 0; i < 70; i++)
		lg_limiter_reward(&limiter, &late.peer, 0);
	assert_int_equal(drain(late, LG_PASS_HANDLE, 0), 100);
	assert_int_equal(drain_copies(late, 0), 0);
	lg_limiter_reward(&limiter, &late.peer, 0);
	assert_int_equal(drain_copies(late, 0), 2000 - 106);
}

TEST(a_copy_costs_its_sender_a_token_and_the_shared_bucket_none)
{
	for (uint16_t peer = 1; peer <= 20; peer++)
		assert_int_equal(drain_copies(ticket_of(peer, LG_KIND_CONSENSUS), 0), 2000);
	assert_int_equal(drain(ticket_of(21, LG_KIND_CONSENSUS), LG_PASS_HANDLE, 0), 2000);
}

TEST(credit_lapses_after_a_minute)
{
	struct lg_ticket late = ticket_of(99, LG_KIND_BLOCK_REQUEST),
			 earlier = ticket_of(98, late.kind);

	lg_limiter_reward(&limiter, &earlier.peer, 0);
	lg_limiter_reward(&limiter, &late.peer, 1);
	for (uint16_t peer = 1; peer <= 5; peer++)
		drain(ticket_of(peer, late.kind), LG_PASS_HANDLE, 60000);
	assert_int_equal(drain(earlier, LG_PASS_HANDLE, 60000), 0);
	assert_int_equal(drain(late, LG_PASS_HANDLE, 60000), 2);
}

TEST(junk_has_a_twentieth_and_is_paid_for_even_when_refused)
{
	struct lg_ticket junk = ticket_of(1, LG_KIND_CONSENSUS);

	junk.junk = true;
	assert_int_equal(drain(junk, LG_PASS_HANDLE, 0), 1000);
	assert_int_equal(drain(junk, LG_PASS_REFUSE, 0), 999);
	assert_int_equal(drain(ticket_of(2, LG_KIND_CONSENSUS), LG_PASS_HANDLE, 0), 2000);
}

TEST(a_score_falls_by_ten_points_a_minute)
{
	struct lg_peer_id peer = id_of("192.0.2.1", 1);

	assert_false(lg_limiter_charge(&limiter, &peer, LG_CHARGE_WRONG_BLOCK, 0));
	assert_int_equal(lg_limiter_score(&limiter, &peer, 60000), 4000);
	assert_false(lg_limiter_charge(&limiter, &peer, LG_CHARGE_WRONG_BLOCK, 60000));
	assert_true(lg_limiter_charge(&limiter, &peer, LG_CHARGE_OTHER_CHAIN, 60000));
	assert_int_equal(lg_limiter_penalty_ms(&limiter, &peer, 119999), 120000);
	assert_int_equal(lg_limiter_penalty_ms(&limiter, &peer, 120000), 0);
	assert_int_equal(lg_limiter_score(&limiter, &peer, 120000), 0);
}

TEST(the_tables_are_bounded)
{
	for (uint16_t number = 1; number <= 20000; number++) {
		struct lg_ticket ticket = ticket_of(number, LG_KIND_STATUS);

		lg_limiter_admit(&limiter, &ticket, 0);
		lg_limiter_reward(&limiter, &ticket.peer, 0);
		if (number % 3 == 0)
			lg_limiter_charge(&limiter, &ticket.peer, LG_CHARGE_PENALTY, 0);
	}
	assert_int_equal(limiter.peers.by_age.count, 10000);
	assert_int_equal(limiter.sites.by_age.count, 10000);
	assert_int_equal(limiter.penalties.by_age.count, 5000);
	assert_int_equal(limiter.credits.by_age.count, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LIMITER_TEST(the_buckets_have_upstreams_sizes),
		LIMITER_TEST(a_peer_is_its_address_its_64_or_on_loopback_its_port),
		LIMITER_TEST(a_bucket_refills_by_the_millisecond),
		LIMITER_TEST(a_site_has_four_peers_worth),
		LIMITER_TEST(when_the_shared_bucket_is_empty_only_credit_passes),
		LIMITER_TEST(a_copy_costs_its_sender_a_token_and_the_shared_bucket_none),
		LIMITER_TEST(credit_lapses_after_a_minute),
		LIMITER_TEST(junk_has_a_twentieth_and_is_paid_for_even_when_refused),
		LIMITER_TEST(a_score_falls_by_ten_points_a_minute),
		LIMITER_TEST(the_tables_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
