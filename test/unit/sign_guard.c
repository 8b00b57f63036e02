/* The sign guard by itself: sole and elected validators, failing disks, and the rule's bounds. */
#include "support/rig.h"
#include "wire/signing.h"

#define US 2

static void assert_key_is(enum lg_key_status status)
{
	assert_int_equal(lg_sign_guard_status(rig.guard), status);
}

static void restart(void)
{
	rig_start_voter(&scene->validators[US]);
}

/* A voter whose key has never signed, with its first sign state at the height after `height`. */
static void begin_at(int64_t height)
{
	scene->absent = &scene->validators[US];
	rig_start(scene->absent);
	while (rig.tip->height < height)
		rig_hear(decision(block_at(rig.tip->height + 1)));
	rig_promote();
	assert_key_is(LG_KEY_USABLE);
}

/* The next height is seen in progress and then decided, by a block that is new or old. */
static void watch_height(bool is_new)
{
	int64_t height = rig.tip->height + 1;

	rig_pass(1);
	scene->block_time = is_new ? rig.now.wall_ms : 0;
	rig_hear(ballot(1, LG_PREVOTE, height, 0, NULL));
	assert_int_equal(rig_hear(decision(block_at(height))), LG_VERDICT_DECIDED);
	rig_run(lg_replica_work);
}

static void hear_our_key(int64_t height, int32_t view)
{
	rig_hear(ballot(US, LG_PREVOTE, height, view, NULL));
}

static void hear_our_heartbeat(int64_t time, bool is_forged)
{
	struct lg_heartbeat heartbeat = { .height = rig.tip->height, .time = time };

	lg_heartbeat_sign(&heartbeat, &scene->chain_id, &scene->validators[US]);
	heartbeat.signature.bytes[0] ^= is_forged;
	lg_replica_see_heartbeat(rig.replica, &heartbeat, rig.now);
	rig_run(lg_replica_work);
}

static uint64_t disk_calls(void)
{
	return lg_sim_disk_count(scene->node.disk, LG_CALL_ANY);
}

/* A sole validator */

static void found_alone(void)
{
	rig_found(1);
	rig_start_voter(&scene->validators[0]);
}

static void decide_alone(int64_t nonce)
{
	if (rig.tip->height > 0)
		rig_submit(transfer(&scene->payers[0], nonce, 0));
	rig_pass(1);
	rig_run(lg_replica_work);
	assert_non_null(rig.effects.committed);
}

/* At height 2, with the files that release 0.1.0 would have left. */
static void leave_alone_as_first_release(void)
{
	found_alone();

	struct lg_buf idle = copy_of(rig.directory, LG_SIGN_FILE);

	decide_alone(0);
	decide_alone(0);
	put_back(rig.directory, LG_SIGN_FILE, idle);
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
}

static void cut_log(size_t bytes)
{
	struct lg_buf log = copy_of(rig.directory, LG_BLOCKS_FILE);

	log.len -= bytes;
	put_back(rig.directory, LG_BLOCKS_FILE, log);
}

TEST(a_sole_validator_whose_last_block_is_lost_decides_the_same_block_again)
{
	found_alone();
	decide_alone(0);
	decide_alone(0);

	struct lg_hash lost = rig.tip->hash;

	cut_log(1);
	rig_start_voter(&scene->validators[0]);
	assert_true(lg_hash_equal(&rig.tip->hash, &lost));
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_sole_validator_of_the_first_release_goes_on)
{
	leave_alone_as_first_release();
	for (size_t starts = 0; starts < 2; starts++) {
		rig_start_voter(&scene->validators[0]);
		assert_key_is(LG_KEY_USABLE);
	}
}

TEST(a_sole_validator_of_the_first_release_is_in_doubt_if_its_log_is_cut)
{
	leave_alone_as_first_release();
	cut_log(1);
	for (size_t starts = 0; starts < 2; starts++) {
		rig_start_voter(&scene->validators[0]);
		assert_key_is(LG_KEY_IN_DOUBT);
	}
}

