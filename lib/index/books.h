/*
 * The books of an address: what it held at any height, and each change of its balance. They are
 * worked out from the index's rows and the blocks that those name, so they cost what the address's
 * own history does. These are for any thread that may wait for the disk. Each is false if its
 * answer is unavailable for now, and a height must be durable.
 */
#pragma once

#include "base/containers.h"
#include "chain/chain.h"
#include "index/index.h"

/* What lg_chain_report gave when `height` was the tip. `snapshot` is the chain's, or NULL. */
LG_MUST_USE bool lg_books_report(struct lg_index *index, const struct lg_snapshot *snapshot,
				 const struct lg_address *address, int64_t height,
				 struct lg_account_report *report, struct lg_error *error);

/* The first height up to `tip` whose block is dated `time` or later, or else tip + 1. */
LG_MUST_USE bool lg_books_height_at(struct lg_index *index, int64_t time, int64_t tip,
				    int64_t *height, struct lg_error *error);

/* Statements */

enum lg_change_kind {
	LG_CHANGE_SENT,
	LG_CHANGE_FEE,
	LG_CHANGE_RECEIVED,
	LG_CHANGE_MINT,
	LG_CHANGE_CLAIM,
	LG_CHANGE_FEE_INCOME,
};

/* Such as "fee-income". */
const char *lg_change_kind_name(enum lg_change_kind kind);

/* A plain value. An address that does not apply has the type 0. */
struct lg_change {
	enum lg_change_kind kind;
	int64_t height, time;
	int64_t amount;	 /* negative if the coins left */
	int64_t balance; /* after it */
	struct lg_address counterparty;
	struct lg_address via; /* the claimed legacy address that a payment or mint named */
	struct lg_hash id;     /* of the transaction; zeros for fee income */
};

/* Where a page of a statement starts. */
struct lg_statement_cursor {
	int64_t height;
	int64_t skipped; /* the address's changes in that block that earlier pages had */
	int64_t balance; /* before that block */
};

/* One page, oldest change first. */
struct lg_statement {
	struct lg_address address;
	struct lg_statement_cursor cursor; /* the lookup moves it on to the next page */
	int64_t last_height;		   /* the page is the last if the cursor passes this */
	size_t max;			   /* above 0 */
	struct lg_change *changes;	   /* the caller's, with room for `max` */

	size_t count; /* set by the lookup; it may be less than `max` on any page */
};

LG_MUST_USE bool lg_books_statement(struct lg_index *index, const struct lg_snapshot *snapshot,
				    struct lg_statement *statement, struct lg_error *error);

/*
 * A watch list: some addresses, and the legacy addresses that were claimed for them, since a
 * payment to one of those reaches the account. Start one as LG_WATCH_LIST, and free it as a map.
 */

struct lg_watched {
	/* For a legacy address that was claimed for a listed account; otherwise zeros. */
	struct lg_place claimed_at;
	struct lg_address claimed_for;
};

#define LG_WATCH_LIST LG_MAP(struct lg_address, struct lg_watched)

/* Adds what was claimed for the list's accounts up to `height`. */
LG_MUST_USE bool lg_watch_list_complete(struct lg_map *list, struct lg_index *index, int64_t height,
					struct lg_error *error);
/* Adds what this transaction claims for one of them, if anything. */
void lg_watch_list_note(struct lg_map *list, const struct lg_tx *tx, struct lg_place place);
/* The listed account that a payment or mint at this place reaches by a claim, or NULL. */
const struct lg_address *lg_watch_list_redirect(const struct lg_map *list, const struct lg_tx *tx,
						struct lg_place place);
/* Moves *height on past the indexed blocks that name no address of the list. */
LG_MUST_USE bool lg_watch_list_skip(const struct lg_map *list, struct lg_index *index,
				    int64_t *height, struct lg_error *error);
