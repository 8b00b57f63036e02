/* What becomes of each frame: the queue to the driver, receiving, sending, and the exchange. */
#include "gateway/gateway.h"

#include "base/memory.h"
#include "gateway/streams.h"

/* Two peer lists a minute, counted in seconds. */
#define PEER_LIST_COST 30
static const struct lg_rate peer_list_rate = { 2 * (uint64_t)PEER_LIST_COST, 1 };

struct lg_gateway {
	struct lg_gateway_setup setup;
	struct lg_gateway_host *host;
	struct lg_door door;
	struct lg_budget budget;
	struct lg_limiter limiter;
	struct lg_server server;
	struct lg_streams streams;
	struct lg_list paused; /* streams that wait for a place in the queue */
	bool fees_changed;     /* since the minimum fee of the peers was worked out */

	struct lg_handover *handover;
	struct lg_inbound inbound; /* gathered since the last exchange */
	bool has_news;		   /* in it; a task always comes with that, and wakes this thread */
};

/* NULL unless the stream carries feeds. */
static struct lg_feed_service *feeds_of(const struct lg_gateway *gateway,
					const struct lg_stream *stream)
{
	return stream->is_admitted && lg_link_has(stream->link, LG_FEATURE_FEEDS)
		       ? gateway->setup.feeds
		       : NULL;
}

static struct lg_spork_service *sporks_of(const struct lg_gateway *gateway,
					  const struct lg_stream *stream)
{
	return stream->is_admitted ? gateway->setup.sporks : NULL;
}

/* For every whole frame that is read or pulled. A spork counts as one, and its pieces as none. */
static void note_frame(struct lg_gateway *gateway, const struct lg_stream *stream,
		       enum lg_direction direction, struct lg_span frame)
{
	uint16_t type = lg_frame_of(frame).type;

	if (type == LG_FRAME_SPORK_PIECE)
		return;
	for (size_t i = 0; i < LG_MAX_FRAME_TYPES; i++) {
		struct lg_frame_count *count = &gateway->streams.counts.by_type[i];

		if (count->type == 0)
			count->type = type;
		if (count->type == type) {
			count->frames[direction]++;
			break;
		}
	}
	if (gateway->host->tap != NULL)
		gateway->host->tap(gateway->host, &stream->setup.remote, direction, frame);
}

/* The queue to the driver */

/* False if the item is refused. */
static bool take_token(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		       uint64_t now_ms)
{
	struct lg_ticket *ticket = &item->ticket;
	enum lg_passage passage = lg_limiter_admit(&gateway->limiter, ticket, now_ms);
	/* A new stream and its first status come before we could grant them a token. */
	bool is_opening = lg_stream_has_grants(stream) && ticket->kind == LG_KIND_STATUS &&
			  !stream->had_status;

	stream->had_status |= item->type == LG_FRAME_STATUS;
	if (passage == LG_PASS_HANDLE)
		return true;
	lg_item_log_ignored(gateway->host->log, item, "its sender has no token for it");
	stream->refused_inbound++;
	gateway->streams.counts.refused_inbound++;
	if (passage == LG_PASS_OVERRUN && !is_opening &&
	    now_ms >= gateway->streams.excused_until_ms)
		lg_streams_charge(&gateway->streams, &ticket->peer,
				  gateway->limiter.rates[ticket->tier].overrun_charge,
				  "sending more than its bucket allows", now_ms);
	return false;
}

static void count_dropped_item(struct lg_gateway *gateway, struct lg_stream *stream,
			       const struct lg_item *item)
{
	lg_item_log_ignored(gateway->host->log, item, "it found no place in the queue");
	stream->dropped_inbound++;
	gateway->streams.counts.dropped_inbound++;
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
	gateway->has_news = true;
}

/* Takes the item. If it finds no place, a stream with grants is paused, and any other loses it. */
static void pass_door(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		      uint64_t now_ms)
{
	struct lg_neighbour *neighbour = stream->member.neighbour;
	int64_t height = lg_door_height_shown(&gateway->door, item);

	LG_FOR_EACH_OF_PEER (member, &stream->member)
		lg_link_peer_holds(member->link, height);
	if (!lg_stream_has_key(stream))
		neighbour->keyless_heard_ms = now_ms;
	item->ticket.junk = lg_door_is_junk(&gateway->door, item, neighbour->gossip_count > 0);

	enum lg_fit fit = fit_of(gateway, stream, item);

	if (fit == LG_FITS_NOW) {
		enqueue(gateway, stream, item, now_ms);
	} else if (fit == LG_FITS_LATER && lg_stream_has_grants(stream) && item->frame != NULL) {
		stream->held = item;
		stream->paused_since_ms = now_ms;
		lg_list_append(&gateway->paused, &stream->in_paused);
		lg_streams_note_change(&gateway->streams);
	} else {
		count_dropped_item(gateway, stream, item);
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
		lg_streams_add_task(&gateway->streams, stream);
		lg_streams_note_change(&gateway->streams);
	}
}

