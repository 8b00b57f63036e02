/* Runs one engine after another, and orders each event's writes: sign state, block, then sends. */
#include "consensus/replica.h"

#include "base/memory.h"
#include "mempool/pool.h"
#include "wire/signing.h"

/*
 * The certificate of the tip that we put into the next block. Its signers share the fees, so
 * precommits that came too late for the tip's own certificate are added to it.
 */
struct last_commit {
	const struct lg_validators *validators; /* of the tip's height; NULL before a commit */
	int64_t height;
	struct lg_hash hash;
	struct lg_certificate certificate;
	struct lg_endorsement *entries;
	size_t capacity;
};

struct lg_replica {
	struct lg_engine_host host;
	struct lg_replica_setup setup;
	struct lg_chain *chain;
	struct lg_engine *engine; /* always of the height after the tip */
	struct lg_engine
		*finished; /* the one before it, which the last event's effects point into */
	struct lg_outbox outbox;
	struct last_commit last_commit;

	bool height_is_live; /* we have seen validators at work on it */
	bool catching_up;
	bool must_look_for_work;
	uint64_t held_until_ms;
	uint64_t now_ms; /* of the event in hand */
};

/* The last commit */

/* Where the key is, or would go. */
static size_t place_of(const struct last_commit *last, const struct lg_key *key)
{
	size_t place = 0;

	while (place < last->certificate.count &&
	       lg_key_compare(&last->entries[place].signer, key) < 0)
		place++;
	return place;
}

static bool lacks(const struct last_commit *last, const struct lg_ballot *ballot)
{
	if (ballot->type != LG_PRECOMMIT || ballot->height != last->height ||
	    ballot->view != last->certificate.view ||
	    !lg_hash_equal(&ballot->block_hash, &last->hash))
		return false;

	size_t place = place_of(last, &ballot->validator);

	return place == last->certificate.count ||
	       !lg_key_equal(&last->entries[place].signer, &ballot->validator);
}

static void add(struct last_commit *last, const struct lg_ballot *ballot)
{
	size_t place = place_of(last, &ballot->validator);
	struct lg_endorsement *entry = &last->entries[place];

	memmove(entry + 1, entry, (last->certificate.count - place) * sizeof *entry);
	*entry = (struct lg_endorsement){ ballot->validator, ballot->signature };
	last->certificate.count++;
}

/* Starts from the tip's certificate, and adds what the engine of its height has kept. */
static void begin_last_commit(struct last_commit *last, const struct lg_block *tip,
			      const struct lg_validators *validators,
			      const struct lg_engine *engine)
{
	last->validators = validators;
	last->height = tip->header.height;
	last->hash = tip->hash;
	LG_GROW(last->entries, last->capacity, validators->count);
	memcpy(last->entries, tip->certificate.entries,
	       tip->certificate.count * sizeof *last->entries);
	last->certificate = tip->certificate;
	last->certificate.entries = last->entries;
	for (size_t i = 0; i < validators->count; i++) {
		const struct lg_ballot *kept =
			lg_engine_ballot(engine, LG_PRECOMMIT, tip->certificate.view, i);

		if (kept != NULL && lacks(last, kept))
			add(last, kept);
	}
}

/* False if the ballot is forged. */
static bool offer_late_precommit(struct last_commit *last, const struct lg_ballot *ballot,
				 const struct lg_verifier *verifier)
{
	if (!lacks(last, ballot) || !lg_validators_has(last->validators, &ballot->validator))
		return true;

	struct lg_signed item = lg_ballot_signed(ballot, &verifier->chain_id);

	if (!lg_sigcache_verify(verifier->cache, &item))
		return false;
	add(last, ballot);
	return true;
}

/* What the engine asks */

static struct lg_replica *replica_of(struct lg_engine_host *host)
{
	return LG_CONTAINER_OF(host, struct lg_replica, host);
}

/* A question that is put off is asked again when the hold ends. */
static bool puts_off_work(struct lg_replica *replica)
{
	bool is_held = replica->now_ms < replica->held_until_ms;

	replica->must_look_for_work |= is_held;
	return is_held;
}

static bool has_work(struct lg_engine_host *host, int64_t clock)
{
	struct lg_replica *replica = replica_of(host);

	return !puts_off_work(replica) && lg_pool_has_work(replica->setup.pool, clock);
}

static bool build(struct lg_engine_host *host, int32_t view, int64_t clock, struct lg_buf *block)
{
	struct lg_replica *replica = replica_of(host);
	/* Before our first commit it is empty, and the tip's own certificate stands in for it. */
	const struct lg_certificate *last_commit = &replica->last_commit.certificate;

	return !puts_off_work(replica) &&
	       lg_pool_propose(replica->setup.pool, view, clock, last_commit, block);
}

