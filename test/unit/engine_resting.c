/* When the engine rests and wakes, what it sends again, and what it remembers over a restart. */
#include "unit/engine.h"

TEST(an_idle_node_sends_and_saves_nothing)
{
	work();
	pass(100000);
	tick();
	assert_false(now().running);
	assert_sent("");
	assert_int_equal(rig.file.len, 0);
	assert_int_equal(lg_engine_deadline(engine), LG_NEVER);
}

TEST(it_rests_after_a_view_with_no_work_and_wakes_into_the_next)
{
	come_to_rest();
	assert_int_equal(now().since_ms, rig.now.ms);
	pass(100000);
	tick();
	assert_false(now().running);
	assert_int_equal(now().view, 0);
	assert_int_equal(lg_engine_woke_ms(engine), LG_NEVER);
	wake_with_work();
	assert_int_equal(lg_engine_woke_ms(engine), rig.now.ms);
	assert_true(now().running);
	assert_int_equal(now().view, 1);
}

TEST(at_rest_no_timer_runs_and_no_rule_fires)
{
	precommits("123", 0, NIL);
	pass(1000);
	assert_false(now().running);
	assert_int_equal(lg_engine_deadline(engine), LG_NEVER);
	prevotes("123", 0, NIL);
	assert_int_equal(lg_engine_deadline(engine), LG_NEVER);
	assert_sent("");
}

static bool rests_after_view(void)
{
	end_view_in_nil();
	return !now().running;
}

TEST(it_does_not_rest_while_it_has_work)
{
	wake_with_work();
	assert_false(rests_after_view());
	ledger.has_work = false;
	assert_true(rests_after_view());
}

TEST(a_view_with_a_proposal_is_followed_by_another)
{
	hear(proposal(A));
	assert_false(rests_after_view());
	assert_true(rests_after_view());
}

TEST(it_never_rests_while_it_is_locked)
{
	lock_on(A);
	for (int view = 0; view < 3; view++)
		assert_false(rests_after_view());
}

/* A quorum prevotes A when we have already precommitted nil, so it is valid and not locked. */
static void see_late_quorum(void)
{
	hear(proposal(A));
	prevotes("1", 0, A);
	prevotes("2", 0, NIL);
	pass(1000);
	prevotes("3", 0, A);
	assert_int_equal(now().locked_view, LG_NO_VIEW);
	forget_sent();
}

TEST(it_never_rests_while_it_has_a_valid_block)
{
	see_late_quorum();
	assert_false(rests_after_view());
	assert_false(rests_after_view());
}

TEST(a_lock_alone_in_a_sign_state_keeps_it_from_resting)
{
	restore(&(struct lg_sign_state){ .height = HEIGHT,
					 .running = true,
					 .next_view = 1,
					 .locked = { 0, *A },
					 .valid.view = LG_NO_VIEW });
	assert_false(rests_after_view());
}

TEST(it_does_not_rest_while_a_block_has_its_precommits_and_cannot_be_committed)
{
	ledger.unfit = ledger.unfinal = "AB";
	hear(proposal(A));
	precommits("123", 0, A);
	pass(1000);
	assert_false(rests_after_view());
}

/* Waking */

TEST(at_a_new_height_a_ballot_or_a_proposal_for_view_0_or_1_wakes_it)
{
	const struct lg_message causes[] = { ballot(3, LG_PREVOTE, 0, NIL),
					     ballot(1, LG_PRECOMMIT, 99, NIL), proposal(A),
					     proposal(B) };

	for (size_t i = 0; i < LG_COUNT(causes); i++) {
		new_engine();
		hear(causes[i]);
		assert_true(now().running);
		assert_int_equal(now().view, 0);
	}
}

TEST(a_later_proposal_or_our_own_ballot_does_not_wake_it)
{
	hear(proposal(block('C', 2)));
	assert_false(now().running);
	new_engine();
	prevotes("0", 0, NIL);
	assert_false(now().running);
}

TEST(one_validator_alone_wakes_it_at_most_every_30_seconds)
{
	prevotes("1", 0, NIL);
	assert_true(rests_after_view());
	prevotes("1", 1, NIL);
	pass(30000 - 1000 - 1);
	tick();
	assert_false(now().running);
	pass(1);
	tick();
	assert_true(now().running);
	assert_int_equal(now().view, 1);
}

TEST(one_ballot_for_a_far_view_wakes_it_only_once_however_often_it_comes)
{
	prevotes("3", 500, NIL);
	assert_true(rests_after_view());
	pass(30000);
	prevotes("3", 500, NIL);
	prevotes("3", 499, NIL);
	tick();
	assert_false(now().running);
	prevotes("3", 501, NIL);
	assert_true(now().running);
}

