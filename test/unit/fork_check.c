/* What the fork check makes of the blocks that peers show, and what promotion tells the operator.
 */
#include "driver/fork_check.h"

#include "driver/promotion.h"
#include "support/rig.h"
#include "wire/signing.h"

static struct lg_trusted trusted;
static struct lg_fork_check check;
static struct lg_peer_id sender; /* of blocks */
static struct lg_buf storage;

static void start_check(void)
{
	lg_evidence_close(check.evidence);
	lg_fork_check_free(&check);
	check = lg_fork_check_of(rig.ledger, &trusted,
				 lg_evidence_open(rig.directory, NULL, &rig.error),
				 &scene->node.log);
}

static void hold_blocks(int64_t height)
{
	rig_start(NULL);
	while (rig.tip->height < height)
		rig_hear(decision(block_at(rig.tip->height + 1)));
	start_check();
}

static int close_check(void **fixture)
{
	lg_evidence_close(check.evidence);
	check.evidence = NULL;
	lg_fork_check_free(&check);
	trusted = (struct lg_trusted){ 0 };
	lg_buf_free(&storage);
	return rig_close(fixture);
}

#define CHECK_TEST(name) cmocka_unit_test_setup_teardown(name, scene_open, close_check)

static enum lg_fork_finding on_hash(int64_t height, const struct lg_hash *hash)
{
	return lg_fork_check_hash(&check, height, hash, NULL, rig.now.ms, &rig.error);
}

static enum lg_fork_finding on_block(struct lg_block block)
{
	rig.error = (struct lg_error){ 0 };
	return lg_fork_check_block(&check, &block, &sender, rig.now.ms, &rig.error);
}

TEST(a_hash_is_compared_with_the_block_held_at_its_height)
{
	hold_blocks(3);
	for (int64_t height = 0; height <= 3; height++) {
		const struct lg_hash *held =
			height == 0 ? &scene->chain_id : &block_at(height)->hash;

		assert_int_equal(on_hash(height, held), LG_FOUND_HELD);
		assert_int_equal(on_hash(height, &block_at(4)->hash), LG_FOUND_CONFLICT);
	}
	assert_int_equal(on_hash(4, &scene->chain_id), LG_FOUND_NEW);
	assert_int_equal(on_block(*block_at(2)), LG_FOUND_HELD);
	assert_int_equal(on_block(*block_at(5)), LG_FOUND_NEW);
}

TEST(peers_can_make_it_read_only_so_many_old_blocks_but_recent_ones_are_free)
{
	hold_blocks(3);
	assert_int_equal(lg_fork_check_committed(&check, block_at(2), &rig.error), LG_FOUND_HELD);
	for (size_t lookups = 0; lookups < 100; lookups++)
		assert_int_equal(on_hash(1, &scene->chain_id), LG_FOUND_CONFLICT);
	assert_int_equal(on_hash(1, &scene->chain_id), LG_FOUND_HELD);
	assert_int_equal(on_hash(2, &scene->chain_id), LG_FOUND_CONFLICT);
	assert_int_equal(on_hash(2, &block_at(2)->hash), LG_FOUND_HELD);
	assert_int_equal(on_hash(3, &scene->chain_id), LG_FOUND_CONFLICT);
}

TEST(when_those_are_used_up_each_site_can_have_a_few_blocks_compared)
{
	struct lg_block rival = fork_at(1, false, &storage);

	hold_blocks(3);
	for (size_t lookups = 0; lookups < 100; lookups++)
		assert_int_equal(on_block(rival), LG_FOUND_FORK);
	for (uint8_t site = 1; site <= 2; site++) {
		for (uint8_t host = 0; host <= 4; host++) {
			sender.masked =
				(struct lg_endpoint){ .ip = { 0x20, [5] = site, [7] = host } };
			assert_int_equal(on_block(rival), host < 4 ? LG_FOUND_FORK : LG_FOUND_HELD);
		}
	}
}

TEST(a_block_that_cannot_be_read_is_no_conflict)
{
	hold_blocks(3);
	trusted = (struct lg_trusted){ 1, block_at(1)->hash };
	rig_empty_log();
	assert_int_equal(on_hash(1, &scene->chain_id), LG_FOUND_UNREADABLE);
	assert_int_equal(lg_fork_check_start(&check, &rig.error), LG_FOUND_UNREADABLE);
}

