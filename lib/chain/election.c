#include "chain/election.h"

/* Votes are in order of candidate and action, so those of one motion stand together. */
static const struct lg_key *next_passed(const struct lg_state *state, enum lg_vote_action action,
					size_t *cursor)
{
	const struct lg_rows *votes = &state->tables[LG_VOTES].rows;
	size_t quorum = lg_validators_quorum(state->totals.validators);

	while (*cursor < votes->count) {
		const struct lg_cast_vote *motion = lg_row(votes, *cursor);
		size_t first = *cursor;

		while (*cursor < votes->count && memcmp(lg_row(votes, *cursor), motion,
							offsetof(struct lg_cast_vote, voter)) == 0)
			++*cursor;
		if (motion->action == action && *cursor - first >= quorum)
			return &motion->candidate;
	}
	return NULL;
}

struct lg_validators *lg_elect(const struct lg_state *state)
{
	const struct lg_validators *present = state->totals.validators;
	struct lg_key keys[LG_MAX_VALIDATORS];
	bool removed[LG_MAX_VALIDATORS] = { false };
	const struct lg_key *candidate;
	size_t count = 0, cursor = 0;

	while ((candidate = next_passed(state, LG_VOTE_REMOVE, &cursor)) != NULL)
		removed[lg_validators_index(present, candidate)] = true;
	for (size_t i = 0; i < present->count; i++)
		if (!removed[i])
			keys[count++] = present->keys[i];

	size_t staying = count;

	cursor = 0;
	while (count < LG_MAX_VALIDATORS &&
	       (candidate = next_passed(state, LG_VOTE_ADD, &cursor)) != NULL)
		keys[count++] = *candidate;
	return staying == present->count && count == staying ? NULL
							     : lg_validators_new(keys, count);
}
