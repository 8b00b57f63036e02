/* What a replica makes durable before it sends, how it paces heights, and its last commit. */
#include "support/rig.h"

/* At height 3 the node proposes in view 0. */
#define US 2

static void start_at_height_1(void)
{
	scene->absent = &scene->validators[US];
	rig_start_voter(scene->absent);
	rig_hear(decision(block_at(1)));
}

static struct lg_position position_now(void)
{
	struct lg_position position;

	lg_engine_position(lg_replica_engine(rig.replica), &position);
	return position;
}

static bool tip_is_durable(void)
{
	return lg_ledger_durable_height(rig.ledger) == rig.tip->height;
}

/* The last commit of the block that the node proposes at height 3. */
static struct lg_certificate proposed_last_commit(void)
{
	rig_submit(transfer(&scene->payers[0], 0, 0));
	rig_run(lg_replica_work);
	assert_non_null(rig_sent(LG_PROPOSAL));
	return rig_sent(LG_PROPOSAL)->proposal.block.last_commit;
}

/* Block 2, whose certificate lacks one validator. The operator vouches for our part in it. */
static const struct lg_block *certify_without(size_t late)
{
	rig.sign_now = true;
	rig_start_voter(&scene->validators[US]);
	rig_hear(decision(block_at(1)));
	scene->absent = &scene->validators[late];
	return block_at(2);
}

static void late_precommit_is_added(size_t late, bool before_decision)
{
	const struct lg_block *block = certify_without(late);
	struct lg_message precommit = ballot(late, LG_PRECOMMIT, 2, 0, block);

	rig_hear(ballot(late == 0 ? 1 : 0, LG_PRECOMMIT, 2, 0, block));
	if (before_decision)
		rig_hear(precommit);
	rig_hear(decision(block));
	for (size_t copies = 0; copies < 2 && !before_decision; copies++)
		assert_int_equal(rig_hear(precommit), LG_VERDICT_NOTHING);
	assert_int_equal(proposed_last_commit().count, SCENE_VALIDATORS);
}

TEST(a_late_precommit_of_any_validator_joins_the_last_commit)
{
	for (size_t trial = 0; trial < 2 * (size_t)SCENE_VALIDATORS; trial++) {
		late_precommit_is_added(trial / 2, trial % 2 == 0 || trial / 2 == US);
		rig_close(fixture);
		scene_open(fixture);
	}
}

TEST(only_a_true_precommit_for_the_tip_in_its_view_joins_the_last_commit)
{
	const struct lg_block *block = certify_without(3);
	struct lg_message forged = ballot(3, LG_PRECOMMIT, 2, 0, block), stranger = forged;

	forged.ballot.signature.bytes[0] ^= 1;
	stranger.ballot.validator = scene->pauper.key;
	rig_hear(ballot(3, LG_PRECOMMIT, 2, 0, NULL));
	rig_hear(decision(block));
	rig_hear(ballot(3, LG_PREVOTE, 2, 0, block));
	rig_hear(ballot(3, LG_PRECOMMIT, 1, 0, block));
	rig_hear(ballot(3, LG_PRECOMMIT, 2, 1, block));
	assert_int_equal(rig_hear(forged), LG_VERDICT_FORGED);
	assert_int_equal(rig_hear(stranger), LG_VERDICT_NOTHING);
	assert_int_equal(rig_hear(ballot(3, LG_PRECOMMIT, 2, 0, NULL)), LG_VERDICT_NOTHING);
	assert_int_equal(proposed_last_commit().count, 3);
}

TEST(after_a_restart_the_last_commit_is_the_certificate_of_the_tip)
{
	start_at_height_1();
	rig_hear(decision(block_at(2)));
	rig_start_voter(&scene->validators[US]);
	assert_int_equal(proposed_last_commit().count, 3);
}

TEST(an_event_returns_its_own_effects_and_no_earlier_ones)
{
	start_at_height_1();
	assert_memory_equal(&rig.effects.committed->hash, &block_at(1)->hash,
			    sizeof(struct lg_hash));
	assert_int_equal(rig_hear(ballot(1, LG_PREVOTE, 2, 0, NULL)), LG_VERDICT_KEPT);
	assert_int_equal(rig.effects.send_count, 1);
	assert_null(rig.effects.offence);
	rig_hear(ballot(1, LG_PREVOTE, 2, 0, block_at(2)));
	assert_true(lg_hash_is_zero(&rig.effects.offence->first.ballot.block_hash));
	assert_int_equal(rig.effects.send_count, 0);
	rig_pass(3000);
	rig_run(lg_replica_timers);
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_BALLOT));
	rig_run(lg_replica_timers);
	assert_int_equal(rig.effects.send_count, 0);
	rig_run(lg_replica_tick);
	lg_sign_guard_close(rig.guard);
	rig_run(lg_replica_start);
	assert_int_equal(rig.effects.send_count, 0);
	assert_null(rig.effects.offence);
}

TEST(a_committed_transaction_leaves_the_pool)
{
	struct lg_tx tx = transfer(&scene->payers[0], 0, 0);

	start_at_height_1();
	rig_submit(tx);
	rig_hear(decision(add_block(&tx, 1)));
	assert_int_equal(lg_pool_count(rig.pool), 0);
}

TEST(work_waits_for_the_end_of_a_hold)
{
	start_at_height_1();
	rig_hear(decision(block_at(2)));
	lg_replica_hold(rig.replica, rig.now.ms + 100);
	rig_submit(transfer(&scene->payers[0], 0, 0));
	rig_run(lg_replica_work);
	assert_false(position_now().running);
	assert_int_equal(lg_replica_deadline(rig.replica), rig.now.ms + 100);
	rig_hear(ballot(1, LG_PREVOTE, 3, 0, NULL));
	assert_true(position_now().running);
	assert_null(rig_sent(LG_PROPOSAL));
	rig_pass(100);
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_PROPOSAL));
}

