/*
 * The file follows a frame's way: first what a stream needs from the host, then the queue to the
 * driver, receiving, sending, and the exchange with the driver.
 */
#include "gateway/gateway.h"

#include "base/memory.h"
#include "gateway/lanes.h"
#include "gateway/neighbours.h"
#include "gateway/server.h"

#define MAX_SLEEP_MS 1000
/* With any stream open the network thread runs every second, so a longer gap is a stall. */
#define STALL_MS 2000
#define MAX_EXCUSE_MS 10000
/* Of unfinished frames, on all incoming streams together. */
#define MAX_BUFFERED (64 * LG_MIB)
/* Two peer lists a minute, counted in seconds. */
#define PEER_LIST_COST 30
static const struct lg_rate peer_list_rate = { 2 * (uint64_t)PEER_LIST_COST, 1 };

struct lg_stream {
	uint64_t number;
	struct lg_stream_setup setup;
	struct lg_link *link;
	struct lg_member member;
	uint64_t opened_ms;

	bool had_hello, had_features, had_status;
	bool sent_status;
	bool has_joined; /* the driver has been told of it */
	struct lg_bucket peer_lists;
	size_t buffered;
	struct lg_requests requests;

	struct lg_item *held; /* it found no place in the queue, so we have stopped reading */
	uint64_t paused_since_ms, unread_ms;
	uint64_t tx_allowance, allowance_number; /* the driver has not used these yet */

	uint64_t wake_ms;
	bool has_task, must_resume;
	char *close_reason;
	uint64_t dropped_inbound, refused_inbound, dropped_outbound;

	struct lg_list_node in_streams, in_tasks, in_paused;
};

/* As lg_gateway_counts. Only the network thread writes them. */
struct counters {
	_Atomic uint64_t streams, peers, queued_items, queued_bytes;
	_Atomic uint64_t dropped_inbound, refused_inbound, dropped_outbound;
	_Atomic uint64_t charges, penalties, served_blocks, received_bytes, sent_bytes;
};

struct lg_gateway {
	struct lg_gateway_setup setup;
	struct lg_gateway_host *host;
	struct lg_door door;
	struct lg_budget budget;
	struct lg_limiter limiter;
	struct lg_neighbours neighbours;
	struct lg_server *server;
	struct counters counters;

	struct lg_handover *handover;
	struct lg_inbound inbound; /* gathered since the last exchange */
	bool has_news;		   /* for the driver */
	bool peers_changed;

	uint64_t last_number, last_allowance_number;
	struct lg_map by_number;
	struct lg_list streams, tasks, paused;
	size_t buffered;

	uint64_t wake_ms, ran_ms;
	uint64_t excused_until_ms; /* overruns are not charged after a stall of our own */
};

static struct lg_stream *find_stream(const struct lg_gateway *gateway, uint64_t number)
{
	struct lg_stream **found = lg_map_get(&gateway->by_number, &number);

	return found != NULL ? *found : NULL;
}

static struct lg_stream *stream_of(struct lg_member *member)
{
	return LG_CONTAINER_OF(member, struct lg_stream, member);
}

static const struct lg_peer_id *peer_of(const struct lg_stream *stream)
{
	return &stream->member.neighbour->id;
}

static bool gets_gossip(const struct lg_stream *stream)
{
	return stream->member.neighbour->gossip == &stream->member;
}

static bool has_grants(const struct lg_stream *stream)
{
	return lg_link_has(stream->link, LG_FEATURE_GRANTS);
}

/* NULL unless the stream carries feeds. */
static struct lg_feed_service *feeds_of(const struct lg_gateway *gateway,
					const struct lg_stream *stream)
{
	return stream->had_features && lg_link_has(stream->link, LG_FEATURE_FEEDS)
		       ? gateway->setup.feeds
		       : NULL;
}

/* Tasks and timers */

static void add_task(struct lg_gateway *gateway, struct lg_stream *stream)
{
	if (stream->has_task)
		return;
	stream->has_task = true;
	lg_list_append(&gateway->tasks, &stream->in_tasks);
	if (gateway->tasks.count == 1)
		gateway->host->wake_network(gateway->host);
}

static void note_news(struct lg_gateway *gateway)
{
	if (!gateway->has_news)
		gateway->host->wake_network(gateway->host);
	gateway->has_news = true;
}

