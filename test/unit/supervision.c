/* When a node begins to vote, when it ceases to, and every reason to halt. */
#include "base/memory.h"
#include "driver/supervisor.h"
#include "store/directory.h"
#include "store/ledger.h"
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER
#define GRACE_MS 100

static void give_key(uint64_t grace_ms)
{
	scene->node.setup.signer = &scene->validators[0];
	scene->node.setup.options.grace_ms = grace_ms;
}

static const struct lg_directory *directory(void)
{
	return lg_ledger_directory(scene->node.ledger);
}

static bool has_sign_state(void)
{
	char *path = lg_directory_path(directory(), LG_SIGN_FILE);
	struct lg_span bytes;
	bool has = lg_sim_disk_durable(scene->node.disk, path, &bytes);

	free(path);
	return has;
}

static void assert_halted(const char *reason, bool outlasts_restart)
{
	assert_true(report().halted);
	assert_non_null(strstr(report().halt_reason, reason));
	lg_sim_disk_mend(scene->node.disk);
	scene->node.setup.options.trusted.height = 0;
	start();
	assert_int_equal(report().halted, outlasts_restart);
}

TEST(a_validator_votes_after_30_seconds_and_then_sends_heartbeats)
{
	scene->node.setup.signer = &scene->validators[0];
	start();

	struct actor *watcher = peer(UPSTREAM);

	pass(29900);
	assert_int_equal(report().role, LG_ROLE_IN_GRACE);
	assert_false(has_sign_state());
	pass(200);
	assert_int_equal(report().role, LG_ROLE_VOTING);
	assert_true(has_sign_state());
	pass(25000);
	assert_int_equal(heard(watcher, LG_FRAME_HEARTBEAT), 3);
	assert_int_equal(heard(watcher, LG_FRAME_CONSENSUS), 0);
}

TEST(a_sync_holds_promotion_but_a_false_claim_only_for_one_timeout)
{
	give_key(GRACE_MS);
	start();

	struct actor *boasters[] = { peer(OURS), peer(UPSTREAM), peer(OURS) };

	for (size_t i = 0; i < LG_COUNT(boasters); i++)
		say_status(boasters[i], (int64_t)1 << 62);
	pass(2900);
	assert_int_equal(report().role, LG_ROLE_CATCHING_UP);
	pass(200);
	assert_int_equal(report().role, LG_ROLE_VOTING);
}

TEST(transactions_that_waited_are_proposed_after_promotion)
{
	scene->node.setup.signer = &scene->validators[1];
	scene->node.setup.options.sign_now = true;
	start_at(1);

	struct actor *payer = peer(OURS);

	say_tx(payer, transfer(&scene->payers[0], 0, 0));
	pass(30000);
	assert_int_equal(heard_messages(payer, LG_PROPOSAL) > 0, true);
}

TEST(a_damaged_sign_state_fails_promotion_ever_more_slowly)
{
	struct lg_error error;

	give_key(GRACE_MS);
	start();
	assert_true(lg_directory_save(directory(), LG_SIGN_FILE, lg_span_text("noise"), &error));
	pass(130000);
	assert_int_equal(report().role, LG_ROLE_PROMOTION_FAILED);
	assert_false(report().halted);
	assert_true(logged("again in 1 s") && logged("again in 32 s") && logged("again in 60 s"));
	assert_false(logged("again in 64 s"));
	assert_true(lg_directory_remove(directory(), LG_SIGN_FILE, &error));
	pass(60000);
	assert_int_equal(report().role, LG_ROLE_VOTING);
}

TEST(a_key_that_has_signed_sits_out_the_height_in_progress)
{
	give_key(GRACE_MS);
	start_at(1);
	pass(GRACE_MS);

	struct actor *others = peer(OURS);

	assert_true(logged("--sign-now"));
	scene->absent = &scene->validators[0];
	/* A decision alone may be of a height that ended long ago. */
	say_message(others, decision(block_at(2)));
	say_message(others, proposal(block_at(3)));
	pass(15000);
	assert_int_equal(report().role, LG_ROLE_SITTING_OUT);
	assert_int_equal(heard(others, LG_FRAME_CONSENSUS), 0);
	assert_false(has_sign_state());
	say_message(others, decision(block_at(3)));
	say_message(others, proposal(block_at(4)));
	pass(5);
	assert_int_equal(heard_messages(others, LG_BALLOT), 1);
}

