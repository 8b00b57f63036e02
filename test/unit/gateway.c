/* A node's door, queue, grants, streams and serving, as a peer meets them. */
#include "gateway/door.h"
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER

static const struct lg_gateway_counts *counts(void)
{
	return lg_gateway_counts(scene->node.gateway);
}

static void stall_ledger_thread(uint64_t ms)
{
	scene->node.busy_until_ms = scene->world->now_ms + ms;
}

static void say_transfers(struct actor *actor, int64_t count)
{
	for (int64_t nonce = 0; nonce < count; nonce++)
		say_tx(actor, transfer(&scene->payers[0], nonce, 0));
}

static void say_bytes(struct actor *actor, const char *bytes, size_t len)
{
	lg_puppet_send(actor->end, (struct lg_span){ (const uint8_t *)bytes, len });
	pass(5);
}

TEST(past_16_places_an_item_of_upstream_is_dropped_and_counted)
{
	start_at(1);

	struct actor *sender = peer(UPSTREAM);

	stall_ledger_thread(100);
	say_transfers(sender, 20);
	pass(200);
	assert_int_equal(report().pool_count, 16);
	assert_int_equal(counts()->dropped_inbound, 4);
	assert_int_equal(counts()->charges, 0);
}

TEST(with_grants_the_stream_is_left_unread_instead)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	stall_ledger_thread(100);
	say_transfers(sender, 60);
	pass(50);
	assert_int_equal(counts()->queued_items, 16);
	pass(100);
	assert_int_equal(report().pool_count, 60);
	assert_int_equal(counts()->dropped_inbound, 0);
}

TEST(the_queue_is_bounded_in_all_in_bytes_and_for_junk)
{
	struct lg_driver_options *options = &scene->node.setup.options;

	options->max_queued_inbound = 20;
	options->max_queued_bytes_per_peer = 2000;
	start_at(1);

	struct actor *junker = peer(UPSTREAM), *first = peer(UPSTREAM), *second = peer(UPSTREAM);

	stall_ledger_thread(100);
	for (int32_t view = 0; view < 5; view++)
		say_message(junker, ballot(0, LG_PREVOTE, 9, view, NULL));
	pass(5);
	assert_int_equal(counts()->queued_items, 2);
	say_transfers(first, 16);
	pass(5);
	assert_int_equal(counts()->queued_items, 2 + 2000 / 166);
	say_transfers(second, 16);
	pass(5);
	assert_int_equal(counts()->queued_items, 20);
}

TEST(a_step_takes_at_most_64_items)
{
	struct lg_inbound inbound = { 0 };

	scene->node.setup.options.max_queued_per_peer = 100;
	start_at(1);

	struct actor *sender = peer(UPSTREAM);

	stall_ledger_thread(100);
	say_transfers(sender, 70);
	pass(5);
	assert_true(lg_handover_take(lg_gateway_handover(scene->node.gateway), &inbound));
	assert_int_equal(inbound.items.count, 64);
	lg_inbound_free(&inbound);
}

static void say_statuses(struct actor *actor, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		say_status(actor, 0);
		pass(i % 8 == 7);
	}
	pass(2);
}

TEST(an_overrun_costs_a_quarter_point_and_100_points_a_minute_outside)
{
	start();

	struct actor *flooder = peer(UPSTREAM);

	say_statuses(flooder, 8 + 40);
	assert_int_equal(score_of(flooder), 10);
	say_statuses(flooder, 370);
	assert_true(is_penalised(flooder));
	assert_true(flooder->end->is_closed);

	flooder->end = lg_puppet_reach(&flooder->puppet, &scene->node.party);
	say_statuses(flooder, 1);
	pass(59000);
	assert_true(flooder->end->is_closed);
	pass(1000);
	flooder->end = lg_puppet_reach(&flooder->puppet, &scene->node.party);
	say_statuses(flooder, 9);
	assert_int_equal(score_of(flooder), 0);
}