static void note_peer_change(struct lg_gateway *gateway)
{
	gateway->peers_changed = true;
	note_news(gateway);
}

static void wake_at(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t when_ms)
{
	stream->wake_ms = LG_MIN(stream->wake_ms, when_ms);
	gateway->wake_ms = LG_MIN(gateway->wake_ms, when_ms);
}

static void hang_up(struct lg_gateway *gateway, struct lg_stream *stream, const char *reason)
{
	if (stream->close_reason != NULL)
		return;
	stream->close_reason = lg_strdup(reason);
	add_task(gateway, stream);
}

static void count_drops(struct lg_gateway *gateway, struct lg_stream *stream)
{
	uint64_t dropped = lg_link_dropped(stream->link);

	if (dropped > stream->dropped_outbound)
		gateway->counters.dropped_outbound += dropped - stream->dropped_outbound;
	stream->dropped_outbound = dropped;
}

/* How many tokens of the kind the peer may hold in advance. */
static uint64_t grant_window(const struct lg_gateway *gateway, const struct lg_stream *stream,
			     enum lg_kind kind)
{
	if (kind == LG_KIND_PACKAGE && !lg_link_has(stream->link, LG_FEATURE_PACKAGES))
		return 0;
	if (kind == LG_KIND_BLOCK_REQUEST)
		return LG_MAX_PENDING_REQUESTS - stream->requests.count;
	return lg_limiter_window(&gateway->limiter, kind);
}

static void grant_tokens(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t again_ms = LG_NEVER;

	if (!has_grants(stream) || stream->close_reason != NULL)
		return;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		uint32_t tokens =
			lg_limiter_grant(&gateway->limiter, peer_of(stream), kind,
					 lg_link_granted(stream->link, kind),
					 grant_window(gateway, stream, kind), now_ms, &again_ms);

		if (tokens > 0) {
			lg_link_grant(stream->link, kind, tokens);
			add_task(gateway, stream);
		}
	}
	wake_at(gateway, stream, again_ms);
}

/* Transactions wait in the pool, so the driver may send only as many as can leave at once. */
static void allow_transactions(struct lg_gateway *gateway, struct lg_stream *stream,
			       uint64_t now_ms)
{
	struct lg_link *link = stream->link;
	size_t waiting = lg_link_waiting(link, LG_KIND_TRANSACTION);

	if (stream->tx_allowance > 0 || !gets_gossip(stream) || lg_link_has_bulk(link) ||
	    waiting >= LG_BULK_LANE_TXS)
		return;

	uint64_t room = lg_link_room(link, LG_KIND_TRANSACTION, now_ms);

	if (room == 0) {
		wake_at(gateway, stream, lg_link_room_ms(link, LG_KIND_TRANSACTION, now_ms));
		return;
	}
	stream->tx_allowance = LG_MIN(room, LG_BULK_LANE_TXS - waiting);
	stream->allowance_number = ++gateway->last_allowance_number;
	note_peer_change(gateway);
}

/* Follows each read, and each pull that finds nothing: does what is due, and sets the timer. */
static void update_stream(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t review_ms;

	grant_tokens(gateway, stream, now_ms);
	if (!lg_neighbours_review(&gateway->neighbours, &stream->member, now_ms, &review_ms))
		hang_up(gateway, stream, "it fell silent, and the peer has connected anew");
	if (gateway->neighbours.gossip_changed)
		note_news(gateway);
	allow_transactions(gateway, stream, now_ms);
	count_drops(gateway, stream);
	wake_at(gateway, stream, review_ms);
	wake_at(gateway, stream, lg_link_wake_ms(stream->link, now_ms));
	gateway->wake_ms = LG_MIN(gateway->wake_ms, now_ms + MAX_SLEEP_MS);
}

static void run_timers(struct lg_gateway *gateway, uint64_t now_ms)
{
	struct lg_error error;

	gateway->wake_ms = gateway->streams.count > 0 ? now_ms + MAX_SLEEP_MS : LG_NEVER;
	lg_server_sweep(gateway->server);
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams) {
		if (stream->wake_ms <= now_ms) {
			stream->wake_ms = LG_NEVER;
			if (stream->held != NULL)
				lg_link_excuse(stream->link, now_ms);
			if (!lg_link_tick(stream->link, now_ms, &error))
				hang_up(gateway, stream, error.text);
			add_task(gateway, stream);
			update_stream(gateway, stream, now_ms);
		}
		gateway->wake_ms = LG_MIN(gateway->wake_ms, stream->wake_ms);
	}
}

