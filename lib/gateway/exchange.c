#include "gateway/exchange.h"

#include "base/memory.h"
#include "gateway/streams.h"

static void lock(struct lg_gateway *gateway)
{
	lg_lock_acquire(gateway->host->lock);
}

static void unlock(struct lg_gateway *gateway)
{
	lg_lock_release(gateway->host->lock);
}

const struct lg_driver_options *lg_gateway_options(const struct lg_gateway *gateway)
{
	return &gateway->setup.options;
}

struct lg_log *lg_gateway_log(const struct lg_gateway *gateway)
{
	return gateway->host->log;
}

void lg_gateway_attach(struct lg_gateway *gateway, const struct lg_block_log *blocks)
{
	lock(gateway);
	gateway->blocks = blocks;
	gateway->door = (struct lg_door){ 0 };
	gateway->generation++;
	unlock(gateway);
}

void lg_gateway_publish(struct lg_gateway *gateway, const struct lg_door *door)
{
	lock(gateway);
	bool opens = door->ready && !gateway->door.ready;

	gateway->door = *door;
	if (opens)
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_gateway)
			lg_stream_greet(gateway, stream);
	unlock(gateway);
}

void lg_gateway_begin_run(struct lg_gateway *gateway, struct lg_list *run)
{
	lock(gateway);
	lg_inbox_take_run(&gateway->inbox, run);
	unlock(gateway);
}

bool lg_gateway_admit(struct lg_gateway *gateway, const struct lg_item *item, bool is_copy,
		      uint64_t now_ms)
{
	lock(gateway);
	bool admitted = lg_gateway_take_token(gateway, item, is_copy, now_ms);

	unlock(gateway);
	return admitted;
}

bool lg_gateway_end_run(struct lg_gateway *gateway, struct lg_list *run, uint64_t now_ms)
{
	lock(gateway);
	lg_inbox_end_run(&gateway->inbox, run);
	lg_gateway_resume_paused(gateway, now_ms);

	bool more = gateway->inbox.inbound.count + gateway->inbox.control.count > 0;

	unlock(gateway);
	return more;
}

void lg_gateway_charge(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint32_t charge,
		       const char *cause, uint64_t now_ms)
{
	lock(gateway);
	lg_gateway_score(gateway, peer, charge, cause, now_ms);
	unlock(gateway);
}

void lg_gateway_reward(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint64_t now_ms)
{
	lock(gateway);
	lg_limiter_reward(&gateway->limiter, peer, now_ms);
	unlock(gateway);
}

void lg_gateway_hang_up(struct lg_gateway *gateway, uint64_t stream, const char *reason)
{
	lock(gateway);
	struct lg_stream *found = lg_gateway_stream(gateway, stream);

	if (found != NULL)
		lg_stream_hang_up(gateway, found, reason);
	unlock(gateway);
}

static struct lg_peer_view view_of(const struct lg_stream *stream)
{
	return (struct lg_peer_view){
		.id = stream->neighbour->id,
		.stream = stream->number,
		.dialled = stream->setup.dialled,
		.upstream_name = stream->setup.protocol == LG_PROTOCOL_LEDGER,
		.grants = lg_link_has(stream->link, LG_FEATURE_GRANTS),
		.packages = lg_link_has(stream->link, LG_FEATURE_PACKAGES),
	};
}

struct lg_peer_view *lg_gateway_peers(struct lg_gateway *gateway, uint64_t *generation,
				      size_t *count)
{
	struct lg_peer_view *views = NULL;

	*count = 0;
	lock(gateway);
	if (*generation != gateway->generation) {
		*generation = gateway->generation;
		views = lg_alloc(gateway->neighbours.count, sizeof *views);
		LG_LIST_FOR_EACH (struct lg_neighbour, neighbour, &gateway->neighbours, in_gateway)
			if (neighbour->gossip != NULL)
				views[(*count)++] = view_of(neighbour->gossip);
	}
	unlock(gateway);
	return views;
}

bool lg_gateway_is_open(struct lg_gateway *gateway, uint64_t stream)
{
	lock(gateway);
	bool is_open = lg_gateway_stream(gateway, stream) != NULL;

	unlock(gateway);
	return is_open;
}

uint64_t lg_gateway_unread_ms(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms)
{
	lock(gateway);
	const struct lg_stream *found = lg_gateway_stream(gateway, stream);
	uint64_t unread_ms = found != NULL ? found->unread_ms : 0;

	if (found != NULL && found->held != NULL && now_ms > found->paused_ms)
		unread_ms += now_ms - found->paused_ms;
	unlock(gateway);
	return unread_ms;
}

bool lg_gateway_send(struct lg_gateway *gateway, uint64_t stream, struct lg_blob *const *frames,
		     size_t count)
{
	lock(gateway);
	struct lg_stream *found = lg_gateway_stream(gateway, stream);
	bool all_queued = found != NULL;

	if (found != NULL && count > 0) {
		for (size_t i = 0; i < count; i++)
			all_queued &= lg_link_send(found->link, frames[i]);
		lg_stream_add_chore(gateway, found);
	}
	unlock(gateway);
	return all_queued;
}

void lg_gateway_cancel(struct lg_gateway *gateway, uint64_t stream, uint64_t request_id)
{
	lock(gateway);
	struct lg_stream *found = lg_gateway_stream(gateway, stream);

	if (found != NULL)
		lg_link_cancel(found->link, request_id);
	unlock(gateway);
}

static size_t tx_room(struct lg_stream *stream, uint64_t now_ms, uint64_t *retry_ms)
{
	size_t waiting = lg_link_waiting(stream->link, LG_KIND_TRANSACTION);
	size_t room = 0;

	if (!lg_link_has_bulk(stream->link) && waiting < LG_TX_ROOM_MAX) {
		uint64_t tokens = lg_link_room(stream->link, LG_KIND_TRANSACTION, now_ms);

		room = LG_MIN(tokens, LG_TX_ROOM_MAX - waiting);
		*retry_ms = lg_link_room_ms(stream->link, LG_KIND_TRANSACTION, now_ms);
	}
	stream->driver_wants_room = *retry_ms == LG_NEVER;
	return room;
}

size_t lg_gateway_tx_room(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms,
			  uint64_t *retry_ms)
{
	*retry_ms = LG_NEVER;
	lock(gateway);
	struct lg_stream *found = lg_gateway_stream(gateway, stream);
	size_t room = found != NULL ? tx_room(found, now_ms, retry_ms) : 0;

	unlock(gateway);
	return room;
}

uint64_t lg_gateway_backlog_ms(struct lg_gateway *gateway, uint64_t now_ms)
{
	uint64_t longest_ms = 0;

	lock(gateway);
	LG_LIST_FOR_EACH (struct lg_neighbour, neighbour, &gateway->neighbours, in_gateway) {
		struct lg_stream *stream = neighbour->gossip;
		uint64_t backlog_ms =
			stream != NULL && stream->setup.configured
				? lg_link_backlog_ms(stream->link, LG_KIND_CONSENSUS, now_ms)
				: 0;

		longest_ms = LG_MAX(longest_ms, backlog_ms);
	}
	unlock(gateway);
	return longest_ms;
}
