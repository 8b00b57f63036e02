#include "driver/spork_keeper.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/pieces.h"

#define ROUND_MS 180000
#define RETRY_MS 250
#define IDLE_MS 5000
#define MAX_WAIT_MS 600000
#define MAX_SOURCES 4096
/* What a waiting frame counts for beside its bytes, so that small ones are bounded too. */
#define FRAME_OVERHEAD LG_KIB
/* A stored version for each type, and then a proposal for each: the order of sending. */
#define OFFERS (2 * (size_t)LG_SPORK_TYPES)
#define ALL_OFFERS ((1u << OFFERS) - 1)

/* Verifications a second for peers that dialled us. Those that we dialled get three times that. */
enum budget { SOURCE_AND_TYPE, TYPE, EVERYTHING, BUDGETS };
static const uint64_t budget_rates[BUDGETS] = { 8, 32, 64 };

struct arrival {
	struct lg_list_node node;
	struct lg_blob *frame;	/* until it is parsed */
	struct lg_spork *spork; /* after that */
	size_t size;
	uint64_t arrived_ms;
};

struct source {
	struct lg_peer_id group;
	uint8_t dialled, type;
};

/* The keeper's thread alone frees one, and uses `waiting` and `echoed`. The rest is locked. */
struct link {
	struct lg_list_node node;
	uint64_t stream;
	struct source source;
	enum lg_spork_reach reach; /* it carries the types of this reach or a wider one */
	bool is_closed;
	uint64_t round_ms;
	uint32_t due, news; /* offers to send: in this round, and because they have just come */
	uint32_t echoed;    /* large offers that the peer has sent too, which rounds leave out */
	struct lg_list inbox, waiting;
	size_t frames, bytes;
};

struct lg_spork_keeper {
	struct lg_spork_service service;
	struct lg_spork_host *host;
	struct lg_sporks *sporks;
	struct lg_lru source_buckets;
	struct lg_bucket type_buckets[2][LG_SPORK_TYPES], total_buckets[2];
	struct lg_error save_failure;
	uint64_t save_ms;

	/* The lock guards these. */
	struct lg_list links;
	struct lg_map open_links;
	struct lg_blob *offers[OFFERS];
	size_t pool_bytes[2];
};

/* The network thread's side. Each call takes the lock once. */

static struct lg_spork_keeper *enter(struct lg_spork_service *service)
{
	struct lg_spork_keeper *keeper = LG_CONTAINER_OF(service, struct lg_spork_keeper, service);

	lg_lock_acquire(keeper->host->lock);
	return keeper;
}

static struct link *link_of(const struct lg_spork_keeper *keeper, uint64_t stream)
{
	return *(struct link **)lg_map_get(&keeper->open_links, &stream);
}

/* A public address shares its budget with its /16, or for IPv6 its /32. */
static struct lg_peer_id group_of(const struct lg_stream_setup *setup)
{
	struct lg_peer_id group = lg_peer_id_of(&setup->remote);
	size_t kept = lg_endpoint_is_ipv4(&setup->remote) ? sizeof group.masked.ip - 2 : 4;

	if (!setup->configured && lg_endpoint_is_public(&setup->remote))
		memset(group.masked.ip + kept, 0, sizeof group.masked.ip - kept);
	return group;
}

static void on_opened(struct lg_spork_service *service, uint64_t stream,
		      const struct lg_stream_setup *setup, uint64_t now_ms)
{
	struct link *link = LG_NEW(struct link);
	struct lg_spork_keeper *keeper = enter(service);

	link->stream = stream;
	link->source.group = group_of(setup);
	link->source.dialled = setup->dialled;
	link->reach = lg_protocol_has_ledger(setup->protocol) ? LG_REACH_LEDGER
		      : setup->protocol == LG_PROTOCOL_RECENT ? LG_REACH_RECENT
							      : LG_REACH_ALL;
	link->round_ms = now_ms + ROUND_MS;
	link->due = ALL_OFFERS;
	lg_list_append(&keeper->links, &link->node);
	*(struct link **)lg_map_put(&keeper->open_links, &stream) = link;
	lg_lock_release(keeper->host->lock);
}

/* With the lock held. False if the link or its pool has no room. */
static bool charge(struct lg_spork_keeper *keeper, struct link *link, size_t size)
{
	size_t *pool_bytes = &keeper->pool_bytes[link->source.dialled];

	if (link->bytes + size > LG_SPORK_LINK_BYTES || *pool_bytes + size > LG_SPORK_POOL_BYTES)
		return false;
	link->bytes += size;
	*pool_bytes += size;
	return true;
}