/* After a stall of this thread, all that piled up arrives at once. The peers are not to blame. */
static void notice_stall(struct lg_gateway *gateway, uint64_t now_ms)
{
	if (gateway->streams.count > 0 && now_ms > gateway->ran_ms + STALL_MS) {
		gateway->excused_until_ms =
			now_ms + LG_MIN(now_ms - gateway->ran_ms, MAX_EXCUSE_MS);
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams)
			lg_link_excuse(stream->link, now_ms);
	}
	gateway->ran_ms = LG_MAX(gateway->ran_ms, now_ms);
}

/* The queue to the driver */

/* A penalty closes every ledger stream of the peer. */
static void charge(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint32_t amount,
		   const char *cause, uint64_t now_ms)
{
	struct lg_neighbour *neighbour = lg_neighbours_find(&gateway->neighbours, peer);

	gateway->counters.charges++;
	if (!lg_limiter_charge(&gateway->limiter, peer, amount, now_ms)) {
		if (amount >= LG_CHARGE_EMPTY_BATCH)
			lg_log(gateway->host->log, LG_WARN, "peer %s is charged %u points for %s",
			       lg_peer_id_text(peer).text, amount / 100, cause);
		return;
	}
	gateway->counters.penalties++;
	lg_log(gateway->host->log, LG_WARN, "peer %s is penalised for %d s, lastly for %s",
	       lg_peer_id_text(peer).text, LG_PENALTY_MS / 1000, cause);
	if (neighbour == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_member, member, &neighbour->members, in_neighbour)
		if (lg_protocol_has_ledger(stream_of(member)->setup.protocol))
			hang_up(gateway, stream_of(member), "the peer is penalised");
}

/* False if the item is refused. */
static bool take_token(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		       uint64_t now_ms)
{
	struct lg_ticket *ticket = &item->ticket;
	enum lg_passage passage = lg_limiter_admit(&gateway->limiter, ticket, now_ms);
	/* A new stream and its first status come before we could grant them a token. */
	bool is_opening =
		has_grants(stream) && ticket->kind == LG_KIND_STATUS && !stream->had_status;

	stream->had_status |= item->type == LG_FRAME_STATUS;
	if (passage == LG_PASS_HANDLE)
		return true;
	stream->refused_inbound++;
	gateway->counters.refused_inbound++;
	if (passage == LG_PASS_OVERRUN && !is_opening && now_ms >= gateway->excused_until_ms)
		charge(gateway, &ticket->peer, gateway->limiter.rates[ticket->tier].overrun_charge,
		       "sending more than its bucket allows", now_ms);
	return false;
}

static void count_dropped_item(struct lg_gateway *gateway, struct lg_stream *stream)
{
	stream->dropped_inbound++;
	gateway->counters.dropped_inbound++;
}

static enum lg_fit fit_of(const struct lg_gateway *gateway, const struct lg_stream *stream,
			  const struct lg_item *item)
{
	return lg_budget_fit(&gateway->budget, &stream->member.neighbour->queued, item);
}

/* Takes an item that fits, and queues it if it gets a token. */
static void enqueue(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		    uint64_t now_ms)
{
	if (!take_token(gateway, stream, item, now_ms)) {
		lg_item_free(item);
		return;
	}
	lg_budget_occupy(&gateway->budget, &stream->member.neighbour->queued, item);
	lg_list_append(&gateway->inbound.items, &item->node);
	note_news(gateway);
}

/* Takes the item. If it finds no place, a stream with grants is paused, and any other loses it. */
static void pass_door(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		      uint64_t now_ms)
{
	const struct lg_neighbour *neighbour = stream->member.neighbour;
	int64_t height = lg_door_height_shown(&gateway->door, item);

	/* The peer may send on the stream that it dialled, while we gossip on ours. */
	LG_LIST_FOR_EACH (struct lg_member, member, &neighbour->members, in_neighbour)
		lg_link_peer_holds(member->link, height);
	item->ticket.junk = lg_door_is_junk(&gateway->door, item, neighbour->gossip != NULL);

	enum lg_fit fit = fit_of(gateway, stream, item);

	if (fit == LG_FITS_NOW) {
		enqueue(gateway, stream, item, now_ms);
	} else if (fit == LG_FITS_LATER && has_grants(stream) && item->frame != NULL) {
		stream->held = item;
		stream->paused_since_ms = now_ms;
		lg_list_append(&gateway->paused, &stream->in_paused);
		note_peer_change(gateway);
	} else {
		count_dropped_item(gateway, stream);
		lg_item_free(item);
	}
}

