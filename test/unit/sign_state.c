/* The bytes of a sign state, and states with a right checksum that no honest validator wrote. */
#include "consensus/sign_state.h"

#include "unit/engine.h"

/* Places in the file of a state that holds no block and no message. */
enum { VERSION_AT = 4, LENGTH_AT = 9, PAYLOAD_AT = 13, RUNNING_AT = 21, LOCKED_AT = 31 };
enum { PROPOSALS_AT = 41, BALLOTS_AT = 45 };

static struct lg_message messages[3];
static struct lg_error error;

/* Validator 0 has locked block A in view 0, where another proposed it. */
static struct lg_sign_state locked(void)
{
	messages[0] = ballot(0, LG_PREVOTE, 0, A);
	messages[1] = ballot(0, LG_PRECOMMIT, 0, A);
	return (struct lg_sign_state){ .validator_count = 4,
				       .height = HEIGHT,
				       .running = true,
				       .step = LG_STEP_PRECOMMIT,
				       .next_view = 1,
				       .locked = { 0, *A },
				       .valid = { 0, *A },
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
		lg_sign_state_check(&read, &holder->key, rig.validators, &rig.verifier, &error);

	lg_sign_state_free(&read);
	lg_buf_free(&bytes);
	return is_good;
}

static void assert_refused(struct lg_sign_state state, const char *cause)
{
	assert_false(loads(state, &rig.signers[0]));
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
	assert_true(loads(locked(), &rig.signers[0]));
	assert_false(loads(locked(), &rig.signers[1]));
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
	ASSERT_REFUSED_AFTER(state.locked.block.header.height--, "locked or valid block");
	ASSERT_REFUSED_AFTER(state.valid.view = 1, "locked or valid block");
}

TEST(its_messages_must_each_have_a_slot_of_their_own_that_it_has_reached)
{
	ASSERT_REFUSED_AFTER(messages[1] = ballot(0, LG_PREVOTE, 0, NIL), "repeated");
	ASSERT_REFUSED_AFTER(messages[0] = ballot(0, LG_PREVOTE, 1, NIL), "out of place");
	ASSERT_REFUSED_AFTER(messages[0] = ballot(0, LG_PREVOTE, 0, NIL);
			     messages[0].ballot.height--, "out of place");
	ASSERT_REFUSED_AFTER(state.next_view = 0, "rules out");
}

TEST(a_precommit_needs_the_lock_that_it_made)
{
	ASSERT_REFUSED_AFTER(state.locked.view = -1, "rules out");
	ASSERT_REFUSED_AFTER(messages[1] = ballot(0, LG_PRECOMMIT, 0, B), "rules out");
}

TEST(a_proposal_must_have_been_its_turn)
{
	struct lg_sign_state state = locked();

	messages[0] = proposal(A);
	state.message_count = 1;
	assert_true(loads(state, &rig.signers[1]));
	lg_proposal_sign(&messages[0].proposal, &rig.verifier.chain_id, &rig.signers[0]);
	assert_refused(state, "may not sign");
}

TEST(a_proposal_must_be_the_only_one_of_its_view_with_a_proof_that_fits_the_validators)
{
	struct lg_sign_state state = locked();

	state.view = 7;
	state.next_view = 8;
	state.message_count = 3;
	messages[0] = proposal_again(3, A, 0, "0123");
	messages[1] = proposal_again(7, A, 0, "012");
	messages[2] = ballot(0, LG_PREVOTE, 3, A);
	assert_true(loads(state, rig.signer));
	messages[1] = proposal(block('C', 3));
	assert_refused(state, "repeated");
	messages[1] = proposal_again(7, A, 0, "01233");
	assert_refused(state, "out of place");
}

TEST(a_later_lock_accounts_for_a_precommit_and_an_earlier_one_does_not)
{
	struct lg_sign_state state = locked();

	state.view = 1;
	state.next_view = 2;
	state.locked = (struct lg_marked_block){ 1, *B };
	messages[0] = ballot(0, LG_PRECOMMIT, 1, B);
	assert_true(loads(state, rig.signer));
	state.locked.view = 0;
	state.message_count = 1;
	assert_refused(state, "rules out");
}

TEST(a_state_does_not_account_for_a_message_above_its_view)
{
	struct lg_sign_state state = locked();
	struct lg_message later = ballot(0, LG_PREVOTE, 1, NIL);

	state.next_view = 5;
	assert_false(lg_sign_state_explains(&state, &later));
}

static struct lg_sign_state idle(void)
{
	return (struct lg_sign_state){ 4, HEIGHT, .locked.view = LG_NO_VIEW,
				       .valid.view = LG_NO_VIEW };
}

static struct lg_buf *file_of(struct lg_sign_state state)
{
	struct lg_buf *file = new_storage();

