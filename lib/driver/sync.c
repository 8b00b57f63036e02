/*
 * The sync scheduler. It keeps a window of requests, sorted by height, and always asks for the
 * lowest blocks that no request covers. What it knows of each peer is in bounded tables, which
 * outlast the peer's connection so that reconnecting does not clear a doubt.
 */
#include "driver/sync.h"

#include "base/containers.h"
#include "base/memory.h"
#include "gateway/options.h"

#define MAX_KNOWN_PEERS 256
#define MIN_STATUS_MS 1000
#define MAX_DOUBT_MS 600000
/* Four halvings bring a batch of 16 down to one block. */
#define MAX_SLOWNESS 4
/* Between two batches from a peer that is not pipelined. */
#define PAUSE_MS 250
#define RETRY_MS 1000
/* A step this much later than any tick means that we were stopped, and not that a peer is slow. */
#define OVERSLEPT_MS 1000
/* A peer is overtaken by one that answers this many times quicker, and is then avoided. */
#define OVERTAKE_FACTOR 4
#define AVOID_MS 30000
/* Assumed until an answer shows how large the blocks are. */
#define FIRST_ANSWER_BYTES (2 * LG_MIB)

struct advertised {
	int64_t height;
	uint64_t lapses_ms;
};

/* How well a peer has served blocks. */
struct record {
	uint64_t delivered_ms; /* 0 if it never has */
	uint64_t answer_ms;    /* how long that answer took */
	uint64_t avoided_until_ms;
	uint32_t slowness; /* how many times to halve what it is asked for */
	uint32_t failures;
};

struct slot {
	struct lg_sync_request request;
	uint64_t asked_ms;
	uint64_t since_ms;  /* the timeout runs from the request, or an earlier one's answer */
	uint64_t unread_ms; /* the stream's total at that time */
	bool has_failed, is_in_use, raised_tip;
};

struct lg_sync {
	struct lg_sync_options options;
	struct lg_sync_peer *peers;
	size_t peer_count;
	struct lg_lru heights, doubts, records;

	struct slot window[LG_SYNC_MAX_WINDOW];
	size_t count;
	/* The caller is told of these before anything new is asked, so they always fit. */
	struct lg_sync_request cancelled[LG_SYNC_MAX_WINDOW];
	size_t cancelled_count;
	size_t held_bytes, last_answer_bytes;

	bool active, holds_promotion, has_retried, has_news;
	int64_t began_at;
	uint64_t pause_until_ms, stepped_ms, last_id, synced_blocks;
};

/* Peers */

void lg_sync_set_peers(struct lg_sync *sync, const struct lg_sync_peer *peers, size_t count)
{
	free(sync->peers);
	sync->peers = count > 0 ? lg_memdup(peers, count * sizeof *peers) : NULL;
	sync->peer_count = count;
}

static const struct lg_sync_peer *peer_on(const struct lg_sync *sync, uint64_t stream)
{
	for (size_t i = 0; i < sync->peer_count; i++)
		if (sync->peers[i].stream == stream)
			return &sync->peers[i];
	return NULL;
}

static struct record record_of(const struct lg_sync *sync, const struct lg_peer_id *peer)
{
	const struct record *record = lg_lru_get(&sync->records, peer);

	return record != NULL ? *record : (struct record){ 0 };
}

static struct lg_peer_name name_of(const struct lg_sync_peer *peer)
{
	return (struct lg_peer_name){ peer->id, peer->key };
}

static int64_t height_of(const struct lg_sync *sync, struct lg_peer_name peer, uint64_t now_ms)
{
	const struct advertised *advertised = lg_lru_get(&sync->heights, &peer);

	return advertised != NULL && now_ms < advertised->lapses_ms ? advertised->height : -1;
}

static int64_t best_height(const struct lg_sync *sync, uint64_t now_ms)
{
	int64_t best = 0;

	for (size_t i = 0; i < sync->peer_count; i++) {
		int64_t height = height_of(sync, name_of(&sync->peers[i]), now_ms);

		best = LG_MAX(best, height);
	}
	return best;
}

struct lg_sync_standing lg_sync_standing(const struct lg_sync *sync, struct lg_peer_name peer,
					 uint64_t now_ms)
{
	const uint64_t *until_ms = lg_lru_get(&sync->doubts, &peer.id);

	return (struct lg_sync_standing){
		.height = height_of(sync, peer, now_ms),
		.doubted_for_ms = until_ms != NULL && now_ms < *until_ms ? *until_ms - now_ms : 0,
		.failures = record_of(sync, &peer.id).failures,
	};
}