static void resume_paused(struct lg_gateway *gateway, uint64_t now_ms)
{
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->paused, in_paused) {
		if (fit_of(gateway, stream, stream->held) != LG_FITS_NOW)
			continue;
		enqueue(gateway, stream, stream->held, now_ms);
		stream->held = NULL;
		stream->unread_ms += now_ms - LG_MIN(now_ms, stream->paused_since_ms);
		stream->paused_since_ms = LG_NEVER;
		stream->must_resume = true;
		lg_list_remove(&gateway->paused, &stream->in_paused);
		add_task(gateway, stream);
		note_peer_change(gateway);
	}
}

/* Takes the item. A request stays on this thread, and an answer of ours needs no place. */
static void route_item(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		       uint64_t now_ms)
{
	item->stream = stream->number;
	item->ticket.peer = *peer_of(stream);
	item->ticket.tier = has_grants(stream) ? LG_TIER_GRANTS : LG_TIER_PLAIN;
	if (lg_limiter_penalty_ms(&gateway->limiter, peer_of(stream), now_ms) != 0) {
		hang_up(gateway, stream, "the peer is penalised");
	} else if (item->type == LG_FRAME_BLOCK_REQUEST) {
		if (take_token(gateway, stream, item, now_ms) &&
		    !lg_requests_add(&stream->requests, item, now_ms))
			count_dropped_item(gateway, stream);
	} else if (item->type == LG_FRAME_BLOCK_BATCH) {
		lg_list_append(&gateway->inbound.batches, &item->node);
		note_news(gateway);
		return;
	} else if (gateway->door.ready) {
		pass_door(gateway, stream, item, now_ms);
		return;
	}
	lg_item_free(item);
}

/* Makes the stream a ledger peer if it is not one, and tells the driver the first time. */
static void join(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_member *member = &stream->member;

	if (!member->is_ledger_peer &&
	    lg_neighbours_enrol(&gateway->neighbours, member, !stream->has_joined, now_ms)) {
		LG_LIST_FOR_EACH (struct lg_member, each, &member->neighbour->members,
				  in_neighbour) {
			add_task(gateway, stream_of(each));
			update_stream(gateway, stream_of(each), now_ms);
		}
	}
	if (stream->has_joined)
		return;
	stream->has_joined = true;

	struct lg_item *item = LG_NEW(struct lg_item);

	item->type = LG_ITEM_NEW_PEER;
	item->ticket.kind = LG_KIND_STATUS;
	route_item(gateway, stream, item, now_ms);
}

/* Receiving */

static bool take_item(struct lg_gateway *gateway, struct lg_stream *stream,
		      const struct lg_link_frame *in, uint64_t now_ms, struct lg_error *error)
{
	struct lg_item *item = lg_item_new(in->bytes, error);

	if (item == NULL)
		return false;
	item->ticket.paid = in->was_granted;
	join(gateway, stream, now_ms);
	route_item(gateway, stream, item, now_ms);
	return true;
}

static void take_hello(struct lg_gateway *gateway, struct lg_stream *stream, uint16_t port,
		       uint64_t now_ms)
{
	if (stream->setup.dialled || stream->had_hello || port == 0)
		return;
	stream->had_hello = true;

	/* On loopback the port is part of the id, which cannot change once it has been used. */
	if (!stream->has_joined && !stream->had_features) {
		lg_neighbours_remove(&gateway->neighbours, &stream->member, now_ms);
		stream->setup.remote.port = port;
		lg_neighbours_add(&gateway->neighbours, &stream->member, &stream->setup.remote);
	}
	if (gateway->host->hello != NULL)
		gateway->host->hello(gateway->host, stream->setup.owner, port);
}

static bool take_peer_list(struct lg_gateway *gateway, struct lg_stream *stream,
			   struct lg_span body, uint64_t now_ms, struct lg_error *error)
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

