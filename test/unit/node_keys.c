/* Proofs of node keys, and what a node does for each key and for each address. */
#include "base/memory.h"
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER

/* One that proves a key, and has the address of `neighbour` unless that is NULL. */
static struct actor *keyed(const struct actor *neighbour)
{
	struct actor *actor = new_actor(OURS);

	actor->puppet.features |= LG_FEATURE_NODE_KEY;
	if (neighbour != NULL)
		actor->puppet.party.address = neighbour->puppet.party.address;
	return actor;
}

static struct actor *dials_in(struct actor *actor)
{
	actor->end = lg_puppet_reach(&actor->puppet, &scene->node.party);
	say_status(actor, 0);
	pass(10);
	return actor;
}

static struct actor *is_dialled(struct actor *actor)
{
	actor->end = lg_party_dial(&scene->node.party, &actor->puppet.party)->other;
	pass(10);
	return actor;
}

static struct lg_key_list list_of(struct actor *actor)
{
	return (struct lg_key_list){ &actor->puppet.party.node_key.key, 1 };
}

/* Proofs */

/* What a listener's link makes of features, a status, and then `frame`, which it frees. */
static bool takes(struct lg_buf *frame, const struct lg_binding *binding, const char *complaint)
{
	struct lg_link *link = lg_link_new(
		&(struct lg_link_options){ OURS, .node_key = &scene->pauper, .binding = *binding },
		0);
	struct lg_buf bytes = { 0 };
	struct lg_link_frame in;
	struct lg_error error;
	enum lg_link_read result;
	size_t statuses = 0;

	lg_put_features_frame(&bytes, LG_FEATURE_NODE_KEY);
	lg_put_status_frame(&bytes, &(struct lg_status){ .height = 0 });
	lg_put_span(&bytes, lg_buf_span(frame));

	struct lg_span rest = lg_buf_span(&bytes);

	while ((result = lg_link_read(link, &rest, 0, &in, &error)) == LG_LINK_FRAME) {
		statuses += in.frame.type == LG_FRAME_STATUS;
		assert_true(statuses == 0 || lg_link_is_settled(link));
	}

	bool is_taken = result == LG_LINK_MORE;

	assert_int_equal(statuses, is_taken);
	assert_int_equal(lg_key_equal(lg_link_peer_key(link), &scene->payers[0].key), is_taken);
	assert_true(is_taken || strstr(error.text, complaint) != NULL);
	lg_link_free(link);
	lg_buf_free(&bytes);
	lg_buf_free(frame);
	return is_taken;
}

TEST(a_proof_holds_only_for_its_connection_its_role_and_its_key)
{
	const struct lg_binding ours = { { 1 } }, other = { { 2 } };
	struct lg_buf frame = { 0 };

	lg_put_node_key_frame(&frame, &scene->payers[0], &ours, true);
	assert_true(takes(&frame, &ours, ""));
	lg_put_node_key_frame(&frame, &scene->payers[0], &other, true);
	assert_false(takes(&frame, &ours, "does not hold"));
	lg_put_node_key_frame(&frame, &scene->payers[0], &ours, false);
	assert_false(takes(&frame, &ours, "does not hold"));

	struct lg_signer impostor = scene->payers[1];

	impostor.key = scene->payers[0].key;
	lg_put_node_key_frame(&frame, &impostor, &ours, true);
	assert_false(takes(&frame, &ours, "does not hold"));
}

TEST(nothing_of_the_ledger_but_one_status_may_come_before_the_proof)
{
	const struct lg_binding binding = { { 1 } };
	struct lg_buf frame = { 0 };

	lg_put_status_frame(&frame, &(struct lg_status){ .height = 0 });
	assert_false(takes(&frame, &binding, "before the proof"));
	lg_put_block_request_frame(&frame, 1, &(struct lg_block_request){ 1, 1 });
	assert_false(takes(&frame, &binding, "before the proof"));
}

/* Gossip */

TEST(eight_keys_of_one_address_get_gossip_and_a_ninth_when_one_has_left)
{
	struct actor *actors[9];

	start();
	for (size_t i = 0; i < LG_COUNT(actors); i++) {
		actors[i] = dials_in(keyed(i > 0 ? actors[0] : NULL));
		pass(2000);
	}
	say_heartbeat(actors[0], 0, 1);
	pass(10);
	assert_int_equal(report().peers, 8);
	for (size_t i = 0; i < LG_COUNT(actors); i++)
		assert_int_equal(heard(actors[i], LG_FRAME_HEARTBEAT), i > 0 && i < 8);

	lg_party_hang_up_all(&actors[1]->puppet.party, true);
	pass(10);
	say_status(actors[8], 0);
	say_heartbeat(actors[0], 1, 1);
	pass(10);
	assert_int_equal(heard(actors[8], LG_FRAME_HEARTBEAT), 1);
}

