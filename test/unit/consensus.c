/* One validator's votes, locks, timers and restarts, against three that follow a script. */
#include "consensus/engine.h"
#include "consensus/sign_guard.h"
#include "store/ledger.h"
#include "support/scene.h"
#include "wire/signing.h"

/* The node is validator 0, and at height 2 it proposes in view 3. */
#define HEIGHT 2

static struct actor *others;

static void join(void)
{
	make_voter(0);
	start_at(HEIGHT - 1);
	others = peer(LG_PROTOCOL_LEDGERKIT);
}

static struct lg_position position_now(void)
{
	struct lg_position position;

	assert_true(lg_driver_position(scene->node.driver, &position));
	return position;
}

static void hear(struct lg_message message)
{
	say_message(others, message);
	pass(2);
}

static void two_vote(enum lg_ballot_type type, int32_t view, const struct lg_block *block)
{
	hear(ballot(1, type, HEIGHT, view, block));
	hear(ballot(2, type, HEIGHT, view, block));
}

static void assert_voted(enum lg_ballot_type type, int32_t view, const struct lg_block *block)
{
	struct lg_message expected = ballot(0, type, HEIGHT, view, block);
	struct lg_message sent = last_packet(others, LG_FRAME_CONSENSUS).message;

	assert_int_equal(sent.kind, LG_BALLOT);
	assert_memory_equal(&sent.ballot.signature, &expected.ballot.signature,
			    sizeof sent.ballot.signature);
}

/* The model's block with another header, pointing into `storage`. */
static struct lg_block variant(int32_t view, bool is_valid, struct lg_buf *storage)
{
	struct lg_block block = *block_at(HEIGHT);

	block.header.view = view;
	block.header.proposer = scene->validators[(HEIGHT - 1 + view) % SCENE_VALIDATORS].key;
	block.header.state_root.bytes[0] ^= !is_valid;
	lg_put_block(storage, &block);
	assert_int_equal(lg_block_decode(lg_buf_span(storage), &block), LG_VALID);
	return block;
}

static void lock_in_view_0(void)
{
	join();
	hear(proposal(block_at(HEIGHT)));
	assert_voted(LG_PREVOTE, 0, block_at(HEIGHT));
	two_vote(LG_PREVOTE, 0, block_at(HEIGHT));
	assert_voted(LG_PRECOMMIT, 0, block_at(HEIGHT));
}

static void cut_power_and_restart(void)
{
	lg_sim_node_kill(&scene->node);
	lg_sim_disk_power_cut(scene->node.disk, LG_CUT_LOSE);
	start();
	pass(2);
	others = stranger(LG_PROTOCOL_LEDGERKIT);
	say_status(others, HEIGHT - 1);
	pass(2);
}

TEST(timeouts_grow_by_half_a_second_up_to_30)
{
	assert_int_equal(lg_timeout_ms(LG_STEP_PROPOSE, 0), 3000);
	assert_int_equal(lg_timeout_ms(LG_STEP_PREVOTE, 3), 2500);
	assert_int_equal(lg_timeout_ms(LG_STEP_PRECOMMIT, 57), 29500);
	assert_int_equal(lg_timeout_ms(LG_STEP_PROPOSE, INT32_MAX), 30000);
}

TEST(an_invalid_proposal_on_an_idle_chain_costs_two_views)
{
	struct lg_buf storage = { 0 };
	struct lg_block invalid = variant(0, false, &storage);

	join();
	hear(proposal(&invalid));
	for (int32_t view = 0; view < 2; view++) {
		pass(view == 0 ? 0 : 3510);
		assert_voted(LG_PREVOTE, view, NULL);
		two_vote(LG_PREVOTE, view, NULL);
		two_vote(LG_PRECOMMIT, view, NULL);
		pass(lg_timeout_ms(LG_STEP_PRECOMMIT, view));
	}
	assert_false(position_now().running);
	pass(6000);
	forget(others);
	pass(60000);
	assert_int_equal(heard(others, LG_FRAME_CONSENSUS), 0);
	lg_buf_free(&storage);
}

TEST(a_ballot_for_a_far_view_wakes_it_only_once)
{
	join();
	hear(ballot(3, LG_PREVOTE, HEIGHT, 500, NULL));
	pass(3000);
	two_vote(LG_PREVOTE, 0, NULL);
	two_vote(LG_PRECOMMIT, 0, NULL);
	pass(40000);
	hear(ballot(3, LG_PREVOTE, HEIGHT, 500, NULL));
	assert_false(position_now().running);
	assert_int_equal(position_now().view, 0);
}