static enum lg_rule check_proposed(struct lg_engine_host *host, const struct lg_block *block,
				   int64_t clock)
{
	return lg_chain_check_proposed(replica_of(host)->chain, block, clock);
}

static enum lg_rule check_certified(struct lg_engine_host *host, const struct lg_block *block)
{
	return lg_chain_check_certified(replica_of(host)->chain, block);
}

/* Heights */

static int64_t next_height(const struct lg_replica *replica)
{
	return lg_chain_tip(replica->chain)->height + 1;
}

static void renew_engine(struct lg_replica *replica)
{
	struct lg_sign_guard *guard = replica->setup.guard;
	struct lg_engine_setup setup = {
		.host = &replica->host,
		.outbox = &replica->outbox,
		.verifier = lg_chain_verifier(replica->chain),
		.validators = lg_chain_tip(replica->chain)->validators,
		.height = next_height(replica),
	};

	if (guard != NULL)
		lg_sign_guard_lend_key(guard, &setup);
	lg_engine_free(replica->finished);
	replica->finished = replica->engine;
	replica->engine = lg_engine_new(&setup, replica->now_ms);
	replica->must_look_for_work = true;
}

static bool commit(struct lg_replica *replica, const struct lg_block *block, struct lg_now now,
		   enum lg_rule *rule, struct lg_error *error)
{
	const struct lg_validators *validators = lg_chain_tip(replica->chain)->validators;

	if (!lg_ledger_commit(replica->setup.ledger, block, rule, error))
		return false;
	if (*rule != LG_VALID)
		return true;
	lg_pool_committed(replica->setup.pool, block, now.wall_ms);
	begin_last_commit(&replica->last_commit, block, validators, replica->engine);
	if (replica->setup.guard != NULL)
		lg_sign_guard_see_block(replica->setup.guard, block, replica->height_is_live, now);
	replica->height_is_live = false;
	renew_engine(replica);
	return true;
}

static void obey_guard(struct lg_replica *replica)
{
	if (lg_sign_guard_status(replica->setup.guard) != LG_KEY_USABLE)
		lg_engine_stop_signing(replica->engine);
}

static void begin_event(struct lg_replica *replica, struct lg_now now)
{
	replica->now_ms = now.ms;
	lg_outbox_clear(&replica->outbox);
}

/* A height that we decide at once is saved too, since the log may yet lose its end. */
static bool end_event(struct lg_replica *replica, struct lg_now now, struct lg_effects *effects,
		      struct lg_error *error)
{
	const struct lg_block *decision = lg_engine_decision(replica->engine);
	const struct lg_outbox *outbox = &replica->outbox;
	enum lg_rule rule;

	replica->height_is_live |= lg_engine_is_unsaved(replica->engine) &&
				   lg_chain_tip(replica->chain)->validators->count == 1;
	if (replica->setup.guard != NULL &&
	    !lg_sign_guard_save(replica->setup.guard, replica->engine, error))
		return false;
	if (decision != NULL &&
	    (!commit(replica, decision, now, &rule, error) || !lg_rule_holds(rule, error)))
		return false;
	*effects = (struct lg_effects){
		.committed = decision,
		.offence = outbox->has_offence ? &outbox->offence : NULL,
		.sends = outbox->items,
		.send_count = outbox->count,
	};
	return true;
}

/* Life */

struct lg_replica *lg_replica_new(const struct lg_replica_setup *setup)
{
	struct lg_replica *replica = LG_NEW(struct lg_replica);

	replica->host = (struct lg_engine_host){ has_work, build, check_proposed, check_certified };
	replica->setup = *setup;
	replica->chain = lg_ledger_chain(setup->ledger);
	renew_engine(replica);
	return replica;
}

void lg_replica_free(struct lg_replica *replica)
{
	if (replica == NULL)
		return;
	lg_engine_free(replica->engine);
	lg_engine_free(replica->finished);
	lg_outbox_free(&replica->outbox);
	free(replica->last_commit.entries);
	free(replica);
}

void lg_replica_hold(struct lg_replica *replica, uint64_t until_ms)
{
	replica->held_until_ms = until_ms;
}

void lg_replica_set_guard(struct lg_replica *replica, struct lg_sign_guard *guard)
{
	replica->setup.guard = guard;
}

/* Events */