	lg_put_sign_state(file, &state);
	return file;
}

/* Puts `bytes` in place of `len` bytes of the file, and mends its length and checksum. */
static struct lg_buf *spliced(const struct lg_buf *file, size_t at, size_t len,
			      struct lg_span bytes)
{
	struct lg_buf *out = new_storage();

	lg_put(out, file->p, at);
	lg_put_span(out, bytes);
	lg_put(out, file->p + at + len, file->len - sizeof(struct lg_hash) - at - len);
	lg_store_be(out->p + LENGTH_AT, 4, out->len - PAYLOAD_AT);

	struct lg_hash checksum = lg_hash_of(lg_buf_span(out));

	lg_put_span(out, LG_SPAN_OF(checksum));
	return out;
}

#define BYTES(text) ((struct lg_span){ (const uint8_t *)(text), sizeof(text) - 1 })

static void assert_damaged(const struct lg_buf *file, const char *cause)
{
	struct lg_sign_state state;

	assert_false(lg_sign_state_decode(lg_buf_span(file), &state, &error));
	if (strstr(error.text, cause) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", error.text, cause);
}

TEST(whether_it_was_running_and_the_ends_of_each_range_are_read_back)
{
	struct lg_sign_state state = idle(), read;

	for (int running = 0; running < 2; running++) {
		state.running = running;
		state.height = running ? INT64_MAX : 0;
		state.validator_count = running ? LG_MAX_VALIDATORS : 1;
		assert_true(lg_sign_state_decode(lg_buf_span(file_of(state)), &read, &error));
		assert_int_equal(read.running, running);
		assert_int_equal(read.height, state.height);
		lg_sign_state_free(&read);
	}
}

TEST(another_kind_of_file_or_another_version_is_refused_by_name)
{
	assert_damaged(spliced(file_of(idle()), 0, 4, BYTES("UGSX")), "does not start with UGSS");
	assert_damaged(spliced(file_of(idle()), VERSION_AT, 1, BYTES("\3")), "version 3, not 2");
}

TEST(a_file_has_exactly_the_size_that_it_states_and_its_fields_fill_it)
{
	struct lg_buf *file = file_of(idle());

	assert_damaged(spliced(file, BALLOTS_AT, 4, BYTES("\0\0\0\0\0")), "do not fill it");
	assert_damaged(spliced(file, BALLOTS_AT, 4, BYTES("")), "do not fill it");
	lg_put_u8(file, 0);
	assert_damaged(file, "not the one that it states");
	file->len = PAYLOAD_AT + sizeof(struct lg_hash);
	file->p[LENGTH_AT] = 1;
	assert_damaged(file, "not the one that it states");
}

TEST(flags_are_0_or_1_and_a_view_is_minus_1_only_without_a_block)
{
	struct lg_buf *file = file_of(idle()), *with_lock = file_of(locked());
	size_t locked_view_at = LOCKED_AT + 1 + 4 + A->bytes.len;

	assert_damaged(spliced(file, RUNNING_AT, 1, BYTES("\2")), "out of range");
	assert_damaged(spliced(file, LOCKED_AT, 1, BYTES("\2")), "locked or valid block");
	assert_damaged(spliced(file, LOCKED_AT + 1, 4, BYTES("\0\0\0\0")), "locked or valid block");
	assert_damaged(spliced(with_lock, locked_view_at, 4, BYTES("\xff\xff\xff\xff")),
		       "locked or valid block");
	ASSERT_REFUSED_AFTER(state.next_view = -1, "out of range");
}

TEST(a_malformed_block_or_message_is_refused)
{
	ASSERT_REFUSED_AFTER(state.locked.block.tx_count = 1, "locked or valid block");
	ASSERT_REFUSED_AFTER(messages[0].ballot.view = -1, "malformed");
}

TEST(a_ballot_may_not_stand_among_the_proposals)
{
	struct lg_message prevote = ballot(0, LG_PREVOTE, 0, NIL);
	struct lg_buf *list = new_storage();

	lg_put_u32(list, 1);
	lg_put_message(list, &prevote);
	assert_damaged(spliced(file_of(idle()), PROPOSALS_AT, 4, lg_buf_span(list)),
		       "out of place");
}

TEST(a_count_of_messages_beyond_the_file_takes_no_memory)
{
	assert_damaged(spliced(file_of(idle()), BALLOTS_AT, 4, BYTES("\xff\xff\xff\xff")),
		       "malformed");
}

TEST(the_size_limit_is_upstreams)
{
	static const uint64_t turns[][2] = { { 1, 4097 }, { 4, 1025 }, { 17, 241 }, { 1000, 5 } };
	uint64_t block = LG_BLOCK_MAX_SIZE;

	for (size_t i = 0; i < LG_COUNT(turns); i++)
		assert_int_equal(lg_sign_state_max_size(turns[i][0]),
				 113 + 2 * (block + 4) +
					 turns[i][1] * (119 + block + 173 * turns[i][0]) +
					 (uint64_t)8194 * 174);
}

TEST(a_file_above_the_size_limit_is_not_read)
{
	struct lg_sign_state state = idle();

	state.validator_count = LG_MAX_VALIDATORS;

	struct lg_buf *file = file_of(state);
	size_t room = lg_sign_state_max_size(LG_MAX_VALIDATORS) - file->len;
	uint8_t *zeros = lg_alloc(room + 1, 1);

	assert_damaged(spliced(file, BALLOTS_AT, 0, (struct lg_span){ zeros, room }),
		       "do not fill it");
	assert_damaged(spliced(file, BALLOTS_AT, 0, (struct lg_span){ zeros, room + 1 }),
		       "its size or");
	free(zeros);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENGINE_TEST(a_state_loads_only_with_the_key_that_signed_it),
		ENGINE_TEST(its_numbers_must_be_in_range),
		ENGINE_TEST(its_blocks_must_be_of_its_height_and_of_no_later_view),
		ENGINE_TEST(its_messages_must_each_have_a_slot_of_their_own_that_it_has_reached),
		ENGINE_TEST(a_precommit_needs_the_lock_that_it_made),
		ENGINE_TEST(a_proposal_must_have_been_its_turn),
		ENGINE_TEST(
			a_proposal_must_be_the_only_one_of_its_view_with_a_proof_that_fits_the_validators),
		ENGINE_TEST(a_later_lock_accounts_for_a_precommit_and_an_earlier_one_does_not),
		ENGINE_TEST(a_state_does_not_account_for_a_message_above_its_view),
		ENGINE_TEST(whether_it_was_running_and_the_ends_of_each_range_are_read_back),
		ENGINE_TEST(another_kind_of_file_or_another_version_is_refused_by_name),
		ENGINE_TEST(a_file_has_exactly_the_size_that_it_states_and_its_fields_fill_it),
		ENGINE_TEST(flags_are_0_or_1_and_a_view_is_minus_1_only_without_a_block),
		ENGINE_TEST(a_malformed_block_or_message_is_refused),
		ENGINE_TEST(a_ballot_may_not_stand_among_the_proposals),
		ENGINE_TEST(a_count_of_messages_beyond_the_file_takes_no_memory),
		ENGINE_TEST(the_size_limit_is_upstreams),
		ENGINE_TEST(a_file_above_the_size_limit_is_not_read),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
