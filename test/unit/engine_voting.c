/* What the engine proposes, prevotes, locks, precommits and decides, and when its timers run. */
#include "unit/engine.h"

TEST(a_height_is_decided_by_a_proposal_and_two_quorums)
{
	hear(proposal(A));
	assert_sent("prevote 0 A");
	prevotes("1", 0, A);
	assert_sent("");
	prevotes("2", 0, A);
	assert_sent("precommit 0 A");
	precommits("1", 0, A);
	assert_null(lg_engine_decision(engine));
	assert_int_equal(hear(ballot(2, LG_PRECOMMIT, 0, A)), LG_VERDICT_DECIDED);
	assert_sent("decision 0 A");
	assert_memory_equal(&lg_engine_decision(engine)->hash, &A->hash, sizeof A->hash);
	assert_int_equal(ledger.certified_checks, 1);
}

TEST(a_certificate_holds_every_precommit_for_the_block_and_no_other)
{
	use_validators(7);
	wake_with_work();
	precommits("3", 0, NIL);
	precommits("6542", 0, A);
	hear(ballot(0, LG_PRECOMMIT, 0, A));
	precommits("1", 0, A);
	assert_null(lg_engine_decision(engine));
	hear(proposal(A));
	assert_sent("decision 0 A");
	assert_int_equal(lg_engine_decision(engine)->certificate.count, 6);
}

TEST(precommits_of_an_earlier_view_still_decide)
{
	hear(proposal(A));
	precommits("12", 0, A);
	prevotes("12", 2, NIL);
	assert_int_equal(now().view, 2);
	forget_sent();
	precommits("3", 0, A);
	assert_sent("decision 0 A");
}

TEST(a_block_against_our_policy_gets_no_vote_but_can_be_decided)
{
	ledger.unfit = "A";
	hear(proposal(A));
	assert_sent("prevote 0 nil");
	assert_int_equal(now().refusal, LG_RULE_POLICY_FEE);
	precommits("123", 0, A);
	assert_sent("decision 0 A");
}

TEST(an_unfit_block_is_neither_locked_nor_precommitted_whatever_the_others_prevote)
{
	ledger.unfit = "A";
	hear(proposal(A));
	prevotes("123", 0, A);
	assert_sent("prevote 0 nil");
	assert_int_equal(now().locked_view, LG_NO_VIEW);
	pass(1000);
	assert_sent("precommit 0 nil");
	assert_int_equal(ledger.proposed_checks, 1);
}

TEST(a_block_that_may_not_be_committed_is_tried_once_in_each_view)
{
	ledger.unfit = ledger.unfinal = "A";
	hear(proposal(A));
	precommits("123", 0, A);
	prevotes("123", 0, NIL);
	assert_null(lg_engine_decision(engine));
	assert_int_equal(ledger.certified_checks, 1);
	forget_sent();
	ledger.unfinal = NULL;
	pass(1000);
	assert_sent("decision 0 A");
}

TEST(a_block_that_may_not_be_committed_does_not_hide_a_later_one)
{
	ledger.unfit = ledger.unfinal = "A";
	hear(proposal(A));
	precommits("123", 0, A);
	precommits("123", 1, B);
	forget_sent();
	hear(proposal(B));
	assert_sent("decision 1 B");
}

TEST(a_block_that_was_unfit_is_judged_anew_in_the_next_view)
{
	ledger.unfit = "A";
	hear(proposal(A));
	end_view_in_nil();
	forget_sent();
	ledger.unfit = NULL;
	hear(proposal_again(1, A, 0, "123"));
	assert_sent("prevote 1 A");
}

TEST(a_block_that_was_fit_stays_fit_for_the_height_and_vouches_for_no_other)
{
	hear(proposal(A));
	end_view_in_nil();
	forget_sent();
	ledger.unfit = "AC";
	hear(proposal_again(1, A, 0, "123"));
	assert_sent("prevote 1 A");
	end_view_in_nil();
	hear(proposal(block('C', 2)));
	assert_sent("prevote 2 nil");
}

TEST(the_ledger_is_asked_with_the_wall_clock_of_the_event)
{
	pass(7);
	work();
	assert_int_equal(ledger.clock, rig.now.wall_ms);
	pass(7);
	hear(proposal(A));
	assert_int_equal(ledger.clock, rig.now.wall_ms);
}

/* Locks */

TEST(a_locked_node_prevotes_nil_for_a_new_block)
{
	lock_on(A);
	end_view_in_nil();
	hear(proposal(B));
	assert_sent("prevote 1 nil");
}