TEST(the_trusted_block_is_checked_at_the_start_if_it_is_held)
{
	hold_blocks(2);
	for (int64_t height = 1; height <= 3; height++) {
		trusted = (struct lg_trusted){ height, block_at(height)->hash };
		assert_int_equal(lg_fork_check_start(&check, &rig.error), LG_FOUND_HELD);
		trusted.hash = scene->chain_id;
		assert_int_equal(lg_fork_check_start(&check, &rig.error),
				 height <= 2 ? LG_FOUND_FORK : LG_FOUND_HELD);
	}
}

TEST(no_block_without_a_certificate_halts)
{
	hold_blocks(2);
	trusted = (struct lg_trusted){ 3, scene->chain_id };
	for (int64_t height = 2; height <= 3; height++) {
		struct lg_block block = fork_at(height, true, &storage);

		block.certificate.count = 2;
		assert_int_equal(on_block(block), height == 2 ? LG_FOUND_CONFLICT : LG_FOUND_NEW);
	}
}

/* A sole founder elects two more. Its own key is then a third of the validators, and no more. */
static void outgrow_the_founder(void)
{
	/* The rivals are made from this block, while the model can still build one. */
	block_at(1);
	rig_found(1);
	rig_start(NULL);
	for (size_t elected = 1; elected <= 2; elected++) {
		struct lg_tx tx = { LG_TX_VOTE,
				    .vote = { .candidate = scene->validators[elected].key,
					      .action = LG_VOTE_ADD } };

		lg_vote_sign(&tx.vote, &scene->chain_id, &scene->validators[0]);
		rig_submit(tx);
	}
	rig_extend(1);
	rig_pass((uint64_t)scene->genesis.round_ms);
	rig_extend(1);
	assert_int_equal(rig.tip->validators->count, 3);
	start_check();
}

static enum lg_fork_finding on_rival_of_founder(int64_t time)
{
	struct lg_block block = *block_at(1);
	struct lg_buf bytes = { 0 };

	block.header.time += time;
	lg_put_block(&bytes, &block);
	assert_int_equal(lg_block_decode(lg_buf_span(&bytes), &block), LG_VALID);

	struct lg_ballot precommit = ballot(0, LG_PRECOMMIT, 1, 0, &block).ballot;
	struct lg_endorsement entry = { precommit.validator, precommit.signature };

	block.certificate = (struct lg_certificate){ 0, 1, &entry };

	enum lg_fork_finding finding = on_block(block);

	lg_buf_free(&bytes);
	return finding;
}

static size_t rivals_kept(void)
{
	size_t count;

	lg_evidence_rivals(check.evidence, &count);
	return count;
}

TEST(the_first_rivals_of_a_past_set_are_kept_and_logged_once_and_halt_nothing)
{
	outgrow_the_founder();
	assert_int_equal(on_rival_of_founder(0), LG_FOUND_HELD);
	assert_true(logged("rivals ours of height 1"));
	assert_false(logged("could not be stored"));
	start_check();
	scene->log.len = 0;
	assert_int_equal(on_rival_of_founder(0), LG_FOUND_HELD);
	assert_false(logged("rivals ours"));
	assert_int_equal(rivals_kept(), 1);
	for (int64_t time = 1; time <= LG_EVIDENCE_MAX_RIVALS; time++)
		assert_int_equal(on_rival_of_founder(time), LG_FOUND_HELD);
	start_check();
	assert_int_equal(rivals_kept(), LG_EVIDENCE_MAX_RIVALS);
}

TEST(a_rival_that_cannot_be_stored_is_reported)
{
	outgrow_the_founder();
	lg_sim_disk_fail(scene->node.disk, LG_CALL_WRITE, 0);
	assert_int_equal(on_rival_of_founder(0), LG_FOUND_HELD);
	assert_true(logged("could not be stored"));
}

/* Promotion */

#define GRACE_END_MS 5000

static struct lg_promotion promotion_of(const struct lg_signer *signer)
{
	rig_start(signer);
	return (struct lg_promotion){ rig.guard, signer != NULL ? &signer->key : NULL, rig.tip,
				      &scene->node.log, .not_before_ms = GRACE_END_MS };
}

static bool says(struct lg_promotion *promotion, bool signs, bool is_syncing, const char *text)
{
	scene->log.len = 0;
	lg_promotion_log_changes(promotion, signs, is_syncing);
	return text == NULL ? scene->log.len == 0 : logged(text);
}

