/* What a pool holds by default, at each limit and past it. */
#include "support/scene.h"
#include "wire/signing.h"

static enum lg_obstacle obstacle_to(struct lg_tx tx)
{
	struct lg_admission admission =
		lg_pool_submit(scene->node.pool, &tx, 0, scene->genesis.time);

	assert_int_equal(admission.rule,
			 admission.obstacle == LG_OBSTACLE_NONE ? LG_VALID : LG_RULE_NOT_QUEUED);
	return admission.obstacle;
}

static void queue_transfers(const struct lg_signer *sender, int64_t count)
{
	for (int64_t nonce = 0; nonce < count; nonce++)
		assert_int_equal(obstacle_to(transfer(sender, nonce, 1)), LG_OBSTACLE_NONE);
}

TEST(a_sender_queues_1000_transfers_and_past_a_gap_16)
{
	const struct lg_signer *steady = &scene->payers[0], *patchy = &scene->payers[1];

	start_at(1);
	queue_transfers(steady, 1000);
	assert_int_equal(obstacle_to(transfer(steady, 1000, 1)), LG_OBSTACLE_TOO_FAR_AHEAD);

	queue_transfers(patchy, 5);
	assert_int_equal(obstacle_to(transfer(patchy, 5 + 15, 1)), LG_OBSTACLE_NONE);
	assert_int_equal(obstacle_to(transfer(patchy, 5 + 16, 1)), LG_OBSTACLE_TOO_FAR_AHEAD);
}

TEST(the_10001st_transaction_enters_only_in_place_of_the_weakest)
{
	const struct lg_signer *crowd = &scene->payers[0], *latecomer = &scene->payers[1];

	scene->node.setup.pool.depth = 10000;
	start_at(1);
	queue_transfers(crowd, 10000);
	assert_int_equal(obstacle_to(transfer(latecomer, 0, 1)), LG_OBSTACLE_FULL);
	assert_int_equal(obstacle_to(transfer(latecomer, 0, 2)), LG_OBSTACLE_NONE);
	assert_int_equal(lg_pool_count(scene->node.pool), 10000);
	assert_int_equal(lg_pool_next_nonce(scene->node.pool, &crowd->key), 9999);
}

static struct lg_tx vote_for_a_stranger(const struct lg_signer *voter)
{
	struct lg_signer candidate;

	lg_rng_fill(&scene->world->rng, candidate.seed, sizeof candidate.seed);
	lg_signer_from_seed(&candidate, candidate.seed);

	struct lg_tx tx = { LG_TX_VOTE,
			    .vote = { .candidate = candidate.key, .action = LG_VOTE_ADD } };

	lg_vote_sign(&tx.vote, &scene->chain_id, voter);
	return tx;
}

TEST(a_voter_has_64_waiting_votes)
{
	start_at(1);
	for (size_t count = 1; count <= 65; count++)
		assert_int_equal(obstacle_to(vote_for_a_stranger(&scene->validators[0])),
				 count <= 64 ? LG_OBSTACLE_NONE : LG_OBSTACLE_TOO_MANY_VOTES);
	assert_int_equal(obstacle_to(vote_for_a_stranger(&scene->validators[1])), LG_OBSTACLE_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_sender_queues_1000_transfers_and_past_a_gap_16),
		SCENE_TEST(the_10001st_transaction_enters_only_in_place_of_the_weakest),
		SCENE_TEST(a_voter_has_64_waiting_votes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
