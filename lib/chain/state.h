/*
 * The committed state, for lib/chain alone. A block runs on a draft, which leaves the state as it
 * is. The finished draft becomes a delta, and the state adopts that if the block is committed.
 */
#pragma once

#include "chain/chain.h"
#include "chain/table.h"

/* Numbers in a row are big-endian, so that a row is also what is hashed and stored. */
enum lg_table_name {
	LG_ACCOUNTS,	  /* address: balance, nonce */
	LG_REDIRECTS,	  /* claimed legacy address: the account that took it over */
	LG_REFERENCES,	  /* the used ones */
	LG_VOTES,	  /* struct lg_cast_vote, of the present round */
	LG_ROOTED_TABLES, /* the state root covers the tables above, and not those below */
	LG_SIGNERS = LG_ROOTED_TABLES, /* the keys that lg_chain_has_signed knows */
	LG_MINTED,		       /* address: the sum of the mints that named it */
	LG_VOTE_COUNTS,		       /* voter: how many of the votes are its own, in one byte */
	LG_TABLES,
};

/* What a state holds outside its tables. */
struct lg_totals {
	int64_t height, round;
	int64_t supply, unclaimed, fees;
	const struct lg_validators *validators;
	const struct lg_validators *previous; /* those that certified this height */
};

/* A list of validators, and the first height that it certifies. */
struct lg_term {
	int64_t from_height;
	struct lg_validators *validators;
};

struct lg_state {
	const struct lg_genesis *genesis;
	const struct lg_snapshot *snapshot;
	struct lg_totals totals;
	struct lg_table tables[LG_TABLES];
	struct lg_term *terms; /* the founders' first */
	size_t term_count, term_capacity;
	struct lg_validators *elected; /* if the round closed now; NULL for no change */
};

/* At height 0. Borrows both. */
void lg_state_init(struct lg_state *state, const struct lg_genesis *genesis,
		   const struct lg_snapshot *snapshot);
void lg_state_free(struct lg_state *state);

/* Takes ownership of `validators`. */
void lg_state_add_term(struct lg_state *state, int64_t from_height,
		       struct lg_validators *validators);
/* `height` is 1 or more. */
const struct lg_validators *lg_state_validators_at(const struct lg_state *state, int64_t height);

/* Remembers who proposed and signed a committed block. */
void lg_state_note_signers(struct lg_state *state, const struct lg_block *block);
/* Sets `elected` from the table of votes. */
void lg_state_count_votes(struct lg_state *state);

/* Whether a block is owed at `time` even without transactions. */
bool lg_state_owes_block(const struct lg_state *state, int64_t time);

/* A draft is valid until its state changes. One that is only read need not be freed. */
struct lg_draft {
	const struct lg_state *state;
	struct lg_totals totals;
	struct lg_overlay tables[LG_TABLES];
};

struct lg_draft lg_draft_on(const struct lg_state *state);
void lg_draft_free(struct lg_draft *draft);

/* Closes the round if `time` lies in a later one. */
void lg_draft_reach(struct lg_draft *draft, int64_t time);
/* What comes before the next block's transactions: the round's end, and the payout of fees. */
void lg_draft_open_block(struct lg_draft *draft, int64_t time,
			 const struct lg_certificate *last_commit);

struct lg_account lg_draft_account(const struct lg_draft *draft, const struct lg_address *address);
/* Each of these two opens the account if there is none. */
void lg_draft_credit(struct lg_draft *draft, const struct lg_address *address, int64_t amount);
void lg_draft_spend(struct lg_draft *draft, const struct lg_address *address, int64_t amount);
/* Where a payment to the address goes. */
struct lg_address lg_draft_resolve(const struct lg_draft *draft, const struct lg_address *address);

int64_t lg_draft_minted(const struct lg_draft *draft, const struct lg_address *address);
void lg_draft_add_minted(struct lg_draft *draft, const struct lg_address *address, int64_t amount);

/* A finished draft, in the form that a state and its tree adopt. */
struct lg_delta {
	struct lg_totals totals;
	struct lg_edits tables[LG_TABLES];
};

struct lg_delta lg_draft_delta(const struct lg_draft *draft);
void lg_delta_free(struct lg_delta *delta);

/* No draft of the state, and no other delta, may be used afterwards. */
void lg_state_adopt(struct lg_state *state, const struct lg_delta *delta);
