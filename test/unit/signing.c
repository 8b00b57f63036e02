/* No history of files and restarts makes a key sign twice. The node has validator 0's key. */
#include "support/rig.h"

#define GRACE_MS 100
#define US 0

static struct actor *others;

static int64_t wall_clock(void)
{
	return lg_sim_node_now(&scene->node).wall_ms;
}

/* Starts the node, or starts it again, and links a peer. */
static void boot(uint64_t grace_ms)
{
	scene->node.setup.signer = &scene->validators[US];
	scene->node.setup.options.grace_ms = grace_ms;
	start();
	others = peer(LG_PROTOCOL_LEDGERKIT);
}

static void restart(void)
{
	boot(GRACE_MS);
	pass(GRACE_MS);
}

static void hear(struct lg_message message)
{
	say_message(others, message);
	pass(3);
}

static void assert_role(enum lg_role role)
{
	assert_string_equal(lg_role_name(report().role), lg_role_name(role));
}

/* The model's next block. It is new if dated now; otherwise it dates from before any start. */
static const struct lg_block *next_block(bool has_our_precommit, bool is_new)
{
	scene->absent = has_our_precommit ? NULL : &scene->validators[US];
	scene->block_time = is_new ? wall_clock() : 0;
	return block_at(report().height + 1);
}

/* The node sees the height in progress and then decided, without a cause to vote in it. */
static void watch(const struct lg_block *block)
{
	hear(ballot(1, LG_PREVOTE, block->header.height, 0, block));
	hear(decision(block));
	assert_int_equal(report().height, block->header.height);
}

/* The node prevotes and precommits the next block, which someone else must propose. */
static void vote_for(const struct lg_block *block)
{
	hear(proposal(block));
	for (size_t validator = 1; validator <= 2; validator++)
		hear(ballot(validator, LG_PREVOTE, block->header.height, 0, block));
	hear(decision(block));
	assert_int_equal(report().height, block->header.height);
}

/* A voter at height 1. The model has signed that block as our key, so the operator vouches. */
static void found_network(void)
{
	scene->node.setup.options.sign_now = true;
	boot(GRACE_MS);
	pass(GRACE_MS);
	watch(next_block(false, false));
	scene->node.setup.options.sign_now = false;
	restart();
	assert_role(LG_ROLE_VOTING);
}

static const struct lg_directory *directory(void)
{
	return lg_ledger_directory(scene->node.ledger);
}

static void assert_sits_out_one_height(void)
{
	assert_role(LG_ROLE_SITTING_OUT);
	restart();
	assert_role(LG_ROLE_SITTING_OUT);
	watch(next_block(false, false));
	assert_role(LG_ROLE_VOTING);
	restart();
	assert_role(LG_ROLE_VOTING);
}

TEST(a_sign_state_that_holds_the_latest_signature_votes_at_once)
{
	found_network();
	vote_for(next_block(true, true));
	vote_for(next_block(true, true));
	assert_role(LG_ROLE_VOTING);
	watch(next_block(false, true));
	restart();
	assert_role(LG_ROLE_VOTING);
}

TEST(a_sign_state_older_than_a_signature_in_the_log_is_in_doubt)
{
	found_network();
	vote_for(next_block(true, false));

	struct lg_buf old = copy_of(directory(), LG_SIGN_FILE);

	vote_for(next_block(true, false));
	put_back(directory(), LG_SIGN_FILE, old);
	restart();
	assert_sits_out_one_height();
}

TEST(a_sign_state_from_earlier_in_the_same_height_is_in_doubt)
{
	found_network();
	hear(proposal(next_block(true, false)));

	struct lg_buf old = copy_of(directory(), LG_SIGN_FILE);

	vote_for(block_at(2));
	put_back(directory(), LG_SIGN_FILE, old);
	restart();
	assert_sits_out_one_height();
}

TEST(the_right_sign_state_ends_a_doubt_that_the_log_raised)
{
	found_network();
	vote_for(next_block(true, false));

	struct lg_buf right = copy_of(directory(), LG_SIGN_FILE);

	lose(directory(), LG_SIGN_FILE);
	restart();
	assert_role(LG_ROLE_SITTING_OUT);
	put_back(directory(), LG_SIGN_FILE, right);
	restart();
	assert_role(LG_ROLE_VOTING);
}

TEST(a_lost_sign_state_is_in_doubt_even_if_no_block_shows_the_key)
{
	restart();
	lose(directory(), LG_SIGN_FILE);
	restart();
	assert_role(LG_ROLE_SITTING_OUT);
}

TEST(an_idle_sign_state_begun_in_an_empty_directory_accounts_for_nothing)
{
	restart();
	assert_role(LG_ROLE_VOTING);
	restart();
	hear(decision(next_block(true, false)));
	assert_sits_out_one_height();
}

