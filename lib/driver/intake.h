/*
 * Decides what becomes of a transaction: it enters the pool, waits in the orphanage, is remembered
 * in case a later one pays for it, or is dropped. It knows nothing of peers but their tags: an
 * `origin` is a peer's tag, or 0 for this node's own user.
 */
#pragma once

#include "gateway/options.h"
#include "mempool/pool.h"

enum lg_fate {
	LG_FATE_ENTERED,
	LG_FATE_ORPHANED,  /* it lacks earlier transfers or funds */
	LG_FATE_TOO_CHEAP, /* but a later transfer of its sender may pay for it */
	LG_FATE_REJECTED,  /* for good, or until the policy changes */
	LG_FATE_FORGED,
	LG_FATE_FORGED_UNFUNDED, /* upstream does not check the signature of such a transfer */
	LG_FATE_USELESS,
};

struct lg_intake {
	struct lg_chain *chain;
	struct lg_pool *pool;
	const struct lg_driver_options *options;
	struct lg_orphanage *orphanage; /* owned */
	struct lg_lru rejected;		/* the ids of transfers that no later block can let in */
	struct lg_lru too_cheap;	/* transfers that a later one may yet pay for, by place */
	struct lg_pool_listener listener;
	bool has_news;
};

/* Borrows all three, and must not move, since the pool calls it. `salt` is random. */
void lg_intake_init(struct lg_intake *intake, struct lg_chain *chain, struct lg_pool *pool,
		    const struct lg_driver_options *options, uint64_t salt);
void lg_intake_free(struct lg_intake *intake);

/* Checks together the signatures of those transfers whose submission would check them singly. */
void lg_intake_look_ahead(const struct lg_intake *intake, const struct lg_tx *txs, size_t count);

/* As the pool's calls of the same names. They wake orphans, but never make one. */
struct lg_admission lg_intake_submit(struct lg_intake *intake, const struct lg_tx *tx,
				     uint64_t origin, int64_t clock);
struct lg_admission lg_intake_submit_package(struct lg_intake *intake, const struct lg_tx *txs,
					     size_t count, uint64_t origin, int64_t clock);

/* Of a peer's transaction, just submitted. The caller adds an orphan, and then follows it up. */
enum lg_fate lg_intake_fate(const struct lg_intake *intake, const struct lg_tx *tx,
			    struct lg_admission admission);
/*
 * Remembers the fate, and tries a package that `tx` completes. That may erase orphans, so `tx` must
 * not point into one.
 */
void lg_intake_follow_up(struct lg_intake *intake, const struct lg_tx *tx, enum lg_fate fate,
			 uint64_t origin, int64_t clock);

/* Whether the transfer was lately given a fate that is a rejection. */
bool lg_intake_has_rejected(const struct lg_intake *intake, const struct lg_hash *id);
/* Forgets those, and counts as new work. */
void lg_intake_policy_changed(struct lg_intake *intake);
/* Wakes the orphans that the block may have funded or freed. */
void lg_intake_committed(struct lg_intake *intake, const struct lg_block *block);

/* Whether there is new work for a proposer since this was last asked. */
bool lg_intake_take_news(struct lg_intake *intake);

static inline bool lg_fate_is_rejection(enum lg_fate fate)
{
	return fate == LG_FATE_REJECTED || fate == LG_FATE_FORGED ||
	       fate == LG_FATE_FORGED_UNFUNDED;
}