TEST(under_the_default_limits_it_costs_a_whole_point)
{
	scene->node.setup.options.default_limits = true;
	start();

	struct actor *flooder = peer(UPSTREAM);

	say_statuses(flooder, 8 + 40);
	assert_int_equal(score_of(flooder), 40);
}

TEST(a_backlog_from_our_own_stall_is_not_charged)
{
	start();

	struct actor *sender = peer(UPSTREAM);

	scene->node.frozen_until_ms = scene->world->now_ms + 40000;
	for (size_t second = 0; second < 41; second++) {
		say_status(sender, 0);
		pass(1000);
	}
	assert_true(counts()->refused_inbound > 0);
	assert_int_equal(counts()->charges, 0);
}

TEST(a_peer_that_spends_only_its_grants_is_slowed_and_never_scored)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	sender->puppet.keeps_limits = true;
	say_transfers(sender, 700);
	pass(1000);
	assert_in_range(report().pool_count, 450, 510);
	pass(2500);
	assert_int_equal(report().pool_count, 700);
	assert_int_equal(counts()->charges + counts()->refused_inbound, 0);
}

TEST(a_request_gets_what_there_is_and_an_empty_batch_without_a_ledger)
{
	start_at(20);

	struct actor *asker = stranger(UPSTREAM);
	const int64_t froms[] = { 1, 18, 21 }, expected[] = { 16, 3, 0 };

	for (size_t i = 0; i < LG_COUNT(froms); i++) {
		say_request(asker, froms[i], 16);
		pass(2);
		assert_int_equal(last_packet(asker, LG_FRAME_BLOCK_BATCH).request_id, froms[i]);
		assert_int_equal(last_packet(asker, LG_FRAME_BLOCK_BATCH).batch.count, expected[i]);
	}
	close_door();
	stall_ledger_thread(100);
	say_request(asker, 2, 16);
	pass(2);
	assert_int_equal(last_packet(asker, LG_FRAME_BLOCK_BATCH).request_id, 2);
	assert_int_equal(last_packet(asker, LG_FRAME_BLOCK_BATCH).batch.count, 0);
	assert_true(logged("no ledger is running"));
}

TEST(on_a_slow_link_batches_and_transactions_take_turns)
{
	start_at(20);
	scene->world->network = (struct lg_world_network){ 100, 100, LG_KIB };

	struct actor *asker = peer(OURS);

	pass(1000);
	for (int64_t nonce = 0; nonce < 200; nonce++) {
		struct lg_tx tx = transfer(&scene->payers[0], nonce, 0);

		assert_int_equal(
			lg_driver_submit(scene->node.driver, &tx, lg_sim_node_now(&scene->node))
				.rule,
			LG_VALID);
	}
	lg_sim_node_prod(&scene->node);
	for (int64_t from = 1; from <= 4; from++)
		say_request(asker, from, 2);
	while (heard(asker, LG_FRAME_BLOCK_BATCH) == 0)
		pass(10);

	size_t before = heard(asker, LG_FRAME_TRANSACTION);

	while (heard(asker, LG_FRAME_BLOCK_BATCH) < 4)
		pass(10);
	assert_in_range(before, 1, 20);
	assert_in_range(heard(asker, LG_FRAME_TRANSACTION) - before, 20, 80);
}

TEST(upstream_gets_40_batches_at_once_and_then_silence)
{
	start_at(1);

	struct actor *asker = stranger(UPSTREAM);

	for (size_t i = 0; i < 45; i++) {
		say_request(asker, 1, 1);
		pass(1);
	}
	pass(5);
	assert_int_equal(heard(asker, LG_FRAME_BLOCK_BATCH), 40);
}