static void take_features(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	if (stream->had_features)
		return;
	stream->had_features = true;

	struct lg_feed_service *feeds = feeds_of(gateway, stream);

	if (feeds != NULL)
		feeds->opened(feeds, stream->number, peer_of(stream), stream->setup.dialled,
			      now_ms);
	if (lg_link_has(stream->link, LG_FEATURE_PEER_LIST) && gateway->host->wants_peers != NULL)
		gateway->host->wants_peers(gateway->host, stream->setup.owner);
	if (stream->setup.dialled)
		join(gateway, stream, now_ms);
}

/* False if the frame is malformed. */
static bool take_frame(struct lg_gateway *gateway, struct lg_stream *stream,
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
		return take_peer_list(gateway, stream, in->frame.body, now_ms, error);
	if (in->frame.type == LG_FRAME_HELLO)
		take_hello(gateway, stream, lg_hello_decode(in->frame.body), now_ms);
	else if (in->frame.type == LG_FRAME_FEATURES)
		take_features(gateway, stream, now_ms);
	return true;
}

/* An honest peer finishes its frames, so past the limit the longest silent stream is closed. */
static void bound_buffers(struct lg_gateway *gateway, struct lg_stream *grown)
{
	struct lg_stream *stalest = NULL;

	gateway->buffered -= grown->buffered;
	grown->buffered = grown->setup.dialled ? 0 : lg_link_buffered(grown->link);
	gateway->buffered += grown->buffered;
	if (gateway->buffered <= MAX_BUFFERED)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams)
		if (stream->buffered > 0 && stream->close_reason == NULL &&
		    (stalest == NULL ||
		     lg_link_heard_ms(stream->link) < lg_link_heard_ms(stalest->link)))
			stalest = stream;
	if (stalest != NULL)
		hang_up(gateway, stalest, "too many frames are unfinished at once");
}

size_t lg_gateway_receive(struct lg_gateway *gateway, struct lg_stream *stream,
			  struct lg_span bytes, uint64_t now_ms)
{
	struct lg_span rest = bytes;
	struct lg_link_frame frame;
	struct lg_error error;

	notice_stall(gateway, now_ms);
	while (stream->held == NULL && stream->close_reason == NULL) {
		enum lg_link_read result =
			lg_link_read(stream->link, &rest, now_ms, &frame, &error);

		if (result == LG_LINK_MORE)
			break;
		if (result == LG_LINK_BROKEN ||
		    !take_frame(gateway, stream, &frame, now_ms, &error))
			hang_up(gateway, stream, error.text);
	}
	size_t taken = stream->close_reason != NULL ? bytes.len : bytes.len - rest.len;

	gateway->counters.received_bytes += taken;
	bound_buffers(gateway, stream);
	add_task(gateway, stream);
	update_stream(gateway, stream, now_ms);
	return taken;
}

/* Sending */

bool lg_gateway_send_on(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_blob *frame)
{
	bool is_queued = lg_link_send(stream->link, frame);

	if (stream->tx_allowance > 0 &&
	    lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_TRANSACTION)
		stream->tx_allowance--;
	count_drops(gateway, stream);
	add_task(gateway, stream);
	return is_queued;
}

static void send_first_status(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_buf buf = { 0 };

	if (stream->sent_status || !gateway->door.ready ||
	    !lg_protocol_has_ledger(stream->setup.protocol))
		return;
	lg_put_status_frame(&buf, &gateway->door.status);

	struct lg_blob *status = lg_blob_take(&buf);

	stream->sent_status = lg_gateway_send_on(gateway, stream, status);
	lg_blob_release(status);
}

static struct lg_blob *pull_batch(struct lg_gateway *gateway, struct lg_stream *stream,
				  uint64_t now_ms)
{
	struct lg_answer answer =
		lg_server_answer(gateway->server, &stream->requests, gateway->door.blocks, now_ms);

	wake_at(gateway, stream, answer.again_ms);
	if (answer.batch != NULL) {
		gateway->counters.served_blocks += answer.block_count;
		grant_tokens(gateway, stream, now_ms);
	}
	return answer.batch;
}

struct lg_blob *lg_gateway_pull(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);
	struct lg_gateway_host *host = gateway->host;

	notice_stall(gateway, now_ms);

	struct lg_blob *frame = lg_link_pull(stream->link, now_ms);

	if (frame == NULL) {
		/* Batches and feeds can go on without end, and must not keep transactions out. */
		update_stream(gateway, stream, now_ms);
		frame = pull_batch(gateway, stream, now_ms);
	}
	if (frame == NULL && feeds != NULL)
		frame = feeds->pull(feeds, stream->number, now_ms);
	if (frame == NULL)
		return NULL;
	gateway->counters.sent_bytes += frame->len;
	if (host->tap != NULL)
		host->tap(host, &stream->setup.remote, LG_SENT, lg_blob_span(frame));
	return frame;
}

