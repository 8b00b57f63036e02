/* Large sporks, long logs and false signatures: what they cost a node, and that its votes pass. */
#include "gateway/pieces.h"
#include "support/long_spork.h"
#include "support/scene.h"

#define OURS LG_PROTOCOL_LEDGERKIT
#define UPSTREAM LG_PROTOCOL_LEDGER
#define US 0
#define ROUND_MS 180000
/* 4 Mbit/s, with 32 ms of it on the way. A window and a piece are what a vote can wait for. */
#define SLOW_BYTES_PER_MS 512
#define SLOW_WINDOW (16 * LG_KIB)
#define PROMPT_MS ((SLOW_WINDOW + 2 * LG_PIECE_SIZE) / SLOW_BYTES_PER_MS)

static struct lg_board_keys founders;
static struct lg_buf canonical, padded;

static void start_validator(void)
{
	scene->node.setup.board = &founders;
	make_voter(US);
	start_at(1);
	say_status(peer(OURS), 1);
	pass(1000);
}

static struct actor *peer_with_pieces(void)
{
	struct actor *actor = new_actor(OURS);

	actor->puppet.features |= LG_FEATURE_SPORK_PIECES;
	actor->end = lg_puppet_reach(&actor->puppet, &scene->node.party);
	pass(4);
	say_status(actor, 0);
	pass(4);
	return actor;
}

static void slow_down(struct lg_end *end)
{
	scene->world->network.window = SLOW_WINDOW;
	end->bytes_per_ms = SLOW_BYTES_PER_MS;
}

static void say_piece(struct actor *actor, struct lg_span bytes)
{
	struct lg_buf piece = { 0 };

	lg_put_frame(&piece, &(struct lg_frame){ LG_FRAME_SPORK_PIECE, bytes });
	say(actor, &piece);
}

static void say_padded_in_pieces(struct actor *actor, size_t from, size_t to)
{
	for (size_t len; from < to; from += len) {
		len = LG_MIN(to - from, 64 * LG_KIB);
		say_piece(actor, (struct lg_span){ padded.p + from, len });
	}
}

static struct lg_sporks *sporks(void)
{
	return lg_spork_keeper_sporks(scene->node.keeper);
}

static bool is_stored(void)
{
	return lg_sporks_stored(sporks(), LG_SPORK_VESTINGS) != NULL;
}

static void hand_in_canonical(void)
{
	struct lg_error error;
	struct lg_spork *spork = lg_spork_parse(lg_frame_of(lg_buf_span(&canonical)).body, &error);

	assert_int_equal(lg_spork_keeper_submit(scene->node.keeper, spork,
						lg_sim_node_now(&scene->node), &error),
			 LG_SPORK_STORED);
	lg_spork_release(spork);
}

/* From a proposal's leaving until the node's prevote reaches `listener`. */
static uint64_t vote_ms(struct actor *proposer, const struct actor *listener)
{
	uint64_t begun_ms = scene->world->now_ms;

	/* This board has set no fee, so its policy would refuse the block. */
	lg_driver_set_policy(scene->node.driver, &scene->policy);
	assert_int_equal(report().role, LG_ROLE_VOTING);
	say_message(proposer, proposal(block_at(2)));
	while (heard_messages(listener, LG_BALLOT) == 0 && scene->world->now_ms < begun_ms + 30000)
		pass(1);
	return scene->world->now_ms - begun_ms;
}

TEST(a_vote_passes_a_spork_that_leaves_in_pieces)
{
	struct lg_buf joined = { 0 };

	start_validator();

	struct actor *proposer = peer(OURS), *slow = peer_with_pieces();

	slow_down(slow->end);
	hand_in_canonical();
	pass(1000);
	assert_in_range(vote_ms(proposer, slow), 1, PROMPT_MS);
	assert_in_range(heard(slow, LG_FRAME_SPORK_PIECE), 1, canonical.len / LG_PIECE_SIZE / 2);
	pass(canonical.len / SLOW_BYTES_PER_MS);
	for (size_t i = 0; i < slow->heard_count; i++) {
		struct lg_frame frame = lg_frame_of(lg_blob_span(slow->heard[i]));

		if (frame.type == LG_FRAME_SPORK_PIECE)
			lg_put_span(&joined, frame.body);
	}
	assert_true(lg_span_equal(lg_buf_span(&joined), lg_buf_span(&canonical)));
	/* A peer without the feature gets it whole. */
	assert_int_equal(heard(proposer, LG_FRAME_PUBLISH_SPORK), 1);
	assert_int_equal(heard(proposer, LG_FRAME_SPORK_PIECE), 0);
	lg_buf_free(&joined);
}