/* A frame that finds no room is lost, and comes again with the peer's next round. */
static void on_receive(struct lg_spork_service *service, uint64_t stream, struct lg_span frame,
		       uint64_t now_ms)
{
	struct lg_spork_keeper *keeper = enter(service);
	struct link *link = link_of(keeper, stream);
	size_t size = frame.len + FRAME_OVERHEAD;

	if (lg_spork_type_of(lg_frame_of(frame).body) < LG_SPORK_TYPES &&
	    link->frames < LG_SPORK_LINK_FRAMES && charge(keeper, link, size)) {
		struct arrival *arrival = LG_NEW(struct arrival);

		*arrival = (struct arrival){ .frame = lg_blob_new(frame),
					     .size = size,
					     .arrived_ms = now_ms };
		lg_list_append(&link->inbox, &arrival->node);
		link->frames++;
	}
	lg_lock_release(keeper->host->lock);
	keeper->host->wake(keeper->host);
}

static struct lg_blob *on_pull(struct lg_spork_service *service, uint64_t stream, bool takes_news)
{
	struct lg_spork_keeper *keeper = enter(service);
	struct link *link = link_of(keeper, stream);
	struct lg_blob *frame = NULL;

	link->due |= takes_news ? link->news : 0;
	link->news = 0;
	for (; link->due != 0 && frame == NULL; link->due &= link->due - 1) {
		size_t offer = (size_t)__builtin_ctz(link->due);

		if (keeper->offers[offer] != NULL &&
		    lg_spork_specs[offer % LG_SPORK_TYPES].reach >= link->reach)
			frame = lg_blob_share(keeper->offers[offer]);
	}
	lg_lock_release(keeper->host->lock);
	return frame;
}

static void on_closed(struct lg_spork_service *service, uint64_t stream)
{
	struct lg_spork_keeper *keeper = enter(service);

	link_of(keeper, stream)->is_closed = true;
	lg_map_remove(&keeper->open_links, &stream);
	lg_lock_release(keeper->host->lock);
}

/* What follows from a spork that was kept */

static void update_offers(struct lg_spork_keeper *keeper, uint32_t news)
{
	lg_lock_acquire(keeper->host->lock);
	for (size_t offer = 0; offer < OFFERS; offer++) {
		enum lg_spork_type type = (enum lg_spork_type)(offer % LG_SPORK_TYPES);
		const struct lg_signed_spork *version = lg_sporks_proposal(keeper->sporks, type);

		if (offer < LG_SPORK_TYPES)
			version = lg_sporks_counts(keeper->sporks, type)
					  ? lg_sporks_stored(keeper->sporks, type)
					  : NULL;
		lg_blob_release(keeper->offers[offer]);
		keeper->offers[offer] =
			version != NULL ? lg_blob_share(version->spork->frame) : NULL;
	}
	LG_LIST_FOR_EACH (struct link, link, &keeper->links, node) {
		link->news |= news;
		link->echoed &= ~news;
		if (news != 0 && !link->is_closed)
			lg_gateway_nudge(keeper->host->gateway, link->stream);
	}
	lg_lock_release(keeper->host->lock);
}

static void save(struct lg_spork_keeper *keeper, uint64_t now_ms)
{
	bool had_failed = keeper->save_failure.code != LG_OK;

	keeper->save_ms = now_ms + IDLE_MS;
	if (lg_spork_file_save(&keeper->host->data, keeper->sporks, &keeper->save_failure))
		keeper->save_failure.code = LG_OK;
	else if (!had_failed)
		lg_log(keeper->host->log, LG_ERROR, "the sporks are in force, but not saved: %s",
		       keeper->save_failure.text);
}

static void tell_policy(struct lg_spork_keeper *keeper)
{
	keeper->host->set_policy(keeper->host, lg_sporks_policy(keeper->sporks));
}

static void log_uncounted(const struct lg_spork_keeper *keeper)
{
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if (lg_sporks_stored(keeper->sporks, type) &&
		    !lg_sporks_counts(keeper->sporks, type))
			lg_log(keeper->host->log, LG_WARN,
			       "spork %s does not count until the board renews it, as a signer has left",
			       lg_spork_specs[type].name);
}

enum lg_spork_outcome lg_spork_keeper_submit(struct lg_spork_keeper *keeper, struct lg_spork *spork,
					     struct lg_now now, struct lg_error *reason)
{
	const char *name = lg_spork_specs[spork->type].name;
	struct lg_log *log = keeper->host->log;
	bool lagged = lg_sporks_lags(keeper->sporks, spork->type);
	enum lg_spork_outcome outcome =
		lg_sporks_receive(keeper->sporks, spork, now.wall_ms, reason);