static bool is_present(const struct lg_sync *sync, const struct lg_peer_name *name)
{
	for (size_t i = 0; i < sync->peer_count; i++)
		if (lg_peer_id_equal(&sync->peers[i].id, &name->id) &&
		    lg_key_equal(&sync->peers[i].key, &name->key))
			return true;
	return false;
}

/* Forgets what the id has advertised under keys that have left, or under any. */
static void forget_heights(struct lg_sync *sync, const struct lg_peer_id *id, bool of_present_too)
{
	for (void *entry = lg_lru_next(&sync->heights, NULL); entry != NULL;) {
		struct lg_peer_name name =
			*(const struct lg_peer_name *)lg_lru_key_of(&sync->heights, entry);

		entry = lg_lru_next(&sync->heights, entry);
		if (lg_peer_id_equal(&name.id, id) && (of_present_too || !is_present(sync, &name)))
			lg_lru_remove(&sync->heights, &name);
	}
}

bool lg_sync_advertise(struct lg_sync *sync, struct lg_peer_name peer, int64_t height,
		       uint64_t now_ms)
{
	uint64_t lapses_ms = now_ms + 2 * LG_MAX(sync->options.status_ms, MIN_STATUS_MS);

	if (lg_sync_standing(sync, peer, now_ms).doubted_for_ms > 0)
		return false;
	/* Otherwise one address could fill the table, with a new key for each connection. */
	if (lg_lru_get(&sync->heights, &peer) == NULL)
		forget_heights(sync, &peer.id, false);
	*(struct advertised *)lg_lru_put(&sync->heights, &peer) =
		(struct advertised){ height, lapses_ms };
	return true;
}

static void doubt(struct lg_sync *sync, const struct lg_peer_id *peer, uint64_t until_ms)
{
	*(uint64_t *)lg_lru_put(&sync->doubts, peer) = until_ms;
	forget_heights(sync, peer, true);
}

/* The window */

static bool is_answered(const struct slot *slot)
{
	return slot->request.frames != NULL;
}

static size_t index_of(const struct lg_sync *sync, uint64_t id)
{
	size_t index = 0;

	while (index < sync->count && sync->window[index].request.id != id)
		index++;
	return index;
}

static void remove_slot(struct lg_sync *sync, size_t index)
{
	struct slot *slot = &sync->window[index];

	if (is_answered(slot))
		sync->held_bytes -= lg_blob_span(slot->request.frames).len;
	lg_blob_release(slot->request.frames);
	free(slot->request.batch);
	sync->count--;
	memmove(slot, slot + 1, (sync->count - index) * sizeof *slot);
}

static void withdraw(struct lg_sync *sync, size_t index)
{
	if (!is_answered(&sync->window[index]))
		sync->cancelled[sync->cancelled_count++] = sync->window[index].request;
	remove_slot(sync, index);
}

static void withdraw_from(struct lg_sync *sync, struct lg_peer_id peer, bool answered_too)
{
	for (size_t i = sync->count; i-- > 0;) {
		const struct slot *slot = &sync->window[i];

		if (lg_peer_id_equal(&slot->request.peer.id, &peer) && !slot->is_in_use &&
		    (answered_too || !is_answered(slot)))
			withdraw(sync, i);
	}
	sync->holds_promotion = false;
}

static bool next_is_asked_for(const struct lg_sync *sync, int64_t tip)
{
	return sync->count > 0 && sync->window[0].request.from <= tip + 1;
}

static bool next_has_come(const struct lg_sync *sync, int64_t tip)
{
	return next_is_asked_for(sync, tip) && is_answered(&sync->window[0]);
}

/* Timeouts and failures */

static uint64_t unread_ms_of(const struct lg_sync *sync, const struct slot *slot)
{
	const struct lg_sync_peer *peer = peer_on(sync, slot->request.peer.stream);

	return peer != NULL ? peer->unread_ms : 0;
}

static void start_timeout(const struct lg_sync *sync, struct slot *slot, uint64_t now_ms)
{
	slot->since_ms = now_ms;
	slot->unread_ms = unread_ms_of(sync, slot);
}