TEST(a_sole_validator_of_the_first_release_is_in_doubt_if_its_key_signed_beyond_its_log)
{
	leave_alone_as_first_release();
	rig_start(&scene->validators[0]);
	rig_submit(transfer(&scene->payers[0], 1, 0));
	rig_extend(1);
	rig_promote();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_sole_validator_with_a_history_is_in_doubt_with_an_old_sign_state)
{
	found_alone();

	struct lg_buf idle = copy_of(rig.directory, LG_SIGN_FILE);

	decide_alone(0);
	put_back(rig.directory, LG_SIGN_FILE, idle);
	rig_start_voter(&scene->validators[0]);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_first_start_that_was_cut_short_does_not_pass_for_the_first_release)
{
	rig_found(1);
	rig_start(&scene->validators[0]);

	struct lg_buf before_state = copy_of(rig.directory, LG_SIGN_HISTORY_FILE);

	rig_promote();
	put_back(rig.directory, LG_SIGN_HISTORY_FILE, before_state);
	rig_start(NULL);
	rig_extend(1);
	rig_start_voter(&scene->validators[0]);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(sign_now_lasts_a_sole_validator_for_the_one_height_that_it_signs)
{
	leave_alone_as_first_release();
	cut_log(1);
	rig.sign_now = true;
	rig_start_voter(&scene->validators[0]);
	rig_run(lg_replica_tick);
	for (int64_t nonce = 0; nonce < 2; nonce++) {
		rig_submit(transfer(&scene->payers[0], nonce, 0));
		rig_extend(1);
	}
	decide_alone(2);
	rig_hear(ballot(0, LG_PREVOTE, 5, 0, NULL));
	assert_int_not_equal(lg_sign_guard_status(rig.guard), LG_KEY_USABLE);
}

TEST(sign_now_writes_off_what_a_sole_validator_is_shown_before_it_decides)
{
	rig.sign_now = true;
	found_alone();
	rig_hear(ballot(0, LG_PREVOTE, 9, 0, NULL));
	decide_alone(0);
	assert_key_is(LG_KEY_USABLE);
}

/* An elected validator */

#define FOUNDERS 3

static void pay_in_a_block(void)
{
	rig_submit(transfer(&scene->payers[0], lg_pool_next_nonce(rig.pool, &scene->payers[0].key),
			    0));
	rig_extend(FOUNDERS);
}

/* The last validator is voted in or out, in two blocks that the founders certify. */
static void hold_election(enum lg_vote_action action)
{
	for (size_t voter = 0; voter < FOUNDERS; voter++) {
		struct lg_tx tx = { LG_TX_VOTE,
				    .vote = { .candidate = scene->validators[FOUNDERS].key,
					      .action = action,
					      .round = rig.tip->round } };

		lg_vote_sign(&tx.vote, &scene->chain_id, &scene->validators[voter]);
		rig_submit(tx);
	}
	rig_extend(FOUNDERS);
	rig_pass((uint64_t)scene->genesis.round_ms);
	rig_extend(FOUNDERS);
	assert_int_equal(rig.tip->validators->count, FOUNDERS + (action == LG_VOTE_ADD));
}

TEST(a_key_that_was_voted_out_is_found_in_the_last_commit_of_the_next_block)
{
	struct lg_endorsement entries[SCENE_VALIDATORS];

	rig_found(FOUNDERS);
	rig_start_voter(&scene->validators[FOUNDERS]);
	rig_start(NULL);
	/* The key's turn to propose, at height 4, passes before it is elected. */
	rig_extend(FOUNDERS);
	pay_in_a_block();
	hold_election(LG_VOTE_ADD);
	hold_election(LG_VOTE_REMOVE);
	rig_start_voter(&scene->validators[FOUNDERS]);
	assert_key_is(LG_KEY_USABLE);
	rig_start(NULL);

	const struct lg_validators *four =
		lg_chain_validators_at(lg_ledger_chain(rig.ledger), rig.tip->height);

	for (size_t i = 0; i < SCENE_VALIDATORS; i++) {
		struct lg_ballot late = { LG_PRECOMMIT, rig.tip->height,
					  .block_hash = rig.tip->hash };

		lg_ballot_sign(&late, &scene->chain_id, &scene->validators[four->by_key[i]]);
		entries[i] = (struct lg_endorsement){ late.validator, late.signature };
	}
	rig.last_commit = &(struct lg_certificate){ 0, SCENE_VALIDATORS, entries };
	pay_in_a_block();
	rig.last_commit = NULL;
	pay_in_a_block();
	rig_start_voter(&scene->validators[FOUNDERS]);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(the_blocks_of_heights_at_which_the_key_was_no_validator_are_not_read)
{
	rig_start_voter(&scene->pauper);
	rig_hear(decision(block_at(1)));
	rig_hear(decision(block_at(2)));
	rig_start(&scene->pauper);
	rig_empty_log();
	assert_true(lg_sign_guard_open(rig.guard, &rig.error));
}

/* What the sign state accounts for */

TEST(a_message_of_another_view_or_kind_than_those_signed_is_a_doubt_and_no_more)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	hear_our_key(2, 1);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_message_of_a_later_height_contradicts_nothing)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	hear_our_key(5, 0);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_contradiction_of_what_an_earlier_run_signed_may_be_an_old_message)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	restart();
	hear_our_key(2, 0);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(its_own_proposal_in_a_block_is_accounted_for)
{
	begin_at(2);
	rig_submit(transfer(&scene->payers[0], 0, 0));
	rig_run(lg_replica_work);

	struct lg_buf storage = { 0 };
	struct lg_block block = endorsed_anew(rig_sent(LG_PROPOSAL)->proposal.block, &storage);

	assert_int_equal(rig_hear(decision(&block)), LG_VERDICT_DECIDED);
	assert_key_is(LG_KEY_USABLE);
	lg_buf_free(&storage);
}

