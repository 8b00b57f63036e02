/* The two ends of a stream of feed frames, each against a script of what the other says. */
#include <sodium.h>

#include "feed/puller.h"
#include "feed/server.h"
#include "sim/disk.h"
#include "support/feeds.h"
#include "support/unit.h"

static struct lg_sim_disk *disk;
static struct lg_feed_store *stores[2];
static struct lg_feed_signer signers[2];
static const struct lg_feed_set served = { stores, LG_COUNT(stores), LG_FEED_MAX_INLINE };
static struct lg_feed_server *server;
static struct lg_feed_puller *puller;
static struct lg_buf out;
static struct lg_feed_message said; /* the last frame of either end */
static struct lg_error error;

static int set_up(void **fixture)
{
	(void)fixture;
	disk = lg_sim_disk_new(1);
	for (uint8_t i = 0; i < 2; i++) {
		signers[i] = test_feed_signer(LG_ED25519, i);
		stores[i] = test_feed_store(lg_sim_disk_table(disk), i == 0 ? "a" : "b");
	}
	server = lg_feed_server_new(&served);
	puller = NULL;
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	lg_feed_puller_free(puller, NULL);
	lg_feed_server_free(server);
	for (size_t i = 0; i < LG_COUNT(stores); i++)
		lg_feed_store_close(stores[i]);
	lg_sim_disk_free(disk);
	lg_buf_free(&out);
	return 0;
}

static void append(size_t feed, const char *attachment, bool is_held)
{
	test_attach(stores[feed], &signers[feed], lg_span_text(attachment), is_held);
}

static struct lg_feed_blob blob_of(const char *text)
{
	return lg_feed_blob_of(LG_BLAKE2B, lg_span_text(text));
}

static void assert_said(uint16_t type)
{
	assert_true(out.len > 0);
	struct lg_frame frame = lg_frame_of(lg_buf_span(&out));

	assert_true(lg_feed_message_decode(&frame, &said, &error));
	assert_int_equal(said.type, type);
	out.len = 0;
}

/* The serving end */

static bool ask(struct lg_feed_message message)
{
	return lg_feed_server_receive(server, &message, &error);
}

static bool ask_range(uint64_t request, size_t feed, uint64_t from, uint64_t flags)
{
	return ask((struct lg_feed_message){ LG_FRAME_FEED_REQUEST_RANGE, request,
					     .range = { signers[feed].key, from, 0, flags } });
}

static void assert_reply(uint16_t type, uint64_t request)
{
	assert_true(lg_feed_server_next(server, &out));
	assert_said(type);
	assert_int_equal(said.request, request);
}

static void assert_done(uint64_t request, enum lg_feed_done_code code)
{
	assert_reply(LG_FRAME_FEED_DONE, request);
	assert_int_equal(said.done.code, code);
}

TEST(content_comes_by_default_and_attachments_on_request)
{
	static const uint64_t flags[] = { 0, LG_FEED_WITH_ATTACHMENTS, LG_FEED_NO_CONTENT,
					  LG_FEED_NO_CONTENT | LG_FEED_WITH_ATTACHMENTS };

	append(0, "attached", true);
	for (size_t i = 0; i < LG_COUNT(flags); i++) {
		assert_true(ask_range(1, 0, 1, flags[i]));
		assert_reply(LG_FRAME_FEED_ENTRY, 1);
		assert_int_equal(said.payload.content.p != NULL, i < 2);
		assert_int_equal(said.payload.attachments[0].p != NULL, i == 1);
		assert_done(1, LG_FEED_COMPLETE);
	}
}

