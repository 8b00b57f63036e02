/* What a node passes on, to whom, and what it charges for. */
#include "support/scene.h"
#include "wire/signing.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER

static void submit(struct lg_tx tx)
{
	assert_int_equal(
		lg_driver_submit(scene->node.driver, &tx, lg_sim_node_now(&scene->node)).rule,
		LG_VALID);
	lg_sim_node_prod(&scene->node);
}

static size_t heard_by_all(uint16_t type)
{
	size_t count = 0;

	for (size_t i = 0; i < scene->actor_count; i++)
		count += heard(&scene->actors[i], type);
	return count;
}

TEST(what_is_new_goes_to_eight_peers_and_never_back)
{
	struct actor *sender = NULL;

	start_at(1);
	for (size_t i = 0; i < 12; i++)
		sender = peer(i % 2 == 0 ? OURS : UPSTREAM);
	for (size_t copy = 0; copy < 2; copy++) {
		say_tx(sender, transfer(&scene->payers[0], 0, 0));
		say_message(sender, ballot(1, LG_PREVOTE, 2, 0, NULL));
		say_heartbeat(sender, 2, 5);
		pass(10);
	}
	assert_int_equal(heard_by_all(LG_FRAME_TRANSACTION), 8);
	assert_int_equal(heard_by_all(LG_FRAME_CONSENSUS), 8);
	assert_int_equal(heard_by_all(LG_FRAME_HEARTBEAT), 8);
	assert_int_equal(sender->heard_count, heard(sender, LG_FRAME_GRANT));
}

TEST(what_the_node_makes_goes_to_every_peer)
{
	start_at(1);
	for (size_t i = 0; i < 12; i++)
		peer(OURS);

	struct actor *onlooker = stranger(OURS);

	submit(transfer(&scene->payers[0], 0, 0));
	pass(10);
	assert_int_equal(heard_by_all(LG_FRAME_TRANSACTION), 12);
	assert_int_equal(heard(onlooker, LG_FRAME_TRANSACTION), 0);
	assert_int_equal(last_packet(onlooker, LG_FRAME_STATUS).status.height, 1);
}

TEST(an_assembled_decision_goes_to_all_who_lack_the_block)
{
	start_at(1);

	struct actor *voter = peer(OURS), *ahead = peer(OURS);

	say_message(ahead, ballot(0, LG_PREVOTE, 3, 0, NULL));
	say_message(voter, proposal(block_at(2)));
	for (size_t validator = 0; validator < 3; validator++)
		say_message(voter, ballot(validator, LG_PRECOMMIT, 2, 0, block_at(2)));
	pass(10);
	assert_int_equal(report().height, 2);
	assert_int_equal(heard_messages(voter, LG_DECISION), 1);
	assert_int_equal(heard_messages(ahead, LG_DECISION), 0);
}

TEST(forgeries_are_charged)
{
	struct lg_tx tx = transfer(&scene->payers[0], 0, 0);
	struct lg_message forged[] = { ballot(0, LG_PREVOTE, 2, 0, NULL),
				       ballot(0, LG_PREVOTE, 2, 0, NULL), proposal(block_at(2)),
				       proposal(block_at(2)), decision(block_at(2)) };
	struct lg_buf buf = { 0 };

	start_at(1);

	struct actor *forger = peer(UPSTREAM), *bystander = peer(UPSTREAM);

	tx.transfer.amount++;
	say_tx(forger, tx);
	pass(5);
	assert_int_equal(score_of(forger), 1);

	forged[0].ballot.view++;
	forged[1].ballot.validator = scene->pauper.key;
	forged[2].proposal.signature.bytes[0] ^= 1;
	forged[3].proposal.sender = scene->validators[0].key;
	forged[4].decision.certificate.count = 2;
	for (size_t i = 0; i < LG_COUNT(forged); i++) {
		say_message(forger, forged[i]);
		pass(5);
		assert_int_equal(score_of(forger), 3 + 2 * i);
	}
	lg_put_status_frame(&buf, &(struct lg_status){ .height = 9 });
	say(forger, &buf);
	pass(5);
	assert_int_equal(score_of(forger), 21);
	assert_int_equal(bystander->heard_count, 0);
	assert_int_equal(report().best_height, 0);
}

