/*
 * The signing rule. sign.state is in upstream's layout and holds only the last height that we
 * signed. What else must outlast a restart lies beside it in sign.history.
 */
#include "consensus/sign_guard.h"

#include "base/memory.h"
#include "base/text.h"
#include "wire/signing.h"

#define HISTORY_SIZE (sizeof(struct lg_key) + 2 * sizeof(int64_t) + sizeof(struct lg_hash))

/* A dated block or heartbeat may lie this far ahead of our clock and still count as recent. */
#define MAX_SKEW_MS LG_BLOCK_MAX_AHEAD_MS

enum act { PREVOTED = LG_PREVOTE, PRECOMMITTED = LG_PRECOMMIT, PROPOSED };

/* What one signature of our key says. */
struct signature {
	int64_t height;
	int32_t view;
	enum act act;
	struct lg_hash block_hash;
};

struct history {
	/* The sign state knows nothing of the heights below this one. 0 before the first state. */
	int64_t since;
	/* A sign state of this height or a lower one is known to be incomplete. */
	int64_t doubted;
};

struct lg_sign_guard {
	struct lg_sign_guard_setup setup;
	const struct lg_directory *directory;
	const struct lg_chain *chain;
	const struct lg_tip *tip;
	struct lg_file *lock; /* NULL while closed */

	struct history history;
	bool history_is_unsaved;
	bool history_is_of_another_key;

	struct lg_buf found_bytes;
	struct lg_sign_state found;
	/* The sign state as it is now: its height, or 0 without one, and its signatures. */
	int64_t height;
	struct signature *signatures;
	size_t signature_count;
	bool signed_in_this_run; /* those signatures */
	bool idle_state_is_due;
	/* Up to this height the files may be as release 0.1.0 left them; see is_excused. */
	int64_t inherited_height;

	bool in_doubt;
	int64_t sit_out_until;	/* another run may have signed up to this height */
	int64_t foreign_height; /* of the latest signature that is not accounted for */
	bool used_elsewhere;

	struct lg_now started;
	/* The first height that was proposed and decided during this run, or 0. */
	int64_t first_new_height;
	int64_t last_heartbeat_time; /* of our own */
};

static const struct lg_key *our_key(const struct lg_sign_guard *guard)
{
	return guard->setup.signer != NULL ? &guard->setup.signer->key : guard->setup.remote_key;
}

static struct signature signature_of(const struct lg_message *message)
{
	const struct lg_ballot *ballot = &message->ballot;
	const struct lg_proposal *proposal = &message->proposal;

	if (message->kind == LG_BALLOT)
		return (struct signature){ ballot->height, ballot->view, (enum act)ballot->type,
					   ballot->block_hash };
	return (struct signature){ proposal->height, proposal->view, PROPOSED,
				   proposal->block.hash };
}

static void set_state(struct lg_sign_guard *guard, int64_t height,
		      const struct lg_message *messages, size_t count)
{
	guard->height = height;
	guard->signatures = lg_realloc(guard->signatures, count, sizeof *guard->signatures);
	guard->signature_count = count;
	for (size_t i = 0; i < count; i++)
		guard->signatures[i] = signature_of(&messages[i]);
	guard->idle_state_is_due = false;
}

static void set_history(struct lg_sign_guard *guard, struct history history)
{
	guard->history_is_unsaved |=
		history.since != guard->history.since || history.doubted != guard->history.doubted;
	guard->history = history;
}

/* Which signatures the sign state accounts for */

/* What the sign state holds for the signature's slot, or NULL. */
static const struct signature *own_in_slot(const struct lg_sign_guard *guard,
					   const struct signature *seen)
{
	for (size_t i = 0; i < guard->signature_count; i++) {
		const struct signature *own = &guard->signatures[i];

		if (own->height == seen->height && own->view == seen->view && own->act == seen->act)
			return own;
	}
	return NULL;
}

/*
 * Release 0.1.0 saved nothing of the event that decided a height. So its sign state may lack the
 * last precommit, and that of a sole validator lacks everything. The log is then the only record.
 */
static bool is_excused(const struct lg_sign_guard *guard, int64_t height)
{
	if (height > guard->inherited_height)
		return false;
	return (height == guard->height && guard->signature_count > 0) ||
	       lg_chain_validators_at(guard->chain, height)->count == 1;
}

static bool is_accounted_for(const struct lg_sign_guard *guard, const struct signature *seen)
{
	const struct signature *own = own_in_slot(guard, seen);

	if (own != NULL && lg_hash_equal(&own->block_hash, &seen->block_hash))
		return true;
	/* Once a new height is behind us, it no longer matters who signed before it. */
	if (seen->height < guard->height)
		return seen->height >= guard->history.since || guard->first_new_height > 0;
	return is_excused(guard, seen->height);
}

