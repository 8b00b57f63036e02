#include "gateway/streams.h"

#include "base/memory.h"
#include "gateway/lanes.h"

#define MAX_SLEEP_MS 1000
/* With any stream open the network thread runs every second, so a longer gap is a stall. */
#define STALL_MS 2000
#define MAX_EXCUSE_MS 10000
/* For a key that must be proved, and for a status that was asked for. */
#define OPENING_MS 10000
/* Each question takes one of the status tokens of our address, which come at one a second. */
#define MIN_QUIET_MS 3000
/* Of unfinished frames, on all incoming streams together. */
#define MAX_BUFFERED (64 * LG_MIB)

struct lg_stream *lg_streams_find(const struct lg_streams *streams, uint64_t number)
{
	struct lg_stream **found = lg_map_get(&streams->by_number, &number);

	return found != NULL ? *found : NULL;
}

static struct lg_stream *stream_of(struct lg_member *member)
{
	return LG_CONTAINER_OF(member, struct lg_stream, member);
}

/* Tasks and timers */

void lg_streams_add_task(struct lg_streams *streams, struct lg_stream *stream)
{
	if (stream->has_task)
		return;
	stream->has_task = true;
	lg_list_append(&streams->tasks, &stream->in_tasks);
	if (streams->tasks.count == 1)
		streams->setup->host->wake_network(streams->setup->host);
}

void lg_streams_note_change(struct lg_streams *streams)
{
	if (!streams->peers_changed)
		streams->setup->host->wake_network(streams->setup->host);
	streams->peers_changed = true;
}

void lg_streams_wake_at(struct lg_streams *streams, struct lg_stream *stream, uint64_t when_ms)
{
	stream->wake_ms = LG_MIN(stream->wake_ms, when_ms);
	streams->wake_ms = LG_MIN(streams->wake_ms, when_ms);
}

void lg_streams_hang_up(struct lg_streams *streams, struct lg_stream *stream, const char *reason)
{
	if (stream->close_reason != NULL)
		return;
	stream->close_reason = lg_strdup(reason);
	lg_streams_add_task(streams, stream);
}

static void count_drops(struct lg_streams *streams, struct lg_stream *stream)
{
	uint64_t dropped = lg_link_dropped(stream->link);

	if (dropped > stream->dropped_outbound)
		streams->counts.dropped_outbound += dropped - stream->dropped_outbound;
	stream->dropped_outbound = dropped;
}

/* How many tokens of the kind the peer may hold in advance. */
static uint64_t grant_window(const struct lg_streams *streams, const struct lg_stream *stream,
			     enum lg_kind kind)
{
	if (kind == LG_KIND_PACKAGE && !lg_link_has(stream->link, LG_FEATURE_PACKAGES))
		return 0;
	if (kind == LG_KIND_BLOCK_REQUEST)
		return LG_MAX_PENDING_REQUESTS - stream->requests.count;
	return lg_limiter_window(streams->limiter, kind);
}

/* The streams of an id share its buckets, and take turns when those run short. */
static void grant_kind(struct lg_streams *streams, struct lg_stream *stream, enum lg_kind kind,
		       uint64_t now_ms)
{
	uint64_t *since_ms = &stream->member.wants_since_ms[kind];
	uint64_t unused = lg_link_granted(stream->link, kind);
	uint64_t max = grant_window(streams, stream, kind), again_ms = LG_NEVER;
	bool was_waiting = *since_ms != LG_NEVER;
	uint32_t tokens = 0;

	if (lg_grant_is_due(unused, max) && lg_member_must_yield(&stream->member, kind))
		again_ms = now_ms + MAX_SLEEP_MS;
	else
		tokens = lg_limiter_grant(streams->limiter, lg_stream_peer(stream), kind, unused,
					  max, now_ms, &again_ms);
	lg_streams_wake_at(streams, stream, again_ms);
	if (tokens > 0) {
		lg_link_grant(stream->link, kind, tokens);
		lg_streams_add_task(streams, stream);
	} else if (was_waiting == (again_ms != LG_NEVER)) {
		return;
	}
	*since_ms = again_ms != LG_NEVER ? now_ms : LG_NEVER;
	if (was_waiting)
		LG_LIST_FOR_EACH (struct lg_member, next, &stream->member.neighbour->members,
				  in_neighbour)
			if (next != &stream->member && next->wants_since_ms[kind] != LG_NEVER)
				lg_streams_wake_at(streams, stream_of(next), now_ms + 1);
}

