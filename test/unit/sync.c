/* Advertised heights, doubt, and fetching blocks from peers that are honest, slow, silent or lying.
 */
#include "driver/sync.h"
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER
#define REQUEST LG_FRAME_BLOCK_REQUEST

static struct actor *advertises(struct actor *actor, int64_t height, bool serves)
{
	actor->serves_up_to = serves ? height : 0;
	say_status(actor, height);
	pass(2);
	return actor;
}

static uint64_t seconds_of_doubt(const struct actor *actor)
{
	return (standing_of(actor).doubted_for_ms + 500) / 1000;
}

TEST(a_height_one_ahead_waits_for_the_tick_and_two_ahead_does_not)
{
	start();

	struct actor *source = advertises(peer(UPSTREAM), 1, true);

	pass(900);
	assert_int_equal(heard(source, REQUEST), 0);
	pass(400);
	assert_int_equal(report().height, 1);
	advertises(source, 3, true);
	pass(5);
	assert_int_equal(report().height, 3);
	assert_false(report().syncing);
}

TEST(upstream_is_asked_for_16_blocks_every_250_ms)
{
	start();

	struct actor *source = advertises(peer(UPSTREAM), 40, true), *bystander = peer(OURS);

	pass(200);
	assert_int_equal(report().height, 16);
	pass(250);
	assert_int_equal(report().height, 32);
	pass(1000);
	assert_int_equal(report().height, 40);
	assert_int_equal(heard(source, REQUEST), 3);
	assert_int_equal(heard(bystander, LG_FRAME_CONSENSUS), 0);
	assert_int_equal(last_packet(bystander, LG_FRAME_STATUS).status.height, 40);
}

TEST(peers_with_grants_are_asked_side_by_side_and_syncs_are_shared)
{
	start();

	struct actor *first = peer(OURS), *second = peer(OURS);

	first->serves_up_to = 300;
	say_status(first, 300);
	advertises(second, 300, true);
	pass(20);
	assert_int_equal(report().height, 300);
	assert_true(heard(first, REQUEST) >= 3 && heard(second, REQUEST) >= 3);
	assert_true(lg_sim_disk_count(scene->node.disk, LG_CALL_SYNC) < 30);
	lg_sim_node_kill(&scene->node);
	lg_sim_disk_power_cut(scene->node.disk, LG_CUT_LOSE);
	start();
	assert_int_equal(report().height, 300);
}

TEST(without_extensions_sync_is_serial_with_any_peer)
{
	scene->node.setup.options.extensions = false;
	start();
	advertises(peer(OURS), 40, true);
	pass(200);
	assert_int_equal(report().height, 16);
}

TEST(a_dialled_peer_is_asked_first_and_then_the_last_to_deliver)
{
	struct actor *incoming[4];

	start();
	for (size_t i = 0; i < LG_COUNT(incoming); i++)
		incoming[i] = peer(UPSTREAM);

	struct actor *dialled = dialled_peer(UPSTREAM);

	for (size_t i = 0; i < LG_COUNT(incoming); i++)
		advertises(incoming[i], 100, true);
	pass(300);
	assert_int_equal(heard(incoming[0], REQUEST), 2);
	advertises(dialled, 100, true);
	pass(2000);
	assert_int_equal(report().height, 100);
	assert_int_equal(heard(dialled, REQUEST), 5);
}

TEST(silence_is_doubted_for_ten_seconds_doubling_to_ten_minutes)
{
	static const uint64_t doubts[] = { 10, 20, 40, 80, 160, 320, 600, 600 };

	start();

	struct actor *mute = peer(UPSTREAM);

	for (size_t i = 0; i < LG_COUNT(doubts); i++) {
		advertises(mute, 50, false);
		pass(2990);
		assert_true(report().syncing);
		pass(20);
		assert_int_equal(seconds_of_doubt(mute), doubts[i]);
		advertises(mute, 50, false);
		assert_int_equal(standing_of(mute).height, -1);
		pass(doubts[i] * 1000);
	}
	assert_int_equal(score_of(mute), 0);
	advertises(mute, 5, true);
	pass(5);
	assert_int_equal(standing_of(mute).failures, 0);
}

