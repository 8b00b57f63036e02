/* What a node asks its peers to relay, and what it relays to peers that have asked. */
#include "driver/relay.h"
#include "support/scene.h"

/* One that has dialled the node, or that the node has dialled. */
static struct actor *wishing_peer(bool is_dialled)
{
	struct actor *actor = new_actor(LG_PROTOCOL_LEDGERKIT);

	actor->puppet.features |= LG_FEATURE_WISHES;
	actor->end = is_dialled ? lg_party_dial(&scene->node.party, &actor->puppet.party)->other
				: lg_puppet_reach(&actor->puppet, &scene->node.party);
	pass(4);
	say_status(actor, 0);
	pass(4);
	return actor;
}

static struct actor *peer_that_wishes(enum lg_wish wish)
{
	struct actor *actor = wishing_peer(false);
	struct lg_buf frame = { 0 };

	lg_put_wish_frame(&frame, wish);
	say(actor, &frame);
	pass(4);
	return actor;
}

static enum lg_wish last_wish(const struct actor *actor)
{
	for (size_t i = actor->heard_count; i-- > 0;) {
		struct lg_frame frame = lg_frame_of(lg_blob_span(actor->heard[i]));

		if (frame.type == LG_FRAME_WISH)
			return lg_wish_decode(frame.body);
	}
	return LG_WISH_SOME;
}

static size_t count_asked_for(enum lg_wish wish)
{
	size_t count = 0;

	for (size_t i = 0; i < scene->actor_count; i++)
		count += last_wish(&scene->actors[i]) == wish;
	return count;
}

static void say_what_decides(struct actor *actor, int64_t height)
{
	say_message(actor, proposal(block_at(height)));
	for (size_t validator = 0; validator < 3; validator++)
		say_message(actor, ballot(validator, LG_PRECOMMIT, height, 0, block_at(height)));
	pass(10);
	assert_int_equal(report().height, height);
}

TEST(a_node_has_sources_only_while_it_has_more_peers_than_that)
{
	start_at(1);

	struct actor *old = peer(LG_PROTOCOL_LEDGERKIT);

	for (size_t i = 0; i < LG_RELAY_SOURCES; i++)
		wishing_peer(true);
	pass(1000);
	assert_int_equal(count_asked_for(LG_WISH_SOME), scene->actor_count);

	struct actor *incoming = wishing_peer(false);

	pass(5000);
	assert_int_equal(count_asked_for(LG_WISH_EVERYTHING), LG_RELAY_SOURCES);
	assert_int_equal(last_wish(incoming), LG_WISH_NOTHING);
	assert_int_equal(heard(incoming, LG_FRAME_WISH), 1);
	assert_int_equal(heard(old, LG_FRAME_WISH), 0);

	lg_end_close(old[1].end, true);
	pass(1100);
	assert_int_equal(last_wish(incoming), LG_WISH_SOME);
	assert_int_equal(last_wish(&old[2]), LG_WISH_SOME);
}

TEST(a_peer_that_had_to_bring_a_block_becomes_a_source)
{
	start_at(1);
	for (size_t i = 0; i < LG_RELAY_SOURCES; i++)
		wishing_peer(true);

	struct actor *decider = wishing_peer(false), *server = wishing_peer(false);
	struct actor *voter = wishing_peer(false);

	say_what_decides(voter, 2);
	say_message(decider, decision(block_at(3)));
	pass(10);
	block_at(6);
	server->serves_up_to = 6;
	say_status(server, 6);
	pass(1100);
	assert_int_equal(report().height, 6);
	assert_int_equal(last_wish(decider), LG_WISH_EVERYTHING);
	assert_int_equal(last_wish(server), LG_WISH_EVERYTHING);
	assert_int_equal(last_wish(voter), LG_WISH_NOTHING);
	assert_int_equal(count_asked_for(LG_WISH_EVERYTHING), LG_RELAY_SOURCES);
}

TEST(a_peer_whose_batch_does_not_hold_becomes_no_source)
{
	struct lg_block uncertified = *block_at(2);
	struct lg_buf bytes = { 0 };

	uncertified.certificate.count = 2;
	lg_put_block(&bytes, &uncertified);
	uncertified.bytes = lg_buf_span(&bytes);
	start_at(1);
	for (size_t i = 0; i < LG_RELAY_SOURCES; i++)
		wishing_peer(true);

	struct actor *liar = wishing_peer(false);

	block_at(6);
	say_status(liar, 6);
	pass(5);
	say_batch(liar, &uncertified, 1);
	pass(1100);
	assert_int_equal(score_of(liar), 50);
	assert_int_equal(last_wish(liar), LG_WISH_NOTHING);
	lg_buf_free(&bytes);
}

