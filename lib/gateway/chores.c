/* Which streams the network thread must attend to, and when. */
#include "base/memory.h"
#include "gateway/streams.h"

#define LONGEST_SLEEP_MS 1000

void lg_stream_add_chore(struct lg_gateway *gateway, struct lg_stream *stream)
{
	if (stream->has_chore)
		return;
	stream->has_chore = true;
	lg_list_append(&gateway->chores, &stream->in_chores);
	if (gateway->chores.count == 1)
		gateway->host->wake_network(gateway->host);
}

void lg_stream_hang_up(struct lg_gateway *gateway, struct lg_stream *stream, const char *reason)
{
	if (stream->close_reason != NULL)
		return;
	stream->close_reason = lg_strdup(reason);
	lg_stream_add_chore(gateway, stream);
}

void lg_stream_wake_at(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t when_ms)
{
	stream->wake_ms = LG_MIN(stream->wake_ms, when_ms);
	gateway->wake_ms = LG_MIN(gateway->wake_ms, when_ms);
}

void lg_stream_tend(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_link *link = stream->link;

	lg_stream_grant(gateway, stream, now_ms);
	lg_neighbour_review(gateway, stream, now_ms);
	lg_stream_wake_at(gateway, stream, lg_link_wake_ms(link, now_ms));
	gateway->wake_ms = LG_MIN(gateway->wake_ms, now_ms + LONGEST_SLEEP_MS);
	if (stream->driver_wants_room && !lg_link_has_bulk(link) &&
	    lg_link_waiting(link, LG_KIND_TRANSACTION) < LG_TX_ROOM_MAX &&
	    lg_link_room_ms(link, LG_KIND_TRANSACTION, now_ms) != LG_NEVER) {
		stream->driver_wants_room = false;
		gateway->host->wake_serial(gateway->host);
	}
}

static void run_timer(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_error error;

	if (stream->nudge_ms <= now_ms)
		stream->nudge_ms = LG_NEVER;
	stream->wake_ms = stream->nudge_ms;
	if (stream->held != NULL)
		lg_link_excuse(stream->link, now_ms);
	if (!lg_link_tick(stream->link, now_ms, &error))
		lg_stream_hang_up(gateway, stream, error.text);
	lg_stream_add_chore(gateway, stream);
	lg_stream_tend(gateway, stream, now_ms);
}

static void run_timers(struct lg_gateway *gateway, uint64_t now_ms)
{
	gateway->wake_ms = gateway->streams.count > 0 ? now_ms + LONGEST_SLEEP_MS : LG_NEVER;
	lg_gateway_sweep_served(gateway);
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway) {
		if (stream->wake_ms <= now_ms)
			run_timer(gateway, stream, now_ms);
		gateway->wake_ms = LG_MIN(gateway->wake_ms, stream->wake_ms);
	}
}

bool lg_gateway_next_chore(struct lg_gateway *gateway, uint64_t now_ms, struct lg_chore *chore)
{
	lg_gateway_enter(gateway, now_ms);
	if (now_ms >= gateway->wake_ms)
		run_timers(gateway, now_ms);

	struct lg_stream *stream =
		LG_LIST_ITEM(lg_list_pop(&gateway->chores), struct lg_stream, in_chores);

	if (stream != NULL) {
		*chore = (struct lg_chore){ stream->setup.owner, stream->must_resume,
					    stream->close_reason };
		stream->has_chore = stream->must_resume = false;
	}
	lg_gateway_leave(gateway);
	return stream != NULL;
}

uint64_t lg_gateway_wake_ms(struct lg_gateway *gateway)
{
	lg_lock_acquire(gateway->host->lock);
	uint64_t wake_ms = gateway->wake_ms;

	lg_lock_release(gateway->host->lock);
	return wake_ms;
}

void lg_gateway_nudge(struct lg_gateway *gateway, uint64_t stream, uint64_t when_ms)
{
	lg_lock_acquire(gateway->host->lock);
	struct lg_stream *nudged = lg_gateway_stream(gateway, stream);

	if (nudged != NULL && when_ms == 0) {
		lg_stream_add_chore(gateway, nudged);
	} else if (nudged != NULL && when_ms < nudged->nudge_ms) {
		nudged->nudge_ms = when_ms;
		lg_stream_wake_at(gateway, nudged, when_ms);
		gateway->host->wake_network(gateway->host);
	}
	lg_lock_release(gateway->host->lock);
}