TEST(a_late_answer_is_ignored_and_another_peer_takes_over)
{
	start();

	struct actor *slow = advertises(peer(UPSTREAM), 20, false);

	pass(3010);
	say_batch(slow, block_at(1), 1);
	pass(5);
	assert_int_equal(report().height, 0);

	advertises(peer(OURS), 200, false);
	advertises(peer(OURS), 200, true);
	pass(3100);
	assert_int_equal(report().height, 200);
}

TEST(an_empty_batch_costs_5_points_and_ten_minutes)
{
	start();

	struct actor *boaster = advertises(peer(UPSTREAM), 9, false);

	say_batch(boaster, NULL, 0);
	pass(5);
	assert_int_equal(score_of(boaster), 5);
	assert_int_equal(seconds_of_doubt(boaster), 600);
}

TEST(a_wrong_block_costs_50_points_and_those_before_it_stand)
{
	struct lg_buf storage = { 0 };
	struct lg_block blocks[] = { *block_at(1), *block_at(2) };

	start();

	struct actor *misplacer = advertises(peer(UPSTREAM), 9, false);

	say_batch(misplacer, block_at(2), 1);
	pass(5);
	assert_int_equal(score_of(misplacer), 50);

	struct actor *forger = advertises(peer(UPSTREAM), 9, false);

	blocks[1].certificate = blocks[0].certificate;
	lg_put_block(&storage, &blocks[1]);
	blocks[1].bytes = lg_buf_span(&storage);
	say_batch(forger, blocks, 2);
	pass(5);
	assert_int_equal(report().height, 1);
	assert_int_equal(score_of(forger), 50);
	assert_int_equal(seconds_of_doubt(forger), 600);
	assert_true(logged("a wrong block of height 2 (cert-signature)"));
	lg_buf_free(&storage);
}

TEST(blocks_already_held_only_drop_the_advertised_height)
{
	start();

	struct actor *source = advertises(peer(UPSTREAM), 9, false);

	say_message(source, decision(block_at(1)));
	pass(5);
	say_batch(source, block_at(1), 1);
	pass(5);
	assert_int_equal(standing_of(source).height, -1);
	assert_int_equal(score_of(source) + seconds_of_doubt(source), 0);
	assert_false(report().syncing);
}

TEST(a_closed_stream_is_tried_again_once_after_a_second)
{
	start();

	struct actor *flaky = advertises(peer(UPSTREAM), 9, false);

	for (size_t attempt = 1; attempt <= 2; attempt++) {
		assert_int_equal(seconds_of_doubt(flaky), 0);
		assert_int_equal(heard(flaky, REQUEST), attempt);
		lg_party_hang_up_all(&flaky->puppet.party, true);
		pass(5);
		flaky->end = lg_puppet_reach(&flaky->puppet, &scene->node.party);
		advertises(flaky, 9, false);
		pass(900);
		assert_int_equal(heard(flaky, REQUEST), attempt);
		pass(100);
	}
	assert_int_equal(seconds_of_doubt(flaky), 9);
}

TEST(a_height_lapses_after_20_seconds_and_one_from_a_fork_is_ignored)
{
	struct lg_buf buf = { 0 };

	start_at(3);

	struct actor *source = advertises(peer(UPSTREAM), 2, false);

	lg_put_status_frame(&buf, &(struct lg_status){ scene->chain_id, 3, block_at(1)->hash });
	say(source, &buf);
	pass(19900);
	assert_int_equal(standing_of(source).height, 2);
	pass(200);
	assert_int_equal(standing_of(source).height, -1);
}

TEST(a_node_that_was_frozen_does_not_blame_its_source)
{
	start();

	struct actor *source = advertises(peer(OURS), 9, false);

	scene->node.frozen_until_ms = scene->world->now_ms + 20000;
	pass(20100);
	say_batch(source, block_at(1), 1);
	pass(5);
	assert_int_equal(report().height, 1);
}

TEST(a_sync_that_moved_the_ledger_ends_with_a_status_to_all)
{
	start();
	struct actor *source = peer(UPSTREAM), *bystander = peer(UPSTREAM);

	source->serves_up_to = 5;
	say_status(source, 5);
	pass(20);
	assert_int_equal(last_packet(bystander, LG_FRAME_STATUS).status.height, 5);
	assert_int_equal(heard(bystander, LG_FRAME_CONSENSUS), 0);
}

static struct lg_peer_id numbered(uint16_t number)
{
	return (struct lg_peer_id){ .masked.port = number };
}

