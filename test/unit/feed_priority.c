/* A stream carries feed frames only while nothing else waits for it. */
#include "gateway/gateway.h"
#include "support/unit.h"
#include "wire/control.h"
#include "wire/packet.h"

static void wake(struct lg_gateway_host *host)
{
	(void)host;
}

static void opened(struct lg_feed_service *service, uint64_t stream, bool dialled)
{
	(void)service, (void)stream, (void)dialled;
}

static void closed(struct lg_feed_service *service, uint64_t stream)
{
	(void)service, (void)stream;
}

static struct lg_blob *pull_without_end(struct lg_feed_service *service, uint64_t stream)
{
	struct lg_buf buf = { 0 };

	(void)service, (void)stream;
	lg_put_frame(&buf, &(struct lg_frame){ .type = LG_FRAME_FEED_ENTRY });
	return lg_blob_take(&buf);
}

static uint16_t next_type(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_blob *frame = lg_gateway_pull(gateway, stream, 0);
	uint16_t type = lg_frame_of(lg_blob_span(frame)).type;

	lg_blob_release(frame);
	return type;
}

TEST(a_vote_leaves_ahead_of_an_endless_feed)
{
	struct lg_gateway_host host = { .wake_network = wake, .wake_ledger = wake };
	struct lg_feed_service feeds = { .opened = opened,
					 .pull = pull_without_end,
					 .closed = closed };
	struct lg_gateway *gateway = lg_gateway_new(&(struct lg_gateway_setup){
		&host, &feeds, .options = lg_driver_defaults(), .founders = 4 });
	struct lg_stream *stream = lg_gateway_open(
		gateway, &(struct lg_stream_setup){ .protocol = LG_PROTOCOL_LEDGERKIT }, 0);
	struct lg_buf buf = { 0 };

	lg_put_features_frame(&buf, LG_FEATURE_FEEDS);
	assert_int_equal(lg_gateway_receive(gateway, stream, lg_buf_span(&buf), 0), buf.len);
	while (next_type(gateway, stream) != LG_FRAME_FEED_ENTRY)
		continue;
	buf.len = 0;
	lg_put_message_frame(&buf, &(struct lg_message){ LG_BALLOT, .ballot.height = 1 });

	struct lg_blob *vote = lg_blob_take(&buf);

	assert_true(lg_gateway_send_on(gateway, stream, vote));
	assert_int_equal(next_type(gateway, stream), LG_FRAME_CONSENSUS);
	assert_int_equal(next_type(gateway, stream), LG_FRAME_FEED_ENTRY);
	lg_blob_release(vote);
	lg_gateway_free(gateway);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_vote_leaves_ahead_of_an_endless_feed) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