TEST(under_upstreams_name_a_vote_waits_but_not_for_a_spork_that_the_peer_has_sent)
{
	start_validator();

	struct actor *proposer = peer(OURS), *slow = dialled_peer(UPSTREAM);

	say_status(slow, 1);
	slow_down(slow->end);
	hand_in_canonical();
	pass(1000);
	assert_true(vote_ms(proposer, slow) > canonical.len / SLOW_BYTES_PER_MS - 1000);
	lg_puppet_send(slow->end, lg_buf_span(&canonical));
	pass(ROUND_MS + 20000);
	assert_int_equal(heard(slow, LG_FRAME_PUBLISH_SPORK), 1);
	assert_int_equal(heard(proposer, LG_FRAME_PUBLISH_SPORK), 2);
}

TEST(the_node_votes_while_16_mib_arrive_on_the_proposers_link)
{
	start_validator();

	struct actor *proposer = peer_with_pieces();

	assert_int_equal(padded.len, LG_FRAME_HEADER_SIZE + LG_SPORK_MAX_SIZE);
	say_padded_in_pieces(proposer, 0, padded.len - 1);
	pass(100);
	assert_in_range(vote_ms(proposer, proposer), 1, 3);
	assert_false(is_stored());
	say_padded_in_pieces(proposer, padded.len - 1, padded.len);
	pass(10);
	assert_true(is_stored());
	assert_int_equal(lg_sporks_stored(sporks(), LG_SPORK_VESTINGS)->spork->log_count,
			 LG_SPORK_MAX_LOG);
}

TEST(past_64_mib_an_unfinished_spork_is_dropped_and_its_link_is_kept)
{
	const size_t most = 13 * LG_MIB;
	struct actor *senders[5];

	start_validator();
	for (size_t i = 0; i < LG_COUNT(senders); i++) {
		senders[i] = peer_with_pieces();
		say_padded_in_pieces(senders[i], 0, most);
		pass(100);
	}
	say_padded_in_pieces(senders[0], most, padded.len);
	pass(100);
	assert_false(is_stored());
	assert_in_range(vote_ms(senders[0], senders[0]), 1, 3);
	for (size_t i = 0; i < LG_COUNT(senders); i++)
		assert_true(senders[i]->end->is_open);
	say_padded_in_pieces(senders[0], 0, padded.len);
	pass(100);
	assert_true(is_stored());
}

TEST(pieces_that_hold_no_spork_close_the_link_and_need_the_feature)
{
	struct lg_buf ping = { 0 };

	start_validator();

	struct actor *smuggler = peer_with_pieces(), *babbler = peer_with_pieces();
	struct actor *without = peer(OURS);

	lg_put_ping_frame(&ping, (struct lg_ping){ 0 });
	say_piece(smuggler, lg_buf_span(&ping));
	say_piece(babbler, lg_span_text("not a header"));
	say_piece(without, lg_span_text("not a header"));
	pass(10);
	assert_true(smuggler->end->is_closed && logged("it holds a frame of type 500"));
	assert_true(babbler->end->is_closed && logged("frame-magic"));
	assert_true(without->end->is_open);
	lg_buf_free(&ping);
}

static size_t failed_checks(void)
{
	return lg_sporks_verifier(sporks())->failed.entries.count;
}

TEST(false_signatures_cost_only_their_budget_and_only_so_many_wait)
{
	struct lg_error error;
	struct lg_spork *real = lg_spork_parse(lg_frame_of(lg_buf_span(&canonical)).body, &error);

	start_validator();

	struct actor *forger = peer(OURS);

	/* Each has the real signatures, but another time and no log. */
	for (uint8_t time = 0; time < 200; time++) {
		struct lg_buf forged = { 0 };
		size_t begun = lg_frame_begin(&forged, LG_FRAME_PUBLISH_SPORK);

		lg_put(&forged, real->body.p, real->body.len - real->log.len - sizeof(uint32_t));
		lg_put_u32(&forged, 0);
		forged.p[LG_FRAME_HEADER_SIZE + 15] = time;
		lg_length_end(&forged, begun);
		say(forger, &forged);
	}
	assert_in_range(vote_ms(forger, forger), 1, 3);
	assert_int_equal(failed_checks(), 8);
	pass(3100);
	assert_in_range(failed_checks(), 8 + 2 * 8, 8 + 3 * 8);
	pass(20000);
	assert_int_equal(failed_checks(), LG_SPORK_LINK_FRAMES * founders.count);
	lg_spork_release(real);
}

