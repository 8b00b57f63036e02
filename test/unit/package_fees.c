/* A child pays for its parents: the mean fee against the relay floor and against a full pool. */
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT

static struct lg_admission submit(const struct lg_tx *txs, size_t count)
{
	return lg_driver_submit_package(scene->node.driver, txs, count,
					lg_sim_node_now(&scene->node));
}

static struct lg_admission submit_pair(int64_t parent_fee, int64_t child_fee)
{
	struct lg_tx pair[] = { transfer(&scene->payers[0], 0, parent_fee),
				transfer(&scene->payers[0], 1, child_fee) };

	return submit(pair, 2);
}

static void start_with_full_pool(int64_t fee)
{
	scene->node.setup.pool.capacity = 4;
	start_at(1);
	for (int64_t nonce = 0; nonce < 4; nonce++) {
		struct lg_tx filler = transfer(&scene->payers[1], nonce, fee);

		assert_int_equal(submit(&filler, 1).rule, LG_VALID);
	}
}

static bool holds_parent(void)
{
	return lg_pool_transfer(scene->node.pool, &scene->payers[0].key, 0) != NULL;
}

TEST(the_mean_must_beat_all_that_it_squeezes_out)
{
	start_with_full_pool(10);
	assert_int_equal(submit_pair(0, 21).obstacle, LG_OBSTACLE_FULL);
	assert_int_equal(lg_pool_next_nonce(scene->node.pool, &scene->payers[1].key), 4);
	assert_int_equal(submit_pair(0, 22).rule, LG_VALID);
	assert_int_equal(report().pool_count, 4);
	assert_int_equal(report().relay_floor, 11);
}

TEST(the_policys_minimum_binds_each_member)
{
	scene->policy.minimum_fee = 5;
	start_at(1);
	assert_int_equal(submit_pair(4, 1000).rule, LG_RULE_POLICY_FEE);
	assert_int_equal(submit_pair(5, SCENE_FUNDS - 3).obstacle, LG_OBSTACLE_OVERSPENT);
	assert_int_equal(report().pool_count, 0);
}

TEST(a_child_pays_only_for_its_own_senders_parents)
{
	struct lg_tx strangers[] = { transfer(&scene->payers[0], 0, 0),
				     transfer(&scene->payers[1], 1, 1000) };
	struct lg_tx apart[] = { strangers[0], transfer(&scene->payers[0], 2, 1000) };

	scene->node.setup.pool.relay_floor = 10;
	start_at(1);
	assert_int_equal(submit(strangers, 2).obstacle, LG_OBSTACLE_NO_PACKAGE);
	assert_int_equal(submit(apart, 2).obstacle, LG_OBSTACLE_NO_PACKAGE);
	assert_int_equal(submit_pair(0, 19).obstacle, LG_OBSTACLE_BELOW_FLOOR);
	assert_int_equal(submit_pair(0, 20).rule, LG_VALID);
}

TEST(a_parent_that_was_too_cheap_gets_in_when_its_child_comes)
{
	start_with_full_pool(10);

	struct actor *sender = peer(LG_PROTOCOL_LEDGER), *bystander = peer(OURS);

	say_tx(sender, transfer(&scene->payers[0], 0, 0));
	pass(3);
	assert_false(holds_parent());
	say_tx(sender, transfer(&scene->payers[0], 1, 30));
	pass(3);
	assert_true(holds_parent());
	assert_int_equal(heard(bystander, LG_FRAME_TRANSACTION), 2);
}

TEST(and_also_when_the_child_came_first_and_waits_behind_the_gap)
{
	scene->node.setup.pool.relay_floor = 10;
	start_at(1);

	struct actor *sender = peer(OURS);

	say_tx(sender, transfer(&scene->payers[0], 1, 20));
	say_tx(sender, transfer(&scene->payers[0], 0, 0));
	pass(3);
	assert_true(holds_parent());
}

TEST(the_relay_floor_never_affects_a_vote)
{
	scene->node.setup.pool.relay_floor = LG_COIN;
	make_voter(0);
	start_at(1);

	struct actor *proposer = peer(OURS);

	say_message(proposer, proposal(block_at(2)));
	pass(3);

	struct lg_ballot prevote = last_packet(proposer, LG_FRAME_CONSENSUS).message.ballot;

	assert_memory_equal(&prevote.block_hash, &block_at(2)->hash, sizeof prevote.block_hash);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(the_mean_must_beat_all_that_it_squeezes_out),
		SCENE_TEST(the_policys_minimum_binds_each_member),
		SCENE_TEST(a_child_pays_only_for_its_own_senders_parents),
		SCENE_TEST(a_parent_that_was_too_cheap_gets_in_when_its_child_comes),
		SCENE_TEST(and_also_when_the_child_came_first_and_waits_behind_the_gap),
		SCENE_TEST(the_relay_floor_never_affects_a_vote),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