TEST(the_key_is_looked_for_among_proposers)
{
	restart();
	hear(decision(next_block(false, false)));
	assert_true(lg_key_equal(&block_at(1)->header.proposer, &scene->validators[US].key));
	assert_sits_out_one_height();
}

TEST(the_key_is_looked_for_in_last_commits)
{
	struct lg_buf storage = { 0 };

	found_network();
	/* Our copy of block 2 lacks the precommit that the proposer of block 3 had. */
	next_block(true, false);
	scene->absent = &scene->validators[US];

	struct lg_block ours = endorsed_anew(*block_at(2), &storage);

	watch(&ours);
	assert_role(LG_ROLE_VOTING);
	hear(decision(next_block(false, false)));
	assert_sits_out_one_height();
	lg_buf_free(&storage);
}

TEST(a_signature_from_before_the_first_sign_state_is_in_doubt)
{
	scene->node.setup.signer = &scene->validators[3];
	scene->node.setup.options.grace_ms = GRACE_MS;
	scene->absent = &scene->validators[3];
	start_at(2);
	pass(GRACE_MS);
	start();
	others = peer(LG_PROTOCOL_LEDGERKIT);
	pass(GRACE_MS);
	assert_role(LG_ROLE_VOTING);
	hear(ballot(3, LG_PREVOTE, 2, 0, NULL));
	assert_role(LG_ROLE_SITTING_OUT);
}

TEST(a_doubt_that_a_peer_raised_outlasts_a_restart)
{
	found_network();
	hear(ballot(US, LG_PREVOTE, 2, 0, NULL));
	hear(proposal(next_block(false, false)));
	assert_int_equal(heard(others, LG_FRAME_CONSENSUS), 0);
	assert_sits_out_one_height();
}

TEST(a_signature_of_a_later_height_is_sat_out_up_to_that_height)
{
	found_network();
	hear(ballot(US, LG_PREVOTE, 2, 0, NULL));
	hear(ballot(US, LG_PREVOTE, 4, 0, NULL));
	restart();
	watch(next_block(false, false));
	watch(next_block(false, false));
	assert_sits_out_one_height();
}

TEST(whoever_precommitted_the_height_in_progress_may_have_signed_in_the_next)
{
	found_network();
	hear(ballot(US, LG_PRECOMMIT, 2, 0, next_block(false, false)));
	watch(block_at(2));
	assert_sits_out_one_height();
}

TEST(a_precommit_for_nil_costs_only_its_own_height)
{
	found_network();
	hear(ballot(US, LG_PRECOMMIT, 2, 0, NULL));
	assert_sits_out_one_height();
}

TEST(a_fetched_block_ends_no_doubt)
{
	found_network();
	hear(ballot(US, LG_PREVOTE, 2, 0, NULL));
	hear(ballot(1, LG_PREVOTE, 2, 0, next_block(false, false)));
	others->serves_up_to = 4;
	say_status(others, 4);
	pass(20);
	assert_int_equal(report().height, 4);
	assert_role(LG_ROLE_SITTING_OUT);
}

TEST(a_forgery_under_our_key_raises_no_doubt)
{
	struct lg_message forged = ballot(US, LG_PREVOTE, 2, 0, NULL);

	found_network();
	forged.ballot.view++;
	hear(forged);
	say_heartbeat(others, 1, wall_clock());
	pass(3);
	assert_role(LG_ROLE_VOTING);
}

TEST(a_damaged_history_is_taken_for_a_doubt)
{
	found_network();
	for (size_t cut = 0; cut <= 1; cut++) {
		struct lg_buf history = copy_of(directory(), LG_SIGN_HISTORY_FILE);

		history.p[0] ^= cut == 0;
		history.len -= cut;
		put_back(directory(), LG_SIGN_HISTORY_FILE, history);
		restart();
		assert_true(logged("sign.history is damaged"));
		assert_sits_out_one_height();
	}
}

TEST(the_files_of_another_key_account_for_nothing)
{
	found_network();
	for (size_t round = 0; round < 2; round++) {
		if (round == 1)
			vote_for(next_block(true, false));
		scene->node.setup.signer = &scene->validators[2];
		scene->node.setup.options.sign_now = false;
		for (size_t starts = 0; starts < 2; starts++) {
			start();
			pass(GRACE_MS);
			assert_role(LG_ROLE_SITTING_OUT);
		}
		scene->node.setup.options.sign_now = true;
		restart();
	}
}