static uint64_t expiry_of(const struct lg_sync *sync, const struct slot *slot)
{
	if (sync->options.timeout_ms == 0 || is_answered(slot))
		return LG_NEVER;
	return slot->since_ms +
	       lg_stretched_ms(sync->options.timeout_ms, slot->unread_ms, unread_ms_of(sync, slot));
}

/* The doubt doubles with each failure in a row. */
static struct lg_sync_todo give_up_on(struct lg_sync *sync, struct lg_sync_request request,
				      uint64_t now_ms)
{
	struct record *record = lg_lru_put(&sync->records, &request.peer.id);
	uint64_t doubt_ms = sync->options.status_ms << LG_MIN(record->failures, 20);

	doubt_ms = LG_MIN(doubt_ms, MAX_DOUBT_MS);
	record->failures++;
	record->slowness = LG_MIN(record->slowness + 1, MAX_SLOWNESS);
	doubt(sync, &request.peer.id, now_ms + doubt_ms);
	withdraw_from(sync, request.peer.id, false);
	return (struct lg_sync_todo){ LG_SYNC_SILENT, request, doubt_ms };
}

/* A broken stream is forgiven once between two answers, and after that counts as a timeout. */
static struct lg_sync_todo expire(struct lg_sync *sync, uint64_t now_ms)
{
	bool overslept = now_ms > sync->stepped_ms + sync->options.tick_ms + OVERSLEPT_MS;

	sync->stepped_ms = now_ms;
	for (size_t i = 0; overslept && i < sync->count; i++)
		start_timeout(sync, &sync->window[i], now_ms);
	for (size_t i = 0; i < sync->count; i++) {
		const struct slot *slot = &sync->window[i];
		bool is_broken =
			!is_answered(slot) &&
			(slot->has_failed || peer_on(sync, slot->request.peer.stream) == NULL);

		if (is_broken && !sync->has_retried) {
			sync->has_retried = true;
			sync->pause_until_ms = now_ms + RETRY_MS;
			withdraw_from(sync, slot->request.peer.id, false);
			break;
		}
		if (is_broken || now_ms >= expiry_of(sync, slot))
			return give_up_on(sync, slot->request, now_ms);
	}
	return (struct lg_sync_todo){ LG_SYNC_WAIT };
}

void lg_sync_fail(struct lg_sync *sync, uint64_t id)
{
	size_t index = index_of(sync, id);

	if (index < sync->count)
		sync->window[index].has_failed = true;
}

void lg_sync_blame(struct lg_sync *sync, struct lg_peer_id peer, uint64_t now_ms)
{
	doubt(sync, &peer, now_ms + MAX_DOUBT_MS);
	withdraw_from(sync, peer, true);
}

/* Answers */

const struct lg_sync_request *lg_sync_find(const struct lg_sync *sync, uint64_t stream, uint64_t id)
{
	size_t index = index_of(sync, id);
	const struct slot *slot = &sync->window[index];

	if (index == sync->count || is_answered(slot) || slot->request.peer.stream != stream)
		return NULL;
	return &slot->request;
}

/* A peer that has more to give, and answers late or in part, is next asked for half as much. */
static void record_delivery(struct lg_sync *sync, const struct slot *slot, int64_t count,
			    uint64_t now_ms)
{
	const struct lg_sync_request *request = &slot->request;
	struct record *record = lg_lru_put(&sync->records, &request->peer.id);
	uint64_t timeout_ms = sync->options.timeout_ms;
	bool is_late = timeout_ms > 0 && now_ms > slot->since_ms + timeout_ms / 3;
	bool has_more = height_of(sync, name_of(&request->peer), now_ms) >= request->from + count;

	record->failures = 0;
	record->delivered_ms = now_ms + 1;
	record->answer_ms = now_ms - slot->asked_ms;
	if (has_more && (is_late || count < request->count))
		record->slowness = LG_MIN(record->slowness + 1, MAX_SLOWNESS);
	else if (record->slowness > 0)
		record->slowness--;
}