bool lg_replica_start(struct lg_replica *replica, struct lg_now now, struct lg_effects *effects,
		      struct lg_error *error)
{
	begin_event(replica, now);
	/* The replica before this one may have left a group open too. */
	replica->catching_up = false;
	if (!lg_ledger_end_group(replica->setup.ledger, error))
		return false;
	renew_engine(replica);
	if (lg_engine_signs(replica->engine) && lg_sign_guard_found(replica->setup.guard) != NULL)
		lg_engine_restore(replica->engine, lg_sign_guard_found(replica->setup.guard), now);
	return end_event(replica, now, effects, error);
}

bool lg_replica_work(struct lg_replica *replica, struct lg_now now, struct lg_effects *effects,
		     struct lg_error *error)
{
	begin_event(replica, now);
	if (!replica->catching_up) {
		replica->must_look_for_work = false;
		lg_engine_work(replica->engine, now);
	}
	return end_event(replica, now, effects, error);
}

bool lg_replica_tick(struct lg_replica *replica, struct lg_now now, struct lg_effects *effects,
		     struct lg_error *error)
{
	begin_event(replica, now);
	if (!lg_replica_resume(replica, error))
		return false;
	lg_engine_tick(replica->engine, now);
	return end_event(replica, now, effects, error);
}

bool lg_replica_timers(struct lg_replica *replica, struct lg_now now, struct lg_effects *effects,
		       struct lg_error *error)
{
	if (replica->must_look_for_work && now.ms >= replica->held_until_ms)
		return lg_replica_work(replica, now, effects, error);
	begin_event(replica, now);
	lg_engine_timeout(replica->engine, now);
	return end_event(replica, now, effects, error);
}

bool lg_replica_message(struct lg_replica *replica, const struct lg_message *message,
			struct lg_blob *frame, struct lg_now now, struct lg_effects *effects,
			struct lg_error *error)
{
	enum lg_verdict verdict = LG_VERDICT_NOTHING;

	begin_event(replica, now);
	if (replica->setup.guard != NULL && message->kind != LG_DECISION) {
		lg_sign_guard_see_message(replica->setup.guard, message);
		obey_guard(replica);
	}
	if (lg_message_height(message) == next_height(replica)) {
		if (!lg_replica_resume(replica, error))
			return false;
		verdict = lg_engine_message(replica->engine, message, frame, now);
		replica->height_is_live |= verdict == LG_VERDICT_KEPT;
	} else if (message->kind == LG_BALLOT &&
		   !offer_late_precommit(&replica->last_commit, &message->ballot,
					 lg_chain_verifier(replica->chain))) {
		verdict = LG_VERDICT_FORGED;
	}
	if (!end_event(replica, now, effects, error))
		return false;
	effects->verdict = verdict;
	return true;
}

bool lg_replica_answer(struct lg_replica *replica, const struct lg_signer_answer *answer,
		       struct lg_now now, struct lg_effects *effects, struct lg_error *error)
{
	begin_event(replica, now);
	lg_engine_answer(replica->engine, answer, now);
	return end_event(replica, now, effects, error);
}

bool lg_replica_catch_up(struct lg_replica *replica, const struct lg_block *block,
			 struct lg_now now, enum lg_rule *rule, struct lg_error *error)
{
	*rule = lg_chain_check_certified(replica->chain, block);
	if (*rule != LG_VALID)
		return true;
	begin_event(replica, now);
	replica->catching_up = true;
	/* A block that had to be fetched is no proof that we stand at the height in progress. */
	replica->height_is_live = false;
	lg_ledger_begin_group(replica->setup.ledger);
	return commit(replica, block, now, rule, error);
}

bool lg_replica_resume(struct lg_replica *replica, struct lg_error *error)
{
	if (!replica->catching_up)
		return true;
	replica->catching_up = false;
	return lg_ledger_end_group(replica->setup.ledger, error);
}

void lg_replica_see_heartbeat(struct lg_replica *replica, const struct lg_heartbeat *heartbeat,
			      struct lg_now now)
{
	if (replica->setup.guard == NULL)
		return;
	lg_sign_guard_see_heartbeat(replica->setup.guard, heartbeat, now);
	obey_guard(replica);
}

/* Questions */

uint64_t lg_replica_deadline(const struct lg_replica *replica)
{
	if (replica->catching_up)
		return LG_NEVER;
	return LG_MIN(replica->must_look_for_work ? replica->held_until_ms : LG_NEVER,
		      lg_engine_deadline(replica->engine));
}

const struct lg_engine *lg_replica_engine(const struct lg_replica *replica)
{
	return replica->engine;
}
