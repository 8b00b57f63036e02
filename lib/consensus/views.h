/* For the engine alone: the ballots and proposals that are kept for one height, view by view. */
#pragma once

#include "chain/validators.h"
#include "consensus/outbox.h"

#define LG_BALLOT_TYPES 2

/* The first authentic ballot of each validator, for one type and view. */
struct lg_tally {
	struct lg_ballot *ballots; /* in order of arrival */
	size_t count, capacity;
	struct lg_seat {
		uint16_t place; /* in `ballots`, from 1; or 0 */
		bool equivocated;
	} * seats; /* by validator */
};

enum lg_finding { LG_UNEXAMINED, LG_HOLDS, LG_FAILS };

struct lg_view {
	int32_t number;
	struct lg_tally tallies[LG_BALLOT_TYPES];
	struct lg_framed own[LG_BALLOT_TYPES]; /* our ballots, which the tallies hold too */
	struct lg_wanted_ballot {
		bool is_wanted; /* from a signer, unless it is there */
		struct lg_hash block_hash;
	} wanted[LG_BALLOT_TYPES];

	struct lg_framed proposal;
	bool proposer_equivocated;
	enum lg_finding proof;
	enum lg_finding validity;
	enum lg_rule refusal; /* if the validity fails */
	bool unfinal;	      /* its block has the precommits, but may not be committed */
};

/* Start one as { .validator_count = n }. */
struct lg_views {
	size_t validator_count;
	struct lg_view **items; /* in ascending order, and only those that were asked for */
	size_t count, capacity;
};

void lg_views_free(struct lg_views *views);

/* A view stays in place. NULL if nothing is known of it. */
struct lg_view *lg_views_find(const struct lg_views *views, int64_t number);
struct lg_view *lg_views_get(struct lg_views *views, int32_t number);

/* NULL if there is none, or for a NULL view. */
const struct lg_proposal *lg_view_proposal(const struct lg_view *view);

/* The ballots for `hash` in ascending key order. `entries` has room for every validator. */
struct lg_certificate lg_view_endorsements(const struct lg_view *view, enum lg_ballot_type type,
					   const struct lg_hash *hash,
					   const struct lg_validators *validators,
					   struct lg_endorsement *entries);

/* NULL for an empty slot. Valid until the next add. */
const struct lg_ballot *lg_tally_of(const struct lg_tally *tally, size_t validator);
void lg_tally_add(struct lg_tally *tally, size_t validator, const struct lg_ballot *ballot);
/* Whether at least `needed` ballots are for this hash. */
bool lg_tally_reaches(const struct lg_tally *tally, const struct lg_hash *hash, size_t needed);