TEST(a_proposal_beyond_the_next_view_wakes_no_one)
{
	struct lg_buf storage = { 0 };
	struct lg_block far = variant(2, true, &storage);

	join();
	hear(proposal(&far));
	assert_int_equal(position_now().kept_proposals, 1);
	assert_false(position_now().running);
	lg_buf_free(&storage);
}

TEST(more_than_a_third_ahead_make_it_skip_even_to_the_last_view)
{
	join();
	hear(ballot(1, LG_PREVOTE, HEIGHT, INT32_MAX, NULL));
	assert_int_equal(position_now().view, 0);
	assert_int_equal(position_now().kept_ballots, 0);
	hear(ballot(2, LG_PREVOTE, HEIGHT, 40, NULL));
	assert_int_equal(position_now().view, 40);
	two_vote(LG_PRECOMMIT, INT32_MAX, NULL);
	pass(31000);
	two_vote(LG_PREVOTE, INT32_MAX, NULL);
	two_vote(LG_PRECOMMIT, INT32_MAX, NULL);
	pass(31000);
	cut_power_and_restart();
	assert_int_equal(position_now().view, INT32_MAX);
	assert_voted(LG_PRECOMMIT, INT32_MAX, NULL);
}

TEST(a_lock_outlasts_a_power_cut_and_refuses_another_block)
{
	struct lg_buf storage = { 0 };
	struct lg_block other = variant(1, true, &storage);

	lock_in_view_0();
	cut_power_and_restart();
	assert_voted(LG_PRECOMMIT, 0, block_at(HEIGHT));
	hear(proposal(&other));
	hear(ballot(1, LG_PREVOTE, HEIGHT, 1, &other));
	assert_voted(LG_PREVOTE, 1, NULL);
	lg_buf_free(&storage);
}

TEST(after_a_restart_it_still_proposes_the_locked_block_with_its_proof)
{
	lock_in_view_0();
	cut_power_and_restart();
	two_vote(LG_PREVOTE, 3, NULL);
	pass(2);

	struct lg_proposal again = last_packet(others, LG_FRAME_CONSENSUS).message.proposal;

	assert_int_equal(last_packet(others, LG_FRAME_CONSENSUS).message.kind, LG_PROPOSAL);
	assert_int_equal(again.valid_view, 0);
	assert_int_equal(again.proof_count, 3);
	assert_memory_equal(&again.block.hash, &block_at(HEIGHT)->hash, sizeof again.block.hash);
}

/* In view 2, the block of view 1 with the prevotes of these validators. */
static void hear_with_proof(const struct lg_block *block, const size_t signers[3])
{
	struct lg_message message = proposal(block);
	struct lg_buf proof = { 0 };

	for (size_t i = 0; i < 3; i++) {
		struct lg_message prevote = ballot(signers[i], LG_PREVOTE, HEIGHT, 1, block);

		lg_put_ballot(&proof, &prevote.ballot);
	}
	message.proposal.view = 2;
	message.proposal.valid_view = 1;
	message.proposal.proof_count = 3;
	message.proposal.proof = lg_buf_span(&proof);
	lg_proposal_sign(&message.proposal, &scene->chain_id, &scene->validators[3]);
	hear(message);
	hear(ballot(1, LG_PREVOTE, HEIGHT, 2, block));
	lg_buf_free(&proof);
}

TEST(a_later_quorum_of_prevotes_releases_a_lock)
{
	struct lg_buf storage = { 0 };
	struct lg_block other = variant(1, true, &storage);

	lock_in_view_0();
	hear_with_proof(&other, (size_t[]){ 1, 2, 3 });
	assert_voted(LG_PREVOTE, 2, &other);
	lg_buf_free(&storage);
}

TEST(a_proof_with_a_repeated_signer_gets_no_vote_until_the_timeout)
{
	struct lg_buf storage = { 0 };
	struct lg_block other = variant(1, true, &storage);

	lock_in_view_0();
	hear_with_proof(&other, (size_t[]){ 1, 3, 3 });
	assert_int_equal(position_now().step, LG_STEP_PROPOSE);
	pass(4002);
	assert_int_equal(position_now().prevotes[0], LG_CAST_NIL);
	lg_buf_free(&storage);
}

