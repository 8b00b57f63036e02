/*
 * The board: its founding keys, and the keys that a chain of changes leads to. Every signature of
 * the board is checked through a verifier, which remembers results and can be given an allowance.
 */
#pragma once

#include "base/containers.h"
#include "crypto/p521.h"
#include "spork/data.h"

#define LG_BOARD_EPOCH 1

/* A set of keys, in ascending order. */
struct lg_board_keys {
	size_t count;
	struct lg_p521_key keys[LG_BOARD_MAX_KEYS];
};

/* False if the set is full or has the key. */
bool lg_board_keys_add(struct lg_board_keys *set, const struct lg_p521_key *key);
bool lg_board_keys_have(const struct lg_board_keys *set, struct lg_span key);

struct lg_board_verifier {
	uint64_t allowance; /* verifications that it may still make; remembered ones are free */
	bool ran_out;	    /* one failed for lack of allowance; the caller clears this */
	struct lg_lru passed, failed;
};

/* With no limit on its allowance. */
struct lg_board_verifier lg_board_verifier_new(void);
void lg_board_verifier_free(struct lg_board_verifier *verifier);
LG_MUST_USE bool lg_board_verify(struct lg_board_verifier *verifier, const struct lg_p521_key *key,
				 const struct lg_hash *digest, struct lg_span signature);

struct lg_board {
	struct lg_board_keys active;
	struct lg_p521_key *known; /* every key that was ever active, the oldest first */
	size_t known_count, known_capacity;
	size_t changes;
	struct lg_hash link; /* which the next change must name */
};

/* Before any change. Free it. */
struct lg_board lg_board_founded(const struct lg_board_keys *founders);
void lg_board_free(struct lg_board *board);
/* NULL unless it is a known key. */
const struct lg_p521_key *lg_board_find(const struct lg_board *board, struct lg_span key);

/*
 * Applies to a board that is just founded every change in the data of a BOARD_KEYS spork. It stops
 * before one that is not valid, with LG_EINVALID and the cause.
 */
LG_MUST_USE bool lg_board_follow(struct lg_board *board, struct lg_span chain,
				 struct lg_board_verifier *verifier, struct lg_error *error);

/* What an approval of the change signs. */
struct lg_hash lg_board_change_digest(const struct lg_board_change *change);
/* Whether `chain` has all the decisions of `start` at its beginning. */
bool lg_board_chain_extends(struct lg_span chain, struct lg_span start);
