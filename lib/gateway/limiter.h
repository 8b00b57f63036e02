/*
 * Who may have an item handled: token buckets by peer, by site and shared, with scores and
 * penalties. It protects the node and authenticates no one. Every table in it is bounded.
 */
#pragma once

#include "base/lru.h"
#include "gateway/peer_id.h"
#include "gateway/rates.h"

/* Charges, in hundredths of a point. */
enum {
	LG_CHARGE_FORGED_TX = 100,
	LG_CHARGE_FORGED_MESSAGE = 200,
	LG_CHARGE_EMPTY_BATCH = 500,
	LG_CHARGE_OTHER_CHAIN = 1000,
	LG_CHARGE_WRONG_BLOCK = 5000,
	LG_CHARGE_PENALTY = 10000,
};

#define LG_PENALTY_MS 60000

/* Links with grants have rates and buckets of their own. */
enum lg_tier { LG_TIER_PLAIN, LG_TIER_GRANTS, LG_TIERS };

struct lg_limiter {
	struct lg_rates rates[LG_TIERS];
	struct lg_bucket shared[LG_TIERS][LG_KINDS];
	struct lg_bucket reserve[LG_TIERS][LG_KINDS];
	struct lg_bucket junk[LG_TIERS];
	struct lg_lru peers, sites, penalties, credits;
};

void lg_limiter_init(struct lg_limiter *limiter, const struct lg_rates *plain,
		     const struct lg_rates *with_grants);
void lg_limiter_free(struct lg_limiter *limiter);

/* All that the limiter knows of an item. */
struct lg_ticket {
	struct lg_peer_id peer;
	enum lg_tier tier;
	enum lg_kind kind;
	bool junk;
	bool copy; /* the node holds this very item */
	bool paid; /* the peer's token was taken when it was granted */
};

enum lg_passage {
	LG_PASS_HANDLE,
	LG_PASS_DISCARD, /* a copy */
	LG_PASS_REFUSE,
	LG_PASS_OVERRUN, /* refused for the peer's own bucket, which the caller may charge */
};

enum lg_passage lg_limiter_admit(struct lg_limiter *limiter, const struct lg_ticket *ticket,
				 uint64_t now_ms);

/* True if this brought a penalty. The peer then starts afresh once it is over. */
bool lg_limiter_charge(struct lg_limiter *limiter, const struct lg_peer_id *peer, uint32_t charge,
		       uint64_t now_ms);
uint32_t lg_limiter_score(const struct lg_limiter *limiter, const struct lg_peer_id *peer,
			  uint64_t now_ms);
/* When the peer's penalty ends, or 0 if it has none. */
uint64_t lg_limiter_penalty_ms(const struct lg_limiter *limiter, const struct lg_peer_id *peer,
			       uint64_t now_ms);

/* For a new ballot, proposal or heartbeat: the peer may draw on the reserve for a while. */
void lg_limiter_reward(struct lg_limiter *limiter, const struct lg_peer_id *peer, uint64_t now_ms);

/* The bucket that a peer's grants come out of. It lasts until the next call on the limiter. */
struct lg_bucket *lg_limiter_grant_bucket(struct lg_limiter *limiter, const struct lg_peer_id *peer,
					  enum lg_kind kind);