TEST(what_an_honest_node_might_send_is_free)
{
	struct lg_message late = ballot(0, LG_PREVOTE, 1, 0, NULL), early = late;
	struct lg_message altered = proposal(block_at(2));
	struct lg_tx unfunded = transfer(&scene->pauper, 0, 0);

	start_at(1);

	struct actor *sender = peer(UPSTREAM), *bystander = peer(UPSTREAM);

	late.ballot.view++;
	early.ballot.height = 3;
	altered.proposal.block.tx_count = 0;
	altered.proposal.block.txs.len = 0;
	unfunded.transfer.amount++;
	say_message(sender, late);
	say_message(sender, early);
	say_message(sender, altered);
	say_message(sender, decision(block_at(1)));
	say_tx(sender, unfunded);
	pass(5);
	assert_int_equal(bystander->heard_count, 0);
	say_message(sender, decision(block_at(2)));
	pass(5);
	assert_int_equal(report().height, 2);
	assert_int_equal(lg_gateway_counts(scene->node.gateway)->charges, 0);
}

TEST(a_proposal_is_passed_on_with_its_certificate_emptied)
{
	struct lg_message filled = proposal(block_at(2));

	start_at(1);

	struct actor *sender = peer(OURS), *bystander = peer(OURS);

	filled.proposal.block.certificate = block_at(2)->certificate;
	say_message(sender, filled);
	pass(5);
	assert_int_equal(
		last_packet(bystander, LG_FRAME_CONSENSUS).message.proposal.block.certificate.count,
		0);
}

TEST(equivocation_is_free_but_stays_on_record)
{
	start_at(1);

	struct actor *sender = peer(OURS), *bystander = peer(OURS);

	say_message(sender, ballot(1, LG_PREVOTE, 2, 0, NULL));
	say_message(sender, ballot(1, LG_PREVOTE, 2, 0, block_at(2)));
	pass(5);
	assert_int_equal(heard(bystander, LG_FRAME_CONSENSUS), 1);
	assert_int_equal(score_of(sender), 0);
	assert_true(logged("signed two different prevotes at height 2"));
	lg_sim_node_kill(&scene->node);
	lg_sim_disk_power_cut(scene->node.disk, LG_CUT_LOSE);
	start();
	assert_int_equal(report().evidence_count, 1);
}

TEST(messages_for_the_next_height_are_held_and_passed_on_only_then)
{
	start_at(1);

	struct actor *sender = peer(OURS), *bystander = peer(OURS);

	say_message(sender, proposal(block_at(3)));
	for (size_t validator = 0; validator < 3; validator++)
		say_message(sender, ballot(validator, LG_PRECOMMIT, 3, 0, block_at(3)));
	pass(5);
	assert_int_equal(report().early_messages, 4);
	assert_int_equal(heard(bystander, LG_FRAME_CONSENSUS), 0);
	say_message(sender, decision(block_at(2)));
	pass(5);
	assert_int_equal(report().height, 3);
}

TEST(forgeries_that_are_free_cost_the_node_one_check_for_each_sender)
{
	struct lg_block tip = *block_at(2);
	struct lg_message early = ballot(0, LG_PREVOTE, 3, 0, NULL);
	struct lg_message late = ballot(0, LG_PRECOMMIT, 2, 0, &tip);

	start_at(1);
	lg_look_ahead(lg_chain_verifier(scene->model), &tip, 1);

	struct actor *too_early = peer(OURS), *too_late = peer(OURS), *honest = peer(OURS);
	uint64_t checks = lg_sigcache_misses(scene->cache);

	late.ballot.validator = tip.certificate.entries[--tip.certificate.count].signer;
	late.ballot.signature.bytes[0] ^= 1;
	for (early.ballot.view = 1; early.ballot.view < 100; early.ballot.view++)
		say_message(too_early, early);
	pass(20);
	say_message(honest, decision(&tip));
	pass(5);
	for (size_t i = 0; i < 100; i++)
		say_message(too_late, late);
	pass(20);
	assert_int_equal(lg_sigcache_misses(scene->cache), checks + 2);
	assert_int_equal(lg_gateway_counts(scene->node.gateway)->charges, 0);
}