TEST(a_quorum_of_nil_does_not_release_a_lock)
{
	lock_on(A);
	end_view_in_nil();
	prevotes("123", 1, NIL);
	pass(3500);
	assert_sent("prevote 1 nil, precommit 1 nil");
	end_view_in_nil();
	hear(proposal(block('C', 2)));
	assert_sent("prevote 2 nil");
}

TEST(a_proof_older_than_the_lock_does_not_release_it)
{
	lock_on(B);
	end_view_in_nil();
	hear(proposal_again(2, A, 0, "123"));
	assert_sent("prevote 2 nil");
}

TEST(a_proof_as_new_as_the_lock_releases_it)
{
	lock_on(B);
	end_view_in_nil();
	hear(proposal_again(2, A, 1, "123"));
	assert_sent("prevote 2 A");
}

TEST(the_locked_block_gets_a_prevote_even_with_an_older_proof)
{
	hear(proposal_again(1, A, 0, "123"));
	prevotes("12", 1, A);
	assert_int_equal(now().locked_view, 1);
	end_view_in_nil();
	forget_sent();
	hear(proposal_again(2, A, 0, "123"));
	assert_sent("prevote 2 A");
}

TEST(a_quorum_of_prevotes_in_a_later_view_moves_the_lock)
{
	lock_on(A);
	end_view_in_nil();
	hear(proposal(B));
	prevotes("123", 1, B);
	assert_sent("prevote 1 nil, precommit 1 B");
	assert_int_equal(now().locked_view, 1);
}

TEST(a_quorum_that_comes_after_our_precommit_makes_no_lock_and_no_second_precommit)
{
	hear(proposal(A));
	prevotes("1", 0, A);
	prevotes("2", 0, NIL);
	pass(1000);
	assert_sent("prevote 0 A, precommit 0 nil");
	prevotes("3", 0, A);
	assert_sent("");
	assert_int_equal(now().locked_view, LG_NO_VIEW);
}

TEST(nothing_is_locked_before_our_own_prevote)
{
	hear(proposal_again(1, A, 0, ""));
	prevotes("123", 1, A);
	assert_int_equal(now().view, 1);
	assert_sent("");
	pass(3500);
	assert_sent("prevote 1 nil, precommit 1 A");
}

TEST(a_quorum_of_prevotes_waits_for_its_block)
{
	prevotes("123", 0, A);
	pass(3000);
	assert_sent("prevote 0 nil");
	hear(proposal(A));
	assert_sent("precommit 0 A");
}

/* Proofs */

/* What a node that saw nothing of view 0 sends, when A comes again with this proof. */
static const char *answer_to_proof(const char *signers)
{
	new_engine();
	prevotes("12", 1, NIL);
	hear(proposal_again(1, A, 0, signers));
	return lg_buf_text(&rig.sent);
}

TEST(a_proof_needs_a_quorum_of_distinct_validators_with_good_signatures)
{
	assert_string_equal(answer_to_proof("123"), "prevote 1 A");
	assert_string_equal(answer_to_proof("012"), "prevote 1 A");
	assert_string_equal(answer_to_proof(""), "");
	assert_string_equal(answer_to_proof("12"), "");
	assert_string_equal(answer_to_proof("122"), "");
	assert_string_equal(answer_to_proof("127"), "");
	assert_string_equal(answer_to_proof("123x"), "");
}

TEST(bad_entries_of_a_proof_are_skipped_but_it_has_no_more_entries_than_validators)
{
	assert_string_equal(answer_to_proof("7123"), "prevote 1 A");
	assert_string_equal(answer_to_proof("1123"), "prevote 1 A");
	assert_string_equal(answer_to_proof("1x123"), "prevote 1 A");
	assert_string_equal(answer_to_proof("12333"), "");
}

TEST(a_proof_costs_its_signatures_once_and_only_up_to_a_quorum)
{
	answer_to_proof("");

	uint64_t checks = lg_sigcache_misses(rig.verifier.cache);

	answer_to_proof("1230");
	/* The proposal, three entries, and our own prevote when the rig reads it back. */
	assert_int_equal(lg_sigcache_misses(rig.verifier.cache) - checks, 1 + 3 + 1);
	answer_to_proof("1x2x3x");
	checks = lg_sigcache_misses(rig.verifier.cache);
	prevotes("3", 1, NIL);
	assert_int_equal(lg_sigcache_misses(rig.verifier.cache) - checks, 1);
}

TEST(prevotes_that_we_hold_stand_in_for_a_proof)
{
	assert_string_equal(answer_to_proof(""), "");
	prevotes("12", 0, A);
	assert_sent("");
	prevotes("3", 0, A);
	assert_sent("prevote 1 A");
}

