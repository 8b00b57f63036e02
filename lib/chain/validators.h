/*
 * An ordered list of validators, with its quorum and its proposers. A list never changes, so any
 * thread may read it.
 */
#pragma once

#include "wire/block.h"

struct lg_validators {
	size_t count;
	struct lg_key *keys; /* in the order in which they propose */
	uint16_t *by_key;    /* indexes into `keys`, in ascending key order */
};

/* Copies 1 to LG_MAX_VALIDATORS keys. */
struct lg_validators *lg_validators_new(const struct lg_key *keys, size_t count);
/* Takes NULL too. */
void lg_validators_free(struct lg_validators *validators);

/* The key's place in `keys`, or -1. */
int lg_validators_index(const struct lg_validators *validators, const struct lg_key *key);

static inline bool lg_validators_has(const struct lg_validators *validators,
				     const struct lg_key *key)
{
	return lg_validators_index(validators, key) >= 0;
}

/* More than two thirds of them. */
static inline size_t lg_validators_quorum(const struct lg_validators *validators)
{
	return 2 * validators->count / 3 + 1;
}

/* More than a third of them, so at least one that is honest. */
static inline size_t lg_validators_third(const struct lg_validators *validators)
{
	return validators->count / 3 + 1;
}

/* `height` is 1 or more, and `view` 0 or more. */
static inline const struct lg_key *lg_validators_proposer(const struct lg_validators *validators,
							  int64_t height, int32_t view)
{
	return &validators->keys[((uint64_t)height - 1 + (uint64_t)view) % validators->count];
}