TEST(two_streams_of_one_key_are_one_peer)
{
	start();

	struct actor *actor = dials_in(keyed(NULL)), *teller = peer(OURS);

	is_dialled(actor);
	say_heartbeat(teller, 0, 1);
	pass(10);
	assert_int_equal(report().peers, 2);
	assert_int_equal(heard(actor, LG_FRAME_HEARTBEAT), 1);
}

TEST(a_decision_goes_to_the_key_that_lacks_it_though_its_neighbour_has_it)
{
	start();

	struct actor *ahead = dials_in(keyed(NULL)), *behind = dials_in(keyed(ahead));

	say_message(ahead, decision(block_at(1)));
	pass(10);
	assert_int_equal(heard_messages(behind, LG_DECISION), 1);
	assert_int_equal(heard_messages(ahead, LG_DECISION), 0);
}

TEST(blocks_are_asked_of_the_key_that_has_advertised_them)
{
	start();

	struct actor *full = dials_in(keyed(NULL)), *empty = is_dialled(keyed(full));

	block_at(40);
	full->serves_up_to = 40;
	say_status(full, 40);
	say_status(empty, 0);
	pass(100);
	assert_int_equal(report().height, 40);
	assert_int_equal(heard(empty, LG_FRAME_BLOCK_REQUEST), 0);
	assert_int_equal(standing_of(empty).height, 0);
}

TEST(a_private_peer_is_relayed_everything)
{
	struct actor *hidden = keyed(NULL);

	scene->node.setup.access.private = list_of(hidden);
	scene->node.setup.options.relay_fanout = 1;
	start();
	dials_in(hidden);

	struct actor *teller = NULL;

	/* With these the places for incoming peers are full, and the oldest would have to go. */
	for (size_t i = 0; i < 65; i++)
		teller = peer(OURS);
	for (int64_t time = 1; time <= 6; time++) {
		say_heartbeat(teller, 0, time);
		pass(1000);
	}
	assert_int_equal(heard(hidden, LG_FRAME_HEARTBEAT), 6);
}

TEST(a_ballot_that_is_sent_again_reaches_private_peers_and_other_keys_of_its_address)
{
	struct actor *hidden = keyed(NULL);

	scene->node.setup.access.private = list_of(hidden);
	start();

	struct actor *voter = dials_in(keyed(NULL));
	struct lg_message theirs = ballot(0, LG_PREVOTE, 1, 0, NULL);
	struct lg_message own = ballot(1, LG_PREVOTE, 1, 0, NULL);

	say_message(voter, theirs);
	say_message(voter, own);
	pass(10);

	struct actor *neighbour = dials_in(keyed(voter)), *other = peer(OURS);

	dials_in(hidden);
	for (size_t tick = 0; tick < 3; tick++) {
		for (size_t copy = 0; copy < 5; copy++)
			say_message(voter, theirs);
		pass(1000);
		assert_int_equal(heard_messages(hidden, LG_BALLOT), tick);
		assert_int_equal(heard_messages(neighbour, LG_BALLOT), tick);
	}
	assert_int_equal(heard_messages(other, LG_BALLOT) + heard_messages(voter, LG_BALLOT), 0);
	for (size_t tick = 0; tick < 3; tick++) {
		say_message(hidden, own);
		pass(1000);
		assert_int_equal(heard_messages(other, LG_BALLOT), tick);
	}
}

/* What stays with the address */

TEST(keys_of_one_address_share_its_score_its_doubt_and_its_penalty)
{
	start();

	struct actor *liar = dials_in(keyed(NULL)), *neighbour = dials_in(keyed(liar));

	say_status(liar, 50);
	pass(10);
	say_batch(liar, NULL, 0);
	pass(10);
	assert_int_equal(score_of(neighbour), 5);
	assert_true(standing_of(neighbour).doubted_for_ms > 0);
	assert_true(standing_of(dials_in(keyed(liar))).doubted_for_ms > 0);

	struct lg_outbound outbound = { 0 };
	struct lg_peer_id id = name_of(liar).id;

	lg_outbound_charge(&outbound, &id, LG_CHARGE_PENALTY, "a test");
	give_gateway(&outbound);
	pass(10);
	assert_true(neighbour->end->is_closed);
	assert_true(dials_in(keyed(liar))->end->is_closed);
}

