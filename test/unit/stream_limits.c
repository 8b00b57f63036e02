/* What a gateway holds for its streams, at each limit and past it. The test is its host. */
#include "base/memory.h"
#include "support/scene.h"
#include "wire/control.h"

#define MAX_CONSENSUS_BODY 528445
#define MAX_PEER_LIST (128 * LG_KIB)
#define MAX_PULLED 600

static struct lg_gateway *gateway;
static uint64_t now_ms;
static struct lg_blob *unsent[MAX_PULLED];
static size_t unsent_count;
static size_t lists_taken, peers_taken;

static void take_peers(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
		       size_t count)
{
	(void)host, (void)owner, (void)peers;
	lists_taken++;
	peers_taken = count;
}

/* From here on the world stands still, and the test moves the gateway's time. */
static void take_over_at(int64_t height)
{
	start_at(height);
	gateway = scene->node.gateway;
	now_ms = scene->world->now_ms;
	scene->node.host.peers = take_peers;
	lists_taken = 0;
}

static struct lg_stream *open_stream(uint16_t port)
{
	struct lg_stream_setup setup = { .remote.port = port, .protocol = LG_PROTOCOL_LEDGER };

	assert_true(lg_endpoint_parse_ip(lg_span_text("127.0.0.1"), &setup.remote));
	return lg_gateway_open(gateway, &setup, now_ms);
}

static void deliver(struct lg_stream *stream, struct lg_buf *bytes)
{
	assert_int_equal(lg_gateway_receive(gateway, stream, lg_buf_span(bytes), now_ms),
			 bytes->len);
	lg_buf_free(bytes);
}

static size_t count_closed(void)
{
	struct lg_stream_task task;
	size_t count = 0;

	while (lg_gateway_next_task(gateway, now_ms, &task))
		count += task.close_reason != NULL;
	return count;
}

static void begin_frame(struct lg_stream *stream, size_t bytes_in_all)
{
	struct lg_buf buf = { 0 };

	lg_frame_begin(&buf, LG_FRAME_CONSENSUS);
	lg_store_be(buf.p + buf.len - 4, 4, MAX_CONSENSUS_BODY);
	lg_put_zeros(&buf, bytes_in_all - buf.len);
	deliver(stream, &buf);
}

TEST(past_64_mib_of_unfinished_frames_the_stalest_stream_is_closed)
{
	const size_t part = 512 * LG_KIB;
	struct lg_buf rest = { 0 };

	take_over_at(0);
	struct lg_stream *stalest = open_stream(1), *last = stalest;

	begin_frame(stalest, part);
	now_ms++;
	for (uint16_t port = 2; port <= (uint16_t)(64 * LG_MIB / part); port++) {
		last = open_stream(port);
		begin_frame(last, part);
	}
	assert_int_equal(count_closed(), 0);

	lg_put_u8(&rest, 0);
	deliver(last, &rest);
	lg_gateway_closed(gateway, stalest, now_ms);
	assert_int_equal(count_closed(), 0);

	begin_frame(open_stream(1), part);
	assert_int_equal(count_closed(), 1);
}

static void ask(struct lg_stream *stream, size_t times)
{
	struct lg_buf buf = { 0 };

	for (size_t id = 0; id < times; id++)
		lg_put_block_request_frame(&buf, id, &(struct lg_block_request){ 1, 16 });
	deliver(stream, &buf);
}

/* They stay unacknowledged. Returns how many there were. */
static size_t pull_batches(struct lg_stream *stream)
{
	size_t before = unsent_count;
	struct lg_blob *frame;

	while ((frame = lg_gateway_pull(gateway, stream, now_ms)) != NULL) {
		assert_true(unsent_count < MAX_PULLED);
		if (lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_BLOCK_BATCH)
			unsent[unsent_count++] = frame;
		else
			lg_blob_release(frame);
	}
	return unsent_count - before;
}

static void acknowledge_all(void)
{
	while (unsent_count > 0)
		lg_blob_release(unsent[--unsent_count]);
}

TEST(a_stream_has_32_open_requests)
{
	take_over_at(1);
	struct lg_stream *stream = open_stream(1);

	ask(stream, 33);
	assert_int_equal(pull_batches(stream), 32);
	assert_int_equal(lg_gateway_counts(gateway)->dropped_inbound, 1);
	acknowledge_all();
}

