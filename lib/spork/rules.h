/*
 * The sporks that a node holds, and the rules by which one that arrives replaces them. For each
 * type there is at most one stored version and one proposal. One thread at a time. A `clock` is the
 * wall clock, in Unix milliseconds.
 */
#pragma once

#include "spork/board.h"
#include "spork/spork.h"

#define LG_PROPOSAL_LIFE_MS 3600000

struct lg_sporks;

struct lg_sporks *lg_sporks_new(const struct lg_board_keys *founders);
/* Takes NULL too. */
void lg_sporks_free(struct lg_sporks *sporks);

enum lg_spork_outcome {
	LG_SPORK_STORED,
	LG_SPORK_HELD, /* as the proposal of its type */
	LG_SPORK_DROPPED,
	LG_SPORK_UNDECIDED, /* the verifier ran out; offer it again, and it goes on from there */
};

const char *lg_spork_outcome_name(enum lg_spork_outcome outcome);

/* Shares the spork if it keeps it. `reason` says why it was dropped. */
enum lg_spork_outcome lg_sporks_receive(struct lg_sporks *sporks, struct lg_spork *spork,
					int64_t clock, struct lg_error *reason);
/*
 * Takes back a version that was stored before, whatever its time and even if its signers have
 * retired since. Give it the board's keys first. Fails with LG_EINVALID.
 */
LG_MUST_USE bool lg_sporks_restore(struct lg_sporks *sporks, struct lg_spork *spork,
				   struct lg_error *error);
/* Forgets the proposals that are more than an hour from the clock. True if there was one. */
bool lg_sporks_expire(struct lg_sporks *sporks, int64_t clock);

/* Questions. What they point to lasts until the next change. */

/* Each is NULL if there is none. */
const struct lg_signed_spork *lg_sporks_stored(const struct lg_sporks *sporks,
					       enum lg_spork_type type);
const struct lg_signed_spork *lg_sporks_proposal(const struct lg_sporks *sporks,
						 enum lg_spork_type type);
/* Whether a version is stored, and both of its signers are still active. */
bool lg_sporks_counts(const struct lg_sporks *sporks, enum lg_spork_type type);
/* Whether the board is known to have signed a later version than the stored one. */
bool lg_sporks_lags(const struct lg_sporks *sporks, enum lg_spork_type type);
/* Whether it counts and does not lag, and so may decide something. */
bool lg_sporks_is_usable(const struct lg_sporks *sporks, enum lg_spork_type type);

const struct lg_board_keys *lg_sporks_founders(const struct lg_sporks *sporks);
const struct lg_board *lg_sporks_board(const struct lg_sporks *sporks);
/* For a caller that sets an allowance before each lg_sporks_receive. */
struct lg_board_verifier *lg_sporks_verifier(struct lg_sporks *sporks);

/* Finds the active keys that signed any spork, which the result borrows. */
struct lg_signed_spork lg_sporks_signers(struct lg_sporks *sporks, struct lg_spork *spork);

static inline bool lg_has_signer(const struct lg_signed_spork *version)
{
	return version->signer.text[0] != '\0';
}

static inline bool lg_has_cosigner(const struct lg_signed_spork *version)
{
	return version->cosigner.text[0] != '\0';
}