TEST(promotion_is_due_when_the_grace_ends_and_happens_once)
{
	struct lg_promotion promotion = promotion_of(&scene->validators[2]);

	assert_int_equal(lg_promotion_deadline(&promotion, GRACE_END_MS - 1), GRACE_END_MS);
	assert_int_equal(lg_promotion_deadline(&promotion, GRACE_END_MS), LG_NEVER);
	assert_int_equal(lg_promotion_role(&promotion, GRACE_END_MS - 1), LG_ROLE_IN_GRACE);
	assert_int_equal(lg_promotion_role(&promotion, GRACE_END_MS), LG_ROLE_CATCHING_UP);
	assert_false(lg_promotion_try(&promotion, false, GRACE_END_MS - 1));
	assert_true(lg_promotion_try(&promotion, false, GRACE_END_MS));
	assert_false(lg_promotion_try(&promotion, false, GRACE_END_MS));
	assert_true(says(&promotion, true, false, "voting from height 1"));
	assert_false(logged("sitting out"));
	assert_true(says(&promotion, true, false, NULL));
	assert_true(says(&promotion, false, false, NULL));
}

TEST(a_promotion_that_fails_is_not_tried_again_for_a_second)
{
	struct lg_promotion promotion = promotion_of(&scene->validators[2]);
	struct lg_file *lock = lg_directory_take_lock(rig.directory, LG_SIGN_LOCK_FILE, &rig.error);

	assert_false(lg_promotion_try(&promotion, false, GRACE_END_MS));
	assert_int_equal(promotion.failure.code, LG_ELOCKED);
	rig.directory->disk->close(lock);
	assert_false(lg_promotion_try(&promotion, false, GRACE_END_MS + 999));
	assert_true(lg_promotion_try(&promotion, false, GRACE_END_MS + 1000));
}

TEST(an_observer_awaits_no_promotion)
{
	struct lg_promotion promotion = promotion_of(NULL);

	assert_int_equal(lg_promotion_deadline(&promotion, 0), LG_NEVER);
	assert_false(lg_promotion_is_validator(&promotion));
}

TEST(a_key_outside_the_list_is_promoted_but_does_not_vote)
{
	struct lg_promotion promotion = promotion_of(&scene->pauper);
	struct lg_message old = { LG_BALLOT, .ballot.height = 1 };

	lg_ballot_sign(&old.ballot, &scene->chain_id, &scene->pauper);
	rig_hear(old);
	assert_true(lg_promotion_try(&promotion, false, GRACE_END_MS));
	assert_int_equal(lg_promotion_role(&promotion, GRACE_END_MS), LG_ROLE_NO_VALIDATOR);
	assert_true(says(&promotion, false, false, NULL));
	promotion.said_voting = true;
	assert_true(says(&promotion, false, false, "no longer a validator, from height 1"));
}

TEST(sitting_out_is_said_once_for_a_height_and_not_during_a_sync)
{
	struct lg_promotion promotion = promotion_of(&scene->validators[2]);

	rig_hear(ballot(2, LG_PREVOTE, 1, 0, NULL));
	assert_true(lg_promotion_try(&promotion, false, GRACE_END_MS));
	assert_true(says(&promotion, false, true, NULL));
	assert_true(says(&promotion, false, false, "sitting out height 1"));
	assert_true(says(&promotion, false, false, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CHECK_TEST(a_hash_is_compared_with_the_block_held_at_its_height),
		CHECK_TEST(peers_can_make_it_read_only_so_many_old_blocks_but_recent_ones_are_free),
		CHECK_TEST(when_those_are_used_up_each_site_can_have_a_few_blocks_compared),
		CHECK_TEST(a_block_that_cannot_be_read_is_no_conflict),
		CHECK_TEST(the_trusted_block_is_checked_at_the_start_if_it_is_held),
		CHECK_TEST(no_block_without_a_certificate_halts),
		CHECK_TEST(
			the_first_rivals_of_a_past_set_are_kept_and_logged_once_and_halt_nothing),
		CHECK_TEST(a_rival_that_cannot_be_stored_is_reported),
		CHECK_TEST(promotion_is_due_when_the_grace_ends_and_happens_once),
		CHECK_TEST(a_promotion_that_fails_is_not_tried_again_for_a_second),
		CHECK_TEST(an_observer_awaits_no_promotion),
		CHECK_TEST(a_key_outside_the_list_is_promoted_but_does_not_vote),
		CHECK_TEST(sitting_out_is_said_once_for_a_height_and_not_during_a_sync),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