/* Transactions wait in the pool, so the driver may send only as many as can leave at once. */
static void allow_transactions(struct lg_streams *streams, struct lg_stream *stream,
			       uint64_t now_ms)
{
	struct lg_link *link = stream->link;
	size_t waiting = lg_link_waiting(link, LG_KIND_TRANSACTION);

	if (stream->tx_allowance > 0 || !lg_stream_gets_gossip(stream) || lg_link_has_bulk(link) ||
	    waiting >= LG_BULK_LANE_TXS)
		return;

	uint64_t room = lg_link_room(link, LG_KIND_TRANSACTION, now_ms);

	if (room == 0) {
		lg_streams_wake_at(streams, stream,
				   lg_link_room_ms(link, LG_KIND_TRANSACTION, now_ms));
		return;
	}
	stream->tx_allowance = LG_MIN(room, LG_BULK_LANE_TXS - waiting);
	stream->allowance_number = ++streams->last_allowance_number;
	lg_streams_note_change(streams);
}

static void limit_opening(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms)
{
	bool asks = stream->setup.asks_for != 0;

	if (!asks && !lg_stream_is_on_hold(streams, stream))
		return;
	if (now_ms < stream->opened_ms + OPENING_MS)
		lg_streams_wake_at(streams, stream, stream->opened_ms + OPENING_MS);
	else
		lg_streams_hang_up(streams, stream,
				   asks ? "no status came" : "no node key was proved in time");
}

/*
 * A peer that knows no keys gossips to one stream of our address, which may be another node's. But
 * it greets every new stream with a status, and serves blocks on any.
 */
static void ask_if_quiet(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t quiet_ms = LG_MAX(streams->setup->options.status_ms * 3 / 2, MIN_QUIET_MS);
	uint64_t since_ms = LG_MAX(stream->asked_ms, stream->member.neighbour->keyless_heard_ms);

	if (!stream->setup.dialled || !lg_stream_gets_gossip(stream) || lg_stream_has_key(stream))
		return;
	if (now_ms >= since_ms + quiet_ms) {
		since_ms = stream->asked_ms = now_ms;
		stream->must_ask = stream->held == NULL;
		lg_streams_add_task(streams, stream);
	}
	lg_streams_wake_at(streams, stream, since_ms + quiet_ms);
}

void lg_streams_update(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms)
{
	uint64_t review_ms;

	if (lg_stream_has_grants(stream) && stream->close_reason == NULL)
		for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
			grant_kind(streams, stream, kind, now_ms);
	if (!lg_neighbours_review(&streams->neighbours, &stream->member, now_ms, &review_ms))
		lg_streams_hang_up(streams, stream,
				   "it fell silent, and the peer has connected anew");
	if (streams->neighbours.gossip_changed)
		lg_streams_note_change(streams);
	allow_transactions(streams, stream, now_ms);
	limit_opening(streams, stream, now_ms);
	ask_if_quiet(streams, stream, now_ms);
	count_drops(streams, stream);
	lg_streams_wake_at(streams, stream, review_ms);
	lg_streams_wake_at(streams, stream, lg_link_wake_ms(stream->link, now_ms));
	streams->wake_ms = LG_MIN(streams->wake_ms, now_ms + MAX_SLEEP_MS);
}

static void run_timers(struct lg_streams *streams, uint64_t now_ms)
{
	struct lg_error error;

	streams->wake_ms = streams->all.count > 0 ? now_ms + MAX_SLEEP_MS : LG_NEVER;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &streams->all, in_all) {
		if (stream->wake_ms <= now_ms) {
			stream->wake_ms = LG_NEVER;
			if (stream->held != NULL)
				lg_link_excuse(stream->link, now_ms);
			if (!lg_link_tick(stream->link, now_ms, &error))
				lg_streams_hang_up(streams, stream, error.text);
			lg_streams_add_task(streams, stream);
			lg_streams_update(streams, stream, now_ms);
		}
		streams->wake_ms = LG_MIN(streams->wake_ms, stream->wake_ms);
	}
}