/* Doubt, and a second user of the key */

/* `doubted` is for the history. What the log shows needs no place there, as it is seen again. */
static void begin_doubt(struct lg_sign_guard *guard, int64_t sit_out_until, int64_t doubted)
{
	if (!guard->in_doubt || doubted > guard->tip->height) {
		/* The file may be another key's, and must not pass for ours after a restart. */
		int64_t state_height = LG_MAX(guard->height, guard->found.height);

		doubted = LG_MAX(LG_MAX(doubted, state_height), guard->history.doubted);
		set_history(guard, (struct history){ 1, doubted });
	}
	guard->in_doubt = true;
	guard->sit_out_until = LG_MAX(guard->sit_out_until, sit_out_until);
}

/* An idle sign state of the next height then accounts for all that went before. */
static void write_off_the_past(struct lg_sign_guard *guard)
{
	if (guard->height <= guard->tip->height) {
		set_state(guard, guard->tip->height + 1, NULL, 0);
		guard->idle_state_is_due = true;
	}
	set_history(guard, (struct history){ .since = 1 });
	guard->in_doubt = false;
	guard->sit_out_until = 0;
}

static void stop_for_good(struct lg_sign_guard *guard, const char *what, int64_t height)
{
	if (guard->used_elsewhere)
		return;
	/* The other node may sign in the height in progress, whatever sign state we are given. */
	begin_doubt(guard, 0, guard->tip->height + 1);
	guard->used_elsewhere = true;
	lg_log(guard->setup.log, LG_ERROR,
	       "key %s is in use elsewhere: another node has signed %s of height %" PRId64
	       " with it; this node signs no more; stop the other, then restart this one",
	       LG_HEX(*our_key(guard)), what, height);
}

static void see(struct lg_sign_guard *guard, const struct signature *seen, bool is_in_log)
{
	if (is_accounted_for(guard, seen))
		return;

	/* Whoever precommitted a block may have seen it decided, and gone on to the next height. */
	bool may_have_gone_on = seen->act == PRECOMMITTED && !lg_hash_is_zero(&seen->block_hash) &&
				seen->height < INT64_MAX;
	int64_t until = seen->height + may_have_gone_on;
	/* No earlier run can have reached a height that follows one of this run's. */
	bool is_new = guard->first_new_height > 0 && seen->height > guard->first_new_height;
	bool contradicts_us = guard->signed_in_this_run && seen->height > guard->tip->height &&
			      own_in_slot(guard, seen) != NULL;

	guard->foreign_height = LG_MAX(guard->foreign_height, seen->height);
	begin_doubt(guard, until, is_in_log ? 0 : until);
	if (is_new || contradicts_us)
		stop_for_good(guard, "a message", seen->height);
}

static bool is_signer_of(const struct lg_certificate *certificate, const struct lg_key *key)
{
	for (size_t i = 0; i < certificate->count; i++)
		if (lg_key_equal(&certificate->entries[i].signer, key))
			return true;
	return false;
}

/* What our key signed if it is in the block's certificate. */
static struct signature precommit_of(const struct lg_block *block)
{
	return (struct signature){ block->header.height, block->certificate.view, PRECOMMITTED,
				   block->hash };
}

/* A block shows the signatures of its proposer, its certificate and its last commit. */
static void see_signers(struct lg_sign_guard *guard, const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	struct signature proposal = { header->height, header->view, PROPOSED, block->hash };
	struct signature precommit = precommit_of(block);
	struct signature last_precommit = { header->height - 1, block->last_commit.view,
					    PRECOMMITTED, header->parent };

	if (lg_key_equal(&header->proposer, our_key(guard)))
		see(guard, &proposal, true);
	if (is_signer_of(&block->certificate, our_key(guard)))
		see(guard, &precommit, true);
	if (is_signer_of(&block->last_commit, our_key(guard)))
		see(guard, &last_precommit, true);
}

static bool has_helped_to_decide(const struct lg_sign_guard *guard, const struct lg_block *block)
{
	struct signature precommit = precommit_of(block);

	return guard->signed_in_this_run && own_in_slot(guard, &precommit) != NULL;
}

/* Whether a wall time lies within this run. The clock may have been set forward since the start. */
static bool is_since_start(const struct lg_sign_guard *guard, int64_t time, struct lg_now now)
{
	int64_t start = now.wall_ms - (int64_t)(now.ms - guard->started.ms);

	return time > LG_MAX(start, guard->started.wall_ms) && time <= now.wall_ms + MAX_SKEW_MS;
}