void lg_sync_answer(struct lg_sync *sync, uint64_t id, struct lg_blob *frames,
		    const struct lg_batch *batch, int64_t count, int64_t tip, uint64_t now_ms)
{
	size_t index = index_of(sync, id);
	struct lg_sync_request *request = &sync->window[index].request;
	size_t max_bytes = sync->options.max_bytes;

	if (count == 0) {
		remove_slot(sync, index);
		return;
	}
	record_delivery(sync, &sync->window[index], count, now_ms);
	sync->has_retried = false;
	sync->last_answer_bytes = lg_blob_span(frames).len;
	/* Only later requests have queued behind it. A peer must not put off an earlier one. */
	for (size_t i = 0; i < sync->count; i++)
		if (sync->window[i].request.peer.stream == request->peer.stream &&
		    sync->window[i].request.id > id)
			start_timeout(sync, &sync->window[i], now_ms);
	if (max_bytes > 0 && request->from > tip + 1 &&
	    sync->held_bytes + sync->last_answer_bytes > max_bytes) {
		remove_slot(sync, index);
		return;
	}
	request->frames = lg_blob_share(frames);
	request->batch = batch != NULL ? lg_memdup(batch, sizeof *batch) : NULL;
	request->count = LG_MIN(request->count, count);
	sync->held_bytes += sync->last_answer_bytes;
}

const struct lg_sync_request *lg_sync_next(struct lg_sync *sync, int64_t tip)
{
	if (!next_has_come(sync, tip))
		return NULL;
	sync->window[0].is_in_use = true;
	return &sync->window[0].request;
}

const struct lg_sync_request *lg_sync_following(const struct lg_sync *sync,
						const struct lg_sync_request *answer)
{
	size_t index = index_of(sync, answer->id) + 1;

	if (index >= sync->count || !is_answered(&sync->window[index]) ||
	    sync->window[index].request.from != answer->from + answer->count)
		return NULL;
	return &sync->window[index].request;
}

void lg_sync_applied(struct lg_sync *sync, bool was_new)
{
	sync->window[0].request.applied++;
	sync->window[0].raised_tip |= was_new;
	sync->holds_promotion |= was_new;
	sync->synced_blocks += was_new;
}

void lg_sync_release(struct lg_sync *sync, uint64_t now_ms)
{
	const struct lg_sync_request *request = &sync->window[0].request;
	struct lg_peer_name name = name_of(&request->peer);

	if (!sync->window[0].raised_tip)
		lg_lru_remove(&sync->heights, &name);
	if (!request->peer.pipelined && request->applied == request->count)
		sync->pause_until_ms = now_ms + PAUSE_MS;
	remove_slot(sync, 0);
}

/* Choosing a peer */

/* The lowest heights that no request covers. */
struct gap {
	int64_t from, to;
	size_t index;	/* its place in the window */
	bool is_next;	/* it begins just above the tip */
	bool may_exist; /* the block below it is known to exist, so a poll is worth making */
};

static bool is_avoided(const struct lg_sync *sync, const struct lg_sync_peer *peer, uint64_t now_ms)
{
	return now_ms < record_of(sync, &peer->id).avoided_until_ms;
}

static bool can_ask(const struct lg_sync *sync, const struct lg_sync_peer *peer,
		    const struct gap *gap, uint64_t now_ms)
{
	if (peer->room == 0 ||
	    !(peer->pipelined || (gap->is_next && now_ms >= sync->pause_until_ms)))
		return false;
	return height_of(sync, name_of(peer), now_ms) >= gap->from ||
	       (gap->may_exist && now_ms >= peer->poll_ms);
}

/* An avoided peer is asked only for what no other peer will give, even one that is busy now. */
static bool has_substitute(const struct lg_sync *sync, const struct lg_sync_peer *avoided,
			   int64_t from, uint64_t now_ms)
{
	bool is_poll = height_of(sync, name_of(avoided), now_ms) < from;

	for (size_t i = 0; i < sync->peer_count; i++) {
		const struct lg_sync_peer *other = &sync->peers[i];

		if (!is_avoided(sync, other, now_ms) &&
		    (height_of(sync, name_of(other), now_ms) >= from ||
		     (is_poll && other->poll_ms != LG_NEVER)))
			return true;
	}
	return false;
}

/* Compared member by member; the higher is asked. */
struct rank {
	uint64_t by[7];
};

static struct rank rank_of(const struct lg_sync *sync, const struct lg_sync_peer *peer,
			   uint64_t now_ms)
{
	struct record record = record_of(sync, &peer->id);
	bool is_quick = !peer->pipelined || record.slowness == 0;
	uint64_t idleness = LG_SYNC_MAX_WINDOW;

	for (size_t i = 0; i < sync->count; i++)
		idleness -= lg_peer_id_equal(&sync->window[i].request.peer.id, &peer->id);
	return (struct rank){ { !is_avoided(sync, peer, now_ms), peer->dialled, is_quick,
				peer->pipelined, idleness, record.delivered_ms, peer->tie_break } };
}