	if (outcome == LG_SPORK_STORED)
		save(keeper, now.ms);
	if (outcome == LG_SPORK_STORED || outcome == LG_SPORK_HELD) {
		update_offers(keeper, 1u << (spork->type +
					     (outcome == LG_SPORK_HELD ? LG_SPORK_TYPES : 0)));
		lg_log(log, LG_INFO, "%s spork %s, version %zu, digest %s",
		       outcome == LG_SPORK_HELD ? "holding a proposal of" : "stored", name,
		       spork->log_count + 1, LG_HEX_SHORT(spork->digest));
	}
	if (outcome == LG_SPORK_STORED && spork->type == LG_SPORK_BOARD_KEYS)
		log_uncounted(keeper);

	bool begins_to_lag = !lagged && lg_sporks_lags(keeper->sporks, spork->type);

	if (begins_to_lag)
		lg_log(log, LG_WARN, "spork %s lags, as a later version is not stored: %s", name,
		       outcome == LG_SPORK_DROPPED ? reason->text : "its log is being verified");
	if (outcome == LG_SPORK_STORED || begins_to_lag)
		tell_policy(keeper);
	return outcome;
}

/* Judging what peers have sent */

/* False if the spork must wait for a budget to refill. */
static bool judge(struct lg_spork_keeper *keeper, const struct link *link, struct lg_spork *spork,
		  bool is_retry, struct lg_now now)
{
	struct lg_board_verifier *verifier = lg_sporks_verifier(keeper->sporks);
	struct source source = link->source;
	struct lg_rate rates[BUDGETS];
	uint64_t allowance = UINT64_MAX;
	struct lg_error reason;

	source.type = (uint8_t)spork->type;

	struct lg_bucket *buckets[BUDGETS] = { lg_lru_put(&keeper->source_buckets, &source),
					       &keeper->type_buckets[source.dialled][source.type],
					       &keeper->total_buckets[source.dialled] };

	for (enum budget budget = 0; budget < BUDGETS; budget++) {
		uint64_t rate = budget_rates[budget] * (source.dialled ? 3 : 1);

		rates[budget] = (struct lg_rate){ rate, rate };

		uint64_t level = lg_bucket_level(buckets[budget], rates[budget], now.ms);

		allowance = LG_MIN(allowance, level);
	}
	if (allowance == 0 && is_retry)
		return false;
	verifier->allowance = allowance;

	enum lg_spork_outcome outcome = lg_spork_keeper_submit(keeper, spork, now, &reason);

	for (enum budget budget = 0; budget < BUDGETS && outcome != LG_SPORK_STORED; budget++)
		lg_bucket_take(buckets[budget], rates[budget], allowance - verifier->allowance,
			       now.ms);
	verifier->allowance = UINT64_MAX;
	return outcome != LG_SPORK_UNDECIDED;
}

/* False if it must wait. `blocked` has a bit for each type that waits ahead of it. */
static bool settle(struct lg_spork_keeper *keeper, const struct link *link, struct arrival *arrival,
		   unsigned blocked, struct lg_now now)
{
	bool is_retry = arrival->spork != NULL;
	struct lg_error error;

	if (!is_retry) {
		arrival->spork =
			lg_spork_parse(lg_frame_of(lg_blob_span(arrival->frame)).body, &error);
		lg_blob_release(arrival->frame);
		arrival->frame = NULL;
	}
	if (arrival->spork == NULL) {
		lg_gateway_hang_up(keeper->host->gateway, link->stream, error.text);
		return true;
	}
	if (now.ms > arrival->arrived_ms + MAX_WAIT_MS)
		return true;
	return !(blocked & (1u << arrival->spork->type | 1u << LG_SPORK_BOARD_KEYS)) &&
	       judge(keeper, link, arrival->spork, is_retry, now);
}

/*
 * Where sporks cannot go in pieces, a large one holds up the votes behind it. So one that the peer
 * has sent to us is left out of later rounds.
 */
static void note_echo(const struct lg_spork_keeper *keeper, struct link *link,
		      const struct lg_spork *spork)
{
	if (spork == NULL || spork->frame->len <= LG_PIECE_SIZE)
		return;
	for (size_t offer = spork->type; offer < OFFERS; offer += LG_SPORK_TYPES)
		if (keeper->offers[offer] != NULL &&
		    lg_span_equal(lg_blob_span(keeper->offers[offer]), lg_blob_span(spork->frame)))
			link->echoed |= 1u << offer;
}

static void discard(struct lg_spork_keeper *keeper, struct link *link, struct arrival *arrival)
{
	size_t size = arrival->size;

	lg_list_remove(&link->waiting, &arrival->node);
	lg_blob_release(arrival->frame);
	lg_spork_release(arrival->spork);
	free(arrival);
	lg_lock_acquire(keeper->host->lock);
	link->frames--;
	link->bytes -= size;
	keeper->pool_bytes[link->source.dialled] -= size;
	lg_lock_release(keeper->host->lock);
}