TEST(more_than_a_third_in_the_next_view_wake_it_at_any_time)
{
	come_to_rest();
	prevotes("1", 1, NIL);
	assert_false(now().running);
	prevotes("3", 1, NIL);
	assert_true(now().running);
	assert_int_equal(now().view, 1);
}

TEST(being_woken_by_more_than_a_third_does_not_use_up_the_lone_wake)
{
	hear(proposal(A));
	end_view_in_nil();
	assert_true(rests_after_view());
	prevotes("1", 2, NIL);
	assert_true(now().running);
}

TEST(what_it_heard_at_rest_is_acted_on_when_it_wakes)
{
	come_to_rest();
	hear(proposal(block('C', 2)));
	prevotes("3", 2, NIL);
	assert_false(now().running);
	wake_with_work();
	assert_int_equal(now().view, 1);
	prevotes("1", 2, NIL);
	assert_sent("prevote 2 C");
}

TEST(a_block_that_won_its_precommits_while_it_rested_is_decided_when_it_wakes)
{
	prevotes("12", 1, NIL);
	assert_true(rests_after_view());
	hear(proposal(A));
	precommits("123", 0, A);
	prevotes("1", 2, NIL);
	pass(30000);
	assert_null(lg_engine_decision(engine));
	tick();
	assert_sent("decision 0 A");
}

TEST(a_far_proposal_that_comes_again_is_no_cause_to_wake)
{
	come_to_rest();
	hear(proposal(block('C', 40)));
	prevotes("1", 1, NIL);
	pass(30000);
	hear(proposal(block('C', 40)));
	assert_false(now().running);
	hear(proposal(block('C', 44)));
	assert_true(now().running);
}

/* Sending again */

TEST(a_tick_sends_our_messages_of_this_view_and_the_last_and_no_one_elses)
{
	struct lg_outgoing current[LG_RESEND_CURRENT_MAX];

	lock_on(B);
	end_view_in_nil();
	pass(4000);
	end_view_in_nil();
	forget_sent();
	tick();
	assert_sent(
		"again proposal 3 B, again prevote 2 nil, again prevote 3 B, again prevote 1 B, again precommit 1 B");
	assert_int_equal(lg_engine_current(engine, current), 3);
	assert_int_equal(message_in(current[0].frame).kind, LG_PROPOSAL);
	assert_int_equal(message_in(current[1].frame).ballot.view, 2);
	assert_int_equal(message_in(current[2].frame).ballot.view, 3);
}

TEST(older_messages_are_sent_again_four_at_a_time_in_a_circle)
{
	wake_with_work();
	tick();
	for (int32_t view = 0; view < 5; view++) {
		pass(lg_timeout_ms(LG_STEP_PROPOSE, view));
		end_view_in_nil();
	}
	end_view_in_nil();
	forget_sent();
	tick();
	assert_sent(
		"again proposal 3 N, again prevote 0 nil, again prevote 1 nil, again prevote 2 nil");
	tick();
	assert_sent(
		"again prevote 3 N, again prevote 4 nil, again proposal 3 N, again prevote 0 nil");
}

/* It sends again at a tick after `ms`, and not at one a millisecond later. */
static void assert_sends_again_for(uint64_t ms)
{
	pass(ms);
	forget_sent();
	tick();
	assert_int_not_equal(rig.sent.len, 0);
	forget_sent();
	pass(1);
	tick();
	assert_sent("");
}

TEST(at_rest_it_sends_again_for_three_timeouts_but_for_5_to_60_seconds)
{
	static const struct {
		int32_t view;
		uint64_t ms;
	} cases[] = { { 0, 5000 }, { 4, 9000 }, { 60, 60000 } };

	for (size_t i = 0; i < LG_COUNT(cases); i++) {
		new_engine();
		prevotes("12", cases[i].view, NIL);
		pass(lg_timeout_ms(LG_STEP_PROPOSE, cases[i].view));
		assert_true(rests_after_view());
		assert_sends_again_for(cases[i].ms);
	}
}

TEST(a_new_ballot_of_a_view_that_it_has_left_makes_it_send_again)
{
	prevotes("12", 0, NIL);
	pass(3000);
	assert_true(rests_after_view());
	pass(10000);
	prevotes("3", 0, NIL);
	assert_false(now().running);
	assert_sends_again_for(5000);
}

TEST(nothing_else_that_it_hears_at_rest_makes_it_send_again)
{
	prevotes("12", 4, NIL);
	pass(5000);
	assert_true(rests_after_view());
	pass(10000);
	forget_sent();
	prevotes("1", 4, NIL);
	prevotes("1", 4, B);
	prevotes("7", 0, NIL);
	prevotes("3", 5, NIL);
	for (int32_t view = 0; view < 4; view++)
		hear(proposal(block('C', view)));
	tick();
	assert_false(now().running);
	assert_sent("");
}

