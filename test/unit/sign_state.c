/* Sign states whose checksum is right, but which no honest validator can have written. */
#include "consensus/sign_state.h"

#include "support/scene.h"
#include "wire/signing.h"

#define HEIGHT 2

static struct lg_message messages[2];
static struct lg_error error;

/* Validator 0 has locked the model's block in view 0, where another proposed it. */
static struct lg_sign_state locked(void)
{
	const struct lg_block *block = block_at(HEIGHT);

	messages[0] = ballot(0, LG_PREVOTE, HEIGHT, 0, block);
	messages[1] = ballot(0, LG_PRECOMMIT, HEIGHT, 0, block);
	return (struct lg_sign_state){ .validator_count = SCENE_VALIDATORS,
				       .height = HEIGHT,
				       .running = true,
				       .step = LG_STEP_PRECOMMIT,
				       .next_view = 1,
				       .locked = { 0, *block },
				       .valid = { 0, *block },
				       .messages = messages,
				       .message_count = 2 };
}

/* Whether it is taken back, once written, by the holder of that key. */
static bool loads(struct lg_sign_state written, const struct lg_signer *holder)
{
	struct lg_buf bytes = { 0 };
	struct lg_sign_state read;

	lg_put_sign_state(&bytes, &written);

	bool is_good =
		lg_sign_state_decode(lg_buf_span(&bytes), &read, &error) &&
		lg_sign_state_check(&read, &holder->key, lg_chain_tip(scene->model)->validators,
				    lg_chain_verifier(scene->model), &error);

	lg_sign_state_free(&read);
	lg_buf_free(&bytes);
	return is_good;
}

static void assert_refused(struct lg_sign_state state, const char *cause)
{
	assert_false(loads(state, &scene->validators[0]));
	assert_int_equal(error.code, LG_ECORRUPT);
	if (strstr(error.text, cause) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", error.text, cause);
}

/* Makes one change to a good state. */
#define ASSERT_REFUSED_AFTER(change, cause)                                                        \
	do {                                                                                       \
		struct lg_sign_state state = locked();                                             \
		change;                                                                            \
		assert_refused(state, cause);                                                      \
	} while (false)

TEST(a_state_loads_only_with_the_key_that_signed_it)
{
	assert_true(loads(locked(), &scene->validators[0]));
	assert_false(loads(locked(), &scene->validators[1]));
	assert_non_null(strstr(error.text, "another key"));
	ASSERT_REFUSED_AFTER(messages[1].ballot.signature.bytes[0] ^= 1, "another key");
}

TEST(its_numbers_must_be_in_range)
{
	ASSERT_REFUSED_AFTER(state.validator_count = 0, "number of validators");
	ASSERT_REFUSED_AFTER(state.validator_count = LG_MAX_VALIDATORS + 1, "number of validators");
	ASSERT_REFUSED_AFTER(state.height = -1, "height, view or step");
	ASSERT_REFUSED_AFTER(state.view = -1, "height, view or step");
	ASSERT_REFUSED_AFTER(state.step++, "height, view or step");
	ASSERT_REFUSED_AFTER(state.view = 2, "next view lies behind");
}

TEST(its_blocks_must_be_of_its_height_and_of_no_later_view)
{
	ASSERT_REFUSED_AFTER(state.locked.block = *block_at(HEIGHT - 1), "locked or valid block");
	ASSERT_REFUSED_AFTER(state.valid.view = 1, "locked or valid block");
}

TEST(its_messages_must_each_have_a_slot_of_their_own_that_it_has_reached)
{
	ASSERT_REFUSED_AFTER(messages[1] = ballot(0, LG_PREVOTE, HEIGHT, 0, NULL), "repeated");
	ASSERT_REFUSED_AFTER(messages[0] = ballot(0, LG_PREVOTE, HEIGHT, 1, NULL), "out of place");
	ASSERT_REFUSED_AFTER(messages[0] = ballot(0, LG_PREVOTE, 1, 0, NULL), "out of place");
	ASSERT_REFUSED_AFTER(state.next_view = 0, "rules out");
}

TEST(a_precommit_needs_the_lock_that_it_made)
{
	ASSERT_REFUSED_AFTER(state.locked.view = -1, "rules out");
	ASSERT_REFUSED_AFTER(messages[1] = ballot(0, LG_PRECOMMIT, HEIGHT, 0, block_at(1)),
			     "rules out");
}

TEST(a_proposal_must_have_been_its_turn)
{
	struct lg_sign_state state = locked();

	messages[0] = proposal(block_at(HEIGHT));
	state.message_count = 1;
	assert_true(loads(state, &scene->validators[1]));
	lg_proposal_sign(&messages[0].proposal, &scene->chain_id, &scene->validators[0]);
	assert_refused(state, "may not sign");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_state_loads_only_with_the_key_that_signed_it),
		SCENE_TEST(its_numbers_must_be_in_range),
		SCENE_TEST(its_blocks_must_be_of_its_height_and_of_no_later_view),
		SCENE_TEST(its_messages_must_each_have_a_slot_of_their_own_that_it_has_reached),
		SCENE_TEST(a_precommit_needs_the_lock_that_it_made),
		SCENE_TEST(a_proposal_must_have_been_its_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