TEST(a_forgery_among_transfers_that_come_together_keeps_out_only_itself)
{
	start_at(1);

	struct actor *forger = peer(OURS), *honest = peer(OURS);
	struct lg_tx forged = transfer(&scene->payers[1], 0, 0);
	uint64_t checks = lg_sigcache_misses(scene->cache);

	forged.transfer.amount++;
	for (int64_t nonce = 0; nonce < 12; nonce++)
		say_tx(honest, transfer(&scene->payers[0], nonce, 0));
	say_tx(forger, forged);
	say_tx(forger, transfer(&scene->payers[2], 0, 0));
	pass(5);
	assert_int_equal(report().pool_count, 13);
	assert_int_equal(score_of(honest), 0);
	assert_true(score_of(forger) > 0);
	/* The forgery alone is checked twice: ahead with the others, and when its turn comes. */
	assert_int_equal(lg_sigcache_misses(scene->cache) - checks, 13 + 2);
}

TEST(a_late_precommit_joins_the_last_commit_that_the_node_proposes)
{
	struct lg_block tip = *block_at(1);
	struct lg_certificate whole = tip.certificate;

	make_voter(1);
	start();

	struct actor *sender = peer(OURS);

	tip.certificate.count--;
	say_message(sender, decision(&tip));
	say_message(sender, (struct lg_message){ LG_BALLOT, .ballot = lg_certificate_ballot(
								    &whole, 3, 1, &tip.hash) });
	say_tx(sender, transfer(&scene->payers[0], 0, 0));
	pass(5);
	assert_int_equal(
		last_packet(sender, LG_FRAME_CONSENSUS).message.proposal.block.last_commit.count,
		4);
}

TEST(one_peer_can_have_512_messages_held_and_all_together_4096)
{
	struct lg_message early = ballot(0, LG_PREVOTE, 3, 0, NULL);

	start_at(1);
	for (size_t senders = 1; senders <= 9; senders++) {
		struct actor *sender = peer(OURS);

		for (early.ballot.view = 0; early.ballot.view < 600; early.ballot.view++)
			say_message(sender, early);
		pass(100);
		assert_int_equal(report().early_messages, LG_MIN(512 * senders, 4096));
	}
}

TEST(a_peer_that_reaches_our_height_gets_our_messages_again)
{
	make_voter(0);
	start_at(1);

	struct actor *slow = peer(UPSTREAM);

	say_message(peer(OURS), proposal(block_at(2)));
	pass(5);
	forget(slow);
	say_message(slow, decision(block_at(1)));
	say_status(slow, 1);
	pass(5);
	assert_int_equal(heard_messages(slow, LG_BALLOT), 1);
}

TEST(statuses_are_delayed_to_a_second_apart_and_repeated_every_ten)
{
	start_at(1);

	struct actor *watcher = peer(UPSTREAM);

	say_message(watcher, decision(block_at(2)));
	say_message(watcher, decision(block_at(3)));
	pass(900);
	assert_int_equal(heard(watcher, LG_FRAME_STATUS), 0);
	pass(200);
	assert_int_equal(last_packet(watcher, LG_FRAME_STATUS).status.height, 3);
	pass(9500);
	assert_int_equal(heard(watcher, LG_FRAME_STATUS), 1);
	pass(1500);
	assert_int_equal(heard(watcher, LG_FRAME_STATUS), 2);
}

TEST(a_peer_one_block_behind_gets_the_decision_once_a_second)
{
	start_at(2);

	struct actor *laggard = peer(UPSTREAM);

	pass(500);
	say_status(laggard, 1);
	say_message(laggard, ballot(0, LG_PREVOTE, 2, 0, NULL));
	pass(1010);
	assert_int_equal(heard_messages(laggard, LG_DECISION), 1);
	say_message(laggard, ballot(0, LG_PREVOTE, 2, 0, NULL));
	pass(10);
	assert_int_equal(heard_messages(laggard, LG_DECISION), 2);
}

