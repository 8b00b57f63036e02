/* An engine whose key is with a signer. The test plays the signer. */
#include "unit/engine.h"

static void new_remote_engine(void)
{
	struct lg_engine_setup setup = {
		&rig.host,	&rig.outbox, &rig.verifier,
		rig.validators, HEIGHT,	     .remote_key = &rig.signer->key
	};

	lg_engine_free(engine);
	engine = lg_engine_new(&setup, rig.now.ms);
	forget_sent();
}

static void restart_remote(void)
{
	struct lg_sign_state state = saved();

	new_remote_engine();
	lg_engine_restore(engine, &state, rig.now);
	after_event();
	forget_sent();
	lg_sign_state_free(&state);
}

static struct lg_sign_request assert_request(const char *expected)
{
	struct lg_sign_request request = { 0 };
	struct lg_buf *text = new_storage();

	if (lg_engine_request(engine, &request))
		describe(text, "", &request.message);
	assert_string_equal(lg_buf_text(text), expected);
	return request;
}

static void answer(struct lg_signer_answer given)
{
	lg_engine_answer(engine, &given, rig.now);
	after_event();
}

static void deliver(struct lg_message message)
{
	answer((struct lg_signer_answer){
		HEIGHT, lg_message_view(&message), { message }, .count = 1 });
}

/* Signs the next request, which must be this one and must then be sent. */
static void grant(const char *expected)
{
	struct lg_message message = assert_request(expected).message;

	if (message.kind == LG_BALLOT)
		lg_ballot_sign(&message.ballot, &rig.verifier.chain_id, rig.signer);
	else
		message = signed_by(0, message);
	deliver(message);
	assert_non_null(strstr(lg_buf_text(&rig.sent), expected));
	forget_sent();
}

static void reach_our_turn(void)
{
	new_remote_engine();
	ledger.has_work = true;
	prevotes("12", 3, NIL);
}

TEST(it_goes_on_while_the_signer_is_silent_and_asks_in_order)
{
	new_remote_engine();
	assert_request("");
	hear(proposal(A));
	prevotes("123", 0, A);
	assert_int_equal(now().locked_view, 0);
	end_view_in_nil();
	hear(proposal_again(1, A, 0, "123"));
	assert_sent("");
	assert_int_equal(assert_request("prevote 0 A").valid_view, LG_NO_VIEW);
	grant("prevote 0 A");
	grant("precommit 0 A");
	assert_int_equal(assert_request("prevote 1 A").valid_view, 0);
	grant("prevote 1 A");
	assert_request("");
}

TEST(the_others_decide_without_the_signer)
{
	new_remote_engine();
	hear(proposal(A));
	precommits("123", 0, A);
	assert_sent("decision 0 A");
}

TEST(a_sole_validator_decides_with_three_answers)
{
	use_validators(1);
	new_remote_engine();
	wake_with_work();
	grant("proposal 0 N");
	grant("prevote 0 N");
	grant("precommit 0 N");
	assert_non_null(lg_engine_decision(engine));
}

TEST(a_proposal_is_built_once_and_is_of_no_use_after_its_step)
{
	reach_our_turn();
	ledger.clock = 0;
	work();
	assert_int_equal(ledger.clock, 0);
	assert_request("proposal 3 N");
	pass(lg_timeout_ms(LG_STEP_PROPOSE, 3));
	assert_int_equal(assert_request("prevote 3 nil").valid_view, LG_NO_VIEW);

	reach_our_turn();
	prevotes("12", 4, NIL);
	assert_request("");
}

TEST(a_ledger_that_gives_no_block_leads_to_no_request)
{
	ledger.builds_nothing = true;
	reach_our_turn();
	assert_request("");
}

TEST(a_state_that_lacks_its_prevote_asks_for_it_only_with_a_signer)
{
	reach_our_turn();
	grant("proposal 3 N");
	restart();
	assert_request("");
	restart_remote();
	grant("prevote 3 nil");
}

TEST(a_proposal_that_an_earlier_engine_asked_for_takes_the_place_of_ours)
{
	reach_our_turn();
	deliver(proposal_again(3, A, 1, ""));
	assert_sent("proposal 3 A");
	assert_request("");
}