TEST(a_tick_sends_at_most_ten_messages_again)
{
	join();
	for (int32_t view = 1; view <= 12; view++) {
		two_vote(LG_PREVOTE, view, NULL);
		pass(lg_timeout_ms(LG_STEP_PROPOSE, view));
	}
	pass(1000 - scene->world->now_ms % 1000 + 500);
	forget(others);
	pass(1000);
	assert_int_equal(heard(others, LG_FRAME_CONSENSUS), 4 + LG_RESEND_OLDER_MAX);
}

static struct lg_buf saved_state(void)
{
	struct lg_buf bytes = { 0 };
	struct lg_error error;

	assert_true(lg_directory_load(lg_ledger_directory(scene->node.ledger), LG_SIGN_FILE, LG_MIB,
				      &bytes, &error));
	return bytes;
}

TEST(an_idle_sign_state_has_upstreams_layout)
{
	join();
	start();
	pass(5);

	struct lg_buf bytes = saved_state();
	struct lg_hash sum = lg_hash_of((struct lg_span){ bytes.p, 13 + 36 });

	assert_int_equal(bytes.len, 36 + 77);
	assert_memory_equal(bytes.p, "UGSS\2\0\0\0\4\0\0\0\x24", 13);
	assert_memory_equal(
		bytes.p + 21,
		"\0\0\0\0\0\0\0\0\0\0\0\xff\xff\xff\xff\0\xff\xff\xff\xff\0\0\0\0\0\0\0\0", 28);
	assert_memory_equal(bytes.p + 13 + 36, &sum, sizeof sum);
	lg_buf_free(&bytes);
}

TEST(no_changed_or_missing_byte_of_a_sign_state_goes_unnoticed)
{
	struct lg_sign_state state;
	struct lg_error error;

	lock_in_view_0();

	struct lg_buf bytes = saved_state();

	for (size_t i = 0; i < bytes.len; i++) {
		assert_false(lg_sign_state_decode((struct lg_span){ bytes.p, i }, &state, &error));
		bytes.p[i] ^= 1;
		assert_false(lg_sign_state_decode(lg_buf_span(&bytes), &state, &error));
		bytes.p[i] ^= 1;
	}
	lg_buf_free(&bytes);
}

TEST(a_sign_state_that_is_ahead_of_the_log_waits_for_the_blocks)
{
	struct lg_error error;

	lock_in_view_0();

	struct lg_buf bytes = saved_state();

	lg_sim_node_stop(&scene->node);
	lg_sim_disk_free(scene->node.disk);
	scene->node.disk = lg_sim_disk_new(1);
	start();
	assert_true(lg_directory_save(lg_ledger_directory(scene->node.ledger), LG_SIGN_FILE,
				      lg_buf_span(&bytes), &error));
	pass(5);
	assert_true(logged("it is for height 2 but the block log ends at 0"));
	others = peer(LG_PROTOCOL_LEDGERKIT);
	hear(decision(block_at(1)));
	pass(1100);
	assert_voted(LG_PRECOMMIT, 0, block_at(HEIGHT));
	lg_buf_free(&bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(timeouts_grow_by_half_a_second_up_to_30),
		SCENE_TEST(an_invalid_proposal_on_an_idle_chain_costs_two_views),
		SCENE_TEST(a_ballot_for_a_far_view_wakes_it_only_once),
		SCENE_TEST(a_proposal_beyond_the_next_view_wakes_no_one),
		SCENE_TEST(more_than_a_third_ahead_make_it_skip_even_to_the_last_view),
		SCENE_TEST(a_lock_outlasts_a_power_cut_and_refuses_another_block),
		SCENE_TEST(after_a_restart_it_still_proposes_the_locked_block_with_its_proof),
		SCENE_TEST(a_later_quorum_of_prevotes_releases_a_lock),
		SCENE_TEST(a_proof_with_a_repeated_signer_gets_no_vote_until_the_timeout),
		SCENE_TEST(a_tick_sends_at_most_ten_messages_again),
		SCENE_TEST(an_idle_sign_state_has_upstreams_layout),
		SCENE_TEST(no_changed_or_missing_byte_of_a_sign_state_goes_unnoticed),
		SCENE_TEST(a_sign_state_that_is_ahead_of_the_log_waits_for_the_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
