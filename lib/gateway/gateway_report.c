/* What the gateway tells an operator. */
#include "base/memory.h"
#include "gateway/streams.h"

struct lg_gateway_counts lg_gateway_counts(struct lg_gateway *gateway)
{
	lg_lock_acquire(gateway->host->lock);
	struct lg_gateway_counts counts = gateway->counts;

	counts.streams = gateway->streams.count;
	counts.queued_items = gateway->inbox.total.items;
	counts.queued_bytes = gateway->inbox.total.bytes;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway) {
		counts.peers += stream->neighbour->gossip == stream;
		counts.dropped_outbound += lg_link_dropped(stream->link);
	}
	lg_lock_release(gateway->host->lock);
	return counts;
}

struct lg_stream_report *lg_gateway_streams(struct lg_gateway *gateway, uint64_t now_ms,
					    size_t *count)
{
	lg_lock_acquire(gateway->host->lock);
	struct lg_stream_report *reports = lg_alloc(gateway->streams.count, sizeof *reports);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway) {
		reports[(*count)++] = (struct lg_stream_report){
			.id = stream->neighbour->id,
			.remote = stream->setup.remote,
			.protocol = stream->setup.protocol,
			.dialled = stream->setup.dialled,
			.configured = stream->setup.configured,
			.gets_gossip = stream->neighbour->gossip == stream,
			.opened_ms = stream->opened_ms,
			.round_trip_ms = lg_link_round_trip_ms(stream->link),
			.score =
				lg_limiter_score(&gateway->limiter, &stream->neighbour->id, now_ms),
			.dropped_inbound = stream->dropped_inbound,
			.refused_inbound = stream->refused_inbound,
			.dropped_outbound = lg_link_dropped(stream->link),
		};
	}
	lg_lock_release(gateway->host->lock);
	return reports;
}