TEST(it_sits_out_too_if_it_learns_of_its_past_only_after_promotion)
{
	give_key(GRACE_MS);
	start();
	pass(2 * (uint64_t)GRACE_MS);
	assert_int_equal(report().role, LG_ROLE_VOTING);

	struct actor *source = peer(OURS);

	source->serves_up_to = 20;
	say_status(source, 20);
	pass(20);
	assert_int_equal(report().role, LG_ROLE_SITTING_OUT);
}

TEST(without_extensions_it_sits_out_too)
{
	give_key(GRACE_MS);
	scene->node.setup.options.extensions = false;
	start_at(1);
	pass(GRACE_MS);
	assert_int_equal(report().role, LG_ROLE_SITTING_OUT);
}

TEST(a_node_that_meets_its_own_key_in_conflict_signs_no_more)
{
	give_key(GRACE_MS);
	scene->node.setup.options.sign_now = true;
	start_at(1);
	pass(GRACE_MS);

	struct actor *twin = peer(OURS);

	say_message(twin, proposal(block_at(2)));
	say_message(twin, ballot(0, LG_PREVOTE, 2, 0, NULL));
	pass(5);
	assert_int_equal(report().role, LG_ROLE_KEY_USED_ELSEWHERE);
	assert_true(logged("is in use elsewhere"));
	forget(twin);
	lg_sim_disk_fail(scene->node.disk, LG_CALL_SYNC, 0);
	say_message(twin, decision(block_at(2)));
	say_message(twin, decision(block_at(2)));
	say_message(twin, proposal(block_at(3)));
	pass(20000);
	assert_int_equal(report().replacements, 1);
	assert_int_equal(report().role, LG_ROLE_KEY_USED_ELSEWHERE);
	assert_int_equal(heard(twin, LG_FRAME_CONSENSUS) + heard(twin, LG_FRAME_HEARTBEAT), 0);
}

static void fail_a_commit(struct actor *sender)
{
	lg_sim_disk_fail(scene->node.disk, LG_CALL_WRITE, 0);
	say_message(sender, decision(block_at(report().height + 1)));
	pass(5);
}

TEST(one_failure_restarts_the_node_and_two_in_ten_seconds_halt_it)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	say_tx(sender, transfer(&scene->payers[0], 0, 0));
	fail_a_commit(sender);
	pass(10000);
	fail_a_commit(sender);
	assert_int_equal(report().replacements, 2);
	assert_int_equal(report().pool_count, 1);
	pass(9000);
	fail_a_commit(sender);
	assert_int_equal(score_of(sender), 0);

	forget(sender);
	say_request(sender, 1, 16);
	pass(30000);
	assert_int_equal(last_packet(sender, LG_FRAME_BLOCK_BATCH).batch.count, 1);
	assert_int_equal(heard(sender, LG_FRAME_STATUS), 0);
	assert_halted("failed twice", false);
}

static bool (*write_honestly)(struct lg_file *, uint64_t, struct lg_span, struct lg_error *);

static bool write_invalid(struct lg_file *file, uint64_t offset, struct lg_span bytes,
			  struct lg_error *error)
{
	(void)file, (void)offset, (void)bytes;
	lg_sim_disk_table(scene->node.disk)->write = write_honestly;
	return lg_fail(error, LG_EINVALID, "broken");
}

static void break_next_write(void)
{
	write_honestly = lg_sim_disk_table(scene->node.disk)->write;
	lg_sim_disk_table(scene->node.disk)->write = write_invalid;
}

/* No item is known to do this, so the disk reports a broken rule while a decision is committed. */
static void fail_on_an_item(void)
{
	struct actor *sender = stranger(OURS);

	break_next_write();
	say_message(sender, decision(block_at(report().height + 1)));
	pass(1);
	assert_true(is_penalised(sender));
}