static bool outranks(struct rank a, struct rank b)
{
	for (size_t i = 0; i < LG_COUNT(a.by); i++)
		if (a.by[i] != b.by[i])
			return a.by[i] > b.by[i];
	return false;
}

static struct lg_sync_peer *choose_peer(struct lg_sync *sync, const struct gap *gap,
					uint64_t now_ms)
{
	struct lg_sync_peer *best = NULL;

	for (size_t i = 0; i < sync->peer_count; i++) {
		struct lg_sync_peer *peer = &sync->peers[i];

		if (!can_ask(sync, peer, gap, now_ms) ||
		    (is_avoided(sync, peer, now_ms) &&
		     has_substitute(sync, peer, gap->from, now_ms)))
			continue;
		if (best == NULL ||
		    outranks(rank_of(sync, peer, now_ms), rank_of(sync, best, now_ms)))
			best = peer;
	}
	return best;
}

/* Asking */

static struct gap first_gap(const struct lg_sync *sync, int64_t tip)
{
	struct gap gap = { .from = tip + 1, .to = sync->options.last_height, .may_exist = true };

	for (; gap.index < sync->count; gap.index++) {
		const struct lg_sync_request *request = &sync->window[gap.index].request;

		if (request->from > gap.from) {
			gap.to = request->from - 1;
			break;
		}
		gap.from = LG_MAX(gap.from, request->from + request->count);
		gap.may_exist = is_answered(&sync->window[gap.index]);
	}
	gap.is_next = gap.from == tip + 1;
	return gap;
}

static bool window_has_room(const struct lg_sync *sync, const struct gap *gap)
{
	size_t window_bytes = sync->options.window_bytes;

	return sync->count < sync->options.window &&
	       (gap->is_next || sync->count < 2 || window_bytes == 0 ||
		(sync->count + 1) * sync->last_answer_bytes <= window_bytes);
}

static struct lg_sync_todo ask(struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	struct gap gap = first_gap(sync, tip);
	struct lg_sync_peer *peer = gap.from <= gap.to && window_has_room(sync, &gap)
					    ? choose_peer(sync, &gap, now_ms)
					    : NULL;

	if (peer == NULL)
		return (struct lg_sync_todo){ LG_SYNC_WAIT };

	int64_t advertised = height_of(sync, name_of(peer), now_ms);
	uint32_t slowness = peer->pipelined ? record_of(sync, &peer->id).slowness : 0;
	struct slot *slot = &sync->window[gap.index];

	if (sync->options.stops_at_advertised && advertised >= gap.from)
		gap.to = LG_MIN(gap.to, advertised);
	memmove(slot + 1, slot, (sync->count++ - gap.index) * sizeof *slot);
	*slot = (struct slot){
		.request = { .id = ++sync->last_id,
			     .peer = *peer,
			     .from = gap.from,
			     .count = LG_MIN(peer->max_blocks >> slowness, gap.to - gap.from + 1),
			     .is_poll = advertised < gap.from },
		.asked_ms = now_ms,
	};
	start_timeout(sync, slot, now_ms);
	peer->room--;
	return (struct lg_sync_todo){ .action = LG_SYNC_ASK, .request = slot->request };
}

/* Takes the first request away from a peer that holds up a quicker one. */
static struct lg_sync_todo overtake(struct lg_sync *sync, uint64_t now_ms)
{
	const struct slot *first = &sync->window[0];
	struct lg_sync_todo todo = { LG_SYNC_SLOW, first->request, now_ms - first->asked_ms };
	struct gap gap = { .from = first->request.from, .is_next = true, .may_exist = true };
	const struct lg_peer_id *slow = &todo.request.peer.id;