bool lg_streams_next_task(struct lg_streams *streams, uint64_t now_ms, struct lg_stream_task *task)
{
	if (now_ms >= streams->wake_ms)
		run_timers(streams, now_ms);

	struct lg_stream *stream =
		LG_LIST_ITEM(lg_list_pop(&streams->tasks), struct lg_stream, in_tasks);

	if (stream == NULL)
		return false;
	*task = (struct lg_stream_task){ stream->setup.owner, stream->must_resume,
					 stream->close_reason,
					 stream->must_ask ? stream->number : 0 };
	stream->has_task = stream->must_resume = stream->must_ask = false;
	return true;
}

/* After a stall of this thread, all that piled up arrives at once. The peers are not to blame. */
void lg_streams_notice_stall(struct lg_streams *streams, uint64_t now_ms)
{
	if (streams->all.count > 0 && now_ms > streams->ran_ms + STALL_MS) {
		streams->excused_until_ms =
			now_ms + LG_MIN(now_ms - streams->ran_ms, MAX_EXCUSE_MS);
		LG_LIST_FOR_EACH (struct lg_stream, stream, &streams->all, in_all)
			lg_link_excuse(stream->link, now_ms);
	}
	streams->ran_ms = LG_MAX(streams->ran_ms, now_ms);
}

/* What the gateway does to a stream */

void lg_streams_enrol(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms)
{
	struct lg_member *member = &stream->member;

	if (!member->is_ledger_peer &&
	    lg_neighbours_enrol(&streams->neighbours, member, !stream->has_joined, now_ms)) {
		LG_LIST_FOR_EACH (struct lg_member, each, &member->neighbour->members,
				  in_neighbour) {
			lg_streams_add_task(streams, stream_of(each));
			lg_streams_update(streams, stream_of(each), now_ms);
		}
	}
}

bool lg_streams_send(struct lg_streams *streams, struct lg_stream *stream, struct lg_blob *frame)
{
	bool is_queued = lg_link_send(stream->link, frame);

	if (stream->tx_allowance > 0 &&
	    lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_TRANSACTION)
		stream->tx_allowance--;
	count_drops(streams, stream);
	lg_streams_add_task(streams, stream);
	return is_queued;
}

void lg_streams_charge(struct lg_streams *streams, const struct lg_peer_id *peer, uint32_t amount,
		       const char *cause, uint64_t now_ms)
{
	struct lg_neighbour *neighbour = lg_neighbours_find(&streams->neighbours, peer);

	streams->counts.charges++;
	if (!lg_limiter_charge(streams->limiter, peer, amount, now_ms)) {
		if (amount >= LG_CHARGE_EMPTY_BATCH)
			lg_log(streams->setup->host->log, LG_WARN,
			       "peer %s is charged %u points for %s", lg_peer_id_text(peer).text,
			       amount / 100, cause);
		return;
	}
	streams->counts.penalties++;
	lg_log(streams->setup->host->log, LG_WARN, "peer %s is penalised for %d s, lastly for %s",
	       lg_peer_id_text(peer).text, LG_PENALTY_MS / 1000, cause);
	if (neighbour == NULL)
		return;
	LG_LIST_FOR_EACH (struct lg_member, member, &neighbour->members, in_neighbour)
		if (lg_protocol_has_ledger(stream_of(member)->setup.protocol))
			lg_streams_hang_up(streams, stream_of(member), "the peer is penalised");
}

static void count_buffered(struct lg_streams *streams, struct lg_stream *stream)
{
	streams->buffered -= stream->buffered;
	stream->buffered = stream->setup.dialled ? 0
						 : lg_cutter_held(lg_link_cutter(stream->link)) +
							   lg_cutter_held(&stream->pieces.arriving);
	streams->buffered += stream->buffered;
}

/* The cutter that holds much of an unfinished spork, or NULL. */
static struct lg_cutter *spork_cutter(struct lg_stream *stream)
{
	struct lg_cutter *cutters[] = { &stream->pieces.arriving, lg_link_cutter(stream->link) };

	for (size_t i = 0; i < LG_COUNT(cutters); i++)
		if (lg_cutter_held(cutters[i]) > LG_PIECE_SIZE &&
		    cutters[i]->header.type == LG_FRAME_PUBLISH_SPORK)
			return cutters[i];
	return NULL;
}

