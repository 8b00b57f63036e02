/* One id is one peer: which streams are ledger peers, and which of an id's gets the gossip. */
#include "base/memory.h"
#include "gateway/streams.h"

#define MOST_INCOMING_PEERS 64
#define MOST_INCOMING_PER_ID 2

/*
 * A peer that restarts dials us while we still hold its dead connection. So a new stream makes us
 * ping the older ones of its id. One that stays silent is passed over, and later closed.
 */
#define PASS_OVER_MS 400
#define GIVE_UP_MS 10000

static bool is_passed_over(const struct lg_stream *stream, uint64_t now_ms)
{
	return stream->challenged_ms != LG_NEVER && now_ms >= stream->challenged_ms + PASS_OVER_MS;
}

static int preference(const struct lg_stream *stream, uint64_t now_ms)
{
	return is_passed_over(stream, now_ms) ? 0 : stream->setup.dialled ? 2 : 1;
}

static void choose_gossip(struct lg_gateway *gateway, struct lg_neighbour *neighbour,
			  uint64_t now_ms)
{
	struct lg_stream *best = NULL;

	LG_LIST_FOR_EACH (struct lg_stream, stream, &neighbour->streams, in_neighbour)
		if (stream->is_ledger_peer &&
		    (best == NULL || preference(stream, now_ms) >= preference(best, now_ms)))
			best = stream;
	if (best == neighbour->gossip)
		return;
	neighbour->gossip = best;
	gateway->generation++;
	gateway->host->wake_serial(gateway->host);
}

void lg_neighbour_add(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_peer_id id = lg_peer_id_of(&stream->setup.remote);
	struct lg_neighbour **slot = lg_map_put(&gateway->by_id, &id);

	if (*slot == NULL) {
		const struct lg_pacing *past = lg_lru_get(&gateway->past_mirrors, &id);

		*slot = LG_NEW(struct lg_neighbour);
		(*slot)->id = id;
		if (past != NULL)
			(*slot)->pacing = *past;
		lg_list_append(&gateway->neighbours, &(*slot)->in_gateway);
	}
	stream->neighbour = *slot;
	lg_list_append(&stream->neighbour->streams, &stream->in_neighbour);
	lg_link_use_pacing(stream->link, &stream->neighbour->pacing);
}

static void dismiss(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	if (stream->is_ledger_peer && !stream->setup.dialled)
		lg_list_remove(&gateway->incoming_peers, &stream->in_incoming_peers);
	stream->is_ledger_peer = false;
	choose_gossip(gateway, stream->neighbour, now_ms);
}

void lg_neighbour_remove(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_neighbour *neighbour = stream->neighbour;

	dismiss(gateway, stream, now_ms);
	lg_list_remove(&neighbour->streams, &stream->in_neighbour);
	if (neighbour->streams.count > 0)
		return;
	if (stream->was_announced)
		*(struct lg_pacing *)lg_lru_put(&gateway->past_mirrors, &neighbour->id) =
			neighbour->pacing;
	lg_map_remove(&gateway->by_id, &neighbour->id);
	lg_list_remove(&gateway->neighbours, &neighbour->in_gateway);
	free(neighbour);
}

/* The incoming peer that must make way for one more of this id, if any must. */
static struct lg_stream *in_the_way(const struct lg_gateway *gateway,
				    const struct lg_neighbour *neighbour)
{
	struct lg_stream *oldest = NULL;
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_stream, stream, &neighbour->streams, in_neighbour)
		if (stream->is_ledger_peer && !stream->setup.dialled && count++ == 0)
			oldest = stream;
	if (count >= MOST_INCOMING_PER_ID)
		return oldest;
	if (gateway->incoming_peers.count < MOST_INCOMING_PEERS)
		return NULL;
	return LG_LIST_ITEM(gateway->incoming_peers.first, struct lg_stream, in_incoming_peers);
}

static void challenge_others(struct lg_gateway *gateway, struct lg_stream *newcomer,
			     uint64_t now_ms)
{
	LG_LIST_FOR_EACH (struct lg_stream, stream, &newcomer->neighbour->streams, in_neighbour) {
		if (stream == newcomer || !stream->is_ledger_peer ||
		    stream->challenged_ms != LG_NEVER)
			continue;
		stream->challenged_ms = now_ms;
		lg_link_ping(stream->link, now_ms);
		lg_stream_add_chore(gateway, stream);
		lg_stream_wake_at(gateway, stream, now_ms + PASS_OVER_MS);
	}
}

void lg_neighbour_enrol(struct lg_gateway *gateway, struct lg_stream *stream, bool may_displace,
			uint64_t now_ms)
{
	if (!stream->setup.dialled) {
		struct lg_stream *displaced = in_the_way(gateway, stream->neighbour);

		if (displaced != NULL && !may_displace)
			return;
		if (displaced != NULL)
			dismiss(gateway, displaced, now_ms);
		lg_list_append(&gateway->incoming_peers, &stream->in_incoming_peers);
	}
	stream->is_ledger_peer = true;
	challenge_others(gateway, stream, now_ms);
	choose_gossip(gateway, stream->neighbour, now_ms);
}

void lg_neighbour_review(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t since_ms = stream->challenged_ms;

	if (since_ms == LG_NEVER)
		return;
	if (lg_link_heard_ms(stream->link) >= since_ms)
		stream->challenged_ms = LG_NEVER;
	else if (now_ms >= since_ms + GIVE_UP_MS)
		lg_stream_hang_up(gateway, stream,
				  "it fell silent, and the peer has connected anew");
	else
		lg_stream_wake_at(
			gateway, stream,
			since_ms + (is_passed_over(stream, now_ms) ? GIVE_UP_MS : PASS_OVER_MS));
	choose_gossip(gateway, stream->neighbour, now_ms);
}
