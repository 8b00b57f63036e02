#include "driver/sign_keeper.h"

#include "store/ledger.h"
#include "store/sign_file.h"

static bool is_of_another_key(const struct lg_sign_state *state, const struct lg_key *key)
{
	if (state->message_count == 0)
		return false;

	const struct lg_message *first = &state->messages[0];

	return !lg_key_equal(
		first->kind == LG_BALLOT ? &first->ballot.validator : &first->proposal.sender, key);
}

static enum lg_sign_state_found judge(struct lg_sign_keeper *keeper, const struct lg_chain *chain,
				      const struct lg_key *key, struct lg_error *error)
{
	const struct lg_tip *tip = lg_chain_tip(chain);
	struct lg_sign_state *state = &keeper->found;

	if (!lg_sign_state_decode(lg_buf_span(&keeper->bytes), state, error))
		return LG_SIGN_STATE_DAMAGED;
	/* What another key did at a past height says nothing of what ours has signed since. */
	if (state->height <= tip->height)
		return is_of_another_key(state, key) ? LG_SIGN_STATE_NONE : LG_SIGN_STATE_INTACT;
	if (state->height > tip->height + 1) {
		lg_error_set(error, LG_ECORRUPT,
			     "it is for height %" PRId64 " but the block log ends at %" PRId64
			     "; keep the file, and let the node fetch the missing blocks",
			     state->height, tip->height);
		return LG_SIGN_STATE_AHEAD;
	}
	return lg_sign_state_check(state, key, tip->validators, lg_chain_verifier(chain), error)
		       ? LG_SIGN_STATE_INTACT
		       : LG_SIGN_STATE_DAMAGED;
}

enum lg_sign_state_found lg_sign_keeper_open(struct lg_sign_keeper *keeper,
					     const struct lg_ledger *ledger,
					     const struct lg_key *key, struct lg_error *error)
{
	const struct lg_chain *chain = lg_ledger_chain(ledger);
	uint64_t most = lg_sign_state_max_size(lg_chain_tip(chain)->validators->count);

	keeper->file = lg_sign_file_open(lg_ledger_directory(ledger), error);
	if (keeper->file == NULL)
		return error->code == LG_ELOCKED ? LG_SIGN_STATE_LOCKED : LG_SIGN_STATE_UNREADABLE;
	if (!lg_sign_file_load(keeper->file, most, &keeper->bytes, error)) {
		if (error->code == LG_EMISSING)
			return LG_SIGN_STATE_NONE;
		return error->code == LG_ECORRUPT ? LG_SIGN_STATE_DAMAGED
						  : LG_SIGN_STATE_UNREADABLE;
	}

	enum lg_sign_state_found found = judge(keeper, chain, key, error);

	keeper->is_written = found == LG_SIGN_STATE_INTACT;
	if (found > LG_SIGN_STATE_INTACT)
		lg_error_locate(error, "%s", lg_sign_file_path(keeper->file));
	return found;
}

void lg_sign_keeper_close(struct lg_sign_keeper *keeper)
{
	lg_sign_state_free(&keeper->found);
	lg_buf_free(&keeper->bytes);
	lg_sign_file_close(keeper->file);
}

bool lg_sign_keeper_save(struct lg_sign_keeper *keeper, struct lg_engine *engine,
			 struct lg_error *error)
{
	struct lg_buf bytes = { 0 };

	if (keeper->file == NULL || (keeper->is_written && !lg_engine_is_unsaved(engine)))
		return true;
	lg_engine_save(engine, &bytes);
	keeper->is_written = lg_sign_file_save(keeper->file, lg_buf_span(&bytes), error);
	lg_buf_free(&bytes);
	return keeper->is_written;
}