TEST(a_precommit_is_found_at_any_place_in_a_certificate)
{
	for (size_t us = 1; us < SCENE_VALIDATORS; us++) {
		for (size_t absent = 0; absent < SCENE_VALIDATORS; absent++) {
			scene->absent = &scene->validators[absent];
			rig_start_voter(&scene->validators[us]);
			rig_hear(decision(block_at(1)));
			assert_key_is(us == absent ? LG_KEY_USABLE : LG_KEY_IN_DOUBT);
			rig_close(fixture);
			scene_open(fixture);
		}
	}
}

TEST(a_sign_state_accounts_for_the_heights_since_its_first)
{
	begin_at(1);
	rig_hear(decision(block_at(2)));
	rig_hear(ballot(1, LG_PREVOTE, 3, 0, NULL));
	rig_pass(3000);
	rig_run(lg_replica_timers);
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_BALLOT));
	hear_our_key(2, 0);
	restart();
	hear_our_key(2, 0);
	assert_key_is(LG_KEY_USABLE);
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(what_lies_before_a_new_height_no_longer_matters)
{
	begin_at(1);
	watch_height(true);
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_doubt_that_has_ended_is_not_raised_by_the_same_message_again)
{
	begin_at(1);
	hear_our_key(1, 0);
	watch_height(false);
	restart();
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_sign_state_of_the_first_release_is_excused_at_its_own_height_only)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	rig_hear(decision(block_at(2)));
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
	rig_start(NULL);
	rig_hear(decision(block_at(3)));
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_sign_state_of_the_first_release_knows_of_all_earlier_heights)
{
	begin_at(1);
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
	restart();
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_start_with_another_key_that_never_votes_leaves_a_doubt_as_it_was)
{
	begin_at(0);
	hear_our_key(1, 0);
	rig_start(&scene->pauper);
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_history_of_another_key_lends_it_no_doubt)
{
	scene->absent = &scene->validators[US];
	rig_start_voter(&scene->validators[3]);
	rig_hear(ballot(3, LG_PREVOTE, 1, 0, NULL));
	assert_key_is(LG_KEY_IN_DOUBT);
	restart();
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_sign_state_with_another_key_s_messages_accounts_for_nothing)
{
	scene->absent = &scene->validators[3];
	rig_start_voter(scene->absent);
	rig_hear(decision(block_at(1)));
	rig_hear(proposal(block_at(2)));
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
	rig_start(&scene->validators[US]);
	assert_false(lg_sign_guard_open(rig.guard, &rig.error));
	assert_non_null(strstr(rig.error.text, "another key"));
	rig_hear(decision(block_at(2)));
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

/* How long a doubt lasts */

TEST(a_precommit_of_the_highest_height_is_sat_out_for_ever)
{
	begin_at(1);
	rig_hear(ballot(US, LG_PRECOMMIT, INT64_MAX, 0, block_at(1)));
	watch_height(false);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_new_height_without_a_signature_of_our_key_ends_a_doubt)
{
	begin_at(2);
	hear_our_key(1, 0);
	scene->block_time = rig.now.wall_ms;
	rig_hear(decision(block_at(3)));
	watch_height(true);
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_doubt_ends_only_after_promotion)
{
	begin_at(1);
	hear_our_key(2, 0);
	rig_start(&scene->validators[US]);
	watch_height(false);
	rig_promote();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(signing_alone_among_others_does_not_use_up_sign_now)
{
	rig.sign_now = true;
	begin_at(1);
	rig_submit(transfer(&scene->payers[0], 0, 0));
	rig_run(lg_replica_work);
	rig_pass(3000);
	rig_run(lg_replica_timers);
	assert_non_null(rig_sent(LG_BALLOT));
	rig_hear(decision(block_at(2)));
	hear_our_key(3, 0);
	assert_key_is(LG_KEY_USABLE);
}

static void precommit_block_2(void)
{
	rig_hear(proposal(block_at(2)));
	for (size_t validator = 0; validator <= 1; validator++)
		rig_hear(ballot(validator, LG_PREVOTE, 2, 0, block_at(2)));
}

TEST(sign_now_is_used_up_by_a_fetched_block_that_it_helped_to_decide)
{
	for (size_t trial = 0; trial < 2; trial++) {
		bool has_signed_in_this_run = trial == 0;

		rig.sign_now = true;
		begin_at(1);
		scene->absent = NULL;
		precommit_block_2();
		if (!has_signed_in_this_run) {
			rig.sign_now = true;
			restart();
		}
		rig_catch_up(block_at(2));
		hear_our_key(3, 0);
		assert_key_is(has_signed_in_this_run ? LG_KEY_IN_DOUBT : LG_KEY_USABLE);
		rig_close(fixture);
		scene_open(fixture);
	}
}

TEST(sign_now_also_ends_the_wait_for_a_later_height)
{
	begin_at(1);
	hear_our_key(99, 0);
	rig.sign_now = true;
	restart();
	watch_height(false);
	hear_our_key(3, 0);
	watch_height(false);
	assert_key_is(LG_KEY_USABLE);
}

TEST(sign_now_for_a_lost_sign_state_writes_off_all_earlier_heights)
{
	begin_at(1);
	lose(rig.directory, LG_SIGN_FILE);
	rig.sign_now = true;
	restart();
	restart();
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_USABLE);
}

TEST(what_is_signed_as_a_doubt_ends_stays_in_the_sign_state)
{
	begin_at(0);
	hear_our_key(1, 0);
	rig_hear(decision(block_at(1)));
	rig_hear(proposal(block_at(2)));
	rig_run(lg_replica_tick);
	restart();
	assert_non_null(rig_sent(LG_BALLOT));
}

TEST(sign_now_keeps_what_the_sign_state_holds_of_this_height)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	hear_our_key(2, 1);
	rig.sign_now = true;
	restart();
	restart();
	assert_non_null(rig_sent(LG_BALLOT));
}