/* The exchange with the driver */

static struct lg_peer_view view_of(const struct lg_stream *stream)
{
	return (struct lg_peer_view){
		.id = *peer_of(stream),
		.stream = stream->number,
		.dialled = stream->setup.dialled,
		.speaks_upstream = stream->setup.protocol == LG_PROTOCOL_LEDGER,
		.has_grants = has_grants(stream),
		.has_packages = lg_link_has(stream->link, LG_FEATURE_PACKAGES),
		.tx_allowance = stream->tx_allowance,
		.allowance_number = stream->allowance_number,
		.unread_ms = stream->unread_ms,
		.paused_since_ms = stream->paused_since_ms,
	};
}

static void list_peers(struct lg_gateway *gateway, uint64_t now_ms)
{
	struct lg_inbound *inbound = &gateway->inbound;

	inbound->peers = lg_alloc(gateway->neighbours.gossip_count, sizeof *inbound->peers);
	inbound->peer_count = 0;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams) {
		/* The driver forgets the allowance of a stream that it no longer sees. */
		if (!gets_gossip(stream)) {
			stream->tx_allowance = 0;
			continue;
		}
		allow_transactions(gateway, stream, now_ms);
		inbound->peers[inbound->peer_count++] = view_of(stream);
	}
	gateway->peers_changed = gateway->neighbours.gossip_changed = false;
}

static void open_door(struct lg_gateway *gateway, const struct lg_door *door)
{
	bool was_ready = gateway->door.ready;

	gateway->door = *door;
	if (!was_ready)
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams)
			send_first_status(gateway, stream);
}

/* Only a peer that the operator configured may slow our heights. */
static void note_backlog(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t backlog_ms = stream->setup.configured && gets_gossip(stream)
				      ? lg_link_backlog_ms(stream->link, LG_KIND_CONSENSUS, now_ms)
				      : 0;

	if (backlog_ms > 0 && now_ms + backlog_ms > gateway->inbound.backlog_until_ms) {
		gateway->inbound.backlog_until_ms = now_ms + backlog_ms;
		note_news(gateway);
	}
}

static void obey(struct lg_gateway *gateway, const struct lg_order *order, uint64_t now_ms)
{
	struct lg_stream *stream = find_stream(gateway, order->stream);

	if (order->kind == LG_ORDER_CHARGE)
		charge(gateway, &order->peer, order->charge, order->reason, now_ms);
	else if (order->kind == LG_ORDER_REWARD)
		lg_limiter_reward(&gateway->limiter, &order->peer, now_ms);
	if (stream == NULL)
		return;
	if (order->kind == LG_ORDER_SEND) {
		lg_gateway_send_on(gateway, stream, order->frame);
		note_backlog(gateway, stream, now_ms);
	} else if (order->kind == LG_ORDER_CANCEL) {
		lg_link_cancel(stream->link, order->request_id);
	} else if (order->kind == LG_ORDER_HANG_UP) {
		hang_up(gateway, stream, order->reason);
	} else {
		add_task(gateway, stream);
	}
}

static void take_back(struct lg_gateway *gateway, const struct lg_item *item)
{
	struct lg_neighbour *neighbour =
		lg_neighbours_find(&gateway->neighbours, &item->ticket.peer);

	if (item->was_copy)
		lg_limiter_refund_copy(&gateway->limiter, &item->ticket);
	lg_budget_vacate(&gateway->budget, &neighbour->queued, item);
	lg_neighbours_release(&gateway->neighbours, neighbour);
}

void lg_gateway_exchange(struct lg_gateway *gateway, uint64_t now_ms)
{
	struct counters *counters = &gateway->counters;
	struct lg_outbound outbound;

	notice_stall(gateway, now_ms);
	if (!gateway->has_news && !lg_handover_has_outbound(gateway->handover))
		return;
	if (gateway->peers_changed || gateway->neighbours.gossip_changed)
		list_peers(gateway, now_ms);
	gateway->has_news = false;
	lg_handover_swap(gateway->handover, &gateway->inbound, &outbound);

	if (outbound.has_door)
		open_door(gateway, &outbound.door);
	for (size_t i = 0; i < outbound.count; i++)
		obey(gateway, &outbound.orders[i], now_ms);
	LG_LIST_FOR_EACH (struct lg_item, item, &outbound.handled, node)
		take_back(gateway, item);
	lg_outbound_free(&outbound);
	resume_paused(gateway, now_ms);
	counters->peers = gateway->neighbours.gossip_count;
	counters->queued_items = gateway->budget.total.items;
	counters->queued_bytes = gateway->budget.total.bytes;
}