TEST(a_malformed_frame_closes_its_stream_and_scores_nothing)
{
	start();

	struct actor *bystander = peer(OURS);
	struct actor *senders[] = { peer(OURS), peer(OURS), peer(UPSTREAM), peer(UPSTREAM),
				    stranger(LG_PROTOCOL_HEDGEHOG) };

	say_bytes(senders[0], "\xba\xbf\x01\xf4\0\0\0\0", 8);
	say_bytes(senders[1], "\xba\xbe\x0f\xa0\0\0\0\5\0\0\0\1\x09", 13);
	say_bytes(senders[2], "\xba\xbe\xee\x50\0\0\0\1x", 9);
	say_request(senders[3], 1, 17);
	say_status(senders[4], 0);
	pass(5);
	for (size_t i = 0; i < LG_COUNT(senders); i++)
		assert_true(senders[i]->end->is_closed);
	assert_int_equal(heard(senders[4], LG_FRAME_STATUS), 0);
	/* A later release's frame. */
	say_bytes(bystander, "\xba\xbe\xee\x50\0\0\0\1x", 9);
	assert_false(bystander->end->is_closed);
	assert_int_equal(counts()->charges, 0);
}

TEST(only_the_newest_64_incoming_streams_get_gossip)
{
	start();

	struct actor *dialled = dialled_peer(UPSTREAM), *oldest = peer(UPSTREAM), *newest = NULL;

	for (size_t i = 0; i < 64; i++)
		newest = peer(UPSTREAM);
	pass(11000);
	assert_int_equal(report().peers, 65);
	assert_int_equal(heard(oldest, LG_FRAME_STATUS), 0);
	assert_int_equal(heard(newest, LG_FRAME_STATUS) + heard(dialled, LG_FRAME_STATUS), 2);
}

static struct actor *same_address_as(const struct actor *first)
{
	struct actor *twin = stranger(UPSTREAM);

	lg_party_hang_up_all(&twin->puppet.party, true);
	twin->puppet.party.address = first->puppet.party.address;
	twin->end = lg_puppet_reach(&twin->puppet, &scene->node.party);
	say_status(twin, 0);
	pass(5);
	forget(twin);
	return twin;
}

TEST(of_one_id_the_dialled_stream_gets_gossip_unless_it_is_dead)
{
	start();

	struct actor *dialled = dialled_peer(UPSTREAM), *incoming = same_address_as(dialled);

	pass(11000);
	assert_int_equal(report().peers, 1);
	assert_int_equal(heard(dialled, LG_FRAME_STATUS), 1);
	assert_int_equal(heard(incoming, LG_FRAME_STATUS), 0);

	lg_party_hang_up_all(&dialled->puppet.party, false);
	incoming = same_address_as(dialled);
	pass(500);
	say_heartbeat(peer(OURS), 0, 1);
	pass(5);
	assert_int_equal(heard(incoming, LG_FRAME_HEARTBEAT), 1);
}

TEST(a_silent_peer_is_dropped_after_a_minute_and_a_quiet_one_is_not)
{
	start();

	struct actor *dead = peer(OURS);

	peer(OURS);
	dead->puppet.is_deaf = true;
	pass(59000);
	assert_int_equal(counts()->streams, 2);
	pass(2000);
	assert_int_equal(counts()->streams, 1);
	pass(3600000);
	assert_int_equal(counts()->streams, 1);
}

TEST(of_one_id_only_the_newest_two_incoming_streams_count)
{
	start();
	struct actor *oldest = peer(UPSTREAM);
	struct actor *second = same_address_as(oldest), *third = same_address_as(oldest);

	lg_party_hang_up_all(&third->puppet.party, true);
	pass(11000);
	assert_int_equal(heard(second, LG_FRAME_STATUS), 1);
	lg_party_hang_up_all(&second->puppet.party, true);
	pass(11000);
	assert_false(oldest->end->is_closed);
	assert_int_equal(report().peers + heard(oldest, LG_FRAME_STATUS), 0);
}

