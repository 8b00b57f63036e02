/* Package relay: asking for an orphan's parents, the tokens that protect it, and lying answers. */
#include "support/scene.h"
#include "wire/signing.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define CHAIN 300
#define ORPHAN 20 /* the nonce of the usual one */
#define INFO LG_FRAME_GETANCPKGINFO
#define DATA LG_FRAME_GETPKGTXNS

/* One sender's transfers, by nonce. */
static struct lg_tx txs[CHAIN];
static struct lg_hash ids[CHAIN];
static size_t downloads_again;

static void set_transfer(size_t nonce, struct lg_tx tx)
{
	txs[nonce] = tx;
	ids[nonce] = lg_tx_id(&tx);
}

static void sign_transfers(size_t count)
{
	for (size_t nonce = 0; nonce < count; nonce++)
		set_transfer(nonce, transfer(&scene->payers[0], (int64_t)nonce, 1));
}

static size_t nonce_of(const struct lg_hash *id)
{
	size_t nonce = 0;

	while (nonce < CHAIN - 1 && !lg_hash_equal(&ids[nonce], id))
		nonce++;
	assert_memory_equal(&ids[nonce], id, sizeof *id);
	return nonce;
}

static void say_list(struct actor *actor, size_t orphan, const struct lg_hash *list, size_t count)
{
	say_package(actor, (struct lg_package_frame){ LG_FRAME_ANCPKGINFO, ids[orphan],
						      .count = (uint16_t)count, .ids = list });
}

static void say_members(struct actor *actor, size_t orphan, const struct lg_tx *members,
			size_t count)
{
	struct lg_buf buf = { 0 };

	for (size_t i = 0; i < count; i++)
		lg_put_tx(&buf, &members[i]);
	say_package(actor, (struct lg_package_frame){ LG_FRAME_PKGTXNS, ids[orphan],
						      .count = (uint16_t)count,
						      .txs = lg_buf_span(&buf) });
	lg_buf_free(&buf);
}

static void say_not_found(struct actor *actor, uint16_t asked)
{
	say_package(actor,
		    (struct lg_package_frame){ LG_FRAME_NOTFOUND, ids[ORPHAN], .asked = asked });
}

/* A peer that has announced the usual orphan, and has been asked for the list. */
static struct actor *announcer(void)
{
	struct actor *actor = peer(OURS);

	say_tx(actor, txs[ORPHAN]);
	pass(3);
	assert_int_equal(last_package(actor, INFO).from_nonce, 0);
	assert_int_equal(report().orphans.protected_count, 1);
	return actor;
}

static struct actor *asked_for_list(void)
{
	sign_transfers(ORPHAN + 1);
	start_at(1);
	return announcer();
}

static struct actor *list_parents(struct actor *actor)
{
	say_list(actor, ORPHAN, ids, ORPHAN + 1);
	pass(3);
	assert_int_equal(last_package(actor, DATA).count, ORPHAN);
	assert_int_equal(report().orphans.protected_count, 1);
	return actor;
}

static void assert_released(size_t orphans, size_t waiting)
{
	pass(3);
	assert_int_equal(report().orphans.protected_bytes, 0);
	assert_int_equal(report().orphans.count, orphans);
	assert_int_equal(report().pool_count, waiting);
}

TEST(tokens_return_when_the_list_is_not_found)
{
	struct actor *actor = asked_for_list();

	say_not_found(actor, INFO);
	assert_released(1, 0);
	say_tx(actor, txs[ORPHAN]);
	pass(10000);
	assert_int_equal(heard(actor, INFO), 1);
}

TEST(tokens_return_when_the_list_times_out_and_the_next_announcer_is_asked)
{
	asked_for_list();

	struct actor *second = peer(OURS);

	say_tx(second, txs[ORPHAN]);
	pass(1900);
	assert_int_equal(heard(second, INFO), 0);
	pass(1200);
	assert_int_equal(heard(second, INFO), 1);
	assert_int_equal(report().orphans.protected_count, 1);
	pass(2000);
	assert_released(0, 0);
}

TEST(tokens_return_when_the_package_has_been_validated)
{
	scene->node.setup.pool.relay_floor = 2;
	say_members(list_parents(asked_for_list()), ORPHAN, txs, ORPHAN);
	assert_released(1, 0);
}

TEST(tokens_return_when_the_orphan_enters_the_pool)
{
	say_members(list_parents(asked_for_list()), ORPHAN, txs, ORPHAN);
	assert_released(0, ORPHAN + 1);
}

TEST(tokens_return_when_a_block_settles_its_nonce)
{
	struct actor *actor = asked_for_list();

	txs[ORPHAN] = transfer(&scene->payers[0], ORPHAN, 7);
	say_message(actor, decision(add_block(txs, ORPHAN + 1)));
	assert_released(0, 0);
}

