/* Transfers that come before their time: how they are kept, evicted and judged again. */
#include "support/scene.h"
#include "wire/signing.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER
#define TRANSFER_SIZE 154

static struct lg_tx payment(int64_t nonce)
{
	return transfer(&scene->payers[0], nonce, 0);
}

static void say_slowly(struct actor *actor, struct lg_tx tx)
{
	say_tx(actor, tx);
	pass(2);
}

TEST(transfers_in_reverse_all_enter_and_only_then_are_passed_on)
{
	start_at(1);

	struct actor *sender = peer(UPSTREAM), *bystander = peer(OURS);

	for (int64_t nonce = 89; nonce >= 16; nonce--)
		say_slowly(sender, payment(nonce));
	assert_int_equal(report().orphans.count, 74);
	assert_int_equal(report().orphans.protected_count, 0);
	assert_int_equal(heard(bystander, LG_FRAME_TRANSACTION), 0);
	for (int64_t nonce = 15; nonce >= 0; nonce--)
		say_slowly(sender, payment(nonce));
	assert_int_equal(report().pool_count, 90);
	assert_int_equal(report().orphans.count, 0);
	assert_int_equal(heard(bystander, LG_FRAME_TRANSACTION), 90);
	assert_int_equal(sender->heard_count, 0);
}

TEST(a_spend_waits_for_its_funds_even_if_its_announcer_has_left)
{
	struct lg_tx funding = payment(0);

	start_at(1);

	struct actor *sender = peer(OURS);

	say_slowly(sender, transfer(&scene->pauper, 0, 0));
	assert_int_equal(report().orphans.protected_count, 1);

	const struct lg_orphan *orphan =
		lg_orphanage_next(lg_driver_orphanage(scene->node.driver), NULL);

	assert_int_equal(lg_driver_orphan_need(scene->node.driver, orphan).funds, 1);
	lg_party_hang_up_all(&sender->puppet.party, true);
	pass(5);
	assert_int_equal(report().orphans.protected_count, 0);
	funding.transfer.recipient = lg_account_address(&scene->pauper.key);
	lg_transfer_sign(&funding.transfer, &scene->chain_id, &scene->payers[0]);
	say_message(peer(OURS), decision(add_block(&funding, 1)));
	pass(5);
	assert_int_equal(report().pool_count, 1);
}

TEST(what_is_forged_or_against_policy_is_no_orphan)
{
	struct lg_tx forged = transfer(&scene->pauper, 0, 5);

	scene->policy.minimum_fee = 5;
	start_at(1);

	struct actor *sender = peer(OURS);

	say_slowly(sender, payment(50));
	say_slowly(sender, transfer(&scene->pauper, 0, 4));
	assert_int_equal(score_of(sender), 0);
	forged.transfer.amount++;
	say_slowly(sender, forged);
	assert_int_equal(score_of(sender), 1);
	assert_int_equal(report().orphans.count, 0);
}

TEST(past_100_they_are_evicted_at_random_and_after_20_minutes_they_expire)
{
	size_t early_survivors = 0;

	start_at(1);

	struct actor *sender = peer(UPSTREAM);

	for (int64_t nonce = 100; nonce < 300; nonce++)
		say_slowly(sender, payment(nonce));
	for (int64_t nonce = 100; nonce < 200; nonce++)
		early_survivors += lg_orphanage_transfer(lg_driver_orphanage(scene->node.driver),
							 &scene->payers[0].key, nonce) != NULL;
	assert_in_range(early_survivors, 15, 60);
	pass(1199000);
	assert_int_equal(report().orphans.count, 100);
	pass(2000);
	assert_int_equal(report().orphans.count, 0);
}

TEST(bytes_are_limited_in_all_and_counted_for_each_announcer)
{
	scene->node.setup.options.orphans.max_bytes = 1000;
	start_at(1);

	struct actor *first = peer(UPSTREAM), *second = peer(UPSTREAM);

	say_slowly(first, payment(100));
	say_slowly(second, payment(100));
	say_slowly(second, payment(101));
	assert_int_equal(report().orphans.bytes, 2 * TRANSFER_SIZE);
	assert_int_equal(lg_driver_orphans_of(scene->node.driver, name_of(first)).bytes,
			 TRANSFER_SIZE);
	assert_int_equal(lg_driver_orphans_of(scene->node.driver, name_of(second)).bytes,
			 2 * TRANSFER_SIZE);
	for (int64_t nonce = 102; nonce < 120; nonce++)
		say_slowly(first, payment(nonce));
	assert_int_equal(report().orphans.bytes, 6 * TRANSFER_SIZE);
}