/* Proposing */

TEST(it_proposes_in_its_own_turn_only_and_prevotes_its_block)
{
	wake_with_work();
	for (int32_t view = 0; view < 3; view++) {
		work();
		assert_sent("");
		end_view_in_nil();
	}
	assert_sent("proposal 3 N, prevote 3 N");
	assert_int_equal(rig.last_sent.message.ballot.height, HEIGHT);
	work();
	assert_sent("");
}

TEST(a_proposer_without_work_proposes_when_work_comes)
{
	prevotes("12", 3, NIL);
	work();
	assert_sent("");
	wake_with_work();
	assert_sent("proposal 3 N, prevote 3 N");
}

TEST(a_proposer_whose_ledger_gives_no_block_proposes_nothing)
{
	ledger.has_work = ledger.builds_nothing = true;
	prevotes("12", 3, NIL);
	assert_sent("");
}

TEST(a_block_that_does_not_decode_is_not_proposed)
{
	ledger.has_work = ledger.builds_rubbish = true;
	prevotes("12", 3, NIL);
	assert_sent("");
}

TEST(the_ledger_is_not_asked_for_work_that_we_could_not_propose)
{
	wake_with_work();
	ledger.clock = 0;
	work();
	assert_int_equal(ledger.clock, 0);
}

TEST(work_that_comes_after_our_prevote_is_not_proposed)
{
	precommits("12", 3, NIL);
	pass(4500);
	assert_sent("prevote 3 nil");
	wake_with_work();
	assert_sent("");
}

TEST(the_valid_block_is_proposed_again_with_the_prevotes_for_it)
{
	ledger.has_work = true;
	prevotes("3", 0, NIL);
	lock_on(A);
	prevotes("12", 3, NIL);
	assert_sent("proposal 3 A, prevote 3 A");

	struct lg_sign_state state = saved();
	const struct lg_proposal *again = &state.messages[0].proposal;

	assert_int_equal(again->valid_view, 0);
	assert_int_equal(again->proof_count, 3);
	lg_sign_state_free(&state);
}

TEST(a_sole_validator_decides_in_one_event)
{
	use_validators(1);
	wake_with_work();
	assert_sent("proposal 0 N, prevote 0 N, precommit 0 N, decision 0 N");
}

TEST(an_observer_follows_the_rules_and_sends_only_the_decision)
{
	const struct lg_signer *keys[] = { NULL, &rig.signers[OUTSIDER] };

	for (size_t i = 0; i < LG_COUNT(keys); i++) {
		rig.signer = keys[i];
		new_engine();
		assert_false(lg_engine_signs(engine));
		wake_with_work();
		hear(proposal(A));
		prevotes("123", 0, A);
		assert_int_equal(now().locked_view, 0);
		tick();
		precommits("012", 0, A);
		assert_sent("decision 0 A");
		assert_int_equal(rig.file.len, 0);
	}
}

TEST(a_node_that_has_stopped_signing_sends_nothing_of_its_own)
{
	hear(proposal(A));
	forget_sent();
	lg_engine_stop_signing(engine);
	prevotes("123", 0, A);
	tick();
	prevotes("12", 3, NIL);
	assert_sent("");
}

/* Timers */

TEST(with_no_proposal_it_prevotes_nil_after_three_seconds)
{
	wake_with_work();
	assert_int_equal(lg_engine_deadline(engine), rig.now.ms + 3000);
	pass(2999);
	assert_sent("");
	pass(1);
	assert_sent("prevote 0 nil");
}

TEST(without_a_quorum_of_ballots_it_stays_in_its_step)
{
	hear(proposal(A));
	prevotes("1", 0, NIL);
	precommits("12", 0, NIL);
	pass(100000);
	assert_sent("prevote 0 A");
	assert_int_equal(now().view, 0);
	assert_int_equal(now().step, LG_STEP_PREVOTE);
	assert_int_equal(lg_engine_deadline(engine), LG_NEVER);
}

TEST(prevotes_that_disagree_get_one_second_which_more_of_them_do_not_extend)
{
	hear(proposal(A));
	forget_sent();
	prevotes("12", 0, NIL);
	pass(600);
	prevotes("3", 0, B);
	pass(399);
	assert_sent("");
	pass(1);
	assert_sent("precommit 0 nil");
}