TEST(tokens_return_when_a_member_is_rejected_for_good)
{
	struct actor *actor = asked_for_list();

	txs[3].transfer.amount++;
	set_transfer(3, txs[3]);
	list_parents(actor);
	say_tx(peer(OURS), txs[3]);
	assert_released(1, 0);

	/* A list with that member ends the attempt of whoever sends it, and no one else's. */
	struct actor *second = peer(OURS), *third = peer(OURS);

	say_tx(second, txs[ORPHAN]);
	say_tx(third, txs[ORPHAN]);
	pass(2005);
	say_list(second, ORPHAN, ids, ORPHAN + 1);
	pass(3);
	assert_int_equal(heard(second, DATA), 0);
	sign_transfers(ORPHAN);
	say_members(list_parents(third), ORPHAN, txs, ORPHAN);
	assert_released(0, ORPHAN + 1);
}

TEST(a_member_too_small_to_open_an_account_is_fetched_once_that_is_open)
{
	struct lg_tx opening = transfer(&scene->payers[1], 0, 1);

	scene->policy.minimum_new_account = opening.transfer.amount = 5;
	sign_transfers(ORPHAN + 1);
	txs[3].transfer.recipient = opening.transfer.recipient =
		lg_account_address(&scene->pauper.key);
	lg_transfer_sign(&opening.transfer, &scene->chain_id, &scene->payers[1]);
	lg_transfer_sign(&txs[3].transfer, &scene->chain_id, &scene->payers[0]);
	set_transfer(3, txs[3]);
	start_at(1);

	struct actor *early = peer(OURS);

	say_tx(early, txs[3]);
	assert_released(0, 0);
	say_message(early, decision(add_block(&opening, 1)));
	say_members(list_parents(announcer()), ORPHAN, txs, ORPHAN);
	assert_released(0, ORPHAN + 1);
}

TEST(tokens_return_when_the_members_are_not_found)
{
	say_not_found(list_parents(asked_for_list()), DATA);
	assert_released(1, 0);
}

TEST(tokens_return_when_the_members_time_out)
{
	list_parents(asked_for_list());
	pass(2900);
	assert_int_equal(report().orphans.protected_count, 1);
	pass(100);
	assert_released(1, 0);
}

TEST(a_parent_whose_nonce_is_used_counts_as_arrived)
{
	struct actor *actor = list_parents(asked_for_list());
	struct lg_tx rival = transfer(&scene->payers[0], 0, 9);

	say_message(actor, decision(add_block(&rival, 1)));
	say_members(actor, ORPHAN, txs, ORPHAN);
	assert_released(0, ORPHAN);
}

TEST(a_list_that_is_too_long_repeated_or_unrelated_changes_nothing)
{
	sign_transfers(ORPHAN + 1);
	for (size_t fault = 0; fault < 4; fault++) {
		struct lg_hash list[ORPHAN + 1];

		scene->node.setup.options.max_package = fault == 0 ? ORPHAN : LG_PACKAGE_MAX_TXS;
		start_at(1);

		struct actor *liar = announcer();

		memcpy(list, ids, sizeof list);
		list[1] = ids[fault == 1 ? 0 : 1];
		list[ORPHAN].bytes[0] ^= fault == 2;
		say_list(liar, ORPHAN, list + (fault == 3), LG_COUNT(list) - (fault == 3));
		assert_released(1, 0);
		assert_int_equal(heard(liar, DATA) + score_of(liar), 0);
	}
}

TEST(members_that_are_out_of_order_short_or_others_change_nothing)
{
	sign_transfers(ORPHAN + 1);
	for (size_t fault = 0; fault < 4; fault++) {
		struct lg_tx members[ORPHAN + 1];

		start_at(1);

		struct actor *liar = list_parents(announcer());

		memcpy(members, txs, sizeof members);
		if (fault == 0)
			members[0] = txs[1], members[1] = txs[0];
		if (fault == 1)
			members[0] = transfer(&scene->payers[1], 0, 1);
		say_members(liar, ORPHAN, members, (size_t)ORPHAN - (fault == 2) + (fault == 3));
		assert_released(1, 0);
		assert_int_equal(score_of(liar), 0);
	}
}

TEST(a_package_whose_members_differ_from_the_announced_ids_is_refused)
{
	struct actor *actor = list_parents(asked_for_list());

	/* It is validly signed and has the right sender and nonce, so only its id gives it away. */
	txs[3] = transfer(&scene->payers[0], 3, 2);
	say_members(actor, ORPHAN, txs, ORPHAN);
	assert_released(1, 0);

	/* The same transfers enter when they are the ones that were announced. */
	struct actor *second = peer(OURS);

	set_transfer(3, txs[3]);
	say_tx(second, txs[ORPHAN]);
	pass(2005);
	say_members(list_parents(second), ORPHAN, txs, ORPHAN);
	assert_released(0, ORPHAN + 1);
}