TEST(one_stream_follows_several_feeds_with_16_requests_and_no_more)
{
	append(0, "a", true);
	append(1, "b", true);
	assert_true(ask_range(1, 1, 2, LG_FEED_LIVE));
	for (uint64_t request = 2; request <= LG_FEED_MAX_REQUESTS; request++)
		assert_true(ask_range(request, 0, 2, LG_FEED_LIVE));
	assert_false(lg_feed_server_next(server, &out));
	assert_true(ask_range(17, 0, 2, LG_FEED_LIVE));
	assert_done(17, LG_FEED_REFUSED);

	append(1, "news", true);
	assert_reply(LG_FRAME_FEED_ENTRY, 1);
	assert_true(lg_feed_key_equal(&said.entry.author, &signers[1].key));
	assert_true(ask((struct lg_feed_message){ .type = LG_FRAME_FEED_CANCEL, .request = 1 }));
	assert_done(1, LG_FEED_CANCELLED);
	assert_true(ask_range(17, 0, 2, LG_FEED_LIVE));
	append(0, "news", true);
	for (size_t i = 0; i < LG_FEED_MAX_REQUESTS; i++)
		assert_true(lg_feed_server_next(server, &out));
	assert_false(lg_feed_server_next(server, &out));

	assert_false(ask_range(17, 0, 1, 0));
	assert_false(ask_range(0, 0, 1, 0));
	for (uint64_t unread = 0; unread <= 64; unread++)
		assert_int_equal(ask_range(100 + unread, 0, 1, 0), unread < 64);
}

TEST(a_blob_is_served_from_an_offset_unless_it_is_too_large)
{
	struct lg_feed_message get = { LG_FRAME_BLOB_GET, 1,
				       .get = { blob_of("attached").digest, 2, 8 } };

	assert_true(ask(get));
	assert_done(1, LG_FEED_NOT_HELD);
	append(1, "attached", true);
	assert_true(ask(get));
	assert_reply(LG_FRAME_BLOB_DATA, 1);
	assert_true(lg_span_equal(said.data.bytes, lg_span_text("tached")));
	assert_done(1, LG_FEED_COMPLETE);
	get.get.max_size--;
	assert_true(ask(get));
	assert_done(1, LG_FEED_REFUSED);
}

static void want(struct lg_feed_blob blob)
{
	assert_true(ask((struct lg_feed_message){ LG_FRAME_BLOB_WANT, .list = { 1, { blob } } }));
}

TEST(the_newest_256_wants_are_answered_when_their_blobs_arrive)
{
	want(blob_of("forgotten"));
	want(blob_of("remembered"));
	for (uint32_t i = 1; i < LG_FEED_MAX_WANTS; i++)
		want(lg_feed_blob_of(LG_SHA256, LG_SPAN_OF(i)));
	append(0, "forgotten", true);
	assert_false(lg_feed_server_next(server, &out));
	append(0, "remembered", true);
	assert_reply(LG_FRAME_BLOB_HAVE, 0);
	assert_int_equal(said.list.blobs[0].size, strlen("remembered"));
	assert_false(lg_feed_server_next(server, &out));
	want(blob_of("forgotten"));
	assert_reply(LG_FRAME_BLOB_HAVE, 0);
}

/* The asking end */

static bool answer(struct lg_feed_message message)
{
	return lg_feed_puller_receive(puller, &message, &error);
}

static bool end_request(enum lg_feed_done_code code)
{
	return answer(
		(struct lg_feed_message){ LG_FRAME_FEED_DONE, said.request, .done = { code, 1 } });
}

static bool give(uint64_t offset, const char *text)
{
	return answer((struct lg_feed_message){ LG_FRAME_BLOB_DATA, said.request,
						.data = { offset, lg_span_text(text) } });
}

static void assert_asks(uint16_t type)
{
	lg_feed_puller_step(puller, &out);
	assert_said(type);
}

/* The first store has one entry, like the peer, but lacks its attachment. */
static void pull_until_it_asks_for(const char *attachment)
{
	static uint64_t last_request;
	struct lg_feed_selection selection = { signers[0].key, .from = 1, .live = true,
					       .with_attachments = true,
					       .max_blob = LG_FEED_MAX_BLOB };

	append(0, attachment, false);
	puller = lg_feed_puller_new(stores[0], &selection, &last_request);
	for (size_t i = 0; i < 2; i++) {
		assert_asks(LG_FRAME_FEED_REQUEST_RANGE);
		assert_true(end_request(LG_FEED_COMPLETE));
	}
	assert_asks(LG_FRAME_BLOB_GET);
}

