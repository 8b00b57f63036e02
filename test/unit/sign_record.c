/* The rule of ledger-signer, and its record on a disk that fails. */
#include "consensus/sign_record.h"

#include <sodium.h>

#include "sim/disk.h"
#include "store/directory.h"
#include "support/unit.h"
#include "wire/signing.h"

#define SIGNED (-1)
#define FAILED (-2)
#define NIL 0

static struct lg_sim_disk *disk;
static struct lg_signer signer;
static struct lg_sign_record_setup setup;
static struct lg_sign_record *record;
static struct lg_sign_refusal refusal;
static struct lg_error error;

static void reopen(void)
{
	lg_sign_record_close(record);
	record = lg_sign_record_open(&setup, &error);
	assert_non_null(record);
}

static int set_up(void **fixture)
{
	(void)fixture;
	disk = lg_sim_disk_new(1);
	lg_signer_from_seed(&signer, (uint8_t[32]){ 1 });
	setup = (struct lg_sign_record_setup){
		lg_sim_disk_table(disk), "vault/record", { { 7 } }, &signer
	};
	assert_true(setup.disk->make_directory(setup.disk, "vault", &error));
	assert_true(lg_sign_record_create(&setup, &error));
	reopen();
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	lg_sign_record_close(record);
	record = NULL;
	lg_sim_disk_free(disk);
	return 0;
}

/* SIGNED, FAILED or the reason of a refusal. */
static int ask(struct lg_sign_request request)
{
	struct lg_buf question = { 0 }, answer = { 0 };
	int result = FAILED;

	lg_put_sign_request(&question, &request);

	struct lg_frame frame = lg_frame_of(lg_buf_span(&question));

	if (lg_sign_record_answer(record, &frame, &answer, &error)) {
		frame = lg_frame_of(lg_buf_span(&answer));
		assert_true(frame.type == LG_FRAME_SIGNATURE ||
			    lg_sign_refusal_decode(frame.body, &refusal));
		result = frame.type == LG_FRAME_SIGNATURE ? SIGNED : (int)refusal.reason;
	} else {
		assert_int_equal(answer.len, 0);
	}
	lg_buf_free(&question);
	lg_buf_free(&answer);
	return result;
}

static int cast(enum lg_ballot_type type, int64_t height, int32_t view, uint8_t block,
		int32_t valid_view)
{
	return ask((struct lg_sign_request){
		.message = { LG_BALLOT,
			     .ballot = { type, height, view, .block_hash = { { block } } } },
		.valid_view = valid_view });
}

static int prevote(int64_t height, int32_t view, uint8_t block)
{
	return cast(LG_PREVOTE, height, view, block, -1);
}

static int precommit(int64_t height, int32_t view, uint8_t block)
{
	return cast(LG_PRECOMMIT, height, view, block, -1);
}

static int propose(int64_t height, int32_t view, uint8_t block, int32_t valid_view)
{
	struct lg_block made = { .header = { height, .time = block } };

	made.header.last_commit_hash = lg_certificate_hash(&made.last_commit);
	return ask((struct lg_sign_request){
		.message = { LG_PROPOSAL,
			     .proposal = { height, view, valid_view, .block = made } } });
}

TEST(a_slot_takes_one_message_which_is_repeated_in_the_last_two_views)
{
	assert_int_equal(propose(5, 1, 'A', -1), SIGNED);
	assert_int_equal(prevote(5, 1, 'A'), SIGNED);
	assert_int_equal(precommit(5, 1, NIL), SIGNED);
	for (int32_t view = 2; view <= 3; view++) {
		reopen();
		assert_int_equal(propose(5, 1, 'B', -1), LG_REFUSED_CONFLICT);
		assert_int_equal(propose(5, 1, 'A', 0), LG_REFUSED_CONFLICT);
		assert_int_equal(prevote(5, 1, NIL), LG_REFUSED_CONFLICT);
		assert_int_equal(precommit(5, 1, 'A'), LG_REFUSED_CONFLICT);
		assert_int_equal(propose(5, 1, 'A', -1), SIGNED);
		assert_int_equal(prevote(5, 1, 'A'), SIGNED);
		assert_int_equal(precommit(5, 1, NIL), SIGNED);
		assert_int_equal(prevote(5, view, 'B'), SIGNED);
	}
	assert_int_equal(prevote(5, 1, 'A'), LG_REFUSED_OLDER);
	assert_int_equal(prevote(5, 1, NIL), LG_REFUSED_OLDER);
}