/* Blocks 2 to 5 are full, which is more than one step commits. */
static void add_full_blocks(void)
{
	static struct lg_tx txs[LG_BLOCK_MAX_TXS];
	int64_t nonce = 0;

	block_at(1);
	for (size_t block = 0; block < 4; block++) {
		for (size_t i = 0; i < LG_COUNT(txs); i++)
			txs[i] = transfer(&scene->payers[0], nonce++, 0);
		add_block(txs, LG_COUNT(txs));
	}
}

TEST(no_tip_is_advertised_while_its_group_of_blocks_is_not_durable)
{
	add_full_blocks();
	start_at(1);
	pass(2100);

	struct actor *watcher = peer(UPSTREAM), *source = advertises(peer(OURS), 5, false);

	/* The ledger thread takes one step, and is then held up with the group still open. */
	scene->node.busy_until_ms = scene->world->now_ms + 100;
	say_batch(source, block_at(2), 4);
	pass(5);
	lg_driver_step(scene->node.driver, lg_sim_node_now(&scene->node));
	assert_in_range(report().height, 2, 4);
	assert_int_equal(lg_ledger_durable_height(scene->node.ledger), 1);

	struct actor *newcomer = stranger(UPSTREAM);

	assert_int_equal(last_packet(newcomer, LG_FRAME_STATUS).status.height, 1);
	assert_int_equal(last_packet(watcher, LG_FRAME_STATUS).status.height, 1);

	pass(1100);
	assert_int_equal(lg_ledger_durable_height(scene->node.ledger), 5);
	assert_int_equal(last_packet(watcher, LG_FRAME_STATUS).status.height, 5);
}

TEST(the_257th_height_or_doubt_pushes_out_the_oldest)
{
	struct lg_peer_name first = { .id = numbered(1) }, second = { .id = numbered(2) };
	struct lg_sync_options options = { .window = 1, .status_ms = 10000 };
	struct lg_sync *heights = lg_sync_new(&options), *doubts = lg_sync_new(&options);

	for (uint16_t number = 1; number <= 257; number++) {
		struct lg_peer_id id = numbered(number);

		assert_true(lg_sync_advertise(heights, (struct lg_peer_name){ .id = id }, 7, 0));
		lg_sync_blame(doubts, id, 0);
		assert_int_equal(lg_sync_standing(heights, first, 0).height,
				 number <= 256 ? 7 : -1);
		assert_int_equal(lg_sync_standing(doubts, first, 0).doubted_for_ms > 0,
				 number <= 256);
	}
	assert_int_equal(lg_sync_standing(heights, second, 0).height, 7);
	assert_true(lg_sync_standing(doubts, second, 0).doubted_for_ms > 0);
	lg_sync_free(heights);
	lg_sync_free(doubts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_height_one_ahead_waits_for_the_tick_and_two_ahead_does_not),
		SCENE_TEST(upstream_is_asked_for_16_blocks_every_250_ms),
		SCENE_TEST(peers_with_grants_are_asked_side_by_side_and_syncs_are_shared),
		SCENE_TEST(without_extensions_sync_is_serial_with_any_peer),
		SCENE_TEST(a_dialled_peer_is_asked_first_and_then_the_last_to_deliver),
		SCENE_TEST(silence_is_doubted_for_ten_seconds_doubling_to_ten_minutes),
		SCENE_TEST(a_late_answer_is_ignored_and_another_peer_takes_over),
		SCENE_TEST(an_empty_batch_costs_5_points_and_ten_minutes),
		SCENE_TEST(a_wrong_block_costs_50_points_and_those_before_it_stand),
		SCENE_TEST(blocks_already_held_only_drop_the_advertised_height),
		SCENE_TEST(a_closed_stream_is_tried_again_once_after_a_second),
		SCENE_TEST(a_height_lapses_after_20_seconds_and_one_from_a_fork_is_ignored),
		SCENE_TEST(a_node_that_was_frozen_does_not_blame_its_source),
		SCENE_TEST(a_sync_that_moved_the_ledger_ends_with_a_status_to_all),
		SCENE_TEST(no_tip_is_advertised_while_its_group_of_blocks_is_not_durable),
		SCENE_TEST(the_257th_height_or_doubt_pushes_out_the_oldest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
