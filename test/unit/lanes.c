/* A link's send queue: what overtakes what, and what is lost when a lane is full. */
#include "gateway/lanes.h"
#include "gateway/link.h"
#include "support/scene.h"

static struct lg_link *link;

static int open_link(void **fixture)
{
	link = lg_link_new(&(struct lg_link_options){ .protocol = LG_PROTOCOL_LEDGER }, 0);
	lg_blob_release(lg_link_pull(link, 0));
	return scene_open(fixture);
}

static int close_link(void **fixture)
{
	lg_link_free(link);
	return scene_close(fixture);
}

#define LINK_TEST(name) cmocka_unit_test_setup_teardown(name, open_link, close_link)

static bool send_frame(struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);
	bool queued = lg_link_send(link, frame);

	lg_blob_release(frame);
	return queued;
}

static bool send_message(struct lg_message message)
{
	struct lg_buf buf = { 0 };

	lg_put_message_frame(&buf, &message);
	return send_frame(&buf);
}

static void assert_next_is(uint16_t type)
{
	struct lg_blob *blob = lg_link_pull(link, 0);

	assert_non_null(blob);
	assert_int_equal(lg_frame_of(lg_blob_span(blob)).type, type);
	lg_blob_release(blob);
}

/* Returns a ballot's view. */
static int32_t assert_next(enum lg_message_kind kind, int64_t height)
{
	struct lg_blob *blob = lg_link_pull(link, 0);
	struct lg_packet packet;

	assert_non_null(blob);

	struct lg_frame frame = lg_frame_of(lg_blob_span(blob));

	assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
	assert_int_equal(packet.message.kind, kind);
	assert_int_equal(lg_message_height(&packet.message), height);
	lg_blob_release(blob);
	return kind == LG_BALLOT ? packet.message.ballot.view : 0;
}

TEST(votes_overtake_bulk_but_for_upstream_not_the_decision_before_them)
{
	send_message(proposal(block_at(1)));
	send_message(decision(block_at(1)));
	send_message(ballot(0, LG_PREVOTE, 1, 0, NULL));
	send_message(ballot(0, LG_PREVOTE, 2, 0, NULL));
	assert_next(LG_BALLOT, 1);
	assert_next(LG_DECISION, 1);
	assert_next(LG_BALLOT, 2);
	assert_next(LG_PROPOSAL, 1);
}

TEST(a_copy_is_not_queued_behind_its_original)
{
	send_message(proposal(block_at(1)));
	send_message(proposal(block_at(1)));
	assert_int_equal(lg_link_waiting(link, LG_KINDS), 1);
}

TEST(the_vote_lane_holds_512_and_drops_its_oldest)
{
	struct lg_message message = ballot(0, LG_PREVOTE, 1, 0, NULL);

	for (; message.ballot.view < 515; message.ballot.view++)
		assert_true(send_message(message));
	assert_int_equal(lg_link_dropped(link), 3);
	assert_int_equal(assert_next(LG_BALLOT, 1), 3);
}

TEST(the_bulk_lane_holds_two_of_the_largest_messages_and_refuses_the_next)
{
	struct lg_message message = proposal(block_at(1));
	size_t size = block_at(1)->bytes.len, count = 0;

	for (; send_message(message); count++)
		message.proposal.height = ++message.proposal.block.header.height;
	assert_in_range(count, 2 * LG_MESSAGE_MAX_SIZE / (size + 200),
			2 * LG_MESSAGE_MAX_SIZE / (size - 400));
	assert_int_equal(lg_link_dropped(link), 1);
	assert_next(LG_PROPOSAL, 1);
}

TEST(a_block_request_passes_both_lanes_even_when_they_are_full)
{
	struct lg_message bulk = proposal(block_at(1)), vote = ballot(0, LG_PREVOTE, 1, 0, NULL);
	struct lg_buf buf = { 0 };

	while (send_message(bulk))
		bulk.proposal.height = ++bulk.proposal.block.header.height;
	for (; vote.ballot.view < LG_VOTE_LANE_FRAMES; vote.ballot.view++)
		send_message(vote);
	lg_put_block_request_frame(&buf, 1, &(struct lg_block_request){ 1, 16 });
	assert_true(send_frame(&buf));
	assert_next_is(LG_FRAME_BLOCK_REQUEST);
}

TEST(heartbeats_and_statuses_are_votes_and_transactions_are_bulk)
{
	struct lg_tx tx = transfer(&scene->payers[0], 0, 0);
	struct lg_buf buf = { 0 };

	send_message(decision(block_at(1)));
	lg_put_tx_frame(&buf, &tx);
	send_frame(&buf);
	lg_put_heartbeat_frame(&buf, &(struct lg_heartbeat){ 0 });
	send_frame(&buf);
	lg_put_status_frame(&buf, &(struct lg_status){ 0 });
	send_frame(&buf);

	assert_next_is(LG_FRAME_HEARTBEAT);
	assert_next_is(LG_FRAME_STATUS);
	assert_next_is(LG_FRAME_CONSENSUS);
	assert_next_is(LG_FRAME_TRANSACTION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(votes_overtake_bulk_but_for_upstream_not_the_decision_before_them),
		LINK_TEST(a_copy_is_not_queued_behind_its_original),
		LINK_TEST(the_vote_lane_holds_512_and_drops_its_oldest),
		LINK_TEST(the_bulk_lane_holds_two_of_the_largest_messages_and_refuses_the_next),
		LINK_TEST(a_block_request_passes_both_lanes_even_when_they_are_full),
		LINK_TEST(heartbeats_and_statuses_are_votes_and_transactions_are_bulk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