static struct lg_stream *longest_silent(const struct lg_streams *streams, bool needs_spork)
{
	struct lg_stream *stalest = NULL;

	LG_LIST_FOR_EACH (struct lg_stream, stream, &streams->all, in_all)
		if (stream->buffered > 0 && stream->close_reason == NULL &&
		    (!needs_spork || spork_cutter(stream) != NULL) &&
		    (stalest == NULL ||
		     lg_link_heard_ms(stream->link) < lg_link_heard_ms(stalest->link)))
			stalest = stream;
	return stalest;
}

/*
 * Honest peers may all send a large spork at once, and will send it again, so sporks give way
 * first. But they finish their frames, so after that the longest silent stream is closed.
 */
void lg_streams_bound_buffers(struct lg_streams *streams, struct lg_stream *grown)
{
	struct lg_stream *stalest;

	count_buffered(streams, grown);
	while (streams->buffered > MAX_BUFFERED &&
	       (stalest = longest_silent(streams, true)) != NULL) {
		lg_stream_log_ignored(stalest, LG_FRAME_PUBLISH_SPORK,
				      "too many frames are unfinished at once");
		lg_cutter_skip(spork_cutter(stalest));
		count_buffered(streams, stalest);
	}
	if (streams->buffered > MAX_BUFFERED && (stalest = longest_silent(streams, false)) != NULL)
		lg_streams_hang_up(streams, stalest, "too many frames are unfinished at once");
}

/* Life */

void lg_stream_log_ignored(const struct lg_stream *stream, uint16_t type, const char *why)
{
	if (stream->log != NULL && stream->log->max_level >= LG_DEBUG)
		lg_log(stream->log, LG_DEBUG, "ignored %s frame (type %u) from %s: %s",
		       lg_frame_spec(type).name, type, lg_endpoint_text(&stream->setup.remote).text,
		       why);
}

static void log_skipped(void *stream, uint16_t type, const char *why)
{
	lg_stream_log_ignored(stream, type, why);
}

struct lg_stream *lg_streams_add(struct lg_streams *streams, const struct lg_stream_setup *setup,
				 uint64_t now_ms)
{
	struct lg_stream *stream = LG_NEW(struct lg_stream);
	struct lg_link_options options = {
		.protocol = setup->protocol,
		.hello_port = setup->dialled ? streams->setup->listening_port : 0,
		.skipped = log_skipped,
		.context = stream,
		.features = (streams->setup->host->wants_details != NULL ? LG_FEATURE_DETAILS : 0) |
			    LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | LG_FEATURE_PACKAGES |
			    LG_FEATURE_POLICY | LG_FEATURE_WISHES |
			    (streams->setup->sporks != NULL ? LG_FEATURE_SPORK_PIECES : 0) |
			    (streams->setup->feeds != NULL ? LG_FEATURE_FEEDS : 0),
		.founders = streams->setup->founders,
		.owner_grants = true,
		.reads_sporks = streams->setup->sporks != NULL,
		.node_key = streams->setup->node_key,
		.binding = setup->binding,
		.dialled = setup->dialled,
	};

	/* A stream that only asks for a status looks like a tool's, and so takes nobody's place. */
	if (setup->asks_for != 0)
		options = (struct lg_link_options){ .protocol = setup->protocol };
	stream->number = ++streams->last_number;
	stream->setup = *setup;
	stream->log = streams->setup->host->log;
	stream->link = lg_link_new(&options, now_ms);
	stream->member = (struct lg_member){ .link = stream->link, .dialled = setup->dialled };
	stream->opened_ms = stream->asked_ms = now_ms;
	stream->paused_since_ms = stream->wake_ms = LG_NEVER;
	*(struct lg_stream **)lg_map_put(&streams->by_number, &stream->number) = stream;
	lg_list_append(&streams->all, &stream->in_all);
	lg_neighbours_add(&streams->neighbours, &stream->member, &setup->remote);
	streams->counts.streams++;
	return stream;
}

