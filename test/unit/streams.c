/* Which of a node's streams are its peers, and what becomes of the frames that wait for one. */
#include "gateway/gateway.h"
#include "support/scene.h"

#define UPSTREAM LG_PROTOCOL_LEDGER

static const struct lg_gateway_counts *counts(void)
{
	return lg_gateway_counts(scene->node.gateway);
}

TEST(an_incoming_stream_is_a_peer_from_its_first_word_of_the_ledger)
{
	start();

	struct actor *newcomer = stranger(UPSTREAM), *teller = peer(UPSTREAM);
	struct lg_buf ping = { 0 };

	lg_put_ping_frame(&ping, (struct lg_ping){ .id = 1 });
	say(newcomer, &ping);
	say_heartbeat(teller, 0, 1);
	pass(10);
	assert_int_equal(counts()->streams, 2);
	assert_int_equal(report().peers, 1);
	assert_int_equal(heard(newcomer, LG_FRAME_HEARTBEAT), 0);

	say_request(newcomer, 1, 1);
	pass(10);
	say_heartbeat(teller, 1, 1);
	pass(10);
	assert_int_equal(report().peers, 2);
	assert_int_equal(heard(newcomer, LG_FRAME_HEARTBEAT), 1);
}

TEST(a_dialled_stream_is_a_peer_at_once_but_only_under_a_ledger_protocol)
{
	start();

	struct actor *without = dialled_peer(LG_PROTOCOL_HEDGEHOG), *with = dialled_peer(UPSTREAM);

	pass(11000);
	assert_int_equal(counts()->streams, 2);
	assert_int_equal(report().peers, 1);
	assert_int_equal(heard(with, LG_FRAME_STATUS), 1);
	assert_int_equal(heard(without, LG_FRAME_STATUS), 0);
}

static struct actor *peer_at(struct lg_endpoint address)
{
	struct actor *twin = stranger(UPSTREAM);

	lg_party_hang_up_all(&twin->puppet.party, true);
	twin->puppet.party.address = address;
	twin->end = lg_puppet_reach(&twin->puppet, &scene->node.party);
	say_status(twin, 0);
	pass(10);
	return twin;
}

static size_t peers_after_leaving(struct actor *actor)
{
	lg_party_hang_up_all(&actor->puppet.party, true);
	pass(10);
	return report().peers;
}

TEST(of_one_id_only_the_newest_two_incoming_streams_count)
{
	start();

	struct lg_endpoint address = peer(UPSTREAM)->puppet.party.address;
	struct actor *second = peer_at(address), *third = peer_at(address);

	assert_int_equal(report().peers, 1);
	assert_int_equal(peers_after_leaving(third), 1);
	assert_int_equal(peers_after_leaving(second), 0);
	assert_int_equal(counts()->streams, 1);
}

static size_t notices_of_no_ledger(void)
{
	const char *log = lg_buf_text(&scene->log);
	size_t count = 0;

	for (; (log = strstr(log, "no ledger is running")) != NULL; log++)
		count++;
	return count;
}

TEST(without_a_driver_items_are_dropped_and_empty_batches_are_logged_once_a_minute)
{
	start_at(1);

	struct actor *asker = peer(UPSTREAM);

	close_door();
	scene->node.busy_until_ms = scene->world->now_ms + 70000;
	say_tx(asker, transfer(&scene->payers[0], 0, 0));
	for (size_t second = 0; second < 60; second++) {
		say_request(asker, 1, 1);
		pass(1000);
	}
	assert_int_equal(counts()->queued_items, 0);
	assert_int_equal(heard(asker, LG_FRAME_BLOCK_BATCH), 60);
	assert_int_equal(notices_of_no_ledger(), 1);
	say_request(asker, 1, 1);
	pass(10);
	assert_int_equal(notices_of_no_ledger(), 2);
}

TEST(frames_lost_to_a_full_lane_stay_counted_and_the_rest_go_with_their_stream)
{
	struct lg_outbound outbound = { 0 };

	start();

	struct actor *slow = peer(UPSTREAM);
	const uint64_t first_stream = 1;
	struct lg_message vote = ballot(0, LG_PREVOTE, 1, 0, NULL);

	for (; vote.ballot.view < 512 + 3; vote.ballot.view++) {
		struct lg_buf buf = { 0 };

		lg_put_message_frame(&buf, &vote);
		lg_outbound_send_buf(&outbound, first_stream, &buf);
	}
	give_gateway(&outbound);
	assert_int_equal(counts()->dropped_outbound, 3);
	assert_int_equal(peers_after_leaving(slow), 0);
	assert_int_equal(heard_messages(peer_at(slow->puppet.party.address), LG_BALLOT), 0);
	assert_int_equal(counts()->dropped_outbound, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(an_incoming_stream_is_a_peer_from_its_first_word_of_the_ledger),
		SCENE_TEST(a_dialled_stream_is_a_peer_at_once_but_only_under_a_ledger_protocol),
		SCENE_TEST(of_one_id_only_the_newest_two_incoming_streams_count),
		SCENE_TEST(
			without_a_driver_items_are_dropped_and_empty_batches_are_logged_once_a_minute),
		SCENE_TEST(
			frames_lost_to_a_full_lane_stay_counted_and_the_rest_go_with_their_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