bool lg_gateway_next_task(struct lg_gateway *gateway, uint64_t now_ms, struct lg_stream_task *task)
{
	lg_gateway_exchange(gateway, now_ms);
	if (now_ms >= gateway->wake_ms)
		run_timers(gateway, now_ms);

	struct lg_stream *stream =
		LG_LIST_ITEM(lg_list_pop(&gateway->tasks), struct lg_stream, in_tasks);

	if (stream == NULL)
		return false;
	*task = (struct lg_stream_task){ stream->setup.owner, stream->must_resume,
					 stream->close_reason };
	stream->has_task = stream->must_resume = false;
	return true;
}

uint64_t lg_gateway_wake_ms(const struct lg_gateway *gateway)
{
	return gateway->wake_ms;
}

static void post_order(struct lg_gateway *gateway, struct lg_order order)
{
	struct lg_outbound outbound = { 0 };

	lg_outbound_add(&outbound, order);
	lg_handover_give(gateway->handover, &outbound);
	lg_outbound_free(&outbound);
}

void lg_gateway_nudge(struct lg_gateway *gateway, uint64_t stream)
{
	post_order(gateway, (struct lg_order){ LG_ORDER_PULL, .stream = stream });
}

void lg_gateway_hang_up(struct lg_gateway *gateway, uint64_t stream, const char *reason)
{
	post_order(gateway,
		   (struct lg_order){ LG_ORDER_HANG_UP, stream, .reason = lg_strdup(reason) });
}

/* The life of a stream, and of the gateway */

struct lg_stream *lg_gateway_open(struct lg_gateway *gateway, const struct lg_stream_setup *setup,
				  uint64_t now_ms)
{
	struct lg_stream *stream = LG_NEW(struct lg_stream);
	struct lg_link_options options = {
		.protocol = setup->protocol,
		.hello_port = setup->dialled ? gateway->setup.listening_port : 0,
		.features = LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | LG_FEATURE_PACKAGES |
			    (gateway->setup.feeds != NULL ? LG_FEATURE_FEEDS : 0),
		.founders = gateway->setup.founders,
		.owner_grants = true,
	};

	/* The driver may have opened the door since this thread last ran. */
	lg_gateway_exchange(gateway, now_ms);
	stream->number = ++gateway->last_number;
	stream->setup = *setup;
	stream->link = lg_link_new(&options, now_ms);
	stream->member = (struct lg_member){ .link = stream->link, .dialled = setup->dialled };
	stream->opened_ms = now_ms;
	stream->paused_since_ms = stream->wake_ms = LG_NEVER;
	*(struct lg_stream **)lg_map_put(&gateway->by_number, &stream->number) = stream;
	lg_list_append(&gateway->streams, &stream->in_streams);
	lg_neighbours_add(&gateway->neighbours, &stream->member, &setup->remote);
	gateway->counters.streams++;

	send_first_status(gateway, stream);
	/* Under ledgerkit/1 a dialled stream joins when the peer's features have come. */
	if (setup->dialled && setup->protocol == LG_PROTOCOL_LEDGER)
		join(gateway, stream, now_ms);
	add_task(gateway, stream);
	update_stream(gateway, stream, now_ms);
	return stream;
}

static void free_stream(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);

	for (enum lg_kind kind = 0; has_grants(stream) && kind < LG_KINDS; kind++)
		lg_limiter_refund_grant(&gateway->limiter, peer_of(stream), kind,
					lg_link_granted(stream->link, kind));
	lg_neighbours_remove(&gateway->neighbours, &stream->member, now_ms);
	lg_map_remove(&gateway->by_number, &stream->number);
	lg_list_remove(&gateway->streams, &stream->in_streams);
	if (stream->has_task)
		lg_list_remove(&gateway->tasks, &stream->in_tasks);
	if (stream->held != NULL)
		lg_list_remove(&gateway->paused, &stream->in_paused);
	gateway->buffered -= stream->buffered;
	gateway->counters.streams--;
	if (feeds != NULL)
		feeds->closed(feeds, stream->number);
	lg_item_free(stream->held);
	lg_link_free(stream->link);
	free(stream->close_reason);
	free(stream);
}