TEST(an_answer_that_was_not_asked_for_is_ignored)
{
	struct actor *actor = asked_for_list(), *meddler = peer(OURS);

	say_members(actor, ORPHAN, txs, ORPHAN);
	say_not_found(actor, DATA);
	say_list(meddler, ORPHAN, ids, ORPHAN + 1);
	say_not_found(meddler, INFO);
	pass(3);
	assert_int_equal(report().pool_count + heard(meddler, DATA), 0);
	list_parents(actor);
}

TEST(a_forged_member_is_charged)
{
	struct actor *forger = asked_for_list();

	txs[5].transfer.amount++;
	set_transfer(5, txs[5]);
	say_members(list_parents(forger), ORPHAN, txs, ORPHAN);
	assert_released(1, 0);
	assert_int_equal(score_of(forger), 1);
}

TEST(a_peer_that_uses_much_of_the_orphanage_is_asked_late_and_then_not_at_all)
{
	scene->node.setup.options.orphans.max = 8;
	sign_transfers(40);
	start_at(1);

	struct actor *actor = peer(OURS);

	for (size_t held = 0; held < 7; held++) {
		forget(actor);
		say_tx(actor, txs[ORPHAN + held]);
		pass(1000);
		assert_int_equal(heard(actor, INFO), held < 2);
		pass(1100);
		assert_int_equal(heard(actor, INFO), held < 6);
		say_package(actor, (struct lg_package_frame){ LG_FRAME_NOTFOUND, ids[ORPHAN + held],
							      .asked = INFO });
		pass(3);
	}
}

TEST(a_node_answers_from_its_pool_and_never_from_its_orphanage)
{
	struct actor *asker = asked_for_list();

	for (size_t nonce = 0; nonce < 4; nonce++)
		say_tx(asker, txs[nonce]);
	say_package(asker, (struct lg_package_frame){ INFO, ids[3], .from_nonce = 1 });
	say_package(asker, (struct lg_package_frame){ DATA, ids[3], .count = 2, .ids = ids + 1 });
	pass(3);
	assert_int_equal(last_package(asker, LG_FRAME_ANCPKGINFO).count, 3);
	assert_memory_equal(last_package(asker, LG_FRAME_ANCPKGINFO).ids, ids + 1, 3 * sizeof *ids);
	assert_int_equal(last_package(asker, LG_FRAME_PKGTXNS).count, 2);
	say_package(asker, (struct lg_package_frame){ INFO, .orphan = ids[ORPHAN] });
	say_package(asker, (struct lg_package_frame){ DATA, ids[ORPHAN], .count = 1,
						      .ids = ids + ORPHAN });
	pass(3);
	assert_int_equal(heard(asker, LG_FRAME_NOTFOUND), 2);
}

static void answer_honestly(struct actor *actor, const struct lg_frame *frame)
{
	const struct lg_orphanage *orphanage = lg_driver_orphanage(scene->node.driver);
	static struct lg_tx members[CHAIN];

	if (frame->type != INFO && frame->type != DATA)
		return;

	struct lg_package_frame request = last_package(actor, frame->type);
	size_t orphan = nonce_of(&request.orphan);
	size_t from = LG_MIN((size_t)request.from_nonce, orphan);

	if (frame->type == INFO) {
		say_list(actor, orphan, ids + from, orphan - from + 1);
		return;
	}
	for (size_t i = 0; i < request.count; i++) {
		const struct lg_orphan *held = lg_orphanage_find(orphanage, &request.ids[i]);

		members[i] = txs[nonce_of(&request.ids[i])];
		downloads_again += held != NULL;
	}
	say_members(actor, orphan, members, request.count);
}

/* Each peer sends as fast as its grants allow. Returns how many orphans were downloaded again. */
static size_t shuffle_during_a_flood(void)
{
	size_t order[CHAIN] = { 0 };

	sign_transfers(CHAIN);
	start_at(1);

	struct actor *honest = peer(OURS), *flooder = peer(OURS);

	honest->puppet.keeps_limits = flooder->puppet.keeps_limits = true;
	honest->reacts = answer_honestly;
	downloads_again = 0;
	for (int64_t nonce = 0; nonce < 1500; nonce++)
		say_tx(flooder, transfer(&scene->pauper, nonce, 0));
	pass(1000);
	for (size_t i = 0; i < CHAIN; i++) {
		size_t place = lg_rng_below(&scene->world->rng, i + 1);

		order[i] = order[place];
		order[place] = i;
	}
	for (size_t i = 0; i < CHAIN; i++)
		say_tx(honest, txs[order[i]]);
	pass(10000);
	assert_true(lg_puppet_backlog(flooder->end) > 0);
	assert_int_equal(score_of(honest) + score_of(flooder), 0);
	return downloads_again;
}

