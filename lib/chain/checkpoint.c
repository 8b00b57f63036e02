/*
 * A checkpoint is a tag, the chain id, the tip's hash, the small parts of the state and a hash of
 * all that. The tables under the root follow, with no checksum, since the root is computed again.
 */
#include "chain/checkpoint.h"

#define TAG "ledgerkit state 1"

static void put_rows(struct lg_buf *out, const struct lg_rows *rows)
{
	lg_put_u64(out, rows->count);
	lg_put(out, rows->bytes, rows->count * rows->size);
}

size_t lg_checkpoint_size(const struct lg_state *state)
{
	size_t size = strlen(TAG) + 3 * sizeof(struct lg_hash) + 4 * sizeof(uint64_t);

	for (size_t i = 1; i < state->term_count; i++)
		size += sizeof(int64_t) + sizeof(uint16_t) +
			state->terms[i].validators->count * sizeof(struct lg_key);
	for (size_t i = 0; i < LG_TABLES; i++)
		size += sizeof(uint64_t) + state->tables[i].rows.count * state->tables[i].rows.size;
	return size;
}

void lg_checkpoint_put(struct lg_buf *out, const struct lg_state *state,
		       const struct lg_hash *chain_id, const struct lg_hash *tip_hash)
{
	size_t start = out->len;

	lg_put_text(out, TAG);
	lg_put_span(out, LG_SPAN_OF(*chain_id));
	lg_put_span(out, LG_SPAN_OF(*tip_hash));
	lg_put_i64(out, state->totals.supply);
	lg_put_i64(out, state->totals.unclaimed);
	lg_put_i64(out, state->totals.fees);
	lg_put_u64(out, state->term_count - 1);
	for (size_t i = 1; i < state->term_count; i++) {
		const struct lg_validators *validators = state->terms[i].validators;

		lg_put_i64(out, state->terms[i].from_height);
		lg_put_u16(out, (uint16_t)validators->count);
		lg_put(out, validators->keys, validators->count * sizeof *validators->keys);
	}
	for (size_t i = LG_ROOTED_TABLES; i < LG_TABLES; i++)
		put_rows(out, &state->tables[i].rows);

	struct lg_hash checksum = lg_hash_of(lg_span_after(lg_buf_span(out), start));

	lg_put_span(out, LG_SPAN_OF(checksum));
	for (size_t i = 0; i < LG_ROOTED_TABLES; i++)
		put_rows(out, &state->tables[i].rows);
}

static bool read_expected(struct lg_reader *in, struct lg_span expected)
{
	return lg_span_equal(lg_read_span(in, expected.len), expected);
}

static bool read_rows(struct lg_reader *in, struct lg_rows *rows)
{
	uint64_t count = lg_read_u64(in);

	if (in->ran_out || count > in->rest.len / rows->size)
		return false;
	lg_rows_resize(rows, count);
	if (count > 0)
		lg_read_into(in, rows->bytes, count * rows->size);
	return true;
}

static bool read_terms(struct lg_reader *in, struct lg_state *state)
{
	for (uint64_t left = lg_read_u64(in); left > 0; left--) {
		int64_t from_height = lg_read_i64(in);
		size_t count = lg_read_u16(in);
		struct lg_span keys = lg_read_span(in, count * sizeof(struct lg_key));

		if (keys.len == 0 || count > LG_MAX_VALIDATORS)
			return false;
		lg_state_add_term(state, from_height,
				  lg_validators_new((const struct lg_key *)keys.p, count));
	}
	return true;
}

static bool read_unrooted(struct lg_reader *in, struct lg_state *state, struct lg_span whole)
{
	state->totals.supply = lg_read_i64(in);
	state->totals.unclaimed = lg_read_i64(in);
	state->totals.fees = lg_read_i64(in);
	if (!read_terms(in, state))
		return false;
	for (size_t i = LG_ROOTED_TABLES; i < LG_TABLES; i++)
		if (!read_rows(in, &state->tables[i].rows))
			return false;

	struct lg_hash checksum = lg_hash_of((struct lg_span){ whole.p, whole.len - in->rest.len });

	return read_expected(in, LG_SPAN_OF(checksum));
}

/* The padding of a legacy address is the one part of a row that no leaf covers. */
static bool padding_is_clean(const struct lg_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		const struct lg_address *address = lg_row(rows, i);
		size_t used = lg_address_span(address).len;

		if (!lg_span_is_zero(lg_span_after(LG_SPAN_OF(*address), used)))
			return false;
	}
	return true;
}

static bool read_rooted(struct lg_reader *in, struct lg_state *state)
{
	for (size_t i = 0; i < LG_ROOTED_TABLES; i++)
		if (!read_rows(in, &state->tables[i].rows))
			return false;
	return in->rest.len == 0 && padding_is_clean(&state->tables[LG_ACCOUNTS].rows) &&
	       padding_is_clean(&state->tables[LG_REDIRECTS].rows);
}

bool lg_checkpoint_read(struct lg_span checkpoint, struct lg_state *state,
			const struct lg_hash *chain_id, const struct lg_block *tip,
			struct lg_error *error)
{
	struct lg_reader in = { .rest = checkpoint };

	if (!read_expected(&in, lg_span_text(TAG)))
		return lg_fail(error, LG_ECORRUPT, "the checkpoint is of another release");
	if (!read_expected(&in, LG_SPAN_OF(*chain_id)) ||
	    !read_expected(&in, LG_SPAN_OF(tip->hash)))
		return lg_fail(error, LG_ECORRUPT, "the checkpoint is of another chain or block");
	if (!read_unrooted(&in, state, checkpoint) || !read_rooted(&in, state))
		return lg_fail(error, LG_ECORRUPT, "the checkpoint is damaged");
	state->totals.height = tip->header.height;
	state->totals.round = lg_genesis_round(state->genesis, tip->header.time);
	state->totals.previous = lg_state_validators_at(state, tip->header.height);
	state->totals.validators = lg_state_validators_at(state, tip->header.height + 1);
	return true;
}
