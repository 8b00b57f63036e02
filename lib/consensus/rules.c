/* The rules of agreement. Each says whether it fired, and after one has, all are tried again. */
#include "base/memory.h"
#include "consensus/state.h"
#include "wire/signing.h"

static const struct lg_hash nil;

static bool has_quorum(const struct lg_engine *engine, const struct lg_view *view,
		       enum lg_ballot_type type, const struct lg_hash *hash)
{
	return view != NULL && lg_tally_reaches(&view->tallies[type], hash, engine->quorum);
}

static bool certify(struct lg_engine *engine, const struct lg_view *view)
{
	struct lg_engine_host *host = engine->setup.host;
	struct lg_endorsement *entries = lg_alloc(engine->setup.validators->count, sizeof *entries);
	struct lg_message message = { LG_DECISION, .decision = lg_view_proposal(view)->block };

	message.decision.certificate = lg_view_endorsements(
		view, LG_PRECOMMIT, &message.decision.hash, engine->setup.validators, entries);

	struct lg_framed decision = lg_framed_copy(&message);

	free(entries);
	if (host->check_certified(host, &decision.message.decision) != LG_VALID) {
		lg_blob_release(decision.frame);
		return false;
	}
	engine->decision = decision;
	lg_outbox_add(engine->setup.outbox, LG_OUT_ASSEMBLED, &decision.message, decision.frame);
	return true;
}

static bool decide(struct lg_engine *engine)
{
	for (size_t i = 0; i < engine->views.count; i++) {
		struct lg_view *view = engine->views.items[i];
		const struct lg_proposal *proposal = lg_view_proposal(view);

		if (proposal == NULL || view->unfinal ||
		    !has_quorum(engine, view, LG_PRECOMMIT, &proposal->block.hash))
			continue;
		if (certify(engine, view))
			return true;
		view->unfinal = true;
	}
	return false;
}

static int highest_first(const void *a, const void *b)
{
	int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;

	return (left < right) - (left > right);
}

/* To the highest view that more than a third have reached, so at least one that is honest. */
static bool skip_ahead(struct lg_engine *engine)
{
	size_t third = lg_validators_third(engine->setup.validators);
	int32_t ahead[LG_MAX_VALIDATORS];
	size_t count = 0;

	for (size_t i = 0; i < engine->setup.validators->count; i++)
		if (engine->reached[i] > engine->view)
			ahead[count++] = engine->reached[i];
	if (count < third)
		return false;
	qsort(ahead, count, sizeof *ahead, highest_first);
	lg_engine_start_view(engine, ahead[third - 1]);
	return true;
}

static bool proof_holds(const struct lg_engine *engine, const struct lg_proposal *proposal)
{
	const struct lg_validators *validators = engine->setup.validators;
	bool counted[LG_MAX_VALIDATORS] = { false };
	size_t count = 0;

	if (proposal->proof_count > validators->count)
		return false;
	for (size_t i = 0; i < proposal->proof_count && count < engine->quorum; i++) {
		struct lg_ballot ballot = lg_proof_ballot(proposal, i);
		int validator = lg_validators_index(validators, &ballot.validator);

		if (validator < 0 || counted[validator])
			continue;
		counted[validator] = lg_engine_verifies(
			engine, lg_ballot_signed(&ballot, &engine->setup.verifier->chain_id));
		count += counted[validator];
	}
	return count >= engine->quorum;
}

/* A block that is proposed again must have won a quorum of prevotes in the view that it names. */
static bool is_justified(const struct lg_engine *engine, struct lg_view *view)
{
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (proposal->valid_view == LG_NO_VIEW ||
	    has_quorum(engine, lg_views_find(&engine->views, proposal->valid_view), LG_PREVOTE,
		       &proposal->block.hash))
		return true;
	if (view->proof == LG_UNEXAMINED)
		view->proof = proof_holds(engine, proposal) ? LG_HOLDS : LG_FAILS;
	return view->proof == LG_HOLDS;
}

static bool passed_before(const struct lg_engine *engine, const struct lg_hash *hash)
{
	for (size_t i = 0; i < engine->views.count; i++) {
		const struct lg_view *view = engine->views.items[i];

		if (view->validity == LG_HOLDS &&
		    lg_hash_equal(&lg_view_proposal(view)->block.hash, hash))
			return true;
	}
	return false;
}

/* Clock and policy may change, so a block that failed is judged anew in each view. */
static bool is_valid(const struct lg_engine *engine, struct lg_view *view)
{
	struct lg_engine_host *host = engine->setup.host;
	const struct lg_block *block = &lg_view_proposal(view)->block;

	if (view->validity == LG_UNEXAMINED) {
		if (!passed_before(engine, &block->hash))
			view->refusal = host->check_proposed(host, block, engine->now.wall_ms);
		view->validity = view->refusal == LG_VALID ? LG_HOLDS : LG_FAILS;
	}
	return view->validity == LG_HOLDS;
}

static bool lock_allows(const struct lg_engine *engine, const struct lg_proposal *proposal)
{
	return engine->locked.view <= proposal->valid_view ||
	       lg_hash_equal(&engine->locked.block.hash, &proposal->block.hash);
}

static bool prevote(struct lg_engine *engine)
{
	struct lg_view *view = lg_engine_this_view(engine);
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (engine->step != LG_STEP_PROPOSE || proposal == NULL || !is_justified(engine, view))
		return false;

	bool in_favour = is_valid(engine, view) && lock_allows(engine, proposal);

	lg_engine_vote(engine, LG_PREVOTE, in_favour ? &proposal->block : NULL);
	return true;
}

static bool lock_on_prevote_quorum(struct lg_engine *engine)
{
	struct lg_view *view = lg_engine_this_view(engine);
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (engine->saw_prevote_quorum || engine->step == LG_STEP_PROPOSE || proposal == NULL ||
	    !has_quorum(engine, view, LG_PREVOTE, &proposal->block.hash) || !is_valid(engine, view))
		return false;
	engine->saw_prevote_quorum = true;
	engine->valid = (struct lg_marked_block){ engine->view, proposal->block };
	engine->unsaved = true;
	if (engine->step == LG_STEP_PREVOTE) {
		engine->locked = engine->valid;
		lg_engine_vote(engine, LG_PRECOMMIT, &proposal->block);
	}
	return true;
}

static bool precommit_on_nil_quorum(struct lg_engine *engine)
{
	if (engine->step != LG_STEP_PREVOTE ||
	    !has_quorum(engine, lg_engine_this_view(engine), LG_PREVOTE, &nil))
		return false;
	lg_engine_vote(engine, LG_PRECOMMIT, NULL);
	return true;
}

/* A quorum has voted, though not alike: the rest get a little longer. */
static void arm_timers(struct lg_engine *engine)
{
	const struct lg_tally *tallies = lg_engine_this_view(engine)->tallies;

	if (engine->step == LG_STEP_PREVOTE && tallies[LG_PREVOTE].count >= engine->quorum)
		lg_engine_arm(engine, LG_STEP_PREVOTE);
	if (tallies[LG_PRECOMMIT].count >= engine->quorum)
		lg_engine_arm(engine, LG_STEP_PRECOMMIT);
}

void lg_engine_settle(struct lg_engine *engine)
{
	if (!engine->running)
		return;
	do {
		if (decide(engine))
			return;
	} while (skip_ahead(engine) || prevote(engine) || lock_on_prevote_quorum(engine) ||
		 precommit_on_nil_quorum(engine));
	arm_timers(engine);
}
