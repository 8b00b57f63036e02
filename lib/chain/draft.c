#include "chain/state.h"

#define NUMBER_SIZE sizeof(int64_t)
/* Places in an account's value. */
#define BALANCE 0
#define NONCE NUMBER_SIZE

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

	/* Fewer units than signers reach only the first ones, and the others get no account. */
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