void lg_sign_guard_see_block(struct lg_sign_guard *guard, const struct lg_block *block,
			     bool was_live, struct lg_now now)
{
	int64_t height = block->header.height;
	bool was_vouched_for = guard->setup.sign_now;

	see_signers(guard, block);
	/* However it came, a block that we helped to decide is the one that was vouched for. */
	if (has_helped_to_decide(guard, block))
		guard->setup.sign_now = false;
	if (!was_live || guard->used_elsewhere)
		return;
	if (is_since_start(guard, block->header.time, now)) {
		if (guard->first_new_height == 0)
			guard->first_new_height = height;
		/* The other signer may be alive. If it is, the next height will prove it. */
		if (guard->foreign_height == height)
			guard->sit_out_until = LG_MAX(guard->sit_out_until, height + 1);
	}
	if (guard->lock == NULL)
		return;
	if (guard->in_doubt && (was_vouched_for || height >= guard->sit_out_until))
		write_off_the_past(guard);
	guard->setup.sign_now = false;
}

void lg_sign_guard_see_message(struct lg_sign_guard *guard, const struct lg_message *message)
{
	struct signature seen = signature_of(message);

	if (lg_message_is_signed_by(message, our_key(guard), lg_chain_verifier(guard->chain)))
		see(guard, &seen, false);
}

void lg_sign_guard_see_heartbeat(struct lg_sign_guard *guard, const struct lg_heartbeat *heartbeat,
				 struct lg_now now)
{
	if (!lg_key_equal(&heartbeat->validator, our_key(guard)))
		return;

	const struct lg_verifier *verifier = lg_chain_verifier(guard->chain);
	struct lg_signed item = lg_heartbeat_signed(heartbeat, &verifier->chain_id);

	if (!lg_sigcache_verify(verifier->cache, &item))
		return;
	if (heartbeat->time > guard->last_heartbeat_time &&
	    is_since_start(guard, heartbeat->time, now))
		stop_for_good(guard, "a heartbeat", heartbeat->height);
	else if (guard->height == 0)
		begin_doubt(guard, 0, 0);
}

void lg_sign_guard_note_heartbeat(struct lg_sign_guard *guard, const struct lg_heartbeat *heartbeat)
{
	guard->last_heartbeat_time = LG_MAX(guard->last_heartbeat_time, heartbeat->time);
}

/* The files */

static void put_history(struct lg_buf *buf, const struct lg_key *key, struct history history)
{
	lg_put_span(buf, LG_SPAN_OF(*key));
	lg_put_i64(buf, history.since);
	lg_put_i64(buf, history.doubted);

	struct lg_hash checksum = lg_hash_of(lg_buf_span(buf));

	lg_put_span(buf, LG_SPAN_OF(checksum));
}

static bool decode_history(struct lg_span bytes, struct lg_key *key, struct history *history)
{
	struct lg_reader reader = { .rest = bytes };
	struct lg_buf again = { 0 };

	if (bytes.len != HISTORY_SIZE)
		return false;
	memcpy(key, lg_read_span(&reader, sizeof *key).p, sizeof *key);
	history->since = lg_read_i64(&reader);
	history->doubted = lg_read_i64(&reader);
	put_history(&again, key, *history);

	bool is_whole = lg_span_equal(lg_buf_span(&again), bytes);

	lg_buf_free(&again);
	return is_whole;
}

static bool save_history(struct lg_sign_guard *guard, struct lg_error *error)
{
	struct lg_buf bytes = { 0 };

	if (!guard->history_is_unsaved)
		return true;
	put_history(&bytes, our_key(guard), guard->history);
	guard->history_is_unsaved = !lg_directory_save(guard->directory, LG_SIGN_HISTORY_FILE,
						       lg_buf_span(&bytes), error);
	lg_buf_free(&bytes);
	return !guard->history_is_unsaved;
}

