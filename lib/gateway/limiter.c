#include "gateway/limiter.h"

#define MAX_PEERS 10000
#define MAX_SITES 10000
#define MAX_PENALTIES 5000
#define MAX_CREDITS 5000

#define SITE_FACTOR 4
#define RESERVE_DIVISOR 4
#define JUNK_DIVISOR 20

/* A point is forgiven every 6 s. */
#define MS_PER_HUNDREDTH 60

#define CREDIT_PER_ITEM 2
#define MAX_CREDIT 100
#define CREDIT_LASTS_MS 60000

/* A vote can wait in the stream behind a whole window of transactions, so it stays small. */
#define MAX_WINDOW 512
#define MIN_WINDOW 2
#define WINDOWS_PER_BUCKET 4
/* A grant of less than this part of a window is not worth a frame. */
#define GRANTS_PER_WINDOW 8

struct site {
	struct lg_bucket buckets[LG_TIERS][LG_KINDS];
};

struct peer {
	struct lg_bucket buckets[LG_TIERS][LG_KINDS];
	uint64_t forgiven_ms; /* when its score will have fallen to zero */
	struct lg_pacing pacing;
};

struct credit {
	uint32_t amount;
	uint64_t lapses_ms;
};

void lg_limiter_init(struct lg_limiter *limiter, const struct lg_rates *plain,
		     const struct lg_rates *with_grants)
{
	*limiter = (struct lg_limiter){
		.rates = { [LG_TIER_PLAIN] = *plain, [LG_TIER_GRANTS] = *with_grants },
		.peers = LG_LRU(struct lg_peer_id, struct peer, MAX_PEERS),
		.sites = LG_LRU(struct lg_peer_id, struct site, MAX_SITES),
		.penalties = LG_LRU(struct lg_peer_id, uint64_t, MAX_PENALTIES),
		.credits = LG_LRU(struct lg_peer_id, struct credit, MAX_CREDITS),
	};
}

void lg_limiter_free(struct lg_limiter *limiter)
{
	lg_lru_free(&limiter->peers);
	lg_lru_free(&limiter->sites);
	lg_lru_free(&limiter->penalties);
	lg_lru_free(&limiter->credits);
}

static struct lg_rate scaled(struct lg_rate rate, uint64_t factor, uint64_t divisor)
{
	return (struct lg_rate){ rate.capacity * factor / divisor,
				 rate.per_second * factor / divisor };
}

static bool take_from_reserve(struct lg_limiter *limiter, struct lg_ticket *ticket, uint64_t now_ms)
{
	struct credit *credit = lg_lru_get(&limiter->credits, &ticket->peer);
	struct lg_rate shared = limiter->rates[ticket->tier].shared[ticket->kind];

	if (credit == NULL || credit->amount == 0 || now_ms >= credit->lapses_ms ||
	    !lg_bucket_take(&limiter->reserve[ticket->tier][ticket->kind],
			    scaled(shared, 1, RESERVE_DIVISOR), 1, now_ms))
		return false;
	credit->amount--;
	ticket->from_reserve = true;
	return true;
}

/* Takes the item's token from the buckets that all peers share. */
static enum lg_passage take_shared(struct lg_limiter *limiter, struct lg_ticket *ticket,
				   uint64_t now_ms)
{
	const struct lg_rate *rates = limiter->rates[ticket->tier].shared;
	bool taken;

	if (ticket->junk)
		taken = lg_bucket_take(&limiter->junk[ticket->tier],
				       scaled(rates[LG_KIND_CONSENSUS], 1, JUNK_DIVISOR), 1,
				       now_ms);
	else
		taken = lg_bucket_take(&limiter->shared[ticket->tier][ticket->kind],
				       rates[ticket->kind], 1, now_ms) ||
			take_from_reserve(limiter, ticket, now_ms);
	return taken ? LG_PASS_HANDLE : LG_PASS_REFUSE;
}

enum lg_passage lg_limiter_admit(struct lg_limiter *limiter, struct lg_ticket *ticket,
				 uint64_t now_ms)
{
	if (lg_limiter_penalty_ms(limiter, &ticket->peer, now_ms) != 0)
		return LG_PASS_REFUSE;

	struct lg_rate peer_rate = limiter->rates[ticket->tier].peer[ticket->kind];
	struct peer *peer = lg_lru_put(&limiter->peers, &ticket->peer);
	struct lg_bucket *peer_bucket = &peer->buckets[ticket->tier][ticket->kind];

	if (!ticket->paid && lg_bucket_level(peer_bucket, peer_rate, now_ms) == 0)
		return LG_PASS_OVERRUN;

	struct lg_rate site_rate = scaled(peer_rate, SITE_FACTOR, 1);
	struct lg_peer_id site_id = lg_peer_site(&ticket->peer);
	struct site *site = lg_lru_put(&limiter->sites, &site_id);
	struct lg_bucket *site_bucket = &site->buckets[ticket->tier][ticket->kind];

	if (lg_bucket_level(site_bucket, site_rate, now_ms) == 0)
		return LG_PASS_REFUSE;

	enum lg_passage passage = take_shared(limiter, ticket, now_ms);

	/* A sender pays nothing for an item that we are too busy to take, unless it is junk. */
	if (passage != LG_PASS_REFUSE || ticket->junk) {
		lg_bucket_take(peer_bucket, peer_rate, ticket->paid ? 0 : 1, now_ms);
		lg_bucket_take(site_bucket, site_rate, 1, now_ms);
	}
	return passage;
}