static void take_over_with_a_full_block(void)
{
	struct lg_tx *txs = lg_alloc(LG_BLOCK_MAX_TXS, sizeof *txs);

	block_at(1);
	for (int64_t nonce = 0; nonce < LG_BLOCK_MAX_TXS; nonce++)
		txs[nonce] = transfer(&scene->payers[0], nonce, 0);
	add_block(txs, LG_BLOCK_MAX_TXS);
	free(txs);
	take_over_at(2);
}

TEST(a_peer_is_answered_only_while_the_largest_batch_would_fit_its_8_mib)
{
	const size_t largest = (size_t)LG_BATCH_MAX_BLOCKS * LG_BLOCK_MAX_SIZE;

	take_over_with_a_full_block();
	struct lg_stream *stream = open_stream(1);

	ask(stream, 32);
	size_t answers = pull_batches(stream);

	assert_int_equal(answers, (8 * LG_MIB - largest) / unsent[0]->len + 1);
	acknowledge_all();
	assert_int_equal(pull_batches(stream), 32 - answers);
	acknowledge_all();
}

TEST(past_64_mib_unsent_in_all_an_answer_holds_one_block)
{
	size_t bytes_before = 0, shortened = 0;

	take_over_with_a_full_block();
	for (uint16_t port = 1; port <= 28; port++, now_ms += 200) {
		struct lg_stream *stream = open_stream(port);

		ask(stream, 16);
		assert_int_equal(pull_batches(stream), 16);
	}
	for (size_t i = 0; i < unsent_count; i++) {
		struct lg_frame frame = lg_frame_of(lg_blob_span(unsent[i]));
		struct lg_packet packet;

		assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
		assert_int_equal(packet.batch.count, bytes_before > 64 * LG_MIB ? 1 : 2);
		shortened += packet.batch.count == 1;
		bytes_before += unsent[i]->len;
	}
	assert_true(shortened > 0);
	acknowledge_all();
}

/* The entries are all alike. A last one, whose name is no address, makes up any size asked for. */
static void publish(struct lg_stream *stream, uint16_t count, size_t body_size)
{
	struct lg_endpoint peer = { .port = 1 };
	struct lg_buf one = { 0 }, buf = { 0 };
	const size_t before_entries = LG_FRAME_HEADER_SIZE + 8;

	assert_true(lg_endpoint_parse_ip(lg_span_text("192.0.2.1"), &peer));
	lg_put_peers_frame(&one, LG_FRAME_PUBLISH_PEERS, &peer, 1);

	size_t begun = lg_frame_begin(&buf, LG_FRAME_PUBLISH_PEERS);

	lg_put_u16(&buf, count);
	lg_put_zeros(&buf, 6);
	for (size_t i = 0; i < count; i++)
		lg_put_span(&buf, lg_span_after(lg_buf_span(&one), before_entries));
	buf.len--;
	while (buf.len + 1 < LG_FRAME_HEADER_SIZE + body_size)
		lg_put_u8(&buf, 'x');
	lg_put_u8(&buf, 0);
	lg_length_end(&buf, begun);
	deliver(stream, &buf);
	lg_buf_free(&one);
}

TEST(a_list_of_peers_has_1024_entries_and_128_kib_and_two_come_a_minute)
{
	take_over_at(0);
	struct lg_stream *stream = open_stream(1);

	publish(stream, 1024, 0);
	assert_int_equal(peers_taken, 1024);
	publish(stream, 1025, 0);
	assert_int_equal(peers_taken, 1024);
	now_ms += 29999;
	publish(stream, 1, 0);
	assert_int_equal(lists_taken, 2);

	now_ms++;
	publish(stream, 3, MAX_PEER_LIST + 1);
	assert_int_equal(lists_taken, 2);
	publish(stream, 3, MAX_PEER_LIST);
	assert_int_equal(peers_taken, 2);
	assert_int_equal(count_closed(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(past_64_mib_of_unfinished_frames_the_stalest_stream_is_closed),
		SCENE_TEST(a_stream_has_32_open_requests),
		SCENE_TEST(a_peer_is_answered_only_while_the_largest_batch_would_fit_its_8_mib),
		SCENE_TEST(past_64_mib_unsent_in_all_an_answer_holds_one_block),
		SCENE_TEST(a_list_of_peers_has_1024_entries_and_128_kib_and_two_come_a_minute),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
