/* Bytes from the network, cut into frames and sent their several ways. */
#include "base/memory.h"
#include "gateway/streams.h"
#include "wire/peers.h"

/* Of unfinished frames, on all streams together. */
#define MOST_BUFFERED (64 * LG_MIB)
/* Two peer lists a minute, counted in seconds. */
#define PEER_LIST_COST 30
static const struct lg_rate peer_list_rate = { 2 * (uint64_t)PEER_LIST_COST, 1 };

/* The functions down to dispatch() are called without the lock, and take it as they need. */

static void take_hello(struct lg_gateway *gateway, struct lg_stream *stream, uint16_t port,
		       uint64_t now_ms)
{
	if (stream->setup.dialled || stream->had_hello || port == 0)
		return;
	stream->had_hello = true;

	/* On loopback the port is part of the id, which cannot change once it has been used. */
	lg_gateway_enter(gateway, now_ms);
	if (!stream->was_announced && !stream->shown_to_host) {
		lg_neighbour_remove(gateway, stream, now_ms);
		stream->setup.remote.port = port;
		lg_neighbour_add(gateway, stream);
	}
	lg_gateway_leave(gateway);
	if (gateway->host->hello != NULL)
		gateway->host->hello(gateway->host, stream->setup.owner, port);
}

static bool take_peers(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_span body,
		       uint64_t now_ms, struct lg_error *error)
{
	struct lg_endpoint peers[LG_PEERS_MAX];
	size_t count;

	if (!lg_bucket_take(&stream->peer_lists, peer_list_rate, PEER_LIST_COST, now_ms))
		return true;
	if (!lg_rule_holds(lg_peers_decode(body, peers, &count), error))
		return lg_fail_in(error, "list of peers");
	if (gateway->host->peers != NULL)
		gateway->host->peers(gateway->host, stream->setup.owner, peers, count);
	return true;
}

static bool take_item(struct lg_gateway *gateway, struct lg_stream *stream,
		      const struct lg_link_frame *in, uint64_t now_ms, struct lg_error *error)
{
	struct lg_item *item = lg_item_new(in->bytes, error);

	if (item == NULL)
		return false;
	item->ticket.paid = in->was_granted;
	lg_gateway_enter(gateway, now_ms);
	lg_stream_announce(gateway, stream, now_ms);
	lg_stream_offer(gateway, stream, item, now_ms);
	lg_gateway_leave(gateway);
	return true;
}

static void take_features(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_feed_service *feeds = gateway->setup.feeds;

	if (stream->shown_to_host)
		return;
	stream->shown_to_host = true;
	if (lg_link_has(stream->link, LG_FEATURE_FEEDS))
		feeds->opened(feeds, stream->number, &stream->neighbour->id, stream->setup.dialled,
			      now_ms);
	if (lg_link_has(stream->link, LG_FEATURE_PEER_LIST) && gateway->host->wants_peers != NULL)
		gateway->host->wants_peers(gateway->host, stream->setup.owner);
	if (stream->setup.dialled) {
		lg_gateway_enter(gateway, now_ms);
		lg_stream_announce(gateway, stream, now_ms);
		lg_gateway_leave(gateway);
	}
}

static bool dispatch(struct lg_gateway *gateway, struct lg_stream *stream,
		     const struct lg_link_frame *in, uint64_t now_ms, struct lg_error *error)
{
	struct lg_feed_service *feeds = gateway->setup.feeds;
	enum lg_frame_family family = lg_frame_spec(in->frame.type).family;

	if (gateway->host->tap != NULL)
		gateway->host->tap(gateway->host, &stream->setup.remote, LG_RECEIVED, in->bytes);
	if (family == LG_FAMILY_LEDGER || family == LG_FAMILY_PACKAGE)
		return take_item(gateway, stream, in, now_ms, error);
	if (family == LG_FAMILY_FEED)
		return feeds->receive(feeds, stream->number, &in->frame, now_ms, error);
	if (in->frame.type == LG_FRAME_PUBLISH_PEERS || in->frame.type == LG_FRAME_PEER_LIST)
		return take_peers(gateway, stream, in->frame.body, now_ms, error);
	if (in->frame.type == LG_FRAME_HELLO)
		take_hello(gateway, stream, lg_hello_decode(in->frame.body), now_ms);
	else if (in->frame.type == LG_FRAME_FEATURES)
		take_features(gateway, stream, now_ms);
	return true;
}

/* Honest frames do not stay unfinished, so the stream that was heard from longest ago gives way. */
static void bound_buffers(struct lg_gateway *gateway, struct lg_stream *grown)
{
	struct lg_stream *stalest = NULL;

	gateway->buffered -= grown->buffered;
	grown->buffered = grown->setup.dialled ? 0 : lg_link_buffered(grown->link);
	gateway->buffered += grown->buffered;
	if (gateway->buffered <= MOST_BUFFERED)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway)
		if (stream->buffered > 0 && stream->close_reason == NULL &&
		    (stalest == NULL ||
		     lg_link_heard_ms(stream->link) < lg_link_heard_ms(stalest->link)))
			stalest = stream;
	if (stalest != NULL)
		lg_stream_hang_up(gateway, stalest, "too many frames are unfinished at once");
}

size_t lg_gateway_receive(struct lg_gateway *gateway, struct lg_stream *stream,
			  struct lg_span bytes, uint64_t now_ms)
{
	struct lg_span rest = bytes;
	struct lg_link_frame frame;
	struct lg_error error;

	lg_gateway_enter(gateway, now_ms);
	while (stream->held == NULL && stream->close_reason == NULL) {
		enum lg_link_read result =
			lg_link_read(stream->link, &rest, now_ms, &frame, &error);

		if (result == LG_LINK_MORE)
			break;
		lg_gateway_leave(gateway);
		bool is_good = result == LG_LINK_FRAME &&
			       dispatch(gateway, stream, &frame, now_ms, &error);

		lg_gateway_enter(gateway, now_ms);
		if (!is_good)
			lg_stream_hang_up(gateway, stream, error.text);
	}
	size_t taken = stream->close_reason != NULL ? bytes.len : bytes.len - rest.len;

	gateway->counts.received_bytes += taken;
	bound_buffers(gateway, stream);
	lg_stream_add_chore(gateway, stream);
	lg_stream_tend(gateway, stream, now_ms);
	lg_gateway_leave(gateway);
	return taken;
}