TEST(the_timer_of_the_prevotes_starts_with_our_own_prevote)
{
	prevotes("12", 0, NIL);
	prevotes("3", 0, A);
	pass(2999);
	assert_sent("");
	pass(1);
	assert_sent("prevote 0 nil, precommit 0 nil");
	new_engine();
	prevotes("12", 0, A);
	prevotes("3", 0, NIL);
	pass(3999);
	assert_sent("prevote 0 nil");
	pass(1);
	assert_sent("precommit 0 nil");
}

TEST(a_timer_of_a_step_that_is_over_does_nothing)
{
	hear(proposal(A));
	prevotes("3", 0, NIL);
	prevotes("12", 0, A);
	pass(100000);
	assert_sent("prevote 0 A, precommit 0 A");
}

TEST(a_quorum_of_precommits_ends_the_view_after_a_second_in_any_step)
{
	wake_with_work();
	precommits("123", 0, NIL);
	pass(999);
	assert_int_equal(now().view, 0);
	pass(1);
	assert_int_equal(now().view, 1);
	assert_int_equal(now().step, LG_STEP_PROPOSE);
	assert_sent("");
	/* The timer for the proposal of view 0 is gone. */
	assert_int_equal(lg_engine_deadline(engine), rig.now.ms + 3500);
}

TEST(timers_that_end_together_run_in_the_order_of_the_steps)
{
	wake_with_work();
	pass(2000);
	precommits("123", 0, NIL);
	pass(1000);
	assert_sent("prevote 0 nil");
	assert_int_equal(now().view, 1);
}

/* Skipping */

TEST(it_skips_to_the_highest_view_that_more_than_a_third_have_reached)
{
	use_validators(7);
	wake_with_work();
	prevotes("1", 9, NIL);
	prevotes("6", 500, NIL);
	prevotes("23", 0, NIL);
	assert_int_equal(now().view, 0);
	hear(proposal(block('C', 4)));
	assert_int_equal(now().view, 4);
	precommits("2", 12, NIL);
	assert_int_equal(now().view, 9);
}

static bool sends_at_a_tick(const char *ballot)
{
	forget_sent();
	tick();
	return strstr(lg_buf_text(&rig.sent), ballot) != NULL;
}

/* Of seven, it follows three into view 1, having cast only a prevote in view 0. */
static void skip_without_precommit(void)
{
	use_validators(7);
	wake_with_work();
	pass(3000);
	forget_sent();
	tick();
	assert_sent("again prevote 0 nil");
	prevotes("126", 1, NIL);
	assert_int_equal(now().view, 1);
}

TEST(if_no_quorum_follows_it_casts_the_ballots_that_the_view_before_lacks)
{
	skip_without_precommit();
	pass(3499);
	assert_false(sends_at_a_tick("precommit 0 nil"));
	pass(1);
	forget_sent();
	tick();
	assert_sent("again prevote 0 nil, again prevote 1 nil, precommit 0 nil");
}

TEST(a_view_that_it_never_saw_gets_both_ballots_late)
{
	use_validators(7);
	wake_with_work();
	prevotes("126", 3, NIL);
	pass(4500);
	assert_true(sends_at_a_tick("prevote 2 nil, precommit 2 nil"));
}

TEST(if_a_quorum_follows_it_casts_no_late_ballot)
{
	skip_without_precommit();
	prevotes("3", 1, NIL);
	pass(3500);
	assert_false(sends_at_a_tick("precommit 0 nil"));
}

TEST(at_rest_it_casts_no_late_ballot)
{
	prevotes("12", 1, NIL);
	precommits("123", 1, NIL);
	pass(1500);
	restart();
	pass(3500);
	assert_false(now().running);
	assert_false(sends_at_a_tick("precommit 0 nil"));
}

TEST(after_a_rest_it_skips_past_all_views_in_between)
{
	use_validators(7);
	prevotes("1", 50, NIL);
	pass(3000);
	precommits("23456", 0, NIL);
	pass(1000);
	assert_false(now().running);
	prevotes("2", 6, NIL);
	assert_false(now().running);
	forget_sent();
	ledger.has_work = true;
	prevotes("3", 40, NIL);
	assert_int_equal(now().view, 6);
	assert_sent("proposal 6 N, prevote 6 N");
}