TEST(an_item_that_makes_the_node_fail_bans_its_sender_and_never_halts)
{
	static const uint64_t delays_ms[] = {
		0, 1000, 2000, 4000, 8000, 16000, 32000, 60000, 60000
	};

	start();
	for (size_t i = 0; i < LG_COUNT(delays_ms); i++) {
		fail_on_an_item();
		if (delays_ms[i] > 0) {
			pass(delays_ms[i] - 1);
			assert_int_equal(report().role, LG_ROLE_STOPPED);
		}
		pass(1);
		assert_int_equal(report().role, LG_ROLE_OBSERVER);
	}
	pass(10000);
	fail_on_an_item();
	pass(1);
	assert_int_equal(report().role, LG_ROLE_OBSERVER);
}

TEST(what_the_sender_of_such_an_item_had_queued_behind_it_is_not_run)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	break_next_write();
	say_message(sender, decision(block_at(2)));
	say_tx(sender, transfer(&scene->payers[0], 0, 0));
	pass(5);
	assert_int_equal(report().replacements, 1);
	assert_int_equal(report().pool_count, 0);
}

TEST(a_full_disk_halts_with_that_reason)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	lg_sim_disk_limit(scene->node.disk, 10);
	say_message(sender, decision(block_at(2)));
	say_message(sender, decision(block_at(2)));
	pass(5);
	assert_halted("the disk is full", false);
	start_at(2);
}

TEST(two_certified_blocks_at_one_height_halt_until_cleared)
{
	struct lg_buf storage = { 0 };
	struct lg_error error;

	start_at(100);

	struct actor *sender = peer(OURS);
	struct lg_block uncertified = fork_at(2, false, &storage);

	uncertified.certificate.count = 2;
	say_message(sender, decision(&uncertified));
	pass(5);
	assert_int_equal(score_of(sender), 2);

	struct lg_block fork = fork_at(2, false, &storage);

	say_message(sender, decision(&fork));
	pass(5);
	assert_halted("two certified blocks at height 2", true);
	assert_true(lg_halt_clear(directory(), &error));
	start();
	assert_false(report().halted);
	lg_buf_free(&storage);
}

TEST(a_flood_of_old_blocks_does_not_hide_another_peers_proof_of_a_fork)
{
	struct lg_buf storage = { 0 };

	start_at(70);

	struct actor *flooder = peer(OURS), *honest = peer(OURS);
	struct lg_block fork = fork_at(2, false, &storage);

	for (size_t i = 0; i < 150; i++)
		say_message(flooder, decision(block_at(1)));
	pass(3);
	say_message(honest, decision(&fork));
	pass(3);
	assert_halted("two certified blocks at height 2", true);
	lg_buf_free(&storage);
}

TEST(a_certified_block_on_another_parent_halts)
{
	struct lg_buf storage = { 0 };
	struct lg_block fork = fork_at(3, true, &storage);

	start_at(2);

	struct actor *source = peer(UPSTREAM);

	say_status(source, 9);
	pass(5);
	say_batch(source, &fork, 1);
	pass(5);
	assert_halted("diverged", true);
	lg_buf_free(&storage);
}

static void trust(int64_t height, const struct lg_block *block)
{
	scene->node.setup.options.trusted = (struct lg_trusted){ height, block->hash };
}

TEST(a_decision_against_the_trusted_block_halts_and_is_not_logged)
{
	trust(2, block_at(1));
	start_at(1);
	say_message(peer(OURS), decision(block_at(2)));
	pass(5);
	assert_halted("trusted block", true);
	assert_int_equal(report().height, 1);
}

TEST(a_block_that_the_node_assembles_against_it_halts_before_anything_is_sent)
{
	trust(2, block_at(1));
	start_at(1);

	struct actor *voter = peer(OURS);

	say_message(voter, proposal(block_at(2)));
	for (size_t validator = 0; validator < 3; validator++)
		say_message(voter, ballot(validator, LG_PRECOMMIT, 2, 0, block_at(2)));
	pass(5);
	assert_int_equal(heard_messages(voter, LG_DECISION), 0);
	assert_halted("trusted block", true);
}

TEST(the_blocks_already_held_are_checked_against_it_at_start)
{
	trust(2, block_at(2));
	start_at(3);
	start();
	assert_false(report().halted);
	trust(2, block_at(3));
	start();
	assert_halted("trusted block", true);
}

