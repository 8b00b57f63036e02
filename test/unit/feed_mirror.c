/* How long a node's mirror stays with one peer, while another waits for its turn. */
#include <sodium.h>

#include "feed/replicator.h"
#include "sim/disk.h"
#include "support/feeds.h"
#include "support/unit.h"

#define PATIENCE_MS 3000
#define CHUNKS 4

enum { FIRST_PEER = 1, OTHER_PEER };

static const uint8_t attachment[CHUNKS * LG_FEED_MAX_CHUNK];
static struct lg_sim_disk *disk;
static struct lg_feed_mirror mirror;
static struct lg_replicator replicator;
static struct lg_feed_service *service;
static uint64_t now_ms;

static void wake(struct lg_gateway_host *host)
{
	(void)host;
}

/* The mirror has the feed's one entry, but not its attachment. */
static int set_up(void **fixture)
{
	static struct lg_gateway_host host = { .wake_network = wake, .wake_ledger = wake };
	static const struct lg_feed_set served = { &mirror.store, 1, LG_FEED_MAX_INLINE };
	struct lg_feed_signer author = test_feed_signer(LG_ED25519, 1);

	(void)fixture;
	disk = lg_sim_disk_new(1);
	mirror = (struct lg_feed_mirror){
		.store = test_feed_store(lg_sim_disk_table(disk), "mirror"), .author = author.key
	};
	test_attach(mirror.store, &author, LG_SPAN_OF(attachment), false);
	replicator = (struct lg_replicator){
		.mailboxes = lg_mailboxes_new(NULL, NULL, NULL),
		.gateway = lg_gateway_new(&(struct lg_gateway_setup){
			&host, .options = lg_driver_defaults(), .founders = 1 }),
		.served = &served,
		.mirrors = &mirror,
		.mirror_count = 1,
	};
	service = lg_mailboxes_service(replicator.mailboxes);
	service->opened(service, FIRST_PEER, true);
	service->opened(service, OTHER_PEER, false);
	now_ms = 0;
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	lg_replicator_free(&replicator);
	lg_gateway_free(replicator.gateway);
	lg_mailboxes_free(replicator.mailboxes);
	lg_feed_store_close(mirror.store);
	lg_sim_disk_free(disk);
	return 0;
}

static void pass(uint64_t ms)
{
	now_ms += ms;
	while (lg_replicator_step(&replicator, now_ms))
		continue;
}

static void say(struct lg_feed_message message)
{
	struct lg_buf bytes = { 0 };
	struct lg_error error;

	lg_put_feed_frame(&bytes, &message);

	struct lg_frame frame = lg_frame_of(lg_buf_span(&bytes));

	assert_true(service->receive(service, FIRST_PEER, &frame, &error));
	lg_buf_free(&bytes);
}

static void say_done(uint64_t request, enum lg_feed_done_code code)
{
	say((struct lg_feed_message){ LG_FRAME_FEED_DONE, request, .done = { code, 1 } });
}

static void say_chunk(uint64_t request, uint64_t index)
{
	say((struct lg_feed_message){
		LG_FRAME_BLOB_DATA, request,
		.data = { index * LG_FEED_MAX_CHUNK, { attachment, LG_FEED_MAX_CHUNK } } });
}

/*
 * Plays a first peer that has the entry and offers whatever is wanted, until the mirror asks it for
 * the attachment. Returns the number of that request, or 0 if the mirror falls silent.
 */
static uint64_t request_for_attachment(void)
{
	struct lg_feed_message heard = { 0 };
	struct lg_error error;

	while (heard.type != LG_FRAME_BLOB_GET) {
		pass(0);

		struct lg_blob *bytes = service->pull(service, FIRST_PEER);

		if (bytes == NULL)
			return 0;

		struct lg_frame frame = lg_frame_of(lg_blob_span(bytes));

		assert_true(lg_feed_message_decode(&frame, &heard, &error));
		if (heard.type == LG_FRAME_FEED_REQUEST_RANGE &&
		    !(heard.range.flags & LG_FEED_LIVE))
			say_done(heard.request, LG_FEED_COMPLETE);
		if (heard.type == LG_FRAME_BLOB_WANT)
			say((struct lg_feed_message){ LG_FRAME_BLOB_HAVE, .list = heard.list });
		lg_blob_release(bytes);
	}
	return heard.request;
}

static bool other_peer_is_asked(void)
{
	struct lg_blob *frame = service->pull(service, OTHER_PEER);

	lg_blob_release(frame);
	return frame != NULL;
}

TEST(a_silent_peer_is_left_after_3_s)
{
	assert_true(request_for_attachment() != 0);
	pass(PATIENCE_MS - 1);
	assert_non_null(mirror.puller);
	pass(1);
	assert_null(mirror.puller);
	pass(250);
	assert_true(other_peer_is_asked());
}

static void assert_may_give_slowly(uint64_t request)
{
	for (uint64_t index = 0; index < CHUNKS; index++) {
		say_chunk(request, index);
		pass(PATIENCE_MS - 1);
	}
	say_done(request, LG_FEED_COMPLETE);
	pass(0);
	assert_int_equal(lg_feed_puller_result(mirror.puller)->blobs, 1);
	assert_false(other_peer_is_asked());
}

TEST(a_slow_peer_may_finish_a_large_attachment)
{
	assert_may_give_slowly(request_for_attachment());
}

TEST(also_one_that_it_lacked_at_first)
{
	say_done(request_for_attachment(), LG_FEED_NOT_HELD);
	assert_may_give_slowly(request_for_attachment());
}

/* Each second the first peer offers the attachment, gives that many chunks, and gives up. */
static void assert_left_despite_offers(uint64_t chunks)
{
	uint64_t request, offers = 0;

	while (offers < 10 && (request = request_for_attachment()) != 0) {
		offers++;
		for (uint64_t index = 0; index < chunks; index++)
			say_chunk(request, index);
		say_done(request, LG_FEED_NOT_HELD);
		pass(1000);
	}
	assert_in_range(offers, 3, 4);
	pass(250);
	assert_true(other_peer_is_asked());
}

TEST(a_peer_cannot_hold_the_mirror_by_offering_what_it_never_gives)
{
	assert_left_despite_offers(0);
}

TEST(nor_by_giving_the_same_first_chunk_again_and_again)
{
	assert_left_despite_offers(1);
}

#define WITH_MIRROR(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_MIRROR(a_silent_peer_is_left_after_3_s),
		WITH_MIRROR(a_slow_peer_may_finish_a_large_attachment),
		WITH_MIRROR(also_one_that_it_lacked_at_first),
		WITH_MIRROR(a_peer_cannot_hold_the_mirror_by_offering_what_it_never_gives),
		WITH_MIRROR(nor_by_giving_the_same_first_chunk_again_and_again),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
