/*
 * The entries of a pool, and the tables that find them: by id, by slot, by sender and nonce, by age
 * and by fee. It is for pool.c alone, which decides what enters and leaves.
 */
#pragma once

#include "mempool/pool.h"

/* An entry, with its places in the tables. */
struct lg_waiting {
	struct lg_pool_entry entry;
	struct lg_list_node in_list;
	/* A transfer has these three, and any other kind the last. */
	int64_t worth; /* its fee, or if that is higher the mean fee of its package */
	struct lg_queue *queue;
	size_t rank;
	struct lg_list_node in_others;
};

/* The waiting transfers of one sender, by nonce. */
struct lg_queue {
	int64_t nonce;	  /* the sender's, in the committed state; no transfer here is below it */
	int64_t spending; /* all amounts and fees */
	struct lg_sorted transfers;
	size_t offered; /* scratch of lg_entries_oldest, and 0 outside it */
};

/* The pool reads its members, and changes them only through the calls below. */
struct lg_entries {
	const struct lg_chain *chain;
	struct lg_list all;    /* by place, through `in_list` */
	struct lg_list others; /* those that are not transfers, through `in_others` */
	struct lg_map by_id;
	struct lg_map by_slot;	    /* the others */
	struct lg_map queues;	    /* by sender */
	struct lg_map votes;	    /* how many wait, by voter */
	struct lg_sorted by_number; /* an item is NULL once its entry has left */
	size_t gone;		    /* such items, which are swept out when they are half */
	struct lg_ranking {
		struct lg_waiting **heap; /* of the transfers, with the weakest on top */
		size_t count, capacity;
	} ranking;
	size_t ready_count;
	uint64_t last_place, last_number;
};

/* Amount and fee, of a transfer that was judged and so does not overflow. */
static inline int64_t lg_transfer_cost(const struct lg_transfer *transfer)
{
	return transfer->amount + transfer->fee;
}

/* How many transfers stand before the first gap. */
size_t lg_queue_gapless(const struct lg_queue *queue);

/* Borrows `chain`, to read the nonces of senders. */
struct lg_entries lg_entries_new(const struct lg_chain *chain);
void lg_entries_free(struct lg_entries *entries);

/* Lookups, which give NULL if there is nothing. */

struct lg_queue *lg_entries_queue_of(const struct lg_entries *entries, const struct lg_key *sender);
struct lg_waiting *lg_entries_transfer(const struct lg_entries *entries,
				       const struct lg_key *sender, int64_t nonce);
/* Whatever holds the transaction's slot. */
struct lg_waiting *lg_entries_occupant(const struct lg_entries *entries, const struct lg_tx *tx);
/* As lg_pool_oldest. */
size_t lg_entries_oldest(struct lg_entries *entries, const struct lg_pool_entry **oldest,
			 size_t max);

/* A transfer behind a gap if there is any; of those the cheapest; of those the last by place. */
struct lg_waiting *lg_entries_weakest(const struct lg_entries *entries);
/*
 * Writes, weakest first, up to `max` transfers that a ready one of that worth would beat. Those of
 * the sender `spared` are left out. Returns how many.
 */
size_t lg_entries_weaker(struct lg_entries *entries, int64_t worth, const struct lg_key *spared,
			 struct lg_waiting **weaker, size_t max);

/* Changes */

/* Puts it last, in a slot that is free. It has no number until it is admitted. */
struct lg_waiting *lg_entries_insert(struct lg_entries *entries, const struct lg_tx *tx,
				     uint64_t origin);
void lg_entries_admit(struct lg_entries *entries, struct lg_waiting *waiting);
/* Admits a transfer to the place of the one that holds its slot. */
void lg_entries_replace(struct lg_entries *entries, struct lg_waiting *waiting,
			const struct lg_tx *tx, uint64_t origin);
/* Frees it, and its queue if it was the last there. */
void lg_entries_remove(struct lg_entries *entries, struct lg_waiting *waiting);
/* Never lowers it. */
void lg_entries_raise_worth(struct lg_entries *entries, struct lg_waiting *waiting, int64_t worth);
/* Call it when the queue's nonce has changed. */
void lg_entries_mark_ready(struct lg_entries *entries, struct lg_queue *queue);