/* Takes the item. A request stays on this thread, and an answer of ours needs no place. */
static void route_item(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		       uint64_t now_ms)
{
	item->stream = stream->number;
	item->ticket.peer = *lg_stream_peer(stream);
	item->sender_key = *lg_link_peer_key(stream->link);
	item->ticket.tier = lg_stream_has_grants(stream) ? LG_TIER_GRANTS : LG_TIER_PLAIN;
	if (lg_limiter_penalty_ms(&gateway->limiter, lg_stream_peer(stream), now_ms) != 0) {
		lg_streams_hang_up(&gateway->streams, stream, "the peer is penalised");
	} else if (item->type == LG_FRAME_BLOCK_REQUEST) {
		if (take_token(gateway, stream, item, now_ms) &&
		    !lg_requests_add(&stream->requests, item, now_ms))
			count_dropped_item(gateway, stream, item);
	} else if (item->type == LG_FRAME_BLOCK_BATCH) {
		lg_list_append(&gateway->inbound.batches, &item->node);
		gateway->has_news = true;
		return;
	} else if (gateway->door.ready) {
		pass_door(gateway, stream, item, now_ms);
		return;
	} else {
		lg_item_log_ignored(gateway->host->log, item, "the ledger is not running");
	}
	lg_item_free(item);
}

/* Makes the stream a ledger peer if it is not one, and tells the driver the first time. */
static void join(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	lg_streams_enrol(&gateway->streams, stream, now_ms);
	if (stream->has_joined)
		return;
	stream->has_joined = true;

	struct lg_item *item = LG_NEW(struct lg_item);

	item->type = LG_ITEM_NEW_PEER;
	item->ticket.kind = LG_KIND_STATUS;
	route_item(gateway, stream, item, now_ms);
}

/* Admission */

static void send_first_status(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_buf buf = { 0 };

	if (stream->sent_status || !gateway->door.ready || stream->setup.asks_for != 0 ||
	    !lg_protocol_has_ledger(stream->setup.protocol) ||
	    lg_stream_is_on_hold(&gateway->streams, stream))
		return;
	lg_put_status_frame(&buf, &gateway->door.status);

	struct lg_blob *status = lg_blob_take(&buf);

	stream->sent_status = lg_gateway_send_on(gateway, stream, status);
	lg_blob_release(status);
}

static void tell_of_hello(struct lg_gateway *gateway, const struct lg_stream *stream)
{
	if (stream->is_admitted && stream->hello_port != 0 && gateway->host->hello != NULL)
		gateway->host->hello(gateway->host, stream->setup.owner, stream->hello_port);
}

/* Begins all that waits for the peer's features and key. False if it is refused. */
static bool admit_if_settled(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms,
			     struct lg_error *error)
{
	const struct lg_key *key = lg_link_peer_key(stream->link);
	const struct lg_access *access = &gateway->setup.access;
	struct lg_gateway_host *host = gateway->host;

	if (stream->is_admitted || !lg_link_is_settled(stream->link))
		return true;
	if (!lg_access_admits(access, &stream->setup.pin, key, gateway->door.validators, error))
		return false;
	stream->is_admitted = true;
	stream->member.is_private = lg_access_is_private(access, key);
	if (host->admitted != NULL)
		host->admitted(host, stream->setup.owner, key);
	tell_of_hello(gateway, stream);
	send_first_status(gateway, stream);

	struct lg_feed_service *feeds = feeds_of(gateway, stream);
	struct lg_spork_service *sporks = sporks_of(gateway, stream);

	if (sporks != NULL)
		sporks->opened(sporks, stream->number, &stream->setup, now_ms);
	if (feeds != NULL)
		feeds->opened(feeds, stream->number, stream->setup.dialled);
	if (lg_link_has(stream->link, LG_FEATURE_PEER_LIST) && host->wants_peers != NULL)
		host->wants_peers(host, stream->setup.owner);
	if (stream->setup.dialled && lg_protocol_has_ledger(stream->setup.protocol))
		join(gateway, stream, now_ms);
	return true;
}

