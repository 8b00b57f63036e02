/*
 * The transactions that wait for a block, and the validators' heartbeats. It belongs to the thread
 * of its chain. A `clock` is this node's wall clock, in Unix milliseconds. Any call that takes one
 * may drop entries, and a pointer to an entry lasts only until the next such call.
 */
#pragma once

#include "base/containers.h"
#include "chain/chain.h"
#include "wire/message.h"

#define LG_POOL_DEFAULT_CAPACITY 10000
#define LG_POOL_DEFAULT_DEPTH 1000
/* Upstream's depth, and how far past its last ready transfer a sender may leave gaps here. */
#define LG_POOL_WINDOW 16
/* How many of the oldest entries are offered to peers again at a time. */
#define LG_POOL_OFFER_COUNT 64

struct lg_pool;

struct lg_pool_options {
	size_t capacity;     /* transactions; above 0 */
	size_t depth;	     /* a nonce must be less than this above its sender's; above 0 */
	int64_t relay_floor; /* the lowest fee with which a transfer enters; never affects a vote */
};

#define LG_POOL_DEFAULTS                                                                           \
	((struct lg_pool_options){ .capacity = LG_POOL_DEFAULT_CAPACITY,                           \
				   .depth = LG_POOL_DEFAULT_DEPTH })

/* Borrows `chain`, which must outlive it. */
struct lg_pool *lg_pool_new(struct lg_chain *chain, struct lg_pool_options options);
/* Takes NULL too. Tells no listener. */
void lg_pool_free(struct lg_pool *pool);

struct lg_pool_entry {
	struct lg_tx tx;
	struct lg_hash id;
	uint64_t number; /* rises with each admission, from 1; a replacement gets a new one */
	uint64_t place;	 /* its order for proposing, which a replacement takes over */
	uint64_t origin; /* whatever the caller gave at admission */
	bool ready;	 /* false for a transfer behind a gap in its sender's nonces */
};

/* Admission */

/* Why a transaction that breaks no rule of the ledger is not queued. */
enum lg_obstacle {
	LG_OBSTACLE_NONE,
	LG_OBSTACLE_COPY,	    /* this very transaction is waiting */
	LG_OBSTACLE_SLOT_TAKEN,	    /* by another, which it does not outbid */
	LG_OBSTACLE_TOO_FAR_AHEAD,  /* of its sender's nonce, or of the last ready transfer */
	LG_OBSTACLE_OVERSPENT,	    /* the balance does not cover it and the sender's others */
	LG_OBSTACLE_BELOW_FLOOR,    /* of the options */
	LG_OBSTACLE_FULL,	    /* and it does not beat the weakest transfer */
	LG_OBSTACLE_TOO_MANY_VOTES, /* of its voter */
	LG_OBSTACLE_NO_PACKAGE,	    /* not one sender's consecutive transfers, or too many */
};

struct lg_admission {
	enum lg_rule rule;	   /* LG_VALID if it entered */
	enum lg_obstacle obstacle; /* set with LG_RULE_NOT_QUEUED */
};

/* A clause for people, on the obstacle if there is one and otherwise on the rule. */
const char *lg_admission_meaning(struct lg_admission admission);

struct lg_admission lg_pool_submit(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin,
				   int64_t clock);

/* Of transfers, rounded down. */
int64_t lg_mean_fee(const struct lg_tx *txs, size_t count);

/*
 * Admits all or none of 1 to LG_PACKAGE_MAX_TXS transfers of one sender, with consecutive nonces.
 * Those before the sender's first gap count as arrived, and the mean fee of the rest stands for
 * each one's own, except against the policy's minimum.
 */
struct lg_admission lg_pool_submit_package(struct lg_pool *pool, const struct lg_tx *txs,
					   size_t count, uint64_t origin, int64_t clock);

/* The lowest fee with which a ready transfer enters now. It rises when the pool is full. */
int64_t lg_pool_relay_floor(const struct lg_pool *pool);