TEST(a_live_pull_fetches_a_missing_blob_once_the_peer_has_it)
{
	pull_until_it_asks_for("late");
	assert_true(end_request(LG_FEED_NOT_HELD));
	assert_asks(LG_FRAME_BLOB_WANT);
	assert_asks(LG_FRAME_FEED_REQUEST_RANGE);
	assert_true(lg_feed_puller_take_progress(puller));
	assert_true(answer((struct lg_feed_message){ LG_FRAME_BLOB_HAVE,
						     .list = { 1, { blob_of("late") } } }));
	assert_asks(LG_FRAME_BLOB_GET);
	assert_true(give(0, "la") && give(2, "te"));
	assert_false(lg_feed_puller_take_progress(puller));
	assert_true(end_request(LG_FEED_COMPLETE));
	assert_true(lg_feed_puller_take_progress(puller));
	assert_int_equal(lg_feed_puller_result(puller)->blobs, 1);
	assert_int_equal(lg_feed_puller_step(puller, &out), LG_PULL_FOLLOWING);
}

TEST(a_blob_that_is_out_of_order_too_long_or_false_is_the_peers_fault)
{
	pull_until_it_asks_for("true");
	assert_false(give(1, "rue"));
	assert_false(give(0, "truer"));
	assert_true(give(0, "lies"));
	assert_false(end_request(LG_FEED_COMPLETE));
	assert_int_equal(lg_feed_puller_result(puller)->blobs, 0);
}

static bool give_entry(size_t feed, uint64_t seqno)
{
	struct lg_feed_message message = { .type = LG_FRAME_FEED_ENTRY, .request = said.request };

	assert_true(lg_feed_store_get(stores[feed], seqno, &message.entry));
	return answer(message);
}

TEST(an_entry_by_another_author_repeated_or_unasked_is_the_peers_fault)
{
	static uint64_t last_request;
	struct lg_feed_selection selection = { signers[0].key, .from = 1 };

	append(0, "first", true);
	append(0, "second", true);
	append(1, "first", true);
	append(1, "second", true);
	puller = lg_feed_puller_new(stores[0], &selection, &last_request);
	assert_asks(LG_FRAME_FEED_REQUEST_RANGE);
	assert_int_equal(said.range.from, 2);
	assert_false(give_entry(0, 1));
	assert_non_null(strstr(error.text, "not asked for"));
	assert_false(give_entry(1, 2));
	assert_non_null(strstr(error.text, "wrong author"));
	assert_true(give_entry(0, 2));
	assert_false(give_entry(0, 2));
	assert_non_null(strstr(error.text, "out of order"));
}

static struct lg_feed_message fork_at(uint64_t seqno)
{
	struct lg_feed_writer writer = { test_cap, &signers[0], .alg = LG_BLAKE2B };
	struct lg_feed_message proof = { .type = LG_FRAME_FEED_FORK };
	struct lg_feed_payload payload;

	lg_feed_store_trail(stores[0], &writer.trail);
	while (lg_feed_trail_head(&writer.trail).seqno + 1 < seqno)
		test_note(&writer, 0, LG_FEED_ORDINARY, &payload);
	struct lg_feed_writer twin = writer;

	proof.fork[0] = test_note(&writer, 0, LG_FEED_ORDINARY, &payload);
	proof.fork[1] = test_note(&twin, 1, LG_FEED_ORDINARY, &payload);
	return proof;
}

TEST(a_peer_is_told_of_a_lower_fork_only_once)
{
	pull_until_it_asks_for("any");
	struct lg_feed_message lower = fork_at(2), higher = fork_at(9);

	assert_true(lg_feed_store_take_proof(stores[0], lower.fork, &error));
	assert_true(answer(higher));
	assert_asks(LG_FRAME_FEED_FORK);
	assert_true(answer(higher));
	assert_int_equal(lg_feed_puller_step(puller, &out), LG_PULL_WAITING);
	assert_int_equal(out.len, 0);
}

#define WITH_STORES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STORES(content_comes_by_default_and_attachments_on_request),
		WITH_STORES(one_stream_follows_several_feeds_with_16_requests_and_no_more),
		WITH_STORES(a_blob_is_served_from_an_offset_unless_it_is_too_large),
		WITH_STORES(the_newest_256_wants_are_answered_when_their_blobs_arrive),
		WITH_STORES(a_live_pull_fetches_a_missing_blob_once_the_peer_has_it),
		WITH_STORES(a_blob_that_is_out_of_order_too_long_or_false_is_the_peers_fault),
		WITH_STORES(an_entry_by_another_author_repeated_or_unasked_is_the_peers_fault),
		WITH_STORES(a_peer_is_told_of_a_lower_fork_only_once),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