static bool is_junk(const struct lg_item *item, bool from_peer)
{
	struct lg_door door = { .ready = true,
				.tip = 1,
				.validators = lg_chain_tip(scene->model)->validators };

	return lg_door_is_junk(&door, item, from_peer);
}

static bool is_junk_message(struct lg_message message)
{
	return is_junk(&(struct lg_item){ .type = LG_FRAME_CONSENSUS, .message = message }, true);
}

TEST(the_door_tells_the_plausible_from_junk)
{
	struct lg_item heartbeat = { .type = LG_FRAME_HEARTBEAT };
	struct lg_message outsiders[] = { ballot(0, LG_PREVOTE, 2, 0, NULL),
					  proposal(block_at(2)) };

	assert_false(is_junk(&(struct lg_item){ .type = LG_FRAME_TRANSACTION }, false));
	assert_false(is_junk(&(struct lg_item){ .type = LG_FRAME_BLOCK_REQUEST }, false));
	assert_false(is_junk(&(struct lg_item){ .type = LG_FRAME_STATUS }, true));
	assert_true(is_junk(&(struct lg_item){ .type = LG_FRAME_STATUS }, false));
	assert_true(is_junk(&heartbeat, true));
	heartbeat.heartbeat.validator = scene->validators[3].key;
	assert_false(is_junk(&heartbeat, true));

	for (int64_t height = 1; height <= 4; height++) {
		bool is_near = height == 2 || height == 3;

		assert_int_equal(is_junk_message(ballot(0, LG_PREVOTE, height, 0, NULL)), !is_near);
		assert_int_equal(is_junk_message(proposal(block_at(height))), !is_near);
		assert_int_equal(is_junk_message(decision(block_at(height))), height != 2);
	}
	outsiders[0].ballot.validator = outsiders[1].proposal.sender = scene->pauper.key;
	assert_true(is_junk_message(outsiders[0]) && is_junk_message(outsiders[1]));
}

TEST(the_queue_is_bounded_in_bytes_for_all_peers_together_and_for_junk)
{
	const size_t ballot_size = 186, transfer_size = 166;

	scene->node.setup.options.max_queued_bytes = 20 * ballot_size;
	start_at(1);
	struct actor *junker = peer(UPSTREAM), *first = peer(UPSTREAM), *second = peer(UPSTREAM);

	stall_ledger_thread(100);
	for (int32_t view = 0; view < 3; view++)
		say_message(junker, ballot(0, LG_PREVOTE, 9, view, NULL));
	pass(5);
	assert_int_equal(counts()->queued_bytes, 2 * ballot_size);
	say_transfers(first, 16);
	say_transfers(second, 16);
	pass(5);
	assert_int_equal(counts()->queued_items, 2 + 18 * ballot_size / transfer_size);
}

TEST(a_batch_is_not_dropped_from_a_full_queue_and_goes_first)
{
	block_at(3);
	start();
	struct actor *source = peer(UPSTREAM);

	say_status(source, 3);
	pass(5);
	stall_ledger_thread(100);
	say_transfers(source, 17);
	say_batch(source, block_at(1), 3);
	pass(5);
	assert_int_equal(counts()->dropped_inbound, 1);

	/* Had the transfers come before their funds, one turn would not have judged them all. */
	lg_driver_step(scene->node.driver, lg_sim_node_now(&scene->node));
	assert_int_equal(report().height, 3);
	assert_int_equal(report().pool_count, 16);
}

static size_t locks;

static void count_lock(struct lg_lock *lock)
{
	(void)lock;
	locks++;
}

static void ignore_lock(struct lg_lock *lock)
{
	(void)lock;
}

/* Two peers relay each of the other validators' ballots, and they arrive together. */
static void relay_ballots(struct actor **peers, enum lg_ballot_type type,
			  const struct lg_block *block)
{
	for (size_t i = 0; i < 6; i++)
		say_message(peers[i % 3], ballot(1 + i / 2, type, block->header.height, 0, block));
	pass(3);
}