/* Advice on policy */

/* It is made when the stream has room, so that only the newest leaves, and none is lost. */
static struct lg_blob *pull_policy(const struct lg_gateway *gateway, struct lg_stream *stream)
{
	const struct lg_policy_advice *ours = &gateway->door.policy;
	struct lg_buf frame = { 0 };

	if (!stream->is_admitted || !lg_link_has(stream->link, LG_FEATURE_POLICY) ||
	    !gateway->door.ready || lg_hash_equal(&stream->told_policy, &ours->digest))
		return NULL;
	stream->told_policy = ours->digest;
	lg_put_policy_frame(&frame, ours);
	return lg_blob_take(&frame);
}

static int compare_fees(const void *a, const void *b)
{
	int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

	return (first > second) - (first < second);
}

/* Anyone can dial us, so strangers are heard only if no dialled peer has told. */
static void review_fees(struct lg_gateway *gateway)
{
	int64_t *fees = lg_alloc(gateway->streams.all.count, sizeof *fees);
	size_t count = 0;

	for (int dialled = 1; dialled >= 0 && count == 0; dialled--)
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams.all, in_all)
			if (stream->setup.dialled == dialled &&
			    !lg_hash_is_zero(&stream->policy.digest))
				fees[count++] = stream->policy.minimum_fee;
	qsort(fees, count, sizeof *fees, compare_fees);
	gateway->streams.counts.peers_minimum_fee = count > 0 ? fees[count / 2] : -1;
	gateway->fees_changed = false;
	free(fees);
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

/* The status on a stream that was dialled to ask for one counts as the quiet stream's. */
static bool take_answer(struct lg_gateway *gateway, struct lg_stream *stream,
			const struct lg_link_frame *in, uint64_t now_ms, struct lg_error *error)
{
	struct lg_stream *quiet = lg_streams_find(&gateway->streams, stream->setup.asks_for);
	struct lg_link_frame answer = *in;

	if (in->frame.type != LG_FRAME_STATUS)
		return true;
	answer.was_granted = true;
	if (quiet != NULL && quiet->held == NULL &&
	    !take_item(gateway, quiet, &answer, now_ms, error))
		return false;
	lg_streams_hang_up(&gateway->streams, stream, "only a status was wanted");
	return true;
}

static void take_hello(struct lg_gateway *gateway, struct lg_stream *stream, uint16_t port,
		       uint64_t now_ms)
{
	if (stream->setup.dialled || stream->hello_port != 0 || port == 0)
		return;
	stream->hello_port = port;

	/* On loopback the port is part of the id, which cannot change once it has been used. */
	if (!stream->has_joined && !stream->had_features) {
		lg_neighbours_remove(&gateway->streams.neighbours, &stream->member, now_ms);
		stream->setup.remote.port = port;
		lg_neighbours_add(&gateway->streams.neighbours, &stream->member,
				  &stream->setup.remote);
	}
	tell_of_hello(gateway, stream);
}

static bool take_peer_list(struct lg_gateway *gateway, struct lg_stream *stream,
			   struct lg_span body, uint64_t now_ms, struct lg_error *error)
{
	struct lg_endpoint peers[LG_PEERS_MAX];
	size_t count;

	if (!lg_bucket_take(&stream->peer_lists, peer_list_rate, PEER_LIST_COST, now_ms)) {
		lg_stream_log_ignored(stream, LG_FRAME_PEER_LIST, "only two a minute are read");
		return true;
	}
	if (!lg_rule_holds(lg_peers_decode(body, peers, &count), error))
		return lg_fail_in(error, "list of peers");
	if (gateway->host->peers != NULL)
		gateway->host->peers(gateway->host, stream->setup.owner, peers, count);
	return true;
}

/* One answer for each stream bounds the work that a stranger can cause. */
static void take_ask_for_details(struct lg_gateway *gateway, struct lg_stream *stream)
{
	if (stream->was_asked_details || !lg_link_has(stream->link, LG_FEATURE_DETAILS))
		lg_stream_log_ignored(stream, LG_FRAME_ASK_DETAILS,
				      "it needs the feature, and is answered once on a link");
	else
		gateway->host->wants_details(gateway->host, stream->setup.owner);
	stream->was_asked_details = true;
}

static void take_wish(struct lg_gateway *gateway, const struct lg_stream *stream, enum lg_wish wish)
{
	LG_FOR_EACH_OF_PEER (member, &stream->member)
		LG_CONTAINER_OF(member, struct lg_stream, member)->wish = wish;
	lg_streams_note_change(&gateway->streams);
}