TEST(a_quick_height_is_relayed_as_each_peer_wishes)
{
	scene->node.setup.options.relay_fanout = 1;
	start_at(1);

	struct actor *voter = peer_that_wishes(LG_WISH_EVERYTHING);

	for (size_t i = 0; i < 6; i++)
		peer_that_wishes(i % 2 == 0 ? LG_WISH_EVERYTHING : LG_WISH_NOTHING);
	say_what_decides(voter, 2);
	pass(2000);
	for (size_t i = 0; i < 6; i++)
		assert_int_equal(heard(&voter[1 + i], LG_FRAME_CONSENSUS), i % 2 == 0 ? 4 : 0);
	assert_int_equal(heard_messages(voter, LG_BALLOT), 0);

	say_status(&voter[2], 1);
	pass(10);
	assert_int_equal(heard_messages(&voter[2], LG_DECISION), 1);
}

TEST(a_slow_height_is_relayed_as_if_nobody_had_a_wish)
{
	start_at(1);

	struct actor *voter = peer(LG_PROTOCOL_LEDGERKIT);
	struct actor *quiet = peer_that_wishes(LG_WISH_NOTHING);

	say_message(voter, ballot(0, LG_PREVOTE, 2, 0, NULL));
	pass(490);
	assert_int_equal(heard(quiet, LG_FRAME_CONSENSUS), 0);
	pass(1020);
	assert_int_equal(heard(quiet, LG_FRAME_CONSENSUS), 1);
	say_what_decides(voter, 2);
	assert_int_equal(heard(quiet, LG_FRAME_CONSENSUS), 1 + 4);
	say_what_decides(voter, 3);
	assert_int_equal(heard(quiet, LG_FRAME_CONSENSUS), 1 + 4);
}

TEST(what_a_validator_signs_goes_to_a_peer_that_wishes_for_nothing)
{
	make_voter(3);
	start_at(1);

	struct actor *voter = peer(LG_PROTOCOL_LEDGERKIT);
	struct actor *quiet = peer_that_wishes(LG_WISH_NOTHING);

	pass(1200);
	say_message(voter, proposal(block_at(2)));
	pass(10);
	assert_int_equal(heard_messages(quiet, LG_BALLOT), 1);
	assert_int_equal(heard_messages(quiet, LG_PROPOSAL), 0);
}

static void decide_full_block(struct actor *actor, int64_t *nonce)
{
	static struct lg_tx txs[LG_BLOCK_MAX_TXS];

	for (size_t i = 0; i < LG_COUNT(txs); i++)
		txs[i] = transfer(&scene->payers[1], (*nonce)++, 1);
	say_message(actor, decision(add_block(txs, LG_COUNT(txs))));
	pass(10);
}

TEST(while_blocks_are_full_a_transfer_from_another_node_waits_a_few_of_them)
{
	int64_t nonce = 0;

	start_at(1);

	struct actor *source = wishing_peer(false), *other = wishing_peer(false);
	struct actor *old = peer(LG_PROTOCOL_LEDGERKIT);

	decide_full_block(source, &nonce);
	say_tx(source, transfer(&scene->payers[0], 0, 1));
	say_tx(old, transfer(&scene->payers[2], 0, 1));
	pass(10);
	assert_int_equal(heard(old, LG_FRAME_TRANSACTION), 1);
	assert_int_equal(heard(other, LG_FRAME_TRANSACTION), 1);

	while (heard(other, LG_FRAME_TRANSACTION) == 1) {
		assert_in_range(report().height, 2, 8);
		decide_full_block(source, &nonce);
	}
	assert_int_equal(report().height, 9);
	assert_int_equal(heard(other, LG_FRAME_TRANSACTION), 2);
	assert_int_equal(heard(source, LG_FRAME_TRANSACTION), 1);
}

TEST(a_transfer_that_is_held_back_leaves_once_a_block_has_room_or_none_comes)
{
	int64_t nonce = 0;

	start_at(1);

	struct actor *source = wishing_peer(false), *other = wishing_peer(false);

	for (size_t sent = 0; sent < 2; sent++) {
		decide_full_block(source, &nonce);
		say_tx(source, transfer(&scene->payers[0], (int64_t)sent, 1));
		pass(10);
		assert_int_equal(heard(other, LG_FRAME_TRANSACTION), sent);
		if (sent == 0)
			say_message(source, decision(block_at(3)));
		pass(sent == 0 ? 10 : 1500);
		assert_int_equal(heard(other, LG_FRAME_TRANSACTION), sent + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_node_has_sources_only_while_it_has_more_peers_than_that),
		SCENE_TEST(a_peer_that_had_to_bring_a_block_becomes_a_source),
		SCENE_TEST(a_peer_whose_batch_does_not_hold_becomes_no_source),
		SCENE_TEST(a_quick_height_is_relayed_as_each_peer_wishes),
		SCENE_TEST(a_slow_height_is_relayed_as_if_nobody_had_a_wish),
		SCENE_TEST(what_a_validator_signs_goes_to_a_peer_that_wishes_for_nothing),
		SCENE_TEST(while_blocks_are_full_a_transfer_from_another_node_waits_a_few_of_them),
		SCENE_TEST(a_transfer_that_is_held_back_leaves_once_a_block_has_room_or_none_comes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
