/*
 * The table of addresses: all that is remembered of a peer beyond its connections. It decides who
 * may have an item handled, by token buckets for each peer, for each site and for all, and it keeps
 * scores and penalties. It protects the node and authenticates no one. Every part of it is bounded.
 */
#pragma once

#include "base/containers.h"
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
	bool paid;	   /* the peer's token was taken when it was granted */
	bool from_reserve; /* lg_limiter_admit sets it */
};

enum lg_passage {
	LG_PASS_HANDLE,
	LG_PASS_REFUSE,
	LG_PASS_OVERRUN, /* refused for the peer's own bucket, which the caller may charge */
};

/* Takes the item's tokens. */
enum lg_passage lg_limiter_admit(struct lg_limiter *limiter, struct lg_ticket *ticket,
				 uint64_t now_ms);
/* For an admitted item that proved to be a copy, which costs only its sender a token. */
void lg_limiter_refund_copy(struct lg_limiter *limiter, const struct lg_ticket *ticket);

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

/* Whether a stream that holds `unused` tokens, and may hold `max`, should get more. */
static inline bool lg_grant_is_due(uint64_t unused, uint64_t max)
{
	return max > 0 && unused <= max / 2;
}

/*
 * Takes the tokens to grant to a stream, from the peer's own bucket, and returns how many. The
 * stream holds `unused` ones and may hold `max`. If it should get more than there are, *again_ms is
 * lowered to when there will be.
 */
uint32_t lg_limiter_grant(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			  enum lg_kind kind, uint64_t unused, uint64_t max, uint64_t now_ms,
			  uint64_t *again_ms);
/* How many tokens a stream should hold at most, unless its caller knows better. */
uint64_t lg_limiter_window(const struct lg_limiter *limiter, enum lg_kind kind);
/* For the tokens that a stream had not used when it closed. */
void lg_limiter_refund_grant(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			     enum lg_kind kind, uint64_t unused);

/* Our pacing toward a peer, kept while it is not connected. It is full if none was kept. */
struct lg_pacing lg_limiter_pacing(const struct lg_limiter *limiter, const struct lg_peer_id *peer);
void lg_limiter_keep_pacing(struct lg_limiter *limiter, const struct lg_peer_id *peer,
			    const struct lg_pacing *pacing);