static bool take_piece(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_span body,
		       uint64_t now_ms, struct lg_error *error)
{
	struct lg_span spork;

	while (lg_pieces_read(&stream->pieces, &body, &spork, error)) {
		if (spork.len == 0)
			return true;
		note_frame(gateway, stream, LG_RECEIVED, spork);
		gateway->setup.sporks->receive(gateway->setup.sporks, stream->number, spork,
					       now_ms);
	}
	return false;
}

/* False if the frame is malformed, or the peer is not admitted. */
static bool take_frame(struct lg_gateway *gateway, struct lg_stream *stream,
		       const struct lg_link_frame *in, uint64_t now_ms, struct lg_error *error)
{
	struct lg_feed_service *feeds = gateway->setup.feeds;
	enum lg_frame_family family = lg_frame_spec(in->frame.type).family;

	note_frame(gateway, stream, LG_RECEIVED, in->bytes);
	if (stream->setup.asks_for != 0)
		return take_answer(gateway, stream, in, now_ms, error);
	if (in->frame.type == LG_FRAME_HELLO)
		take_hello(gateway, stream, lg_hello_decode(in->frame.body), now_ms);
	stream->had_features |= in->frame.type == LG_FRAME_FEATURES;
	if (!admit_if_settled(gateway, stream, now_ms, error))
		return false;
	if (lg_stream_is_on_hold(&gateway->streams, stream))
		return true;
	if (family == LG_FAMILY_LEDGER || family == LG_FAMILY_PACKAGE)
		return take_item(gateway, stream, in, now_ms, error);
	if (family == LG_FAMILY_FEED)
		return feeds->receive(feeds, stream->number, &in->frame, error);
	if (in->frame.type == LG_FRAME_PUBLISH_SPORK && sporks_of(gateway, stream) != NULL)
		gateway->setup.sporks->receive(gateway->setup.sporks, stream->number, in->bytes,
					       now_ms);
	if (in->frame.type == LG_FRAME_SPORK_PIECE && sporks_of(gateway, stream) != NULL)
		return take_piece(gateway, stream, in->frame.body, now_ms, error);
	if (in->frame.type == LG_FRAME_POLICY && lg_link_has(stream->link, LG_FEATURE_POLICY)) {
		stream->policy = lg_policy_advice_decode(in->frame.body);
		gateway->fees_changed = true;
	}
	if (in->frame.type == LG_FRAME_WISH && lg_link_has(stream->link, LG_FEATURE_WISHES))
		take_wish(gateway, stream, lg_wish_decode(in->frame.body));
	if (in->frame.type == LG_FRAME_ASK_DETAILS)
		take_ask_for_details(gateway, stream);
	if (in->frame.type == LG_FRAME_PUBLISH_PEERS || in->frame.type == LG_FRAME_PEER_LIST)
		return take_peer_list(gateway, stream, in->frame.body, now_ms, error);
	return true;
}

size_t lg_gateway_receive(struct lg_gateway *gateway, struct lg_stream *stream,
			  struct lg_span bytes, uint64_t now_ms)
{
	struct lg_span rest = bytes;
	struct lg_link_frame frame;
	struct lg_error error;

	lg_streams_notice_stall(&gateway->streams, now_ms);
	while (stream->held == NULL && stream->close_reason == NULL) {
		enum lg_link_read result =
			lg_link_read(stream->link, &rest, now_ms, &frame, &error);

		if (result == LG_LINK_MORE)
			break;
		if (result == LG_LINK_BROKEN ||
		    !take_frame(gateway, stream, &frame, now_ms, &error))
			lg_streams_hang_up(&gateway->streams, stream, error.text);
	}
	size_t taken = stream->close_reason != NULL ? bytes.len : bytes.len - rest.len;

	gateway->streams.counts.received_bytes += taken;
	lg_streams_bound_buffers(&gateway->streams, stream);
	lg_streams_add_task(&gateway->streams, stream);
	lg_streams_update(&gateway->streams, stream, now_ms);
	return taken;
}

/* Sending */

bool lg_gateway_send_on(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_blob *frame)
{
	return lg_streams_send(&gateway->streams, stream, frame);
}

static struct lg_blob *pull_batch(struct lg_gateway *gateway, struct lg_stream *stream,
				  uint64_t now_ms)
{
	struct lg_answer answer =
		lg_server_answer(&gateway->server, &stream->requests, gateway->door.blocks, now_ms);

	lg_streams_wake_at(&gateway->streams, stream, answer.again_ms);
	if (answer.batch != NULL) {
		gateway->streams.counts.served_blocks += answer.block_count;
		lg_streams_update(&gateway->streams, stream, now_ms);
	}
	return answer.batch;
}