TEST(the_threads_lock_once_for_each_batch_and_not_for_each_item)
{
	static struct lg_lock lock = { count_lock, ignore_lock };

	make_voter(0);
	start_at(1);

	struct actor *peers[] = { peer(OURS), peer(OURS), peer(OURS) };
	struct lg_tx tx = transfer(&scene->payers[0], 0, 0);
	const struct lg_block *block = add_block(&tx, 1);

	pass(1200);
	scene->node.host.lock = &lock;
	say_tx(peers[0], tx);
	pass(3);
	for (size_t i = 0; i < 3; i++)
		say_message(peers[i], proposal(block));
	pass(3);
	relay_ballots(peers, LG_PREVOTE, block);
	relay_ballots(peers, LG_PRECOMMIT, block);
	for (size_t i = 0; i < 3; i++)
		say_message(peers[i], decision(block));
	pass(3);
	assert_int_equal(report().height, 2);
	assert_true(heard_messages(peers[0], LG_BALLOT) >= 2);

	/* The 19 items came in five batches. Each is given, taken, answered and fetched back. */
	assert_in_range(locks, 5 * 4, 5 * 6);
}

TEST(having_no_ledger_is_logged_at_most_once_a_minute)
{
	const uint64_t gaps_ms[] = { 0, 59000, 1000 };

	start();
	struct actor *asker = stranger(UPSTREAM);

	close_door();
	stall_ledger_thread(100000);
	for (size_t i = 0; i < LG_COUNT(gaps_ms); i++) {
		pass(gaps_ms[i]);
		scene->log.len = 0;
		say_request(asker, 1, 16);
		say_tx(asker, transfer(&scene->payers[0], 0, 0));
		pass(2);
		assert_int_equal(logged("no ledger is running"), i != 1);
	}
	assert_int_equal(heard(asker, LG_FRAME_BLOCK_BATCH), 3);
	assert_int_equal(counts()->queued_items, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(past_16_places_an_item_of_upstream_is_dropped_and_counted),
		SCENE_TEST(with_grants_the_stream_is_left_unread_instead),
		SCENE_TEST(the_queue_is_bounded_in_all_in_bytes_and_for_junk),
		SCENE_TEST(a_step_takes_at_most_64_items),
		SCENE_TEST(an_overrun_costs_a_quarter_point_and_100_points_a_minute_outside),
		SCENE_TEST(under_the_default_limits_it_costs_a_whole_point),
		SCENE_TEST(a_backlog_from_our_own_stall_is_not_charged),
		SCENE_TEST(a_peer_that_spends_only_its_grants_is_slowed_and_never_scored),
		SCENE_TEST(a_request_gets_what_there_is_and_an_empty_batch_without_a_ledger),
		SCENE_TEST(on_a_slow_link_batches_and_transactions_take_turns),
		SCENE_TEST(upstream_gets_40_batches_at_once_and_then_silence),
		SCENE_TEST(a_malformed_frame_closes_its_stream_and_scores_nothing),
		SCENE_TEST(only_the_newest_64_incoming_streams_get_gossip),
		SCENE_TEST(of_one_id_the_dialled_stream_gets_gossip_unless_it_is_dead),
		SCENE_TEST(a_silent_peer_is_dropped_after_a_minute_and_a_quiet_one_is_not),
		SCENE_TEST(of_one_id_only_the_newest_two_incoming_streams_count),
		SCENE_TEST(the_door_tells_the_plausible_from_junk),
		SCENE_TEST(the_queue_is_bounded_in_bytes_for_all_peers_together_and_for_junk),
		SCENE_TEST(a_batch_is_not_dropped_from_a_full_queue_and_goes_first),
		SCENE_TEST(the_threads_lock_once_for_each_batch_and_not_for_each_item),
		SCENE_TEST(having_no_ledger_is_logged_at_most_once_a_minute),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