TEST(sign_now_holds_for_one_height_and_its_consent_outlasts_a_restart)
{
	found_network();
	hear(ballot(US, LG_PREVOTE, 9, 0, NULL));
	scene->node.setup.options.sign_now = true;
	restart();
	assert_role(LG_ROLE_VOTING);
	watch(next_block(true, false));
	assert_role(LG_ROLE_VOTING);
	hear(ballot(US, LG_PREVOTE, 3, 7, NULL));
	assert_role(LG_ROLE_SITTING_OUT);
	restart();
	scene->node.setup.options.sign_now = false;
	restart();
	assert_role(LG_ROLE_VOTING);
}

TEST(a_sign_state_of_the_first_release_may_lack_the_last_precommit)
{
	found_network();
	hear(proposal(next_block(true, false)));

	struct lg_buf before_precommit = copy_of(directory(), LG_SIGN_FILE);

	vote_for(block_at(2));
	put_back(directory(), LG_SIGN_FILE, before_precommit);
	lose(directory(), LG_SIGN_HISTORY_FILE);
	for (size_t starts = 0; starts < 2; starts++) {
		restart();
		assert_role(LG_ROLE_VOTING);
	}
}

TEST(a_sign_state_of_the_first_release_may_not_lack_a_whole_height)
{
	found_network();

	struct lg_buf idle = copy_of(directory(), LG_SIGN_FILE);

	vote_for(next_block(true, false));
	put_back(directory(), LG_SIGN_FILE, idle);
	lose(directory(), LG_SIGN_HISTORY_FILE);
	restart();
	assert_sits_out_one_height();
}

static void assert_never_begins(void)
{
	assert_role(LG_ROLE_KEY_USED_ELSEWHERE);
	assert_true(logged("is in use elsewhere"));
	pass(20000);
	watch(next_block(false, true));
	hear(proposal(next_block(false, true)));
	pass(5000);
	assert_role(LG_ROLE_KEY_USED_ELSEWHERE);
	assert_int_equal(heard(others, LG_FRAME_CONSENSUS) + heard(others, LG_FRAME_HEARTBEAT), 0);
	assert_false(logged("voting from"));
}

TEST(a_node_that_sees_its_key_sign_new_heights_in_its_grace_never_begins)
{
	boot(10000);
	watch(next_block(true, true));
	assert_role(LG_ROLE_IN_GRACE);
	watch(next_block(true, true));
	assert_never_begins();
}

TEST(a_node_that_hears_a_new_heartbeat_of_its_key_in_its_grace_never_begins)
{
	boot(10000);
	say_heartbeat(others, US, wall_clock());
	pass(3);
	assert_never_begins();
	restart();
	assert_role(LG_ROLE_SITTING_OUT);
}

TEST(a_node_goes_on_sitting_out_while_the_other_signer_may_be_alive)
{
	found_network();
	hear(ballot(US, LG_PREVOTE, 2, 0, NULL));
	watch(next_block(false, true));
	assert_role(LG_ROLE_SITTING_OUT);
	hear(ballot(US, LG_PREVOTE, 3, 0, NULL));
	assert_role(LG_ROLE_KEY_USED_ELSEWHERE);
}

TEST(a_voter_stops_at_a_new_message_of_its_key_that_is_not_its_own)
{
	found_network();
	vote_for(next_block(true, true));
	hear(ballot(US, LG_PREVOTE, 3, 1, NULL));
	assert_role(LG_ROLE_KEY_USED_ELSEWHERE);
}

TEST(its_own_messages_replayed_change_nothing)
{
	found_network();

	int64_t earlier_run = wall_clock();

	vote_for(next_block(true, true));
	restart();
	pass(1000);

	struct lg_heartbeat own = last_packet(others, LG_FRAME_HEARTBEAT).heartbeat;

	vote_for(next_block(true, true));
	vote_for(next_block(true, true));
	for (int64_t height = 2; height <= 4; height++) {
		hear(ballot(US, LG_PREVOTE, height, 0, block_at(height)));
		hear(ballot(US, LG_PRECOMMIT, height, 0, block_at(height)));
	}
	say_heartbeat(others, US, earlier_run);
	say_heartbeat(others, US, own.time);
	pass(3);
	assert_role(LG_ROLE_VOTING);
}

TEST(its_old_traffic_replayed_into_an_empty_directory_is_only_a_doubt)
{
	int64_t earlier_run = wall_clock();

	pass(1000);
	restart();
	say_heartbeat(others, US, earlier_run);
	for (int64_t height = 1; height <= 4; height++) {
		hear(ballot(US, LG_PREVOTE, height, 0, next_block(true, false)));
		watch(block_at(height));
	}
	assert_sits_out_one_height();
}