TEST(keys_of_one_address_take_turns_at_its_bucket)
{
	start();

	struct actor *first = dials_in(keyed(NULL)), *second = dials_in(keyed(first));

	first->puppet.keeps_limits = second->puppet.keeps_limits = true;
	for (size_t i = 0; i < 100; i++) {
		say_status(first, 0);
		say_status(second, 0);
	}
	pass(60000);

	/* The address gets 10 status tokens, and then one a second. */
	assert_in_range(100 - lg_puppet_backlog(first->end), 30, 38);
	assert_in_range(100 - lg_puppet_backlog(second->end), 30, 38);
	assert_int_equal(score_of(first), 0);
}

TEST(keys_of_one_address_share_its_protection_for_orphans)
{
	scene->node.setup.options.inbound_tokens = 500;
	start_at(1);

	struct actor *first = dials_in(keyed(NULL)), *second = dials_in(keyed(first));

	for (int64_t nonce = 100; nonce < 102; nonce++)
		say_tx(first, transfer(&scene->payers[0], nonce, 0));
	pass(10);
	for (int64_t nonce = 100; nonce < 105; nonce++)
		say_tx(second, transfer(&scene->payers[1], nonce, 0));
	pass(10);
	assert_int_equal(report().orphans.count, 7);
	assert_int_equal(report().orphans.protected_count, 3);
}

TEST(keys_of_one_address_have_one_place_among_those_that_get_a_relay)
{
	struct actor *crowd[7];

	scene->node.setup.options.relay_fanout = 1;
	start();
	for (size_t i = 0; i < LG_COUNT(crowd); i++)
		crowd[i] = dials_in(keyed(i > 0 ? crowd[0] : NULL));

	struct actor *single = peer(OURS), *teller = peer(OURS);

	for (int64_t time = 1; time <= 60; time++) {
		say_heartbeat(teller, 0, time);
		pass(1000);
	}
	assert_true(heard(single, LG_FRAME_HEARTBEAT) >= 12);
	for (size_t i = 0; i < LG_COUNT(crowd); i++)
		assert_int_equal(heard(crowd[i], LG_FRAME_HEARTBEAT),
				 60 - heard(single, LG_FRAME_HEARTBEAT));
}

/* A stream that is no peer gets no status but its first. */
static bool gets_gossip(struct actor *actor)
{
	forget(actor);
	pass(11000);
	return heard(actor, LG_FRAME_STATUS) > 0;
}

TEST(further_keys_take_only_spare_places)
{
	struct actor *crowd[5];

	start();

	struct actor *oldest = peer(OURS);

	for (size_t i = 0; i < 4; i++)
		crowd[i] = dials_in(keyed(i > 0 ? crowd[0] : NULL));
	while (report().peers < 64)
		peer(OURS);
	crowd[4] = dials_in(keyed(crowd[0]));
	assert_false(gets_gossip(crowd[4]));
	peer(OURS);
	peer(OURS);
	assert_true(gets_gossip(oldest) && gets_gossip(crowd[1]));
	assert_false(gets_gossip(crowd[2]) || gets_gossip(crowd[3]));
	peer(OURS);
	assert_false(gets_gossip(oldest));
}

TEST(one_address_cannot_push_others_out_of_the_table_of_heights)
{
	struct lg_sync *sync = lg_sync_new(&(struct lg_sync_options){ .window = 1 });
	struct lg_peer_name honest = { .id.masked.port = 1 }, restless = { .id.masked.port = 2 };

	assert_true(lg_sync_advertise(sync, honest, 7, 0));
	for (uint64_t key = 1; key <= 300; key++) {
		lg_store_be(restless.key.bytes, sizeof key, key);
		assert_true(lg_sync_advertise(sync, restless, 9, 0));
	}
	assert_int_equal(lg_sync_standing(sync, honest, 0).height, 7);
	lg_sync_free(sync);
}

/* Admission */

TEST(a_peer_that_is_not_allowed_is_told_nothing_and_tells_nothing)
{
	struct actor *friend = keyed(NULL);

	scene->node.setup.access.allowed = list_of(friend);
	start();

	struct actor *others[] = { keyed(friend), new_actor(OURS), new_actor(UPSTREAM) };

	for (size_t i = 0; i < LG_COUNT(others); i++) {
		others[i]->end = lg_puppet_reach(&others[i]->puppet, &scene->node.party);
		say_message(others[i], decision(block_at(1)));
		pass(10);
		assert_true(others[i]->end->is_closed);
		assert_int_equal(heard(others[i], LG_FRAME_STATUS), 0);
	}
	assert_true(is_dialled(keyed(NULL))->end->is_closed);
	assert_int_equal(report().height, 0);
	assert_int_equal(heard(dials_in(friend), LG_FRAME_STATUS), 1);
	assert_int_equal(report().peers, 1);
}