/* Parsed, a spork can be several times as large as it came. False if that finds no room. */
static bool may_wait(struct lg_spork_keeper *keeper, struct link *link, struct arrival *arrival)
{
	const struct lg_spork *spork = arrival->spork;
	size_t size = FRAME_OVERHEAD + spork->canonical->len +
		      (spork->frame != spork->canonical ? spork->frame->len : 0);

	if (size <= arrival->size)
		return true;
	lg_lock_acquire(keeper->host->lock);
	if (charge(keeper, link, size - arrival->size))
		arrival->size = size;
	lg_lock_release(keeper->host->lock);
	return arrival->size == size;
}

static void take_inbox(struct link *link)
{
	while (link->inbox.count > 0)
		lg_list_append(&link->waiting, lg_list_pop(&link->inbox));
}

/* Called and left with the lock held. It frees a link that has closed. True if something waits. */
static bool serve(struct lg_spork_keeper *keeper, struct link *link, struct lg_now now)
{
	bool is_closed = link->is_closed;
	unsigned blocked = 0;

	take_inbox(link);
	if (now.ms >= link->round_ms && !is_closed) {
		link->round_ms = now.ms + ROUND_MS;
		link->due |= ALL_OFFERS & ~link->echoed;
		lg_gateway_nudge(keeper->host->gateway, link->stream);
	}
	lg_lock_release(keeper->host->lock);
	LG_LIST_FOR_EACH (struct arrival, arrival, &link->waiting, node) {
		if (settle(keeper, link, arrival, blocked, now) || is_closed ||
		    !may_wait(keeper, link, arrival)) {
			note_echo(keeper, link, arrival->spork);
			discard(keeper, link, arrival);
		} else {
			blocked |= 1u << arrival->spork->type;
		}
	}
	lg_lock_acquire(keeper->host->lock);
	if (is_closed) {
		lg_list_remove(&keeper->links, &link->node);
		free(link);
	}
	return blocked != 0;
}

uint64_t lg_spork_keeper_step(struct lg_spork_keeper *keeper, struct lg_now now)
{
	bool some_wait = false;

	lg_sporks_expire(keeper->sporks, now.wall_ms);
	update_offers(keeper, 0);
	if (keeper->save_failure.code != LG_OK && now.ms >= keeper->save_ms)
		save(keeper, now.ms);
	lg_lock_acquire(keeper->host->lock);
	LG_LIST_FOR_EACH (struct link, link, &keeper->links, node)
		some_wait |= serve(keeper, link, now);
	/* The links take turns at being first, so that none gets all of a shared budget. */
	if (keeper->links.count > 1)
		lg_list_append(&keeper->links, lg_list_pop(&keeper->links));
	lg_lock_release(keeper->host->lock);
	return now.ms + (some_wait ? RETRY_MS : IDLE_MS);
}

/* Life */

struct lg_spork_keeper *lg_spork_keeper_open(struct lg_spork_host *host,
					     const struct lg_board_keys *founders,
					     struct lg_error *error)
{
	struct lg_spork_keeper *keeper = LG_NEW(struct lg_spork_keeper);

	keeper->service = (struct lg_spork_service){ on_opened, on_receive, on_pull, on_closed };
	keeper->host = host;
	keeper->sporks = lg_sporks_new(founders);
	keeper->source_buckets = LG_LRU(struct source, struct lg_bucket, MAX_SOURCES);
	keeper->open_links = LG_MAP(uint64_t, struct link *);
	if (!lg_spork_file_load(&host->data, keeper->sporks, host->log, error)) {
		lg_spork_keeper_free(keeper);
		return NULL;
	}
	log_uncounted(keeper);
	update_offers(keeper, 0);
	tell_policy(keeper);
	return keeper;
}

void lg_spork_keeper_free(struct lg_spork_keeper *keeper)
{
	if (keeper == NULL)
		return;
	LG_LIST_FOR_EACH (struct link, link, &keeper->links, node) {
		take_inbox(link);
		LG_LIST_FOR_EACH (struct arrival, arrival, &link->waiting, node)
			discard(keeper, link, arrival);
		free(link);
	}
	for (size_t offer = 0; offer < OFFERS; offer++)
		lg_blob_release(keeper->offers[offer]);
	lg_map_free(&keeper->open_links);
	lg_lru_free(&keeper->source_buckets);
	lg_sporks_free(keeper->sporks);
	free(keeper);
}

struct lg_spork_service *lg_spork_keeper_service(struct lg_spork_keeper *keeper)
{
	return &keeper->service;
}

const struct lg_error *lg_spork_keeper_unsaved(const struct lg_spork_keeper *keeper)
{
	return keeper->save_failure.code != LG_OK ? &keeper->save_failure : NULL;
}

struct lg_sporks *lg_spork_keeper_sporks(const struct lg_spork_keeper *keeper)
{
	return keeper->sporks;
}