/* Upstream passes a new spork on only to the peers of its table, which leaves out tools. */
static struct lg_blob *pull_spork(struct lg_gateway *gateway, struct lg_stream *stream)
{
	struct lg_spork_service *sporks = sporks_of(gateway, stream);
	bool takes_news = stream->setup.dialled || stream->hello_port != 0 ||
			  stream->setup.protocol == LG_PROTOCOL_LEDGERKIT;

	if (sporks != NULL && stream->pieces.leaving == NULL) {
		struct lg_blob *spork = sporks->pull(sporks, stream->number, takes_news);

		if (spork == NULL || spork->len <= LG_PIECE_SIZE ||
		    !lg_link_has(stream->link, LG_FEATURE_SPORK_PIECES))
			return spork;
		note_frame(gateway, stream, LG_SENT, lg_blob_span(spork));
		stream->pieces.leaving = spork;
	}
	return lg_pieces_pull(&stream->pieces);
}

struct lg_blob *lg_gateway_pull(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);

	lg_streams_notice_stall(&gateway->streams, now_ms);

	/* Bulk frames can fill a slow link for ever, so they and batches take equal turns. */
	bool is_asked = stream->requests.count > 0;
	bool batch_is_first = is_asked && stream->bytes_before_batch == 0;
	struct lg_blob *frame = batch_is_first ? lg_link_pull_urgent(stream->link, now_ms) : NULL;

	if (frame == NULL && batch_is_first)
		frame = pull_batch(gateway, stream, now_ms);
	if (frame == NULL)
		frame = lg_link_pull(stream->link, now_ms);
	if (frame == NULL)
		frame = pull_policy(gateway, stream);
	if (frame == NULL) {
		/* Sporks, batches and feeds can last long, and must not keep transactions out. */
		lg_streams_update(&gateway->streams, stream, now_ms);
		frame = pull_spork(gateway, stream);
	}
	if (frame == NULL && is_asked && !batch_is_first)
		frame = pull_batch(gateway, stream, now_ms);
	if (frame == NULL && feeds != NULL)
		frame = feeds->pull(feeds, stream->number);
	if (frame == NULL)
		return NULL;
	if (lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_BLOCK_BATCH)
		stream->bytes_before_batch = frame->len;
	else
		stream->bytes_before_batch -= LG_MIN(stream->bytes_before_batch, frame->len);
	gateway->streams.counts.sent_bytes += frame->len;
	note_frame(gateway, stream, LG_SENT, lg_blob_span(frame));
	return frame;
}

/* The exchange with the driver */

static void open_door(struct lg_gateway *gateway, const struct lg_door *door)
{
	bool was_ready = gateway->door.ready;

	if (!lg_hash_equal(&door->policy.digest, &gateway->door.policy.digest))
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams.all, in_all)
			lg_streams_add_task(&gateway->streams, stream);
	gateway->door = *door;
	if (!was_ready)
		LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams.all, in_all)
			send_first_status(gateway, stream);
}

/* Only a peer that the operator configured may slow our heights. */
static void note_backlog(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t backlog_ms = stream->setup.configured && lg_stream_gets_gossip(stream)
				      ? lg_link_backlog_ms(stream->link, LG_KIND_CONSENSUS, now_ms)
				      : 0;

	if (backlog_ms > 0 && now_ms + backlog_ms > gateway->inbound.backlog_until_ms) {
		gateway->inbound.backlog_until_ms = now_ms + backlog_ms;
		gateway->has_news = true;
	}
}

static void obey(struct lg_gateway *gateway, const struct lg_order *order, uint64_t now_ms)
{
	struct lg_stream *stream = lg_streams_find(&gateway->streams, order->stream);

	if (order->kind == LG_ORDER_CHARGE)
		lg_streams_charge(&gateway->streams, &order->peer, order->charge, order->reason,
				  now_ms);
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
		lg_streams_hang_up(&gateway->streams, stream, order->reason);
	} else {
		lg_streams_add_task(&gateway->streams, stream);
	}
}