/* Each of its mints takes 11 bytes on the wire, and 56 in canonical form. */
static void say_swelling_spork(struct actor *forger, const struct lg_spork *real, uint8_t time,
			       uint32_t mints)
{
	struct lg_buf forged = { 0 };
	size_t begun = lg_frame_begin(&forged, LG_FRAME_PUBLISH_SPORK);

	lg_put_u16(&forged, lg_spork_specs[LG_SPORK_MINTS].number);
	lg_put(&forged, real->body.p + 2, (size_t)(real->data.p - real->body.p) - 2);
	forged.p[LG_FRAME_HEADER_SIZE + 15] = time;
	lg_put_spork_count(&forged, LG_SPORK_MINTS, mints);
	for (uint32_t number = 0; number < mints; number++) {
		lg_put_u8(&forged, 0);
		lg_put_u32(&forged, number);
		lg_put(&forged, "0E-48", sizeof "0E-48");
	}
	lg_put_spork_empty(&forged, LG_SPORK_MINTS);
	lg_put_sized(&forged, real->signature);
	lg_put_sized(&forged, real->cosignature);
	lg_put_u32(&forged, 0);
	lg_length_end(&forged, begun);
	say(forger, &forged);
}

TEST(a_waiting_spork_counts_for_the_memory_that_it_takes_once_parsed)
{
	const uint32_t mints = (uint32_t)lg_spork_specs[LG_SPORK_MINTS].max_count;
	struct lg_error error;
	struct lg_spork *real = lg_spork_parse(lg_frame_of(lg_buf_span(&canonical)).body, &error);

	start_validator();

	struct actor *forger = peer(OURS);

	for (uint8_t time = 0; time < LG_SPORK_LINK_FRAMES; time++)
		say_swelling_spork(forger, real, time, mints);
	pass(100);

	uint64_t at_once = failed_checks() / founders.count;

	pass(20000);
	assert_in_range(failed_checks() / founders.count - at_once, 1,
			LG_SPORK_LINK_BYTES / mints / (11 + 56));
	lg_spork_release(real);
}

TEST(a_spork_that_cannot_be_saved_is_in_force_and_is_saved_later)
{
	start_validator();
	lg_sim_disk_limit(scene->node.disk, LG_MIB);
	hand_in_canonical();
	pass(20000);
	assert_true(is_stored() && logged("in force, but not saved"));
	assert_non_null(lg_spork_keeper_unsaved(scene->node.keeper));
	lg_sim_disk_mend(scene->node.disk);
	pass(10000);
	assert_null(lg_spork_keeper_unsaved(scene->node.keeper));
	lg_sim_node_kill(&scene->node);
	lg_sim_disk_power_cut(scene->node.disk, LG_CUT_LOSE);
	start();
	assert_true(is_stored());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_vote_passes_a_spork_that_leaves_in_pieces),
		SCENE_TEST(
			under_upstreams_name_a_vote_waits_but_not_for_a_spork_that_the_peer_has_sent),
		SCENE_TEST(the_node_votes_while_16_mib_arrive_on_the_proposers_link),
		SCENE_TEST(past_64_mib_an_unfinished_spork_is_dropped_and_its_link_is_kept),
		SCENE_TEST(pieces_that_hold_no_spork_close_the_link_and_need_the_feature),
		SCENE_TEST(false_signatures_cost_only_their_budget_and_only_so_many_wait),
		SCENE_TEST(a_waiting_spork_counts_for_the_memory_that_it_takes_once_parsed),
		SCENE_TEST(a_spork_that_cannot_be_saved_is_in_force_and_is_saved_later),
	};

	put_long_spork(&canonical, false, &founders);
	put_long_spork(&padded, true, &founders);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	lg_buf_free(&canonical);
	lg_buf_free(&padded);
	return failures;
}