/* A second user of the key */

TEST(only_a_height_after_the_first_new_one_proves_a_second_user)
{
	begin_at(0);
	watch_height(true);
	watch_height(true);
	hear_our_key(1, 0);
	assert_key_is(LG_KEY_IN_DOUBT);
	hear_our_key(2, 0);
	assert_key_is(LG_KEY_USED_ELSEWHERE);
}

TEST(only_a_true_and_recent_heartbeat_proves_a_second_user)
{
	begin_at(1);
	hear_our_heartbeat(rig.now.wall_ms + 1, true);
	hear_our_heartbeat(rig.now.wall_ms + LG_BLOCK_MAX_AHEAD_MS + 1, false);
	assert_key_is(LG_KEY_USABLE);
	hear_our_heartbeat(rig.now.wall_ms + LG_BLOCK_MAX_AHEAD_MS, false);
	assert_key_is(LG_KEY_USED_ELSEWHERE);
	assert_false(lg_engine_signs(lg_replica_engine(rig.replica)));
}

TEST(a_second_user_is_logged_once_but_its_later_heights_are_still_sat_out)
{
	begin_at(1);
	hear_our_heartbeat(rig.now.wall_ms + 1, false);
	scene->log.len = 0;
	hear_our_heartbeat(rig.now.wall_ms + 2, false);
	hear_our_key(7, 0);
	assert_false(logged("in use elsewhere"));
	restart();
	watch_height(false);
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(the_right_sign_state_does_not_account_for_a_second_user)
{
	begin_at(1);

	struct lg_buf right = copy_of(rig.directory, LG_SIGN_FILE);

	lose(rig.directory, LG_SIGN_FILE);
	rig_start(&scene->validators[US]);
	hear_our_heartbeat(rig.now.wall_ms + 1, false);
	put_back(rig.directory, LG_SIGN_FILE, right);
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(sign_now_does_not_write_off_a_second_user)
{
	begin_at(1);
	rig.sign_now = true;
	rig_start(&scene->validators[US]);
	hear_our_heartbeat(rig.now.wall_ms + 1, false);
	rig_promote();
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(after_a_second_user_the_height_then_in_progress_is_sat_out_whatever_the_flags_were)
{
	begin_at(1);
	rig_hear(decision(block_at(2)));
	rig.sign_now = true;
	rig_start(&scene->validators[US]);
	hear_our_heartbeat(rig.now.wall_ms + 1, false);
	rig_promote();
	watch_height(false);
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

/* The disk */

TEST(nothing_is_written_while_nothing_changes)
{
	begin_at(1);

	uint64_t calls = disk_calls();

	rig_run(lg_replica_tick);
	assert_int_equal(disk_calls(), calls);
	hear_our_key(2, 0);
	calls = disk_calls();
	hear_our_key(2, 1);
	rig_run(lg_replica_tick);
	assert_int_equal(disk_calls(), calls);
}

TEST(signatures_of_heights_that_the_log_holds_cost_no_write_in_a_doubt)
{
	begin_at(1);
	hear_our_key(1, 0);
	scene->absent = NULL;
	for (int64_t height = 2; height <= 4; height++)
		rig_hear(decision(block_at(height)));

	uint64_t calls = disk_calls();

	hear_our_key(4, 0);
	assert_int_equal(disk_calls(), calls);
}

TEST(a_new_directory_is_not_opened_before_it_has_a_history)
{
	rig_start(NULL);

	struct lg_sign_guard_setup setup = { rig.ledger, .signer = &scene->validators[US] };

	rig.guard = lg_sign_guard_new(&setup, rig.now);
	lg_sim_disk_fail(scene->node.disk, LG_CALL_SYNC, 0);
	assert_false(lg_sign_guard_open(rig.guard, &rig.error));
	assert_true(lg_sign_guard_open(rig.guard, &rig.error));

	struct lg_buf history = copy_of(rig.directory, LG_SIGN_HISTORY_FILE);

	assert_int_not_equal(history.len, 0);
	lg_buf_free(&history);
}

TEST(a_doubt_that_cannot_be_saved_fails_the_event)
{
	begin_at(1);
	lg_sim_disk_fail(scene->node.disk, LG_CALL_WRITE, 0);
	assert_false(rig_try_hearing(ballot(US, LG_PREVOTE, 2, 0, NULL)));
}

TEST(two_guards_cannot_be_open_in_one_directory)
{
	begin_at(0);

	struct lg_sign_guard_setup setup = { rig.ledger, .signer = &scene->validators[US] };
	struct lg_sign_guard *second = lg_sign_guard_new(&setup, rig.now);

	assert_false(lg_sign_guard_open(second, &rig.error));
	assert_int_equal(rig.error.code, LG_ELOCKED);
	lg_sign_guard_free(second);
}

TEST(a_first_state_that_could_not_be_written_is_no_lost_state)
{
	rig_start(&scene->validators[US]);
	lose(rig.directory, LG_SIGN_HISTORY_FILE);
	assert_true(lg_sign_guard_open(rig.guard, &rig.error));
	lg_sim_disk_fail(scene->node.disk, LG_CALL_WRITE, 0);
	assert_false(rig_try(lg_replica_start));
	rig_promote();
	assert_key_is(LG_KEY_USABLE);
}

TEST(a_state_that_will_be_sent_again_is_made_durable_first)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	rig_start(&scene->validators[US]);
	lg_sim_disk_fail(scene->node.disk, LG_CALL_SYNC_DIRECTORY, 0);
	assert_false(lg_sign_guard_open(rig.guard, &rig.error));
	assert_key_is(LG_KEY_CLOSED);
}

TEST(a_state_that_is_gone_when_the_guard_opens_is_not_restored)
{
	begin_at(1);
	rig_hear(proposal(block_at(2)));
	rig_start(&scene->validators[US]);
	lose(rig.directory, LG_SIGN_FILE);
	rig_promote();
	assert_null(lg_sign_guard_found(rig.guard));
}

static bool fail_to_tell_size(struct lg_file *file, uint64_t *size, struct lg_error *error)
{
	(void)file;
	*size = 0;
	return lg_fail(error, LG_EIO, "unreadable");
}

TEST(a_state_that_cannot_be_read_is_not_taken_for_none)
{
	begin_at(1);
	rig_start(&scene->validators[US]);
	rig.directory->disk->size = fail_to_tell_size;
	assert_false(lg_sign_guard_open(rig.guard, &rig.error));
}

TEST(a_history_that_cannot_be_read_is_not_taken_for_none)
{
	struct lg_buf history = { 0 };

	rig_start(NULL);
	memset(lg_buf_extend(&history, LG_KIB), 0, LG_KIB);
	put_back(rig.directory, LG_SIGN_HISTORY_FILE, history);
	restart();
	assert_key_is(LG_KEY_IN_DOUBT);
}

TEST(a_block_that_cannot_be_read_keeps_the_guard_closed)
{
	begin_at(1);
	rig_hear(decision(block_at(2)));
	rig_start(&scene->validators[US]);
	rig_empty_log();
	assert_false(lg_sign_guard_open(rig.guard, &rig.error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_sole_validator_whose_last_block_is_lost_decides_the_same_block_again),
		RIG_TEST(a_sole_validator_of_the_first_release_goes_on),
		RIG_TEST(a_sole_validator_of_the_first_release_is_in_doubt_if_its_log_is_cut),
		RIG_TEST(
			a_sole_validator_of_the_first_release_is_in_doubt_if_its_key_signed_beyond_its_log),
		RIG_TEST(a_sole_validator_with_a_history_is_in_doubt_with_an_old_sign_state),
		RIG_TEST(a_first_start_that_was_cut_short_does_not_pass_for_the_first_release),
		RIG_TEST(sign_now_lasts_a_sole_validator_for_the_one_height_that_it_signs),
		RIG_TEST(sign_now_writes_off_what_a_sole_validator_is_shown_before_it_decides),
		RIG_TEST(a_key_that_was_voted_out_is_found_in_the_last_commit_of_the_next_block),
		RIG_TEST(the_blocks_of_heights_at_which_the_key_was_no_validator_are_not_read),
		RIG_TEST(
			a_message_of_another_view_or_kind_than_those_signed_is_a_doubt_and_no_more),
		RIG_TEST(a_message_of_a_later_height_contradicts_nothing),
		RIG_TEST(a_contradiction_of_what_an_earlier_run_signed_may_be_an_old_message),
		RIG_TEST(its_own_proposal_in_a_block_is_accounted_for),
		RIG_TEST(a_precommit_is_found_at_any_place_in_a_certificate),
		RIG_TEST(a_sign_state_accounts_for_the_heights_since_its_first),
		RIG_TEST(what_lies_before_a_new_height_no_longer_matters),
		RIG_TEST(a_doubt_that_has_ended_is_not_raised_by_the_same_message_again),
		RIG_TEST(a_sign_state_of_the_first_release_is_excused_at_its_own_height_only),
		RIG_TEST(a_sign_state_of_the_first_release_knows_of_all_earlier_heights),
		RIG_TEST(a_start_with_another_key_that_never_votes_leaves_a_doubt_as_it_was),
		RIG_TEST(a_history_of_another_key_lends_it_no_doubt),
		RIG_TEST(a_sign_state_with_another_key_s_messages_accounts_for_nothing),
		RIG_TEST(a_precommit_of_the_highest_height_is_sat_out_for_ever),
		RIG_TEST(a_new_height_without_a_signature_of_our_key_ends_a_doubt),
		RIG_TEST(a_doubt_ends_only_after_promotion),
		RIG_TEST(signing_alone_among_others_does_not_use_up_sign_now),
		RIG_TEST(sign_now_is_used_up_by_a_fetched_block_that_it_helped_to_decide),
		RIG_TEST(sign_now_also_ends_the_wait_for_a_later_height),
		RIG_TEST(sign_now_for_a_lost_sign_state_writes_off_all_earlier_heights),
		RIG_TEST(what_is_signed_as_a_doubt_ends_stays_in_the_sign_state),
		RIG_TEST(sign_now_keeps_what_the_sign_state_holds_of_this_height),
		RIG_TEST(only_a_height_after_the_first_new_one_proves_a_second_user),
		RIG_TEST(only_a_true_and_recent_heartbeat_proves_a_second_user),
		RIG_TEST(a_second_user_is_logged_once_but_its_later_heights_are_still_sat_out),
		RIG_TEST(the_right_sign_state_does_not_account_for_a_second_user),
		RIG_TEST(sign_now_does_not_write_off_a_second_user),
		RIG_TEST(
			after_a_second_user_the_height_then_in_progress_is_sat_out_whatever_the_flags_were),
		RIG_TEST(nothing_is_written_while_nothing_changes),
		RIG_TEST(signatures_of_heights_that_the_log_holds_cost_no_write_in_a_doubt),
		RIG_TEST(a_new_directory_is_not_opened_before_it_has_a_history),
		RIG_TEST(a_doubt_that_cannot_be_saved_fails_the_event),
		RIG_TEST(two_guards_cannot_be_open_in_one_directory),
		RIG_TEST(a_first_state_that_could_not_be_written_is_no_lost_state),
		RIG_TEST(a_state_that_will_be_sent_again_is_made_durable_first),
		RIG_TEST(a_state_that_is_gone_when_the_guard_opens_is_not_restored),
		RIG_TEST(a_state_that_cannot_be_read_is_not_taken_for_none),
		RIG_TEST(a_history_that_cannot_be_read_is_not_taken_for_none),
		RIG_TEST(a_block_that_cannot_be_read_keeps_the_guard_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