TEST(shuffled_transfers_all_commit_during_a_flood_and_none_is_downloaded_twice)
{
	struct lg_buf built = { 0 };
	struct lg_block block;

	assert_int_equal(shuffle_during_a_flood(), 0);
	assert_true(lg_pool_propose(scene->node.pool, 0, scene->genesis.time, NULL, &built));
	assert_int_equal(lg_block_decode(lg_buf_span(&built), &block), LG_VALID);
	assert_memory_equal(&block.hash, &add_block(txs, CHAIN)->hash, sizeof block.hash);
	say_message(peer(OURS), decision(block_at(2)));
	pass(5);
	assert_int_equal(report().height, 2);
	lg_buf_free(&built);
}

TEST(without_protection_the_same_run_downloads_them_again)
{
	scene->node.setup.options.inbound_tokens = 0;
	assert_true(shuffle_during_a_flood() > 0);
}

/* It has tokens for one orphan, which the usual one has taken. */
static struct actor *announcer_of_two(void)
{
	scene->node.setup.options.inbound_tokens = 200;
	struct actor *actor = asked_for_list();

	set_transfer(ORPHAN + 1, transfer(&scene->payers[0], ORPHAN + 1, 1));
	say_tx(actor, txs[ORPHAN + 1]);
	pass(3);
	assert_int_equal(report().orphans.count, 2);
	return actor;
}

TEST(an_orphan_that_cannot_be_protected_is_asked_about_late_and_is_protected_then)
{
	struct actor *actor = announcer_of_two();

	say_not_found(actor, INFO);
	pass(1900);
	assert_int_equal(heard(actor, INFO), 1);
	assert_int_equal(report().orphans.protected_count, 0);
	pass(200);
	assert_int_equal(heard(actor, INFO), 2);
	assert_int_equal(report().orphans.protected_count, 1);
}

TEST(before_members_are_asked_for_it_is_protected_or_else_downloaded_again)
{
	sign_transfers(ORPHAN + 1);
	scene->node.setup.options.orphans.max_protected_bytes = 200;
	for (size_t has_room = 0; has_room < 2; has_room++) {
		start_at(1);
		struct actor *occupant = peer(OURS), *actor = peer(OURS);

		say_tx(occupant, transfer(&scene->pauper, 0, 0));
		pass(3);
		say_tx(actor, txs[ORPHAN]);
		pass(3);
		assert_int_equal(heard(actor, INFO), 0);
		pass(2000);
		assert_int_equal(heard(actor, INFO), 1);
		if (has_room)
			lg_party_hang_up_all(&occupant->puppet.party, true);
		pass(3);
		say_list(actor, ORPHAN, ids, ORPHAN + 1);
		pass(3);
		assert_int_equal(last_package(actor, DATA).count, has_room ? ORPHAN : ORPHAN + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(tokens_return_when_the_list_is_not_found),
		SCENE_TEST(tokens_return_when_the_list_times_out_and_the_next_announcer_is_asked),
		SCENE_TEST(tokens_return_when_the_package_has_been_validated),
		SCENE_TEST(tokens_return_when_the_orphan_enters_the_pool),
		SCENE_TEST(tokens_return_when_a_block_settles_its_nonce),
		SCENE_TEST(tokens_return_when_a_member_is_rejected_for_good),
		SCENE_TEST(a_member_too_small_to_open_an_account_is_fetched_once_that_is_open),
		SCENE_TEST(tokens_return_when_the_members_are_not_found),
		SCENE_TEST(tokens_return_when_the_members_time_out),
		SCENE_TEST(a_parent_whose_nonce_is_used_counts_as_arrived),
		SCENE_TEST(a_list_that_is_too_long_repeated_or_unrelated_changes_nothing),
		SCENE_TEST(members_that_are_out_of_order_short_or_others_change_nothing),
		SCENE_TEST(a_package_whose_members_differ_from_the_announced_ids_is_refused),
		SCENE_TEST(an_answer_that_was_not_asked_for_is_ignored),
		SCENE_TEST(a_forged_member_is_charged),
		SCENE_TEST(
			a_peer_that_uses_much_of_the_orphanage_is_asked_late_and_then_not_at_all),
		SCENE_TEST(a_node_answers_from_its_pool_and_never_from_its_orphanage),
		SCENE_TEST(
			shuffled_transfers_all_commit_during_a_flood_and_none_is_downloaded_twice),
		SCENE_TEST(without_protection_the_same_run_downloads_them_again),
		SCENE_TEST(
			an_orphan_that_cannot_be_protected_is_asked_about_late_and_is_protected_then),
		SCENE_TEST(before_members_are_asked_for_it_is_protected_or_else_downloaded_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