	if (sync->options.slow_ms == 0 || sync->count == 0 || is_answered(first) ||
	    todo.ms < sync->options.slow_ms)
		return (struct lg_sync_todo){ LG_SYNC_WAIT };
	for (size_t i = 0; i < sync->peer_count; i++) {
		const struct lg_sync_peer *other = &sync->peers[i];

		if (lg_peer_id_equal(&other->id, slow) || is_avoided(sync, other, now_ms) ||
		    !can_ask(sync, other, &gap, now_ms) ||
		    todo.ms < OVERTAKE_FACTOR * record_of(sync, &other->id).answer_ms)
			continue;
		((struct record *)lg_lru_put(&sync->records, slow))->avoided_until_ms =
			now_ms + AVOID_MS;
		withdraw_from(sync, *slow, false);
		return todo;
	}
	return (struct lg_sync_todo){ LG_SYNC_WAIT };
}

/* Beginning, stepping and ending */

struct lg_sync *lg_sync_new(const struct lg_sync_options *options)
{
	struct lg_sync *sync = LG_NEW(struct lg_sync);

	sync->options = *options;
	sync->heights = LG_LRU(struct lg_peer_name, struct advertised, MAX_KNOWN_PEERS);
	sync->doubts = LG_LRU(struct lg_peer_id, uint64_t, MAX_KNOWN_PEERS);
	sync->records = LG_LRU(struct lg_peer_id, struct record, MAX_KNOWN_PEERS);
	sync->last_answer_bytes = FIRST_ANSWER_BYTES;
	sync->active = options->never_ends;
	return sync;
}

void lg_sync_free(struct lg_sync *sync)
{
	lg_sync_abandon(sync);
	lg_lru_free(&sync->heights);
	lg_lru_free(&sync->doubts);
	lg_lru_free(&sync->records);
	free(sync->peers);
	free(sync);
}

void lg_sync_begin(struct lg_sync *sync, int64_t tip, int64_t lead, uint64_t now_ms)
{
	if (!sync->active && best_height(sync, now_ms) >= tip + lead) {
		sync->active = true;
		sync->holds_promotion = true;
		sync->has_retried = false;
		sync->began_at = tip;
		sync->stepped_ms = now_ms;
	}
	sync->has_news = sync->active;
}

void lg_sync_abandon(struct lg_sync *sync)
{
	while (sync->count > 0)
		withdraw(sync, sync->count - 1);
	sync->active = false;
	sync->holds_promotion = false;
}

static bool is_pausing(const struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	return now_ms < sync->pause_until_ms &&
	       (sync->has_retried || best_height(sync, now_ms) > tip);
}

struct lg_sync_todo lg_sync_step(struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	struct lg_sync_todo todo = expire(sync, now_ms);

	sync->has_news = false;
	if (todo.action == LG_SYNC_WAIT && sync->cancelled_count > 0)
		return (struct lg_sync_todo){ .action = LG_SYNC_CANCEL,
					      .request = sync->cancelled[--sync->cancelled_count] };
	if (!sync->active)
		return todo;
	if (todo.action == LG_SYNC_WAIT)
		todo = overtake(sync, now_ms);
	if (todo.action == LG_SYNC_WAIT)
		todo = ask(sync, tip, now_ms);
	if (todo.action == LG_SYNC_WAIT && !sync->options.never_ends &&
	    !next_is_asked_for(sync, tip) && !is_pausing(sync, tip, now_ms)) {
		lg_sync_abandon(sync);
		todo.action = LG_SYNC_ENDED;
	}
	return todo;
}

uint64_t lg_sync_deadline(const struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	uint64_t deadline = LG_NEVER;

	if (!sync->active)
		return LG_NEVER;
	if (sync->has_news || next_has_come(sync, tip))
		return now_ms;
	if (!next_is_asked_for(sync, tip))
		return is_pausing(sync, tip, now_ms) ? sync->pause_until_ms : now_ms;
	for (size_t i = 0; i < sync->count; i++) {
		uint64_t expiry_ms = expiry_of(sync, &sync->window[i]);

		deadline = LG_MIN(deadline, expiry_ms);
	}
	return deadline;
}

bool lg_sync_is_active(const struct lg_sync *sync)
{
	return sync->active;
}

bool lg_sync_holds_promotion(const struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	return sync->holds_promotion && best_height(sync, now_ms) > tip;
}

struct lg_sync_state lg_sync_state(const struct lg_sync *sync, int64_t tip, uint64_t now_ms)
{
	return (struct lg_sync_state){ .active = sync->active,
				       .has_next = next_has_come(sync, tip),
				       .began_at = sync->began_at,
				       .best_height = best_height(sync, now_ms),
				       .synced_blocks = sync->synced_blocks };
}
