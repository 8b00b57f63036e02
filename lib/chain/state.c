/* The committed state, the election that ends each round, and drafts of the next state. */
#include "chain/state.h"

#include "base/memory.h"

#define NUMBER_SIZE sizeof(int64_t)
/* Places in an account's value. */
#define BALANCE 0
#define NONCE NUMBER_SIZE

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
			    [LG_SIGNERS] = table_of(sizeof(struct lg_key), 0),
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

void lg_state_note_signers(struct lg_state *state, const struct lg_block *block)
{
	struct lg_table *signers = &state->tables[LG_SIGNERS];
	struct lg_overlay seen = lg_overlay_on(signers);

	lg_overlay_put(&seen, &block->header.proposer);
	for (size_t i = 0; i < block->certificate.count; i++)
		lg_overlay_put(&seen, &block->certificate.entries[i].signer);
	for (size_t i = 0; i < block->last_commit.count; i++)
		lg_overlay_put(&seen, &block->last_commit.entries[i].signer);

	struct lg_edits edits = lg_overlay_edits(&seen);

	lg_rows_edit(&signers->rows, &edits);
	lg_edits_free(&edits);
	lg_overlay_free(&seen);
}

/* Elections */

/*
 * The next candidate with a quorum for `action`, or NULL. The table is in order of candidate and
 * action, so the votes for one motion stand together.
 */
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

/* The list that follows if the round closes now, which the caller frees. NULL if no vote passes. */
static struct lg_validators *elect(const struct lg_state *state)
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

void lg_state_count_votes(struct lg_state *state)
{
	lg_validators_free(state->elected);
	state->elected = elect(state);
}

/* Drafts */

struct lg_draft lg_draft_on(const struct lg_state *state)
{
	struct lg_draft draft = { .state = state, .totals = state->totals };

	for (size_t i = 0; i < LG_TABLES; i++)
		draft.tables[i] = lg_overlay_on(&state->tables[i]);
	return draft;
}

void lg_draft_free(struct lg_draft *draft)
{
	for (size_t i = 0; i < LG_TABLES; i++)
		lg_overlay_free(&draft->tables[i]);
}

void lg_draft_reach(struct lg_draft *draft, int64_t time)
{
	int64_t round = lg_genesis_round(draft->state->genesis, time);

	if (round <= draft->totals.round)
		return;
	draft->totals.round = round;
	if (draft->state->elected != NULL)
		draft->totals.validators = draft->state->elected;
	lg_overlay_clear(&draft->tables[LG_VOTES]);
	lg_overlay_clear(&draft->tables[LG_VOTE_COUNTS]);
}

static void pay_out_fees(struct lg_draft *draft, const struct lg_certificate *last_commit)
{
	int64_t fees = draft->totals.fees, signers = last_commit->count;

	/* A signer whose share is 0 must not get an account. */
	for (int64_t i = 0; i < LG_MIN(signers, fees); i++) {
		struct lg_address signer = lg_account_address(&last_commit->entries[i].signer);

		lg_draft_credit(draft, &signer, fees / signers + (i < fees % signers));
	}
	draft->totals.fees = 0;
}

void lg_draft_open_block(struct lg_draft *draft, int64_t time,
			 const struct lg_certificate *last_commit)
{
	draft->totals.height++;
	draft->totals.previous = draft->totals.validators;
	lg_draft_reach(draft, time);
	pay_out_fees(draft, last_commit);
}

static int64_t number_at(const uint8_t *value, size_t place)
{
	return value != NULL ? (int64_t)lg_load_be(value + place, NUMBER_SIZE) : 0;
}

static void add_at(uint8_t *value, size_t place, int64_t amount)
{
	lg_store_be(value + place, NUMBER_SIZE, (uint64_t)(number_at(value, place) + amount));
}

struct lg_account lg_draft_account(const struct lg_draft *draft, const struct lg_address *address)
{
	const uint8_t *value = lg_overlay_get(&draft->tables[LG_ACCOUNTS], address);

	return (struct lg_account){ number_at(value, BALANCE), number_at(value, NONCE) };
}

void lg_draft_credit(struct lg_draft *draft, const struct lg_address *address, int64_t amount)
{
	add_at(lg_overlay_put(&draft->tables[LG_ACCOUNTS], address), BALANCE, amount);
}

void lg_draft_spend(struct lg_draft *draft, const struct lg_address *address, int64_t amount)
{
	uint8_t *value = lg_overlay_put(&draft->tables[LG_ACCOUNTS], address);

	add_at(value, BALANCE, -amount);
	add_at(value, NONCE, 1);
}

struct lg_address lg_draft_resolve(const struct lg_draft *draft, const struct lg_address *address)
{
	const void *target = address->type == LG_ADDRESS_LEGACY
				     ? lg_overlay_get(&draft->tables[LG_REDIRECTS], address)
				     : NULL;

	return target != NULL ? *(const struct lg_address *)target : *address;
}

int64_t lg_draft_minted(const struct lg_draft *draft, const struct lg_address *address)
{
	return number_at(lg_overlay_get(&draft->tables[LG_MINTED], address), 0);
}

void lg_draft_add_minted(struct lg_draft *draft, const struct lg_address *address, int64_t amount)
{
	add_at(lg_overlay_put(&draft->tables[LG_MINTED], address), 0, amount);
}

struct lg_delta lg_draft_delta(const struct lg_draft *draft)
{
	struct lg_delta delta = { .totals = draft->totals };

	for (size_t i = 0; i < LG_TABLES; i++)
		delta.tables[i] = lg_overlay_edits(&draft->tables[i]);
	return delta;
}

void lg_delta_free(struct lg_delta *delta)
{
	for (size_t i = 0; i < LG_TABLES; i++)
		lg_edits_free(&delta->tables[i]);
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
	if (delta->tables[LG_VOTES].rows.count > 0)
		lg_state_count_votes(state);
}