TEST(a_slot_that_was_passed_over_takes_only_nil_and_an_older_height_nothing)
{
	assert_int_equal(precommit(5, 0, NIL), SIGNED);
	assert_int_equal(precommit(5, 4, NIL), SIGNED);
	assert_int_equal(propose(5, 4, 'A', -1), LG_REFUSED_OLDER);
	assert_int_equal(prevote(5, 4, 'A'), LG_REFUSED_OLDER);
	assert_int_equal(precommit(5, 3, 'A'), LG_REFUSED_OLDER);
	assert_int_equal(precommit(5, 2, NIL), LG_REFUSED_OLDER);
	assert_int_equal(precommit(4, 9, NIL), LG_REFUSED_OLDER);
	assert_int_equal(prevote(5, 3, NIL), SIGNED);
	assert_int_equal(prevote(5, 4, NIL), SIGNED);
	assert_int_equal(precommit(5, 4, 'A'), LG_REFUSED_CONFLICT);
	assert_int_equal(prevote(6, 0, 'A'), SIGNED);
	assert_int_equal(precommit(5, 4, NIL), LG_REFUSED_OLDER);
}

TEST(a_precommit_locks_the_prevotes_of_its_height)
{
	assert_int_equal(precommit(5, 1, 'A'), SIGNED);
	assert_int_equal(precommit(5, 2, NIL), SIGNED);
	assert_int_equal(prevote(5, 3, NIL), SIGNED);
	assert_int_equal(prevote(5, 4, 'A'), SIGNED);
	reopen();
	assert_int_equal(prevote(5, 9, 'B'), LG_REFUSED_LOCKED);
	assert_int_equal(cast(LG_PREVOTE, 5, 9, 'B', 0), LG_REFUSED_LOCKED);
	assert_int_equal(cast(LG_PREVOTE, 5, 9, 'B', 9), LG_REFUSED_NO_REQUEST);
	assert_int_equal(cast(LG_PREVOTE, 5, 9, 'B', 1), SIGNED);
	assert_int_equal(precommit(5, 9, 'B'), SIGNED);
	assert_int_equal(cast(LG_PREVOTE, 5, 10, 'A', 8), LG_REFUSED_LOCKED);
	assert_int_equal(prevote(6, 0, 'C'), SIGNED);
}

TEST(a_refusal_brings_the_ballots_of_the_last_two_views)
{
	for (int32_t view = 0; view <= 2; view++) {
		assert_int_equal(prevote(5, view, 'A'), SIGNED);
		assert_int_equal(precommit(5, view, NIL), SIGNED);
	}
	assert_int_equal(prevote(1, 0, 'A'), LG_REFUSED_OLDER);
	assert_int_equal(refusal.height, 5);
	assert_int_equal(refusal.view, 2);
	assert_int_equal(refusal.ballot_count, 4);
	for (size_t i = 0; i < 4; i++) {
		const struct lg_ballot *held = &refusal.ballots[i].ballot;
		struct lg_signed item = lg_ballot_signed(held, &setup.chain_id);

		assert_true(lg_verify(&item));
		assert_int_equal(held->view, 1 + i / 2);
		assert_int_equal(held->block_hash.bytes[0], held->type == LG_PREVOTE ? 'A' : NIL);
	}
}

/* A signer dies in each call in turn. The next one repeats the request, and then loses power. */
TEST(what_has_been_answered_outlasts_any_power_cut)
{
	int64_t height = 0;

	for (uint64_t calls = 0; calls < 8; calls++) {
		for (enum lg_power_cut cut = LG_CUT_LOSE; cut <= LG_CUT_SCATTER; cut++) {
			lg_sim_disk_die(disk, LG_CALL_ANY, calls);
			if (prevote(++height, 0, 'A') == FAILED) {
				lg_sim_disk_mend(disk);
				reopen();
				assert_int_equal(prevote(height, 0, 'A'), SIGNED);
			}
			lg_sim_disk_power_cut(disk, cut);
			reopen();
			assert_int_equal(prevote(height, 0, 'B'), LG_REFUSED_CONFLICT);
		}
	}
}

TEST(a_record_with_any_byte_changed_does_not_open)
{
	struct lg_directory vault = { setup.disk, .path = "vault" };
	struct lg_buf bytes = { 0 };

	lg_sign_record_close(record);
	record = NULL;
	assert_true(lg_directory_load(&vault, "record", LG_KIB, &bytes, &error));
	for (size_t i = 0; i < bytes.len; i++) {
		bytes.p[i] ^= 2;
		assert_true(lg_directory_save(&vault, "record", lg_buf_span(&bytes), &error));
		assert_null(lg_sign_record_open(&setup, &error));
		assert_int_equal(error.code, LG_ECORRUPT);
		bytes.p[i] ^= 2;
	}
	lg_buf_free(&bytes);
}

#define RECORD_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORD_TEST(a_slot_takes_one_message_which_is_repeated_in_the_last_two_views),
		RECORD_TEST(a_slot_that_was_passed_over_takes_only_nil_and_an_older_height_nothing),
		RECORD_TEST(a_precommit_locks_the_prevotes_of_its_height),
		RECORD_TEST(a_refusal_brings_the_ballots_of_the_last_two_views),
		RECORD_TEST(what_has_been_answered_outlasts_any_power_cut),
		RECORD_TEST(a_record_with_any_byte_changed_does_not_open),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