TEST(a_voter_that_falls_behind_goes_on_voting_while_it_syncs)
{
	give_key(GRACE_MS);
	scene->node.setup.options.sign_now = true;
	start_at(1);
	pass(GRACE_MS);
	struct actor *ahead = peer(UPSTREAM);

	say_status(ahead, 1000);
	say_message(ahead, proposal(block_at(2)));
	pass(5);
	assert_true(report().syncing);
	assert_int_equal(report().role, LG_ROLE_VOTING);
	assert_int_equal(heard_messages(ahead, LG_BALLOT), 1);
}

static bool sign_state_is_locked(void)
{
	struct lg_error error;
	struct lg_file *file = lg_directory_take_lock(directory(), LG_SIGN_LOCK_FILE, &error);

	if (file != NULL)
		directory()->disk->close(file);
	return file == NULL && error.code == LG_ELOCKED;
}

TEST(only_a_voter_locks_the_sign_state_and_a_halt_frees_it)
{
	give_key(GRACE_MS);
	start();
	assert_false(sign_state_is_locked());
	pass(GRACE_MS);
	assert_true(sign_state_is_locked());

	struct actor *sender = peer(OURS);

	fail_a_commit(sender);
	fail_a_commit(sender);
	assert_false(sign_state_is_locked());
	assert_int_equal(lg_driver_step(scene->node.driver, lg_sim_node_now(&scene->node)),
			 LG_NEVER);
	assert_halted("failed twice", false);
}

TEST(a_halt_keeps_its_first_reason)
{
	start();

	struct lg_supervisor supervisor = { .setup.ledger = scene->node.ledger };

	lg_supervisor_halt(&supervisor, false, "the first reason");
	lg_supervisor_halt(&supervisor, true, "the second reason");
	assert_string_equal(supervisor.halt.text, "the first reason");
	start();
	assert_false(report().halted);
}

TEST(a_replacement_that_cannot_be_built_halts)
{
	struct lg_error error;

	give_key(GRACE_MS);
	scene->node.setup.options.sign_now = true;
	start_at(1);
	pass(GRACE_MS);
	assert_true(lg_directory_save(directory(), LG_SIGN_FILE, lg_span_text("noise"), &error));
	fail_a_commit(peer(OURS));
	assert_halted("could not be built", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_validator_votes_after_30_seconds_and_then_sends_heartbeats),
		SCENE_TEST(a_sync_holds_promotion_but_a_false_claim_only_for_one_timeout),
		SCENE_TEST(transactions_that_waited_are_proposed_after_promotion),
		SCENE_TEST(a_damaged_sign_state_fails_promotion_ever_more_slowly),
		SCENE_TEST(a_key_that_has_signed_sits_out_the_height_in_progress),
		SCENE_TEST(it_sits_out_too_if_it_learns_of_its_past_only_after_promotion),
		SCENE_TEST(without_extensions_it_sits_out_too),
		SCENE_TEST(a_node_that_meets_its_own_key_in_conflict_signs_no_more),
		SCENE_TEST(one_failure_restarts_the_node_and_two_in_ten_seconds_halt_it),
		SCENE_TEST(an_item_that_makes_the_node_fail_bans_its_sender_and_never_halts),
		SCENE_TEST(what_the_sender_of_such_an_item_had_queued_behind_it_is_not_run),
		SCENE_TEST(a_full_disk_halts_with_that_reason),
		SCENE_TEST(two_certified_blocks_at_one_height_halt_until_cleared),
		SCENE_TEST(a_flood_of_old_blocks_does_not_hide_another_peers_proof_of_a_fork),
		SCENE_TEST(a_certified_block_on_another_parent_halts),
		SCENE_TEST(a_decision_against_the_trusted_block_halts_and_is_not_logged),
		SCENE_TEST(
			a_block_that_the_node_assembles_against_it_halts_before_anything_is_sent),
		SCENE_TEST(the_blocks_already_held_are_checked_against_it_at_start),
		SCENE_TEST(a_voter_that_falls_behind_goes_on_voting_while_it_syncs),
		SCENE_TEST(only_a_voter_locks_the_sign_state_and_a_halt_frees_it),
		SCENE_TEST(a_halt_keeps_its_first_reason),
		SCENE_TEST(a_replacement_that_cannot_be_built_halts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
