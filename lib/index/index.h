/*
 * index.db: where in the block log a transaction or an account is to be found. It holds nothing
 * that the log does not, and every transaction is read from the log. One thread advances it, beside
 * any number of lookups.
 */
#pragma once

#include "store/block_log.h"

#define LG_INDEX_FILE "index.db"

struct lg_index;

/* Borrows all three. Until lg_index_advance has opened the file, lookups read the log alone. */
struct lg_index *lg_index_new(const struct lg_directory *directory,
			      const struct lg_block_log *blocks, struct lg_log *log);
/* No lookup may be running. Takes NULL too. */
void lg_index_free(struct lg_index *index);

struct lg_index_step {
	uint64_t signatures; /* in the blocks that were indexed: what their replay would cost */
	bool has_more;
	bool began_afresh; /* with an empty file, and so without a checkpoint */
};

/*
 * Indexes the next durable blocks in one commit. The first call checks every row, and
 * starts over if the file is missing, damaged or of another log. After a failure, try again later.
 */
LG_MUST_USE bool lg_index_advance(struct lg_index *index, struct lg_index_step *step,
				  struct lg_error *error);

/* For any thread: makes a check that is under way, and any later one, fail at once. */
void lg_index_interrupt(struct lg_index *index);

/* Lookups */

/* Where a transaction stands in the chain. */
struct lg_place {
	int64_t height;
	uint16_t position; /* in its block, from 0 */
};

/* As one number, which rises along the chain. */
static inline int64_t lg_place_number(struct lg_place place)
{
	return place.height * LG_BLOCK_MAX_TXS + place.position;
}

/* A plain value. */
struct lg_committed {
	struct lg_place place;
	int64_t time; /* of its block */
	struct lg_hash id;
	struct lg_tx tx;
};

enum lg_lookup_result {
	LG_LOOKUP_FOUND,
	LG_LOOKUP_ABSENT,      /* from every block up to `tip` */
	LG_LOOKUP_UNAVAILABLE, /* for now; the error says why */
};

/*
 * These are for any thread that may wait for the disk. Each covers the blocks up to `tip`, indexed
 * or not. Ask the pool first and pass the height that the chain had then, so that a transaction
 * cannot slip between the two.
 */

LG_MUST_USE enum lg_lookup_result lg_index_find(struct lg_index *index, const struct lg_hash *id,
						int64_t tip, struct lg_committed *found,
						struct lg_error *error);
/* The transfers that used up `count` nonces of a sender from `nonce` on: found only if all are. */
LG_MUST_USE enum lg_lookup_result lg_index_find_transfers(struct lg_index *index,
							  const struct lg_key *sender,
							  int64_t nonce, size_t count, int64_t tip,
							  struct lg_committed *found,
							  struct lg_error *error);

/* Writes the addresses that a transaction names, a transfer's sender first. Returns how many. */
size_t lg_tx_addresses(const struct lg_tx *tx, struct lg_address addresses[2]);

/* The transactions that name an address, newest first. */
struct lg_history {
	struct lg_address address;
	struct lg_place before; /* the last place of the page before; zeros for the first page */
	size_t max;		/* at least 1 */
	struct lg_committed *entries; /* the caller's, with room for `max` */

	/* Set by the lookup. */
	size_t count;
	bool has_more;
};

/* False if it is unavailable for now. */
LG_MUST_USE bool lg_index_history(struct lg_index *index, struct lg_history *history, int64_t tip,
				  struct lg_error *error);

/* The last block that is indexed. It never waits. */
int64_t lg_index_height(const struct lg_index *index);
const struct lg_block_log *lg_index_blocks(const struct lg_index *index);