TEST(the_last_view_never_ends)
{
	prevotes("12", INT32_MAX, NIL);
	prevotes("12", INT32_MAX, NIL); /* The first of them came too early to be kept. */
	pass(30000);
	end_view_in_nil();
	pass(100000);
	assert_sent("prevote 2147483647 nil, precommit 2147483647 nil");
	assert_true(now().running);
	assert_int_equal(now().view, INT32_MAX);
	restart();
	assert_sent("again prevote 2147483647 nil, again precommit 2147483647 nil");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENGINE_TEST(a_height_is_decided_by_a_proposal_and_two_quorums),
		ENGINE_TEST(a_certificate_holds_every_precommit_for_the_block_and_no_other),
		ENGINE_TEST(precommits_of_an_earlier_view_still_decide),
		ENGINE_TEST(a_block_against_our_policy_gets_no_vote_but_can_be_decided),
		ENGINE_TEST(
			an_unfit_block_is_neither_locked_nor_precommitted_whatever_the_others_prevote),
		ENGINE_TEST(a_block_that_may_not_be_committed_is_tried_once_in_each_view),
		ENGINE_TEST(a_block_that_may_not_be_committed_does_not_hide_a_later_one),
		ENGINE_TEST(a_block_that_was_unfit_is_judged_anew_in_the_next_view),
		ENGINE_TEST(a_block_that_was_fit_stays_fit_for_the_height_and_vouches_for_no_other),
		ENGINE_TEST(the_ledger_is_asked_with_the_wall_clock_of_the_event),
		ENGINE_TEST(a_locked_node_prevotes_nil_for_a_new_block),
		ENGINE_TEST(a_quorum_of_nil_does_not_release_a_lock),
		ENGINE_TEST(a_proof_older_than_the_lock_does_not_release_it),
		ENGINE_TEST(a_proof_as_new_as_the_lock_releases_it),
		ENGINE_TEST(the_locked_block_gets_a_prevote_even_with_an_older_proof),
		ENGINE_TEST(a_quorum_of_prevotes_in_a_later_view_moves_the_lock),
		ENGINE_TEST(
			a_quorum_that_comes_after_our_precommit_makes_no_lock_and_no_second_precommit),
		ENGINE_TEST(nothing_is_locked_before_our_own_prevote),
		ENGINE_TEST(a_quorum_of_prevotes_waits_for_its_block),
		ENGINE_TEST(a_proof_needs_a_quorum_of_distinct_validators_with_good_signatures),
		ENGINE_TEST(
			bad_entries_of_a_proof_are_skipped_but_it_has_no_more_entries_than_validators),
		ENGINE_TEST(a_proof_costs_its_signatures_once_and_only_up_to_a_quorum),
		ENGINE_TEST(prevotes_that_we_hold_stand_in_for_a_proof),
		ENGINE_TEST(it_proposes_in_its_own_turn_only_and_prevotes_its_block),
		ENGINE_TEST(a_proposer_without_work_proposes_when_work_comes),
		ENGINE_TEST(a_proposer_whose_ledger_gives_no_block_proposes_nothing),
		ENGINE_TEST(a_block_that_does_not_decode_is_not_proposed),
		ENGINE_TEST(the_ledger_is_not_asked_for_work_that_we_could_not_propose),
		ENGINE_TEST(work_that_comes_after_our_prevote_is_not_proposed),
		ENGINE_TEST(the_valid_block_is_proposed_again_with_the_prevotes_for_it),
		ENGINE_TEST(a_sole_validator_decides_in_one_event),
		ENGINE_TEST(an_observer_follows_the_rules_and_sends_only_the_decision),
		ENGINE_TEST(a_node_that_has_stopped_signing_sends_nothing_of_its_own),
		ENGINE_TEST(with_no_proposal_it_prevotes_nil_after_three_seconds),
		ENGINE_TEST(without_a_quorum_of_ballots_it_stays_in_its_step),
		ENGINE_TEST(prevotes_that_disagree_get_one_second_which_more_of_them_do_not_extend),
		ENGINE_TEST(the_timer_of_the_prevotes_starts_with_our_own_prevote),
		ENGINE_TEST(a_timer_of_a_step_that_is_over_does_nothing),
		ENGINE_TEST(a_quorum_of_precommits_ends_the_view_after_a_second_in_any_step),
		ENGINE_TEST(timers_that_end_together_run_in_the_order_of_the_steps),
		ENGINE_TEST(it_skips_to_the_highest_view_that_more_than_a_third_have_reached),
		ENGINE_TEST(if_no_quorum_follows_it_casts_the_ballots_that_the_view_before_lacks),
		ENGINE_TEST(a_view_that_it_never_saw_gets_both_ballots_late),
		ENGINE_TEST(if_a_quorum_follows_it_casts_no_late_ballot),
		ENGINE_TEST(at_rest_it_casts_no_late_ballot),
		ENGINE_TEST(after_a_rest_it_skips_past_all_views_in_between),
		ENGINE_TEST(the_last_view_never_ends),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