/* Restarts */

TEST(after_a_restart_it_sends_its_messages_again_and_signs_no_others_in_their_place)
{
	wake_with_work();
	pass(3000);
	restart();
	assert_sent("again prevote 0 nil");
	hear(proposal(A));
	assert_sent("");
}

TEST(after_a_restart_it_proposes_nothing_else_in_the_same_view)
{
	ledger.has_work = true;
	prevotes("12", 3, NIL);
	restart();
	assert_sent("again proposal 3 N, again prevote 3 N");
	assert_int_equal(now().view, 3);
}

TEST(a_lock_outlasts_a_restart)
{
	lock_on(A);
	restart();
	assert_sent("again prevote 0 A, again precommit 0 A");
	assert_int_equal(now().step, LG_STEP_PRECOMMIT);
	end_view_in_nil();
	hear(proposal(B));
	assert_sent("prevote 1 nil");
	end_view_in_nil();
	hear(proposal_again(2, A, 0, ""));
	assert_sent("prevote 2 A");
}

TEST(a_new_valid_block_is_saved_with_its_prevotes_though_nothing_was_signed)
{
	see_late_quorum();
	restart();
	forget_sent();
	prevotes("12", 3, NIL);
	assert_sent("proposal 3 A, prevote 3 A");

	struct lg_sign_state state = saved();

	assert_int_equal(state.messages[0].proposal.proof_count, 3);
	assert_true(lg_span_equal(state.messages[0].proposal.block.bytes, A->bytes));
	lg_sign_state_free(&state);
}

/* Restores a valid block A of view 0 with this certificate, and comes to our turn. */
static const char *proposed_from(int32_t view, const struct lg_endorsement *entries, uint16_t count)
{
	struct lg_sign_state state = { .height = HEIGHT,
				       .running = true,
				       .view = 1,
				       .next_view = 2,
				       .locked.view = LG_NO_VIEW,
				       .valid = { 0, *A } };

	state.valid.block.certificate = (struct lg_certificate){ view, count, entries };
	ledger.has_work = true;
	restore(&state);
	prevotes("12", 3, NIL);
	return lg_buf_text(&rig.sent);
}

static struct lg_endorsement prevote_entry(size_t signer, int32_t view)
{
	struct lg_ballot prevote = ballot(signer, LG_PREVOTE, view, A).ballot;

	return (struct lg_endorsement){ prevote.validator, prevote.signature };
}

TEST(a_valid_block_is_proposed_again_only_with_a_quorum_of_true_prevotes)
{
	struct lg_endorsement entries[] = { prevote_entry(1, 0), prevote_entry(2, 0),
					    prevote_entry(3, 0) };

	assert_string_equal(proposed_from(0, entries, 3), "proposal 3 A, prevote 3 A");
	/* Upstream saves no prevotes. */
	assert_string_equal(proposed_from(0, NULL, 0), "");
	entries[2].signature.bytes[0] ^= 1;
	assert_string_equal(proposed_from(0, entries, 3), "");
	entries[2] = prevote_entry(OUTSIDER, 0);
	assert_string_equal(proposed_from(0, entries, 3), "");
	entries[2] = entries[1];
	assert_string_equal(proposed_from(0, entries, 3), "");
}

TEST(the_prevotes_of_any_validator_are_taken_from_the_valid_block)
{
	struct lg_endorsement entry = prevote_entry(0, 0);

	rig.signer = &rig.signers[3];
	proposed_from(0, &entry, 1);
	assert_non_null(lg_engine_ballot(engine, LG_PREVOTE, 0, 0));
}

TEST(a_certificate_of_another_view_on_the_valid_block_is_not_read_as_prevotes)
{
	struct lg_endorsement entry = prevote_entry(3, 1);

	proposed_from(1, &entry, 1);
	assert_null(lg_engine_ballot(engine, LG_PREVOTE, 1, 3));
}

TEST(a_valid_block_is_never_proposed_in_the_view_in_which_it_became_valid)
{
	struct lg_endorsement entries[] = { prevote_entry(1, 3), prevote_entry(2, 3),
					    prevote_entry(3, 3) };
	struct lg_sign_state state = { .height = HEIGHT,
				       .running = true,
				       .view = 3,
				       .next_view = 4,
				       .locked.view = LG_NO_VIEW,
				       .valid = { 3, *A } };

	state.valid.block.certificate = (struct lg_certificate){ 3, 3, entries };
	ledger.has_work = true;
	restore(&state);
	assert_sent("");
}