void lg_gateway_closed(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	notice_stall(gateway, now_ms);
	if (gets_gossip(stream)) {
		/* A peer that has left must not go on slowing our heights. */
		if (stream->setup.configured)
			gateway->inbound.backlog_until_ms = 0;
		note_news(gateway);
	}
	free_stream(gateway, stream, now_ms);
}

struct lg_gateway *lg_gateway_new(const struct lg_gateway_setup *setup)
{
	const struct lg_driver_options *options = &setup->options;
	struct lg_gateway *gateway = LG_NEW(struct lg_gateway);
	struct lg_rates plain = options->default_limits ? lg_rates_default()
							: lg_rates_for_network(setup->founders);
	struct lg_rates with_grants =
		lg_rates_for_grants(setup->founders, options->tx_rate, options->height_rate);

	gateway->setup = *setup;
	gateway->host = setup->host;
	gateway->budget = lg_budget_of(options);
	gateway->server = lg_server_new(&gateway->setup.options, setup->host->log);
	gateway->handover = lg_handover_new(setup->host);
	gateway->by_number = LG_MAP(uint64_t, struct lg_stream *);
	gateway->wake_ms = LG_NEVER;
	lg_limiter_init(&gateway->limiter, &plain, &with_grants);
	lg_neighbours_init(&gateway->neighbours, &gateway->limiter);
	return gateway;
}

void lg_gateway_free(struct lg_gateway *gateway)
{
	if (gateway == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams)
		free_stream(gateway, stream, gateway->ran_ms);
	lg_server_free(gateway->server);
	lg_inbound_free(&gateway->inbound);
	lg_handover_free(gateway->handover);
	lg_neighbours_free(&gateway->neighbours);
	lg_limiter_free(&gateway->limiter);
	lg_map_free(&gateway->by_number);
	free(gateway);
}

/* Reports */

struct lg_handover *lg_gateway_handover(const struct lg_gateway *gateway)
{
	return gateway->handover;
}

const struct lg_gateway_setup *lg_gateway_setup(const struct lg_gateway *gateway)
{
	return &gateway->setup;
}

uint64_t lg_gateway_penalty_ms(const struct lg_gateway *gateway, const struct lg_endpoint *remote,
			       uint64_t now_ms)
{
	struct lg_peer_id id = lg_peer_id_of(remote);

	return lg_limiter_penalty_ms(&gateway->limiter, &id, now_ms);
}

struct lg_stream_report *lg_gateway_streams(const struct lg_gateway *gateway, uint64_t now_ms,
					    size_t *count)
{
	struct lg_stream_report *reports = lg_alloc(gateway->streams.count, sizeof *reports);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams, in_streams)
		reports[(*count)++] = (struct lg_stream_report){
			.id = *peer_of(stream),
			.remote = stream->setup.remote,
			.protocol = stream->setup.protocol,
			.dialled = stream->setup.dialled,
			.configured = stream->setup.configured,
			.gets_gossip = gets_gossip(stream),
			.opened_ms = stream->opened_ms,
			.round_trip_ms = lg_link_round_trip_ms(stream->link),
			.score = lg_limiter_score(&gateway->limiter, peer_of(stream), now_ms),
			.dropped_inbound = stream->dropped_inbound,
			.refused_inbound = stream->refused_inbound,
			.dropped_outbound = stream->dropped_outbound,
		};
	return reports;
}

struct lg_gateway_counts lg_gateway_counts(const struct lg_gateway *gateway)
{
	const struct counters *counters = &gateway->counters;

	return (struct lg_gateway_counts){
		.streams = counters->streams,
		.peers = counters->peers,
		.queued_items = counters->queued_items,
		.queued_bytes = counters->queued_bytes,
		.dropped_inbound = counters->dropped_inbound,
		.refused_inbound = counters->refused_inbound,
		.dropped_outbound = counters->dropped_outbound,
		.charges = counters->charges,
		.penalties = counters->penalties,
		.served_blocks = counters->served_blocks,
		.received_bytes = counters->received_bytes,
		.sent_bytes = counters->sent_bytes,
	};
}