void lg_streams_remove(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms)
{
	if (lg_stream_gets_gossip(stream))
		lg_streams_note_change(streams);
	for (enum lg_kind kind = 0; lg_stream_has_grants(stream) && kind < LG_KINDS; kind++)
		lg_limiter_refund_grant(streams->limiter, lg_stream_peer(stream), kind,
					lg_link_granted(stream->link, kind));
	lg_neighbours_remove(&streams->neighbours, &stream->member, now_ms);
	lg_map_remove(&streams->by_number, &stream->number);
	lg_list_remove(&streams->all, &stream->in_all);
	if (stream->has_task)
		lg_list_remove(&streams->tasks, &stream->in_tasks);
	streams->buffered -= stream->buffered;
	streams->counts.streams--;
	lg_item_free(stream->held);
	lg_pieces_free(&stream->pieces);
	lg_link_free(stream->link);
	free(stream->close_reason);
	free(stream);
}

void lg_streams_init(struct lg_streams *streams, const struct lg_gateway_setup *setup,
		     struct lg_limiter *limiter)
{
	streams->setup = setup;
	streams->limiter = limiter;
	streams->by_number = LG_MAP(uint64_t, struct lg_stream *);
	streams->wake_ms = LG_NEVER;
	lg_neighbours_init(&streams->neighbours, limiter);
}

void lg_streams_free(struct lg_streams *streams)
{
	lg_neighbours_free(&streams->neighbours);
	lg_map_free(&streams->by_number);
}

/* Lists for the driver and the operator */

static struct lg_peer_name name_of(const struct lg_stream *stream)
{
	return (struct lg_peer_name){ *lg_stream_peer(stream), *lg_link_peer_key(stream->link) };
}

static struct lg_peer_view view_of(const struct lg_stream *stream)
{
	return (struct lg_peer_view){
		.name = name_of(stream),
		.stream = stream->number,
		.dialled = stream->setup.dialled,
		.is_private = stream->member.is_private,
		.speaks_upstream = stream->setup.protocol == LG_PROTOCOL_LEDGER,
		.has_grants = lg_stream_has_grants(stream),
		.has_packages = lg_link_has(stream->link, LG_FEATURE_PACKAGES),
		.takes_wishes = lg_link_has(stream->link, LG_FEATURE_WISHES),
		.wish = stream->wish,
		.tx_allowance = stream->tx_allowance,
		.allowance_number = stream->allowance_number,
		.unread_ms = stream->unread_ms,
		.paused_since_ms = stream->paused_since_ms,
	};
}

struct lg_peer_view *lg_streams_list_peers(struct lg_streams *streams, uint64_t now_ms,
					   size_t *count)
{
	struct lg_peer_view *views = lg_alloc(streams->neighbours.gossip_count, sizeof *views);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &streams->all, in_all) {
		/* The driver forgets the allowance of a stream that it no longer sees. */
		if (!lg_stream_gets_gossip(stream)) {
			stream->tx_allowance = 0;
			continue;
		}
		allow_transactions(streams, stream, now_ms);
		views[(*count)++] = view_of(stream);
	}
	streams->peers_changed = streams->neighbours.gossip_changed = false;
	return views;
}

struct lg_stream_report *lg_streams_report(const struct lg_streams *streams, uint64_t now_ms,
					   size_t *count)
{
	struct lg_stream_report *reports = lg_alloc(streams->all.count, sizeof *reports);

	*count = 0;
	LG_LIST_FOR_EACH (struct lg_stream, stream, &streams->all, in_all) {
		if (stream->setup.asks_for != 0 || lg_stream_is_on_hold(streams, stream))
			continue;
		reports[(*count)++] = (struct lg_stream_report){
			.name = name_of(stream),
			.is_private = stream->member.is_private,
			.remote = stream->setup.remote,
			.protocol = stream->setup.protocol,
			.dialled = stream->setup.dialled,
			.configured = stream->setup.configured,
			.gets_gossip = lg_stream_gets_gossip(stream),
			.policy = stream->policy,
			.opened_ms = stream->opened_ms,
			.round_trip_ms = lg_link_round_trip_ms(stream->link),
			.score = lg_limiter_score(streams->limiter, lg_stream_peer(stream), now_ms),
			.dropped_inbound = stream->dropped_inbound,
			.refused_inbound = stream->refused_inbound,
			.dropped_outbound = stream->dropped_outbound,
		};
	}
	return reports;
}