/* False if there is none. One that cannot be read may have held a doubt, and is taken for one. */
static bool load_history(struct lg_sign_guard *guard)
{
	struct lg_buf bytes = { 0 };
	struct history history;
	struct lg_error error = { 0 };
	struct lg_key key;
	bool is_missing = !lg_directory_load(guard->directory, LG_SIGN_HISTORY_FILE, HISTORY_SIZE,
					     &bytes, &error) &&
			  error.code == LG_EMISSING;

	guard->history = (struct history){ 0 };
	if (decode_history(lg_buf_span(&bytes), &key, &history)) {
		guard->history_is_of_another_key = !lg_key_equal(&key, our_key(guard));
		if (!guard->history_is_of_another_key)
			guard->history = history;
	} else if (!is_missing) {
		lg_log(guard->setup.log, LG_WARN,
		       "%s/" LG_SIGN_HISTORY_FILE
		       " is damaged or unreadable, so the key is in doubt",
		       guard->directory->path);
		set_history(guard, (struct history){ 1, guard->tip->height + 1 });
	}
	lg_buf_free(&bytes);
	return !is_missing;
}

static bool is_of_another_key(const struct lg_sign_guard *guard, const struct lg_sign_state *state)
{
	if (state->message_count == 0)
		return guard->history_is_of_another_key;
	return !lg_key_equal(lg_message_signer(&state->messages[0]), our_key(guard));
}

static bool check_found(struct lg_sign_guard *guard, struct lg_error *error)
{
	const struct lg_sign_state *state = &guard->found;
	int64_t tip = guard->tip->height;

	/* What another key did says nothing of what ours has signed. */
	if (!is_of_another_key(guard, state))
		set_state(guard, state->height, state->messages, state->message_count);
	if (state->height > tip + 1)
		return lg_fail(error, LG_ECORRUPT,
			       "it is for height %" PRId64 " but the block log ends at %" PRId64
			       "; keep the file, and let the node fetch the missing blocks",
			       state->height, tip);
	return state->height <= tip ||
	       lg_sign_state_check(state, our_key(guard), guard->tip->validators,
				   lg_chain_verifier(guard->chain), error);
}

static bool load_state(struct lg_sign_guard *guard, struct lg_error *error)
{
	const struct lg_directory *directory = guard->directory;
	uint64_t max_size = lg_sign_state_max_size(guard->tip->validators->count);

	lg_sign_state_free(&guard->found);
	guard->found.height = 0;
	guard->found_bytes.len = 0;
	set_state(guard, 0, NULL, 0);
	if (!lg_directory_load(directory, LG_SIGN_FILE, max_size, &guard->found_bytes, error))
		return error->code == LG_EMISSING;
	if (!lg_sign_state_decode(lg_buf_span(&guard->found_bytes), &guard->found, error) ||
	    !check_found(guard, error))
		return lg_fail_in(error, "%s/" LG_SIGN_FILE, directory->path);
	return true;
}

static bool was_validator(const struct lg_sign_guard *guard, int64_t height)
{
	const struct lg_validators *validators = lg_chain_validators_at(guard->chain, height);

	return validators != NULL && lg_validators_has(validators, our_key(guard));
}

/* Goes through the blocks since the sign state, newest first. Usually there is one, or none. */
static bool review_log(struct lg_sign_guard *guard, struct lg_error *error)
{
	struct lg_buf storage = { 0 };
	struct lg_block block;
	bool loaded = true;
	/* The first block after the key's time may still show it, in its last commit. */
	int64_t last = lg_chain_unseated_from(guard->chain, our_key(guard));

	for (int64_t height = LG_MIN(guard->tip->height, last);
	     loaded && height >= guard->height && !guard->in_doubt; height--) {
		if (is_excused(guard, height) ||
		    (!was_validator(guard, height) && !was_validator(guard, height - 1)))
			continue;
		loaded = lg_ledger_load(guard->setup.ledger, height, &storage, &block, error);
		if (loaded)
			see_signers(guard, &block);
	}
	lg_buf_free(&storage);
	return loaded;
}

/* Judges by the files alone, so that a right sign state which is put in place ends a doubt. */
static bool review_files(struct lg_sign_guard *guard, struct lg_error *error)
{
	guard->in_doubt = guard->history.since > 0 && guard->history.doubted >= guard->height;
	guard->sit_out_until = LG_MAX(guard->sit_out_until, guard->history.doubted);
	if (guard->height > 0)
		return review_log(guard, error);
	if (lg_chain_has_signed(guard->chain, our_key(guard)))
		begin_doubt(guard, 0, 0);
	return true;
}

struct lg_sign_guard *lg_sign_guard_new(const struct lg_sign_guard_setup *setup, struct lg_now now)
{
	struct lg_sign_guard *guard = LG_NEW(struct lg_sign_guard);
	struct lg_error error;

	guard->setup = *setup;
	guard->directory = lg_ledger_directory(setup->ledger);
	guard->chain = lg_ledger_chain(setup->ledger);
	guard->tip = lg_chain_tip(guard->chain);
	guard->started = now;

	bool has_history = load_history(guard);