TEST(tokens_limit_each_peer_and_a_total_limits_them_all)
{
	struct lg_driver_options *options = &scene->node.setup.options;

	options->inbound_tokens = 500;
	options->outbound_tokens = 1000;
	options->orphans.max_protected_bytes = 1600;
	start_at(1);

	struct actor *senders[] = { peer(OURS), dialled_peer(OURS), dialled_peer(OURS) };
	const size_t protected[] = { 3, 6, 1 };

	for (size_t i = 0; i < LG_COUNT(senders); i++) {
		struct lg_peer_name name = name_of(senders[i]);

		for (int64_t nonce = 100; nonce < 110; nonce++)
			say_slowly(senders[i], transfer(&scene->payers[i], nonce, 0));
		assert_int_equal(lg_driver_orphans_of(scene->node.driver, name).protected_count,
				 protected[i]);
	}
}

TEST(one_is_judged_each_turn_and_before_its_announcers_next_item)
{
	start_at(1);

	struct actor *sender = peer(UPSTREAM);

	for (int64_t nonce = 1; nonce < 16; nonce++)
		say_slowly(sender, payment(nonce));
	for (int64_t nonce = 16; nonce < 26; nonce++)
		say_slowly(sender, payment(nonce));
	scene->node.busy_until_ms = LG_NEVER;
	say_tx(sender, payment(0));
	say_tx(sender, transfer(&scene->payers[1], 0, 0));
	pass(2);
	lg_driver_step(scene->node.driver, lg_sim_node_now(&scene->node));

	struct lg_pool *pool = scene->node.pool;

	assert_true(lg_pool_transfer(pool, &scene->payers[0].key, 16)->number <
		    lg_pool_transfer(pool, &scene->payers[1].key, 0)->number);
	assert_int_equal(report().orphans.count, 8);
	lg_driver_step(scene->node.driver, lg_sim_node_now(&scene->node));
	assert_int_equal(report().orphans.count, 7);
}

TEST(by_default_a_peer_protects_50000_bytes_or_if_we_dialled_it_400000)
{
	scene->node.setup.options.tx_rate = 10000;
	scene->node.setup.options.request_timeout_ms = 60000;
	start_at(1);
	struct actor *senders[] = { peer(OURS), dialled_peer(OURS) };
	const int64_t tokens[] = { 50000, 400000 };

	for (size_t i = 0; i < LG_COUNT(senders); i++) {
		struct lg_peer_name name = name_of(senders[i]);

		for (int64_t count = 0; count <= tokens[i] / TRANSFER_SIZE; count++)
			say_slowly(senders[i], transfer(&scene->payers[i], 100 + count, 0));

		struct lg_orphan_usage usage = lg_driver_orphans_of(scene->node.driver, name);

		assert_int_equal(usage.protected_count, tokens[i] / TRANSFER_SIZE);
		assert_int_equal(usage.count, usage.protected_count + 1);
	}
}

static const struct lg_orphan *oldest_orphan(void)
{
	return lg_orphanage_next(lg_driver_orphanage(scene->node.driver), NULL);
}

TEST(an_orphan_has_eight_announcers_and_is_protected_until_the_last_lets_go)
{
	struct actor *announcers[9];

	start_at(1);
	for (size_t i = 0; i < LG_COUNT(announcers); i++) {
		announcers[i] = peer(OURS);
		say_slowly(announcers[i], payment(100));
		assert_int_equal(oldest_orphan()->announcers, LG_MIN(i + 1, 8));
	}
	assert_int_equal(report().orphans.protected_bytes, TRANSFER_SIZE);
	for (size_t i = 0; i < 8; i++) {
		lg_party_hang_up_all(&announcers[i]->puppet.party, true);
		pass(5);
		assert_int_equal(report().orphans.protected_count, i < 7);
	}
}

TEST(a_protected_orphan_escapes_eviction_but_not_expiry)
{
	scene->node.setup.options.orphans.max = 2;
	scene->node.setup.options.orphans.expiry_ms = 1000;
	start_at(1);
	struct actor *protector = peer(OURS), *flooder = peer(UPSTREAM);

	say_slowly(protector, payment(100));
	for (int64_t nonce = 101; nonce < 200; nonce++)
		say_slowly(flooder, payment(nonce));
	assert_int_equal(oldest_orphan()->tx.transfer.nonce, 100);
	assert_int_equal(report().orphans.count, 3);
	pass(2000);
	assert_int_equal(report().orphans.count + report().orphans.protected_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(transfers_in_reverse_all_enter_and_only_then_are_passed_on),
		SCENE_TEST(a_spend_waits_for_its_funds_even_if_its_announcer_has_left),
		SCENE_TEST(what_is_forged_or_against_policy_is_no_orphan),
		SCENE_TEST(past_100_they_are_evicted_at_random_and_after_20_minutes_they_expire),
		SCENE_TEST(bytes_are_limited_in_all_and_counted_for_each_announcer),
		SCENE_TEST(tokens_limit_each_peer_and_a_total_limits_them_all),
		SCENE_TEST(one_is_judged_each_turn_and_before_its_announcers_next_item),
		SCENE_TEST(by_default_a_peer_protects_50000_bytes_or_if_we_dialled_it_400000),
		SCENE_TEST(an_orphan_has_eight_announcers_and_is_protected_until_the_last_lets_go),
		SCENE_TEST(a_protected_orphan_escapes_eviction_but_not_expiry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
