#include "driver/replica.h"

#include "base/memory.h"
#include "base/text.h"
#include "consensus/last_commit.h"
#include "driver/sign_keeper.h"
#include "mempool/pool.h"
#include "store/ledger.h"

_Static_assert(LG_REPLICA_CURRENT_MAX == LG_RESEND_CURRENT_MAX, "they are the same messages");

struct lg_replica {
	struct lg_engine_host host;
	struct lg_replica_options options;
	struct lg_chain *chain;
	struct lg_engine *engine; /* always of the height after the tip */
	struct lg_outbox outbox;
	struct lg_last_commit last_commit;
	struct lg_sign_keeper keeper;

	bool sits_out;
	bool saw_height_in_progress;
	/* It began without a sign state, and has not yet signed at a height that it saw decided. */
	bool lost_sign_state;
	bool signed_at_this_height;
	bool key_in_use_elsewhere;

	bool catching_up;
	bool must_look_for_work;
	uint64_t held_until_ms;
	uint64_t now_ms; /* of the event in hand */
};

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

	return !puts_off_work(replica) && lg_pool_has_work(replica->options.pool, clock);
}

static bool build(struct lg_engine_host *host, int32_t view, int64_t clock, struct lg_buf *block)
{
	struct lg_replica *replica = replica_of(host);
	const struct lg_certificate *last_commit =
		lg_last_commit_of(&replica->last_commit, lg_chain_tip(replica->chain)->height);

	return !puts_off_work(replica) &&
	       lg_pool_propose(replica->options.pool, view, clock, last_commit, block);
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

static void equivocated(struct lg_engine_host *host, const struct lg_equivocation *equivocation)
{
	const struct lg_replica_hooks *hooks = &replica_of(host)->options.hooks;

	if (hooks->equivocated != NULL)
		hooks->equivocated(hooks->context, equivocation);
}

/* Heights */

static int64_t next_height(const struct lg_replica *replica)
{
	return lg_chain_tip(replica->chain)->height + 1;
}

static bool may_use_key(const struct lg_replica *replica)
{
	return !replica->key_in_use_elsewhere && !lg_replica_sits_out(replica);
}

static void renew_engine(struct lg_replica *replica)
{
	struct lg_engine_setup setup = {
		.host = &replica->host,
		.outbox = &replica->outbox,
		.verifier = lg_chain_verifier(replica->chain),
		.validators = lg_chain_tip(replica->chain)->validators,
		.height = next_height(replica),
		.signer = may_use_key(replica) ? replica->options.signer : NULL,
		.lost_sign_state = replica->lost_sign_state,
	};

	lg_engine_free(replica->engine);
	replica->engine = lg_engine_new(&setup, replica->now_ms);
	replica->signed_at_this_height = false;
	replica->saw_height_in_progress = false;
	replica->must_look_for_work = true;
}

static bool fears_past_votes(const struct lg_replica *replica)
{
	return replica->options.signer != NULL && replica->options.may_sit_out &&
	       replica->lost_sign_state;
}

/* A node that was behind when it lost its sign state learns only now what its key has done. */
static bool sits_out_after(const struct lg_replica *replica, const struct lg_block *block)
{
	if (replica->sits_out)
		return !replica->saw_height_in_progress;
	if (!fears_past_votes(replica) || replica->signed_at_this_height)
		return false;
	for (size_t i = 0; i < block->certificate.count; i++)
		if (lg_key_equal(&block->certificate.entries[i].signer,
				 &replica->options.signer->key))
			return true;
	return false;
}

/* The block may belong to the engine, and is gone afterwards. */
static bool commit(struct lg_replica *replica, const struct lg_block *block, struct lg_now now,
		   enum lg_rule *rule, struct lg_error *error)
{
	const struct lg_validators *validators = lg_chain_tip(replica->chain)->validators;
	const struct lg_replica_hooks *hooks = &replica->options.hooks;

	if (!lg_ledger_commit(replica->options.ledger, block, rule, error))
		return false;
	if (*rule != LG_VALID)
		return true;
	lg_pool_committed(replica->options.pool, block, now.wall_ms);
	lg_last_commit_begin(&replica->last_commit, block, validators, replica->engine);
	if (hooks->committed != NULL)
		hooks->committed(hooks->context, block);
	replica->sits_out = sits_out_after(replica, block);
	renew_engine(replica);
	return true;
}

static void notice_other_user_of_key(struct lg_replica *replica)
{
	if (replica->key_in_use_elsewhere || !lg_engine_key_in_use_elsewhere(replica->engine))
		return;
	replica->key_in_use_elsewhere = true;
	lg_log(replica->options.log, LG_ERROR,
	       "key %s is in use elsewhere: a message of height %" PRId64
	       " bears its signature but "
	       "is not in our sign state; this node signs no more; stop the other, then restart it",
	       LG_HEX(replica->options.signer->key), next_height(replica));
}

static bool make_durable(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	const struct lg_block *decision = lg_engine_decision(replica->engine);
	enum lg_rule rule;

	replica->signed_at_this_height |= lg_engine_is_unsaved(replica->engine);
	if (decision == NULL)
		return !may_use_key(replica) ||
		       lg_sign_keeper_save(&replica->keeper, replica->engine, error);
	replica->lost_sign_state &= !replica->signed_at_this_height;
	return commit(replica, decision, now, &rule, error) && lg_rule_holds(rule, error);
}

static bool end_event(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	notice_other_user_of_key(replica);
	if (make_durable(replica, now, error))
		return true;
	lg_outbox_free(&replica->outbox);
	return false;
}

/* Life */

struct lg_replica *lg_replica_new(const struct lg_replica_options *options,
				  enum lg_sign_state_found *found, struct lg_error *error)
{
	struct lg_replica *replica = LG_NEW(struct lg_replica);

	replica->host = (struct lg_engine_host){ has_work, build, check_proposed, check_certified,
						 equivocated };
	replica->options = *options;
	replica->chain = lg_ledger_chain(options->ledger);
	*found = options->signer == NULL ? LG_SIGN_STATE_NONE
					 : lg_sign_keeper_open(&replica->keeper, options->ledger,
							       &options->signer->key, error);
	if (*found > LG_SIGN_STATE_INTACT) {
		lg_replica_free(replica);
		return NULL;
	}
	replica->lost_sign_state = *found == LG_SIGN_STATE_NONE;
	replica->sits_out = fears_past_votes(replica) &&
			    lg_chain_has_signed(replica->chain, &options->signer->key);
	renew_engine(replica);
	return replica;
}

void lg_replica_free(struct lg_replica *replica)
{
	if (replica == NULL)
		return;
	lg_engine_free(replica->engine);
	lg_outbox_free(&replica->outbox);
	lg_last_commit_free(&replica->last_commit);
	lg_sign_keeper_close(&replica->keeper);
	free(replica);
}

void lg_replica_hold(struct lg_replica *replica, uint64_t until_ms)
{
	replica->held_until_ms = until_ms;
}

/* Events */

bool lg_replica_resume(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	replica->now_ms = now.ms;
	if (!replica->catching_up)
		return true;
	replica->catching_up = false;
	return lg_ledger_end_group(replica->options.ledger, error);
}

bool lg_replica_start(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	/* The replica before this one may have left a group open. */
	if (!lg_ledger_end_group(replica->options.ledger, error))
		return false;
	replica->now_ms = now.ms;
	renew_engine(replica);
	if (replica->keeper.found.height == next_height(replica) && may_use_key(replica))
		lg_engine_restore(replica->engine, &replica->keeper.found, now);
	return end_event(replica, now, error);
}

bool lg_replica_work(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	replica->now_ms = now.ms;
	if (replica->catching_up)
		return true;
	replica->must_look_for_work = false;
	lg_engine_work(replica->engine, now);
	return end_event(replica, now, error);
}

bool lg_replica_tick(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	if (!lg_replica_resume(replica, now, error))
		return false;
	lg_engine_tick(replica->engine, now);
	return end_event(replica, now, error);
}

bool lg_replica_timers(struct lg_replica *replica, struct lg_now now, struct lg_error *error)
{
	if (replica->catching_up ||
	    (replica->must_look_for_work && now.ms >= replica->held_until_ms))
		return lg_replica_work(replica, now, error);
	replica->now_ms = now.ms;
	lg_engine_timeout(replica->engine, now);
	return end_event(replica, now, error);
}

bool lg_replica_message(struct lg_replica *replica, const struct lg_message *message,
			struct lg_blob *frame, struct lg_now now, enum lg_verdict *verdict,
			struct lg_error *error)
{
	*verdict = LG_VERDICT_NOTHING;
	if (lg_message_height(message) != next_height(replica)) {
		if (message->kind == LG_BALLOT &&
		    !lg_last_commit_offer(&replica->last_commit, &message->ballot,
					  lg_chain_verifier(replica->chain)))
			*verdict = LG_VERDICT_FORGED;
		return true;
	}
	if (!lg_replica_resume(replica, now, error))
		return false;
	*verdict = lg_engine_message(replica->engine, message, frame, now);
	replica->saw_height_in_progress |= *verdict == LG_VERDICT_KEPT;
	return end_event(replica, now, error);
}

bool lg_replica_catch_up(struct lg_replica *replica, const struct lg_block *block,
			 struct lg_now now, enum lg_rule *rule, struct lg_error *error)
{
	*rule = lg_chain_check_certified(replica->chain, block);
	if (*rule != LG_VALID)
		return true;
	replica->now_ms = now.ms;
	replica->catching_up = true;
	lg_ledger_begin_group(replica->options.ledger);
	return commit(replica, block, now, rule, error);
}

/* Questions */

uint64_t lg_replica_deadline(const struct lg_replica *replica)
{
	if (replica->catching_up)
		return LG_NEVER;
	return LG_MIN(replica->must_look_for_work ? replica->held_until_ms : LG_NEVER,
		      lg_engine_deadline(replica->engine));
}

bool lg_replica_next_outgoing(struct lg_replica *replica, struct lg_outgoing *out)
{
	return lg_outbox_take(&replica->outbox, out);
}

size_t lg_replica_current(const struct lg_replica *replica,
			  struct lg_outgoing out[LG_REPLICA_CURRENT_MAX])
{
	return lg_engine_current(replica->engine, out);
}

bool lg_replica_holds(const struct lg_replica *replica, const struct lg_message *message)
{
	return lg_engine_holds(replica->engine, message);
}

bool lg_replica_signs(const struct lg_replica *replica)
{
	return lg_engine_signs(replica->engine);
}

bool lg_replica_sits_out(const struct lg_replica *replica)
{
	return replica->sits_out;
}

bool lg_replica_key_in_use_elsewhere(const struct lg_replica *replica)
{
	return replica->key_in_use_elsewhere;
}

void lg_replica_round(const struct lg_replica *replica, struct lg_round *round)
{
	lg_engine_round(replica->engine, round);
}