TEST(a_key_that_is_needed_must_be_proved_within_ten_seconds)
{
	struct actor *slow = keyed(NULL);

	scene->node.setup.access.allowed = list_of(slow);
	start();
	slow->puppet.is_deaf = true;
	dials_in(slow);
	pass(9900);
	assert_int_equal(lg_gateway_counts(scene->node.gateway)->streams, 1);
	pass(200);
	assert_int_equal(lg_gateway_counts(scene->node.gateway)->streams, 0);
	assert_true(logged("no node key was proved in time"));
}

TEST(a_pin_admits_its_key_and_no_other_whatever_is_allowed)
{
	struct actor *pinned = keyed(NULL), *allowed = keyed(pinned);

	scene->node.setup.pin = name_of(pinned).key;
	scene->node.setup.access.allowed = list_of(allowed);
	start();
	assert_true(is_dialled(allowed)->end->is_closed);
	assert_true(is_dialled(new_actor(UPSTREAM))->end->is_closed);
	assert_int_equal(report().peers, 0);
	assert_false(is_dialled(pinned)->end->is_closed);
	assert_int_equal(report().peers, 1);
}

/* Asking for a status */

TEST(a_quiet_peer_without_a_key_is_asked_for_a_status_and_synced_from)
{
	start();

	struct actor *quiet[] = { dialled_peer(UPSTREAM), dialled_peer(OURS) };

	pass(14900);
	assert_int_equal(quiet[0]->status_asks + quiet[1]->status_asks, 0);
	for (size_t i = 0; i < LG_COUNT(quiet); i++) {
		quiet[i]->serves_up_to = 5 * ((int64_t)i + 1);
		pass(i == 0 ? 1000 : 15000);
		assert_int_equal(report().height, quiet[i]->serves_up_to);
		assert_int_equal(quiet[i]->status_asks, i + 1);
		assert_int_equal(score_of(quiet[i]), 0);
	}

	/* The first question to the second peer went unanswered, and its stream has gone too. */
	assert_int_equal(lg_gateway_counts(scene->node.gateway)->streams, 2);
	assert_int_equal(report().peers, 2);
}

TEST(no_status_is_asked_of_a_peer_that_speaks_has_a_key_or_was_not_dialled)
{
	start();

	struct actor *speaker = dialled_peer(UPSTREAM), *proved = is_dialled(keyed(NULL));
	struct actor *incoming = peer(UPSTREAM);

	for (size_t i = 0; i < 5; i++) {
		say_status(speaker, 0);
		pass(10000);
	}
	assert_int_equal(speaker->status_asks + proved->status_asks + incoming->status_asks, 0);
	pass(6000);
	assert_int_equal(speaker->status_asks, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_proof_holds_only_for_its_connection_its_role_and_its_key),
		SCENE_TEST(nothing_of_the_ledger_but_one_status_may_come_before_the_proof),
		SCENE_TEST(eight_keys_of_one_address_get_gossip_and_a_ninth_when_one_has_left),
		SCENE_TEST(two_streams_of_one_key_are_one_peer),
		SCENE_TEST(a_decision_goes_to_the_key_that_lacks_it_though_its_neighbour_has_it),
		SCENE_TEST(blocks_are_asked_of_the_key_that_has_advertised_them),
		SCENE_TEST(a_private_peer_is_relayed_everything),
		SCENE_TEST(
			a_ballot_that_is_sent_again_reaches_private_peers_and_other_keys_of_its_address),
		SCENE_TEST(keys_of_one_address_share_its_score_its_doubt_and_its_penalty),
		SCENE_TEST(keys_of_one_address_take_turns_at_its_bucket),
		SCENE_TEST(keys_of_one_address_share_its_protection_for_orphans),
		SCENE_TEST(keys_of_one_address_have_one_place_among_those_that_get_a_relay),
		SCENE_TEST(further_keys_take_only_spare_places),
		SCENE_TEST(one_address_cannot_push_others_out_of_the_table_of_heights),
		SCENE_TEST(a_peer_that_is_not_allowed_is_told_nothing_and_tells_nothing),
		SCENE_TEST(a_key_that_is_needed_must_be_proved_within_ten_seconds),
		SCENE_TEST(a_pin_admits_its_key_and_no_other_whatever_is_allowed),
		SCENE_TEST(a_quiet_peer_without_a_key_is_asked_for_a_status_and_synced_from),
		SCENE_TEST(no_status_is_asked_of_a_peer_that_speaks_has_a_key_or_was_not_dialled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