TEST(a_hold_delays_no_timer)
{
	start_at_height_1();
	lg_replica_hold(rig.replica, rig.now.ms + 10000);
	rig_hear(ballot(1, LG_PREVOTE, 2, 0, NULL));
	rig_pass(3000);
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_BALLOT));
}

static void catch_up_with_work_waiting(void)
{
	start_at_height_1();
	rig_submit(transfer(&scene->payers[0], 0, 0));
	assert_int_equal(rig_catch_up(block_at(2)), LG_VALID);
	assert_false(tip_is_durable());
}

TEST(nothing_is_signed_while_a_group_of_blocks_is_not_durable)
{
	catch_up_with_work_waiting();
	assert_int_equal(lg_replica_deadline(rig.replica), LG_NEVER);
	rig_run(lg_replica_work);
	assert_int_equal(rig.effects.send_count, 0);
	rig_run(lg_replica_timers);
	assert_int_equal(rig.effects.send_count, 0);
	rig_hear(ballot(1, LG_PREVOTE, 9, 0, NULL));
	assert_false(tip_is_durable());

	assert_true(lg_replica_resume(rig.replica, &rig.error));
	assert_true(tip_is_durable());
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_PROPOSAL));
}

static bool hear_of_height_3(struct lg_replica *replica, struct lg_now now,
			     struct lg_effects *effects, struct lg_error *error)
{
	(void)replica, (void)now, (void)effects, (void)error;
	return rig_try_hearing(ballot(1, LG_PREVOTE, 3, 0, NULL));
}

TEST(whatever_may_sign_makes_the_group_durable_first_or_fails)
{
	lg_replica_event *const events[] = { lg_replica_tick, lg_replica_start, hear_of_height_3 };

	for (size_t trial = 0; trial < 2 * LG_COUNT(events); trial++) {
		bool disk_works = trial % 2 == 0;

		catch_up_with_work_waiting();
		if (!disk_works)
			lg_sim_disk_fail(scene->node.disk, LG_CALL_SYNC, 0);
		assert_int_equal(rig_try(events[trial / 2]), disk_works);
		assert_int_equal(tip_is_durable(), disk_works);
		assert_true(!disk_works || lg_replica_deadline(rig.replica) != LG_NEVER);
		rig_close(fixture);
		scene_open(fixture);
	}
}

TEST(a_fetched_block_that_is_refused_changes_nothing)
{
	start_at_height_1();
	assert_int_not_equal(rig_catch_up(block_at(3)), LG_VALID);
	assert_int_equal(rig.tip->height, 1);
	assert_int_not_equal(lg_replica_deadline(rig.replica), LG_NEVER);
}

TEST(a_fetched_block_begins_its_successor_at_that_time)
{
	start_at_height_1();
	rig_pass(500);
	rig_catch_up(block_at(2));
	assert_int_equal(position_now().since_ms, rig.now.ms);
}

TEST(a_replica_without_a_key_takes_heartbeats_and_questions_before_its_start)
{
	rig_start(NULL);
	lg_replica_free(rig.replica);
	rig.replica = lg_replica_new(&(struct lg_replica_setup){ rig.ledger, rig.pool, NULL });
	lg_replica_see_heartbeat(rig.replica, &(struct lg_heartbeat){ 0 }, rig.now);
	assert_int_equal(position_now().height, 1);
}

TEST(a_key_with_a_signer_comes_late_and_its_answer_is_saved_before_it_is_sent)
{
	struct lg_sign_guard_setup setup = { .remote_key = &scene->validators[1].key };
	struct lg_message prevote = ballot(1, LG_PREVOTE, 1, 0, NULL);
	struct lg_signer_answer answer = { 1, 0, { prevote }, .count = 1 };

	rig_start(NULL);
	setup.ledger = rig.ledger;
	rig.guard = lg_sign_guard_new(&setup, rig.now);
	lg_replica_set_guard(rig.replica, rig.guard);
	rig_promote();
	for (int copies = 0; copies < 2; copies++) {
		assert_true(
			lg_replica_answer(rig.replica, &answer, rig.now, &rig.effects, &rig.error));
		assert_int_equal(rig.effects.send_count, 1 - copies);
	}
	answer.messages[0] = ballot(1, LG_PRECOMMIT, 1, 0, NULL);
	lg_sim_disk_fail(scene->node.disk, LG_CALL_SYNC, 0);
	assert_false(lg_replica_answer(rig.replica, &answer, rig.now, &rig.effects, &rig.error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_key_with_a_signer_comes_late_and_its_answer_is_saved_before_it_is_sent),
		RIG_TEST(a_late_precommit_of_any_validator_joins_the_last_commit),
		RIG_TEST(only_a_true_precommit_for_the_tip_in_its_view_joins_the_last_commit),
		RIG_TEST(after_a_restart_the_last_commit_is_the_certificate_of_the_tip),
		RIG_TEST(an_event_returns_its_own_effects_and_no_earlier_ones),
		RIG_TEST(a_committed_transaction_leaves_the_pool),
		RIG_TEST(work_waits_for_the_end_of_a_hold),
		RIG_TEST(a_hold_delays_no_timer),
		RIG_TEST(nothing_is_signed_while_a_group_of_blocks_is_not_durable),
		RIG_TEST(whatever_may_sign_makes_the_group_durable_first_or_fails),
		RIG_TEST(a_fetched_block_that_is_refused_changes_nothing),
		RIG_TEST(a_fetched_block_begins_its_successor_at_that_time),
		RIG_TEST(a_replica_without_a_key_takes_heartbeats_and_questions_before_its_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