	/* A fault in the files is met again, and reported, when the guard is opened. */
	(void)load_state(guard, &error);
	/* A new directory gets its history before its state, or it could pass for an old one. */
	if (!has_history && guard->height == 0)
		guard->history_is_unsaved = true;
	else if (!has_history && !lg_block_log_was_cut(lg_ledger_blocks(setup->ledger)))
		guard->inherited_height = guard->tip->height;
	(void)review_files(guard, &error);
	return guard;
}

void lg_sign_guard_free(struct lg_sign_guard *guard)
{
	if (guard == NULL)
		return;
	lg_sign_guard_close(guard);
	lg_sign_state_free(&guard->found);
	lg_buf_free(&guard->found_bytes);
	free(guard->signatures);
	free(guard);
}

/* Its messages will be sent again, and whoever saved it may have died before it was durable. */
static bool save_found_again(const struct lg_sign_guard *guard, struct lg_error *error)
{
	return lg_sign_guard_found(guard) == NULL ||
	       lg_directory_save(guard->directory, LG_SIGN_FILE, lg_buf_span(&guard->found_bytes),
				 error);
}

bool lg_sign_guard_open(struct lg_sign_guard *guard, struct lg_error *error)
{
	const struct lg_directory *directory = guard->directory;

	/* A save may have failed since. Only a doubt is kept without having reached the disk. */
	if (!guard->in_doubt)
		load_history(guard);
	guard->lock = lg_directory_take_lock(directory, LG_SIGN_LOCK_FILE, error);
	if (guard->lock == NULL || !save_history(guard, error) || !load_state(guard, error) ||
	    !save_found_again(guard, error) || !review_files(guard, error)) {
		lg_sign_guard_close(guard);
		return false;
	}
	if (guard->used_elsewhere || (guard->in_doubt && !guard->setup.sign_now))
		return true;

	bool is_first_state = !guard->in_doubt && guard->height == 0;

	if (guard->in_doubt || guard->history.since == 0)
		write_off_the_past(guard);
	if (is_first_state)
		set_history(guard, (struct history){ .since = guard->height });
	return true;
}

void lg_sign_guard_close(struct lg_sign_guard *guard)
{
	if (guard == NULL || guard->lock == NULL)
		return;
	guard->directory->disk->close(guard->lock);
	guard->lock = NULL;
}

static bool save_state(struct lg_sign_guard *guard, struct lg_engine *engine, struct lg_buf *bytes,
		       struct lg_error *error)
{
	if (lg_engine_is_unsaved(engine)) {
		size_t count;
		struct lg_message *messages = lg_engine_own_messages(engine, &count);

		set_state(guard, guard->tip->height + 1, messages, count);
		guard->signed_in_this_run = true;
		free(messages);
		lg_engine_save(engine, bytes);
	} else if (guard->idle_state_is_due) {
		struct lg_sign_state idle = { .validator_count = guard->tip->validators->count,
					      .height = guard->height,
					      .locked.view = LG_NO_VIEW,
					      .valid.view = LG_NO_VIEW };

		guard->idle_state_is_due = false;
		lg_put_sign_state(bytes, &idle);
	}
	return bytes->len == 0 ||
	       lg_directory_save(guard->directory, LG_SIGN_FILE, lg_buf_span(bytes), error);
}

/* The state goes first, since a history without a state reads as a state that was lost. */
bool lg_sign_guard_save(struct lg_sign_guard *guard, struct lg_engine *engine,
			struct lg_error *error)
{
	struct lg_buf bytes = { 0 };
	bool saved = save_state(guard, engine, &bytes, error);

	lg_buf_free(&bytes);
	return saved && save_history(guard, error);
}

/* Questions */

enum lg_key_status lg_sign_guard_status(const struct lg_sign_guard *guard)
{
	if (guard->used_elsewhere)
		return LG_KEY_USED_ELSEWHERE;
	if (guard->lock == NULL)
		return LG_KEY_CLOSED;
	return guard->in_doubt && !guard->setup.sign_now ? LG_KEY_IN_DOUBT : LG_KEY_USABLE;
}

void lg_sign_guard_lend_key(const struct lg_sign_guard *guard, struct lg_engine_setup *setup)
{
	if (lg_sign_guard_status(guard) != LG_KEY_USABLE)
		return;
	setup->signer = guard->setup.signer;
	setup->remote_key = guard->setup.remote_key;
}

const struct lg_sign_state *lg_sign_guard_found(const struct lg_sign_guard *guard)
{
	return guard->found.height == guard->tip->height + 1 ? &guard->found : NULL;
}
