/* The inside of a pool, for the files of this folder. */
#pragma once

#include "base/map.h"
#include "mempool/arrivals.h"
#include "mempool/queue.h"
#include "mempool/ranking.h"

/* What at most one waiting transaction may hold. A transfer's is a place in its queue instead. */
struct lg_slot {
	uint8_t kind;
	uint8_t bytes[2 * sizeof(struct lg_key)];
};

struct lg_pool {
	struct lg_chain *chain;
	struct lg_pool_options options;

	struct lg_list list;   /* every entry, by place */
	struct lg_list others; /* those that are not transfers */
	struct lg_map by_id;
	struct lg_map by_slot; /* the others */
	struct lg_map queues;  /* by sender */
	struct lg_map votes;   /* how many wait, by voter */
	struct lg_arrivals arrivals;
	struct lg_ranking ranking;
	size_t ready_count;
	uint64_t last_place;

	/* Under these the entries were last judged. */
	uint64_t policy_version;
	int64_t round;
	int64_t clock;

	struct lg_list listeners;
	struct lg_map heartbeats; /* by validator */
};

/* entries.c keeps the tables above in step. */

struct lg_queue *lg_pool_queue_of(const struct lg_pool *pool, const struct lg_key *sender);
size_t lg_pool_votes_of(const struct lg_pool *pool, const struct lg_key *voter);
/* Whatever holds the transaction's slot, or NULL. */
struct lg_waiting *lg_pool_occupant(const struct lg_pool *pool, const struct lg_tx *tx);

/* Puts it last in the list, in a slot that is free, whatever the capacity. It has no number yet. */
struct lg_waiting *lg_pool_insert(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin);
/* Gives a transfer's place to another of its slot, which has no number yet. */
void lg_pool_replace(struct lg_pool *pool, struct lg_waiting *waiting, const struct lg_tx *tx,
		     uint64_t origin);
/* Tells nobody. A queue goes with its last transfer. */
void lg_pool_remove(struct lg_pool *pool, struct lg_waiting *waiting);
/* Tells the listeners first, filling in `drop.entry`. */
void lg_pool_drop(struct lg_pool *pool, struct lg_waiting *waiting, struct lg_drop drop);
/* Call it when the queue's nonce has changed. */
void lg_pool_mark_ready(struct lg_pool *pool, struct lg_queue *queue);

/* upkeep.c: drops what a new policy, a new round or a step of the clock has made invalid. */
void lg_pool_refresh(struct lg_pool *pool, int64_t clock);