/* Call it after each lg_chain_commit. Its work follows the block's size, not the pool's. */
void lg_pool_committed(struct lg_pool *pool, const struct lg_block *block, int64_t clock);

/* Notices */

enum lg_drop_cause {
	LG_DROP_REPLACED,   /* a transfer with a higher fee took its slot */
	LG_DROP_CONFLICTED, /* a block holds another transaction of its slot */
	LG_DROP_SQUEEZED,   /* it was the weakest of a full pool */
	LG_DROP_REFUSED, /* it breaks a rule now: after a commit, a round's end or a new policy */
};

/* A transaction left the pool, and not for a block. */
struct lg_drop {
	const struct lg_pool_entry *entry;
	enum lg_drop_cause cause;
	enum lg_rule rule;	  /* if refused */
	struct lg_hash successor; /* if replaced or conflicted: the other one's id */
};

/* A clause for people. */
const char *lg_drop_meaning(const struct lg_drop *drop);

/* Embed it. `dropped` must not call the pool. */
struct lg_pool_listener {
	void (*dropped)(struct lg_pool_listener *listener, const struct lg_drop *drop);
	struct lg_list_node node;
};

void lg_pool_listen(struct lg_pool *pool, struct lg_pool_listener *listener);
void lg_pool_unlisten(struct lg_pool *pool, struct lg_pool_listener *listener);

/* Lookups. Each gives NULL if there is no such entry. */

size_t lg_pool_count(const struct lg_pool *pool);
/* Those that are behind no gap. */
size_t lg_pool_ready_count(const struct lg_pool *pool);
const struct lg_pool_options *lg_pool_options(const struct lg_pool *pool);

const struct lg_pool_entry *lg_pool_find(const struct lg_pool *pool, const struct lg_hash *id);
/* Whether this very transaction is waiting. It costs less than finding its id. */
bool lg_pool_holds(const struct lg_pool *pool, const struct lg_tx *tx);

const struct lg_pool_entry *lg_pool_transfer(const struct lg_pool *pool,
					     const struct lg_key *sender, int64_t nonce);
/* The sender's waiting transfer with the lowest nonce that is `nonce` or more. */
const struct lg_pool_entry *lg_pool_transfer_from(const struct lg_pool *pool,
						  const struct lg_key *sender, int64_t nonce);
/* The sender's first nonce that is neither used nor waiting. */
int64_t lg_pool_next_nonce(const struct lg_pool *pool, const struct lg_key *sender);
/* How far a waiting transfer's nonce is above its sender's. 0 for other kinds. */
int64_t lg_pool_nonce_lead(const struct lg_pool *pool, const struct lg_pool_entry *entry);

/* The entry with the lowest number above `number`, so a cursor is just a number. */
const struct lg_pool_entry *lg_pool_after(const struct lg_pool *pool, uint64_t number);
/* The number of the latest admission, or 0. */
uint64_t lg_pool_last_number(const struct lg_pool *pool);

/* Proposing */

/* Writes the oldest entries that a block could take now, in its order. Returns how many. */
size_t lg_pool_oldest(struct lg_pool *pool, int64_t clock, const struct lg_pool_entry **entries,
		      size_t max);

/* Whether lg_pool_propose would give a block. Cheap enough to ask after every admission. */
bool lg_pool_has_work(struct lg_pool *pool, int64_t clock);

/* lg_chain_build with the oldest entries as candidates. `last_commit` may be NULL. */
LG_MUST_USE bool lg_pool_propose(struct lg_pool *pool, int32_t view, int64_t clock,
				 const struct lg_certificate *last_commit, struct lg_buf *block);

/* Heartbeats. A commit forgets them all. */

/* True if it was kept: a validator's, for this tip, later than its last, and well signed. */
bool lg_pool_take_heartbeat(struct lg_pool *pool, const struct lg_heartbeat *heartbeat);
/* NULL if none is kept. Valid until the next heartbeat or commit. */
const struct lg_heartbeat *lg_pool_heartbeat_of(const struct lg_pool *pool,
						const struct lg_key *validator);