void lg_limiter_refund_copy(struct lg_limiter *limiter, const struct lg_ticket *ticket)
{
	struct credit *credit = lg_lru_get(&limiter->credits, &ticket->peer);

	if (ticket->junk) {
		lg_bucket_return(&limiter->junk[ticket->tier], 1);
	} else if (!ticket->from_reserve) {
		lg_bucket_return(&limiter->shared[ticket->tier][ticket->kind], 1);
	} else {
		lg_bucket_return(&limiter->reserve[ticket->tier][ticket->kind], 1);
		if (credit != NULL && credit->amount < MAX_CREDIT)
			credit->amount++;
	}
}

bool lg_limiter_charge(struct lg_limiter *limiter, const struct lg_peer_id *peer, uint32_t charge,
		       uint64_t now_ms)
{
	if (lg_limiter_penalty_ms(limiter, peer, now_ms) != 0)
		return false;

	struct peer *record = lg_lru_put(&limiter->peers, peer);

	record->forgiven_ms =
		LG_MAX(record->forgiven_ms, now_ms) + (uint64_t)charge * MS_PER_HUNDREDTH;
	if (lg_limiter_score(limiter, peer, now_ms) < LG_CHARGE_PENALTY)
		return false;

	lg_lru_remove(&limiter->peers, peer);
	lg_lru_remove(&limiter->credits, peer);
	*(uint64_t *)lg_lru_put(&limiter->penalties, peer) = now_ms + LG_PENALTY_MS;
	return true;
}

uint32_t lg_limiter_score(const struct lg_limiter *limiter, const struct lg_peer_id *peer,
			  uint64_t now_ms)
{
	const struct peer *record = lg_lru_get(&limiter->peers, peer);

	if (record == NULL || record->forgiven_ms <= now_ms)
		return 0;
	return (uint32_t)((record->forgiven_ms - now_ms) / MS_PER_HUNDREDTH);
}

uint64_t lg_limiter_penalty_ms(const struct lg_limiter *limiter, const struct lg_peer_id *peer,
			       uint64_t now_ms)
{
	const uint64_t *ends_ms = lg_lru_get(&limiter->penalties, peer);

	return ends_ms != NULL && *ends_ms > now_ms ? *ends_ms : 0;
}

void lg_limiter_reward(struct lg_limiter *limiter, const struct lg_peer_id *peer, uint64_t now_ms)
{
	struct lg_lru *credits = &limiter->credits;
	const struct credit *oldest = lg_lru_next(credits, NULL);

	/* A newcomer may take a lapsed place, but pushes no one out. */
	if (credits->by_age.count == credits->limit && now_ms < oldest->lapses_ms &&
	    lg_lru_get(credits, peer) == NULL)
		return;

	struct credit *credit = lg_lru_put(credits, peer);
	uint32_t standing = now_ms < credit->lapses_ms ? credit->amount : 0;

	credit->amount = LG_MIN(standing + CREDIT_PER_ITEM, MAX_CREDIT);
	credit->lapses_ms = now_ms + CREDIT_LASTS_MS;
}

static struct lg_bucket *grant_bucket(struct lg_limiter *limiter, const struct lg_peer_id *peer,
				      enum lg_kind kind)
{
	struct peer *record = lg_lru_put(&limiter->peers, peer);

	return &record->buckets[LG_TIER_GRANTS][kind];
}

uint64_t lg_limiter_window(const struct lg_limiter *limiter, enum lg_kind kind)
{
	uint64_t window = limiter->rates[LG_TIER_GRANTS].peer[kind].capacity / WINDOWS_PER_BUCKET;

	return window < MIN_WINDOW ? MIN_WINDOW : LG_MIN(window, MAX_WINDOW);
}

uint32_t lg_limiter_grant(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			  enum lg_kind kind, uint64_t unused, uint64_t max, uint64_t now_ms,
			  uint64_t *again_ms)
{
	if (!lg_grant_is_due(unused, max))
		return 0;

	struct lg_rate rate = limiter->rates[LG_TIER_GRANTS].peer[kind];
	struct lg_bucket *bucket = grant_bucket(limiter, peer, kind);
	uint64_t min = LG_MAX(max / GRANTS_PER_WINDOW, 1);
	uint64_t at_hand = lg_bucket_level(bucket, rate, now_ms);
	uint64_t tokens = at_hand >= min ? LG_MIN(max - unused, at_hand) : 0;

	lg_bucket_take(bucket, rate, tokens, now_ms);
	if (lg_grant_is_due(unused + tokens, max)) {
		uint64_t ready_ms = lg_bucket_ready_ms(bucket, rate, min, now_ms);

		*again_ms = LG_MIN(*again_ms, ready_ms);
	}
	return (uint32_t)tokens;
}

void lg_limiter_refund_grant(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			     enum lg_kind kind, uint64_t unused)
{
	lg_bucket_return(grant_bucket(limiter, peer, kind), unused);
}

struct lg_pacing lg_limiter_pacing(const struct lg_limiter *limiter, const struct lg_peer_id *peer)
{
	const struct peer *record = lg_lru_get(&limiter->peers, peer);

	return record != NULL ? record->pacing : (struct lg_pacing){ 0 };
}

void lg_limiter_keep_pacing(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			    const struct lg_pacing *pacing)
{
	((struct peer *)lg_lru_put(&limiter->peers, peer))->pacing = *pacing;
}