static void take_back(struct lg_gateway *gateway, const struct lg_item *item)
{
	struct lg_neighbour *neighbour =
		lg_neighbours_find(&gateway->streams.neighbours, &item->ticket.peer);

	if (item->was_copy)
		lg_limiter_refund_copy(&gateway->limiter, &item->ticket);
	lg_budget_vacate(&gateway->budget, &neighbour->queued, item);
	lg_neighbours_release(&gateway->streams.neighbours, neighbour);
}

void lg_gateway_exchange(struct lg_gateway *gateway, uint64_t now_ms)
{
	struct lg_gateway_counts *counts = &gateway->streams.counts;
	struct lg_inbound *inbound = &gateway->inbound;
	struct lg_outbound outbound;

	lg_streams_notice_stall(&gateway->streams, now_ms);
	if (gateway->fees_changed)
		review_fees(gateway);
	if (gateway->streams.peers_changed)
		inbound->peers =
			lg_streams_list_peers(&gateway->streams, now_ms, &inbound->peer_count);
	else if (!gateway->has_news && !lg_handover_has_outbound(gateway->handover))
		return;
	gateway->has_news = false;
	lg_handover_swap(gateway->handover, inbound, &outbound);

	if (outbound.has_door)
		open_door(gateway, &outbound.door);
	for (size_t i = 0; i < outbound.count; i++)
		obey(gateway, &outbound.orders[i], now_ms);
	LG_LIST_FOR_EACH (struct lg_item, item, &outbound.handled, node)
		take_back(gateway, item);
	lg_outbound_free(&outbound);
	resume_paused(gateway, now_ms);
	counts->peers = gateway->streams.neighbours.gossip_count;
	counts->queued_items = gateway->budget.total.items;
	counts->queued_bytes = gateway->budget.total.bytes;
}

bool lg_gateway_next_task(struct lg_gateway *gateway, uint64_t now_ms, struct lg_stream_task *task)
{
	lg_gateway_exchange(gateway, now_ms);
	if (now_ms >= gateway->streams.wake_ms)
		lg_server_sweep(&gateway->server);
	return lg_streams_next_task(&gateway->streams, now_ms, task);
}

uint64_t lg_gateway_wake_ms(const struct lg_gateway *gateway)
{
	return gateway->streams.wake_ms;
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
	/* The driver may have opened the door since this thread last ran. */
	lg_gateway_exchange(gateway, now_ms);

	struct lg_stream *stream = lg_streams_add(&gateway->streams, setup, now_ms);
	struct lg_error error;

	send_first_status(gateway, stream);
	if (setup->asks_for == 0 && !admit_if_settled(gateway, stream, now_ms, &error))
		lg_streams_hang_up(&gateway->streams, stream, error.text);
	lg_streams_add_task(&gateway->streams, stream);
	lg_streams_update(&gateway->streams, stream, now_ms);
	return stream;
}

void lg_gateway_closed(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_feed_service *feeds = feeds_of(gateway, stream);

	lg_streams_notice_stall(&gateway->streams, now_ms);
	/* A peer that has left must not go on slowing our heights. */
	if (stream->setup.configured && lg_stream_gets_gossip(stream))
		gateway->inbound.backlog_until_ms = 0;
	if (stream->held != NULL)
		lg_list_remove(&gateway->paused, &stream->in_paused);
	if (feeds != NULL)
		feeds->closed(feeds, stream->number);
	if (sporks_of(gateway, stream) != NULL)
		gateway->setup.sporks->closed(gateway->setup.sporks, stream->number);
	gateway->fees_changed |= !lg_hash_is_zero(&stream->policy.digest);
	lg_streams_remove(&gateway->streams, stream, now_ms);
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
	gateway->server = (struct lg_server){ &gateway->setup.options, .log = setup->host->log };
	gateway->handover = lg_handover_new(setup->host);
	lg_limiter_init(&gateway->limiter, &plain, &with_grants);
	lg_streams_init(&gateway->streams, &gateway->setup, &gateway->limiter);
	gateway->streams.counts.peers_minimum_fee = -1;
	return gateway;
}

void lg_gateway_free(struct lg_gateway *gateway)
{
	if (gateway == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &gateway->streams.all, in_all)
		lg_gateway_closed(gateway, stream, gateway->streams.ran_ms);
	lg_server_free(&gateway->server);
	lg_inbound_free(&gateway->inbound);
	lg_handover_free(gateway->handover);
	lg_streams_free(&gateway->streams);
	lg_limiter_free(&gateway->limiter);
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
	return lg_streams_report(&gateway->streams, now_ms, count);
}

const struct lg_gateway_counts *lg_gateway_counts(const struct lg_gateway *gateway)
{
	return &gateway->streams.counts;
}