TEST(after_a_restart_it_asks_for_the_ballots_of_the_steps_that_it_has_passed)
{
	new_remote_engine();
	hear(proposal(A));
	prevotes("123", 0, A);
	restart_remote();
	grant("prevote 0 nil");
	grant("precommit 0 A");

	end_view_in_nil();
	deliver(ballot(0, LG_PREVOTE, 0, NIL));
	assert_sent("");
	prevotes("123", 1, NIL);
	pass(lg_timeout_ms(LG_STEP_PROPOSE, 1));
	grant("prevote 1 nil");
	restart_remote();
	grant("precommit 1 nil");
}

TEST(after_a_restart_it_asks_for_no_ballot_of_a_later_step)
{
	new_remote_engine();
	hear(proposal(A));
	grant("prevote 0 A");
	restart_remote();
	assert_request("");

	reach_our_turn();
	deliver(proposal_again(3, A, 1, ""));
	restart_remote();
	assert_request("");
}

TEST(a_refusal_brings_a_forgetful_engine_to_the_view_and_ballots_of_the_signer)
{
	new_remote_engine();
	hear(proposal(A));

	struct lg_message refused = assert_request("prevote 0 A").message;

	rig.now.ms += 7;
	answer((struct lg_signer_answer){
		HEIGHT,
		5,
		{ ballot(0, LG_PRECOMMIT, 4, NIL), ballot(0, LG_PREVOTE, 5, B) },
		2,
		&refused });
	assert_int_equal(now().view, 5);
	assert_int_equal(now().view_since_ms, rig.now.ms);
	assert_sent("precommit 4 nil, prevote 5 B");
	answer((struct lg_signer_answer){ HEIGHT, .view = 6 });
	assert_int_equal(now().view, 6);
}

TEST(a_prevote_that_is_refused_becomes_one_for_nil)
{
	reach_our_turn();

	struct lg_message refused = assert_request("proposal 3 N").message;

	answer((struct lg_signer_answer){ HEIGHT, 3, .refused = &refused });
	grant("proposal 3 N");
	refused = assert_request("prevote 3 N").message;
	answer((struct lg_signer_answer){ HEIGHT, 3, .refused = &refused });
	grant("prevote 3 nil");
}

TEST(a_late_nil_does_not_replace_a_ballot_that_is_still_wanted)
{
	new_remote_engine();
	hear(proposal(A));
	prevotes("12", 1, NIL);
	pass(lg_timeout_ms(LG_STEP_PROPOSE, 1));
	tick();
	grant("prevote 0 A");
	grant("precommit 0 nil");
	grant("prevote 1 nil");
}

TEST(answers_count_only_for_this_height_and_while_it_signs)
{
	new_remote_engine();
	hear(proposal(A));
	answer((struct lg_signer_answer){ HEIGHT - 1, .view = 5 });
	answer((struct lg_signer_answer){ HEIGHT + 1, .view = 5 });
	lg_engine_stop_signing(engine);
	assert_request("");
	deliver(ballot(0, LG_PREVOTE, 5, A));
	assert_int_equal(now().view, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENGINE_TEST(a_ledger_that_gives_no_block_leads_to_no_request),
		ENGINE_TEST(a_state_that_lacks_its_prevote_asks_for_it_only_with_a_signer),
		ENGINE_TEST(it_goes_on_while_the_signer_is_silent_and_asks_in_order),
		ENGINE_TEST(the_others_decide_without_the_signer),
		ENGINE_TEST(a_sole_validator_decides_with_three_answers),
		ENGINE_TEST(a_proposal_is_built_once_and_is_of_no_use_after_its_step),
		ENGINE_TEST(a_proposal_that_an_earlier_engine_asked_for_takes_the_place_of_ours),
		ENGINE_TEST(
			after_a_restart_it_asks_for_the_ballots_of_the_steps_that_it_has_passed),
		ENGINE_TEST(after_a_restart_it_asks_for_no_ballot_of_a_later_step),
		ENGINE_TEST(
			a_refusal_brings_a_forgetful_engine_to_the_view_and_ballots_of_the_signer),
		ENGINE_TEST(a_prevote_that_is_refused_becomes_one_for_nil),
		ENGINE_TEST(a_late_nil_does_not_replace_a_ballot_that_is_still_wanted),
		ENGINE_TEST(answers_count_only_for_this_height_and_while_it_signs),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
