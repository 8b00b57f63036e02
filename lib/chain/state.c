#include "chain/state.h"

#include "base/memory.h"
#include "chain/election.h"

static struct lg_table table_of(size_t key_size, size_t value_size)
{
	return (struct lg_table){ .key_size = key_size, .rows.size = key_size + value_size };
}

void lg_state_init(struct lg_state *state, const struct lg_genesis *genesis,
		   const struct lg_snapshot *snapshot)
{
	struct lg_validators *founders =
		lg_validators_new(genesis->validators, genesis->validator_count);
	size_t address = sizeof(struct lg_address);

	*state = (struct lg_state){
		.genesis = genesis,
		.snapshot = snapshot,
		.totals = { .supply = genesis->snapshot_total,
			    .unclaimed = genesis->snapshot_total,
			    .validators = founders,
			    .previous = founders },
		.tables = { [LG_ACCOUNTS] = table_of(address, 2 * sizeof(int64_t)),
			    [LG_REDIRECTS] = table_of(address, address),
			    [LG_REFERENCES] = table_of(sizeof(struct lg_reference), 0),
			    [LG_VOTES] = table_of(sizeof(struct lg_cast_vote), 0),
			    [LG_MINTED] = table_of(address, sizeof(int64_t)),
			    [LG_VOTE_COUNTS] = table_of(sizeof(struct lg_key), 1) },
	};
	lg_state_add_term(state, 1, founders);
}

void lg_state_free(struct lg_state *state)
{
	for (size_t i = 0; i < LG_TABLES; i++)
		lg_rows_free(&state->tables[i].rows);
	for (size_t i = 0; i < state->term_count; i++)
		lg_validators_free(state->terms[i].validators);
	free(state->terms);
	lg_validators_free(state->elected);
}

void lg_state_add_term(struct lg_state *state, int64_t from_height,
		       struct lg_validators *validators)
{
	LG_GROW(state->terms, state->term_capacity, state->term_count + 1);
	state->terms[state->term_count++] = (struct lg_term){ from_height, validators };
}

const struct lg_validators *lg_state_validators_at(const struct lg_state *state, int64_t height)
{
	const struct lg_term *term = &state->terms[state->term_count - 1];

	while (term->from_height > height)
		term--;
	return term->validators;
}

bool lg_state_owes_block(const struct lg_state *state, int64_t time)
{
	return state->totals.fees > 0 ||
	       (state->tables[LG_VOTES].rows.count > 0 &&
		lg_genesis_round(state->genesis, time) > state->totals.round);
}

void lg_state_adopt(struct lg_state *state, const struct lg_delta *delta)
{
	if (delta->totals.validators != state->totals.validators) {
		lg_state_add_term(state, delta->totals.height + 1, state->elected);
		state->elected = NULL;
	}
	state->totals = delta->totals;
	for (size_t i = 0; i < LG_TABLES; i++)
		lg_rows_edit(&state->tables[i].rows, &delta->tables[i]);
	if (delta->tables[LG_VOTES].rows.count > 0) {
		lg_validators_free(state->elected);
		state->elected = lg_elect(state);
	}
}
