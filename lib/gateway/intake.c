/* An item's way from the door to a token: its place in the queue, and the charges on that way. */
#include "gateway/streams.h"

/* An item that waited this long was bunched with others by our own slowness. */
#define OUR_DELAY_MS 1000

static void note_height(struct lg_stream *stream, int64_t height)
{
	/* The peer may speak on the stream that it dialled, while we gossip on ours. */
	LG_LIST_FOR_EACH (struct lg_stream, sibling, &stream->neighbour->streams, in_neighbour)
		lg_link_peer_holds(sibling->link, height);
}

static void stamp(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		  uint64_t now_ms)
{
	/* With grants, the two things that a new stream brings cannot have been granted. */
	bool is_opening = item->ticket.kind == LG_KIND_STATUS && !stream->had_status;

	item->stream = stream->number;
	item->arrived_ms = now_ms;
	item->ticket.peer = stream->neighbour->id;
	item->ticket.tier = lg_stream_tier(stream);
	item->blameless = now_ms < gateway->blameless_until_ms ||
			  (is_opening && item->ticket.tier == LG_TIER_GRANTS);
	stream->had_status |= item->type == LG_FRAME_STATUS;
}

static void push(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		 uint64_t now_ms)
{
	bool was_empty = gateway->inbox.inbound.count == 0;

	item->ticket.junk =
		lg_door_is_junk(&gateway->door, item, stream->neighbour->gossip != NULL);
	note_height(stream, lg_door_height_shown(&gateway->door, item));
	if (lg_inbox_push(&gateway->inbox, item)) {
		if (was_empty)
			gateway->host->wake_serial(gateway->host);
	} else if (item->ticket.tier == LG_TIER_GRANTS && item->frame != NULL &&
		   lg_inbox_could_take(&gateway->inbox, item)) {
		stream->held = item;
		stream->paused_ms = now_ms;
		lg_list_append(&gateway->paused, &stream->in_paused);
	} else {
		stream->dropped_inbound++;
		gateway->counts.dropped_inbound++;
		lg_item_free(item);
	}
}

void lg_stream_offer(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		     uint64_t now_ms)
{
	stamp(gateway, stream, item, now_ms);
	if (lg_limiter_penalty_ms(&gateway->limiter, &item->ticket.peer, now_ms) != 0) {
		lg_stream_hang_up(gateway, stream, "the peer is penalised");
	} else if (item->type == LG_FRAME_BLOCK_REQUEST) {
		lg_stream_take_request(gateway, stream, item, now_ms);
	} else if (item->type == LG_FRAME_BLOCK_BATCH) {
		lg_inbox_push_control(&gateway->inbox, item);
		gateway->host->wake_serial(gateway->host);
		return;
	} else if (gateway->door.ready) {
		push(gateway, stream, item, now_ms);
		return;
	}
	lg_item_free(item);
}

void lg_gateway_resume_paused(struct lg_gateway *gateway, uint64_t now_ms)
{
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->paused, in_paused) {
		if (!lg_inbox_push(&gateway->inbox, stream->held))
			continue;
		stream->held = NULL;
		stream->unread_ms += now_ms - LG_MIN(now_ms, stream->paused_ms);
		stream->must_resume = true;
		lg_list_remove(&gateway->paused, &stream->in_paused);
		lg_stream_add_chore(gateway, stream);
	}
}

bool lg_gateway_take_token(struct lg_gateway *gateway, const struct lg_item *item, bool is_copy,
			   uint64_t now_ms)
{
	struct lg_ticket ticket = item->ticket;

	ticket.copy = is_copy;
	enum lg_passage passage = lg_limiter_admit(&gateway->limiter, &ticket, now_ms);

	if (passage == LG_PASS_HANDLE || passage == LG_PASS_DISCARD)
		return passage == LG_PASS_HANDLE;

	struct lg_stream *stream = lg_gateway_stream(gateway, item->stream);

	gateway->counts.refused_inbound++;
	if (stream != NULL)
		stream->refused_inbound++;
	if (passage == LG_PASS_OVERRUN && !item->blameless &&
	    now_ms < item->arrived_ms + OUR_DELAY_MS)
		lg_gateway_score(gateway, &ticket.peer,
				 gateway->limiter.rates[ticket.tier].overrun_charge,
				 "sending more than its bucket allows", now_ms);
	return false;
}

void lg_gateway_score(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint32_t charge,
		      const char *cause, uint64_t now_ms)
{
	struct lg_neighbour **neighbour = lg_map_get(&gateway->by_id, peer);

	gateway->counts.charges++;
	if (!lg_limiter_charge(&gateway->limiter, peer, charge, now_ms)) {
		if (charge >= LG_CHARGE_EMPTY_BATCH)
			lg_log(gateway->host->log, LG_WARN, "peer %s is charged %u points for %s",
			       lg_peer_id_text(peer).text, charge / 100, cause);
		return;
	}
	gateway->counts.penalties++;
	lg_log(gateway->host->log, LG_WARN, "peer %s is penalised for %d s, lastly for %s",
	       lg_peer_id_text(peer).text, LG_PENALTY_MS / 1000, cause);
	if (neighbour == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &(*neighbour)->streams, in_neighbour)
		if (lg_protocol_has_ledger(stream->setup.protocol))
			lg_stream_hang_up(gateway, stream, "the peer is penalised");
}