TEST(the_oldest_64_are_offered_to_a_newcomer_and_again_when_the_tip_stands)
{
	start_at(1);

	struct actor *sender = peer(OURS);

	for (int64_t nonce = 0; nonce < 70; nonce++)
		say_tx(sender, transfer(&scene->payers[0], nonce, 0));
	pass(20);

	struct actor *newcomer = stranger(OURS);

	say_status(newcomer, 1);
	pass(4000);
	assert_int_equal(heard(newcomer, LG_FRAME_TRANSACTION), 64);
	pass(2500);
	assert_int_equal(heard(newcomer, LG_FRAME_TRANSACTION), 128);
	assert_int_equal(heard(sender, LG_FRAME_TRANSACTION), 64);
}

TEST(upstream_gets_a_transfer_when_it_comes_within_its_window)
{
	struct lg_tx txs[40];

	start_at(1);

	struct actor *upstream = peer(UPSTREAM), *ours = peer(OURS);

	for (size_t nonce = 0; nonce < LG_COUNT(txs); nonce++)
		submit(txs[nonce] = transfer(&scene->payers[0], (int64_t)nonce, 0));
	pass(1000);
	assert_int_equal(heard(ours, LG_FRAME_TRANSACTION), 40);
	assert_int_equal(heard(upstream, LG_FRAME_TRANSACTION), 16);
	say_message(ours, decision(add_block(txs, 10)));
	pass(1000);
	assert_int_equal(heard(upstream, LG_FRAME_TRANSACTION), 26);
	assert_int_equal(last_packet(upstream, LG_FRAME_TRANSACTION).tx.transfer.nonce, 25);
}

TEST(upstream_is_sent_at_most_80_transactions_a_second)
{
	start_at(1);

	struct actor *upstream = peer(UPSTREAM);

	for (size_t payer = 0; payer < 3; payer++)
		for (int64_t nonce = 0; nonce < 16; nonce++)
			submit(transfer(&scene->payers[payer], nonce, 0));
	pass(2);
	assert_int_equal(heard(upstream, LG_FRAME_TRANSACTION), 8);
	pass(250);
	assert_int_equal(heard(upstream, LG_FRAME_TRANSACTION), 28);
	pass(260);
	assert_int_equal(heard(upstream, LG_FRAME_TRANSACTION), 48);
}

TEST(each_item_picks_its_own_eight_peers)
{
	start_at(1);
	struct actor *sender = peer(OURS), *first = sender + 1;

	for (size_t i = 0; i < 16; i++)
		peer(OURS);
	for (int32_t view = 0; view < 32; view++)
		say_message(sender, ballot(1, LG_PREVOTE, 2, view, NULL));
	pass(10);
	assert_int_equal(heard_by_all(LG_FRAME_CONSENSUS), 32 * 8);
	for (struct actor *actor = first; actor < first + 16; actor++)
		assert_in_range(heard(actor, LG_FRAME_CONSENSUS), 4, 28);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(what_is_new_goes_to_eight_peers_and_never_back),
		SCENE_TEST(what_the_node_makes_goes_to_every_peer),
		SCENE_TEST(an_assembled_decision_goes_to_all_who_lack_the_block),
		SCENE_TEST(forgeries_are_charged),
		SCENE_TEST(what_an_honest_node_might_send_is_free),
		SCENE_TEST(a_proposal_is_passed_on_with_its_certificate_emptied),
		SCENE_TEST(equivocation_is_free_but_stays_on_record),
		SCENE_TEST(messages_for_the_next_height_are_held_and_passed_on_only_then),
		SCENE_TEST(forgeries_that_are_free_cost_the_node_one_check_for_each_sender),
		SCENE_TEST(a_forgery_among_transfers_that_come_together_keeps_out_only_itself),
		SCENE_TEST(a_late_precommit_joins_the_last_commit_that_the_node_proposes),
		SCENE_TEST(one_peer_can_have_512_messages_held_and_all_together_4096),
		SCENE_TEST(a_peer_that_reaches_our_height_gets_our_messages_again),
		SCENE_TEST(statuses_are_delayed_to_a_second_apart_and_repeated_every_ten),
		SCENE_TEST(a_peer_one_block_behind_gets_the_decision_once_a_second),
		SCENE_TEST(the_oldest_64_are_offered_to_a_newcomer_and_again_when_the_tip_stands),
		SCENE_TEST(upstream_gets_a_transfer_when_it_comes_within_its_window),
		SCENE_TEST(upstream_is_sent_at_most_80_transactions_a_second),
		SCENE_TEST(each_item_picks_its_own_eight_peers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