TEST(an_old_block_against_what_it_signed_alone_is_only_a_doubt)
{
	restart();
	for (size_t validator = 1; validator <= 3; validator++)
		hear(ballot(validator, LG_PREVOTE, 1, 0, NULL));
	pass(3000);
	assert_int_equal(last_packet(others, LG_FRAME_CONSENSUS).message.ballot.type, LG_PRECOMMIT);
	hear(decision(next_block(true, false)));
	assert_sits_out_one_height();
}

TEST(an_old_heartbeat_shows_that_a_key_without_a_sign_state_has_signed)
{
	int64_t earlier_run = wall_clock();

	boot(GRACE_MS);
	say_heartbeat(others, US, earlier_run);
	pass(GRACE_MS);
	assert_role(LG_ROLE_SITTING_OUT);
}

TEST(a_clock_that_was_set_does_not_make_old_heartbeats_new)
{
	const int64_t hour_ms = 3600000;

	found_network();

	int64_t earlier_run = wall_clock();

	scene->node.clock_error_ms = -hour_ms;
	boot(10000);
	say_heartbeat(others, US, earlier_run);
	pass(3);
	scene->node.clock_error_ms = 0;
	say_heartbeat(others, US, earlier_run);
	pass(10000);
	assert_role(LG_ROLE_VOTING);
}

/* Whichever write of the first start fails or is cut short, a new key is never left in doubt. */
TEST(a_first_start_that_is_cut_short_raises_no_doubt)
{
	for (uint64_t calls = 0; calls < 24; calls++) {
		boot(GRACE_MS);
		lose(directory(), LG_SIGN_HISTORY_FILE);
		lose(directory(), LG_SIGN_FILE);
		boot(GRACE_MS);
		(calls % 2 == 0 ? lg_sim_disk_fail : lg_sim_disk_die)(scene->node.disk, LG_CALL_ANY,
								      calls / 2);
		pass(2000);
		lg_sim_node_kill(&scene->node);
		lg_sim_disk_power_cut(scene->node.disk, LG_CUT_LOSE);
		restart();
		assert_role(LG_ROLE_VOTING);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_sign_state_that_holds_the_latest_signature_votes_at_once),
		SCENE_TEST(a_sign_state_older_than_a_signature_in_the_log_is_in_doubt),
		SCENE_TEST(a_sign_state_from_earlier_in_the_same_height_is_in_doubt),
		SCENE_TEST(the_right_sign_state_ends_a_doubt_that_the_log_raised),
		SCENE_TEST(a_lost_sign_state_is_in_doubt_even_if_no_block_shows_the_key),
		SCENE_TEST(an_idle_sign_state_begun_in_an_empty_directory_accounts_for_nothing),
		SCENE_TEST(the_key_is_looked_for_among_proposers),
		SCENE_TEST(the_key_is_looked_for_in_last_commits),
		SCENE_TEST(a_signature_from_before_the_first_sign_state_is_in_doubt),
		SCENE_TEST(a_doubt_that_a_peer_raised_outlasts_a_restart),
		SCENE_TEST(a_signature_of_a_later_height_is_sat_out_up_to_that_height),
		SCENE_TEST(whoever_precommitted_the_height_in_progress_may_have_signed_in_the_next),
		SCENE_TEST(a_precommit_for_nil_costs_only_its_own_height),
		SCENE_TEST(a_fetched_block_ends_no_doubt),
		SCENE_TEST(a_forgery_under_our_key_raises_no_doubt),
		SCENE_TEST(a_damaged_history_is_taken_for_a_doubt),
		SCENE_TEST(the_files_of_another_key_account_for_nothing),
		SCENE_TEST(sign_now_holds_for_one_height_and_its_consent_outlasts_a_restart),
		SCENE_TEST(a_sign_state_of_the_first_release_may_lack_the_last_precommit),
		SCENE_TEST(a_sign_state_of_the_first_release_may_not_lack_a_whole_height),
		SCENE_TEST(a_node_that_sees_its_key_sign_new_heights_in_its_grace_never_begins),
		SCENE_TEST(a_node_that_hears_a_new_heartbeat_of_its_key_in_its_grace_never_begins),
		SCENE_TEST(a_node_goes_on_sitting_out_while_the_other_signer_may_be_alive),
		SCENE_TEST(a_voter_stops_at_a_new_message_of_its_key_that_is_not_its_own),
		SCENE_TEST(its_own_messages_replayed_change_nothing),
		SCENE_TEST(its_old_traffic_replayed_into_an_empty_directory_is_only_a_doubt),
		SCENE_TEST(an_old_block_against_what_it_signed_alone_is_only_a_doubt),
		SCENE_TEST(an_old_heartbeat_shows_that_a_key_without_a_sign_state_has_signed),
		SCENE_TEST(a_clock_that_was_set_does_not_make_old_heartbeats_new),
		SCENE_TEST(a_first_start_that_is_cut_short_raises_no_doubt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