TEST(after_a_restart_the_timer_of_its_step_runs_in_full_without_a_quorum)
{
	hear(proposal(A));
	pass(500);
	restart();
	forget_sent();
	pass(999);
	assert_sent("");
	pass(1);
	assert_sent("precommit 0 nil");
}

TEST(a_node_that_rested_is_at_rest_after_a_restart_and_sends_again_for_a_while)
{
	come_to_rest();
	pass(100000);
	restart();
	assert_false(now().running);
	assert_sent("again prevote 0 nil, again precommit 0 nil");
	assert_sends_again_for(5000);
	ledger.has_work = true;
	restart();
	assert_true(now().running);
	assert_int_equal(now().view, 1);
}

TEST(a_restart_goes_on_with_what_its_own_messages_allow)
{
	struct lg_message own[] = { proposal(block('N', 3)) };
	struct lg_sign_state state = { 4,
				       HEIGHT,
				       .running = true,
				       .view = 3,
				       .next_view = 4,
				       .locked.view = LG_NO_VIEW,
				       .valid.view = LG_NO_VIEW,
				       .messages = own,
				       .message_count = 1 };

	restore(&state);
	assert_sent("again proposal 3 N, prevote 3 N");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENGINE_TEST(an_idle_node_sends_and_saves_nothing),
		ENGINE_TEST(it_rests_after_a_view_with_no_work_and_wakes_into_the_next),
		ENGINE_TEST(at_rest_no_timer_runs_and_no_rule_fires),
		ENGINE_TEST(it_does_not_rest_while_it_has_work),
		ENGINE_TEST(a_view_with_a_proposal_is_followed_by_another),
		ENGINE_TEST(it_never_rests_while_it_is_locked),
		ENGINE_TEST(it_never_rests_while_it_has_a_valid_block),
		ENGINE_TEST(a_lock_alone_in_a_sign_state_keeps_it_from_resting),
		ENGINE_TEST(
			it_does_not_rest_while_a_block_has_its_precommits_and_cannot_be_committed),
		ENGINE_TEST(at_a_new_height_a_ballot_or_a_proposal_for_view_0_or_1_wakes_it),
		ENGINE_TEST(a_later_proposal_or_our_own_ballot_does_not_wake_it),
		ENGINE_TEST(one_validator_alone_wakes_it_at_most_every_30_seconds),
		ENGINE_TEST(one_ballot_for_a_far_view_wakes_it_only_once_however_often_it_comes),
		ENGINE_TEST(more_than_a_third_in_the_next_view_wake_it_at_any_time),
		ENGINE_TEST(being_woken_by_more_than_a_third_does_not_use_up_the_lone_wake),
		ENGINE_TEST(what_it_heard_at_rest_is_acted_on_when_it_wakes),
		ENGINE_TEST(
			a_block_that_won_its_precommits_while_it_rested_is_decided_when_it_wakes),
		ENGINE_TEST(a_far_proposal_that_comes_again_is_no_cause_to_wake),
		ENGINE_TEST(a_tick_sends_our_messages_of_this_view_and_the_last_and_no_one_elses),
		ENGINE_TEST(older_messages_are_sent_again_four_at_a_time_in_a_circle),
		ENGINE_TEST(at_rest_it_sends_again_for_three_timeouts_but_for_5_to_60_seconds),
		ENGINE_TEST(a_new_ballot_of_a_view_that_it_has_left_makes_it_send_again),
		ENGINE_TEST(nothing_else_that_it_hears_at_rest_makes_it_send_again),
		ENGINE_TEST(
			after_a_restart_it_sends_its_messages_again_and_signs_no_others_in_their_place),
		ENGINE_TEST(after_a_restart_it_proposes_nothing_else_in_the_same_view),
		ENGINE_TEST(a_lock_outlasts_a_restart),
		ENGINE_TEST(a_new_valid_block_is_saved_with_its_prevotes_though_nothing_was_signed),
		ENGINE_TEST(a_valid_block_is_proposed_again_only_with_a_quorum_of_true_prevotes),
		ENGINE_TEST(the_prevotes_of_any_validator_are_taken_from_the_valid_block),
		ENGINE_TEST(
			a_certificate_of_another_view_on_the_valid_block_is_not_read_as_prevotes),
		ENGINE_TEST(a_valid_block_is_never_proposed_in_the_view_in_which_it_became_valid),
		ENGINE_TEST(after_a_restart_the_timer_of_its_step_runs_in_full_without_a_quorum),
		ENGINE_TEST(
			a_node_that_rested_is_at_rest_after_a_restart_and_sends_again_for_a_while),
		ENGINE_TEST(a_restart_goes_on_with_what_its_own_messages_allow),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
