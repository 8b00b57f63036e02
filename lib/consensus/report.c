/* What can be asked of an engine between events. */
#include "consensus/state.h"

const struct lg_block *lg_engine_decision(const struct lg_engine *engine)
{
	return engine->decision.frame == NULL ? NULL : &engine->decision.message.decision;
}

bool lg_engine_signs(const struct lg_engine *engine)
{
	return engine->own_index >= 0 && !engine->key_in_use_elsewhere;
}

bool lg_engine_key_in_use_elsewhere(const struct lg_engine *engine)
{
	return engine->key_in_use_elsewhere;
}

bool lg_engine_is_unsaved(const struct lg_engine *engine)
{
	return engine->unsaved && lg_engine_signs(engine);
}

const struct lg_ballot *lg_engine_ballot(const struct lg_engine *engine, enum lg_ballot_type type,
					 int32_t view, size_t validator)
{
	const struct lg_view *kept = lg_views_find(&engine->views, view);

	return kept == NULL ? NULL : lg_tally_of(&kept->tallies[type], validator);
}

static bool holds_ballot(const struct lg_engine *engine, const struct lg_ballot *ballot)
{
	int validator = lg_validators_index(engine->setup.validators, &ballot->validator);

	if (validator < 0)
		return false;

	const struct lg_ballot *kept =
		lg_engine_ballot(engine, ballot->type, ballot->view, (size_t)validator);

	return kept != NULL && lg_hash_equal(&kept->block_hash, &ballot->block_hash) &&
	       lg_span_equal(LG_SPAN_OF(kept->signature), LG_SPAN_OF(ballot->signature));
}

static bool holds_proposal(const struct lg_engine *engine, const struct lg_proposal *proposal)
{
	const struct lg_proposal *kept =
		lg_view_proposal(lg_views_find(&engine->views, proposal->view));

	return kept != NULL && kept->valid_view == proposal->valid_view &&
	       lg_key_equal(&kept->sender, &proposal->sender) &&
	       lg_span_equal(LG_SPAN_OF(kept->signature), LG_SPAN_OF(proposal->signature)) &&
	       lg_span_equal(kept->proof, proposal->proof) &&
	       lg_span_equal(kept->block.bytes, proposal->block.bytes);
}

bool lg_engine_holds(const struct lg_engine *engine, const struct lg_message *message)
{
	if (lg_message_height(message) != engine->setup.height)
		return false;
	if (message->kind == LG_BALLOT)
		return holds_ballot(engine, &message->ballot);
	return message->kind == LG_PROPOSAL && holds_proposal(engine, &message->proposal);
}

static uint8_t cast_of(const struct lg_ballot *ballot)
{
	if (ballot == NULL)
		return LG_CAST_NONE;
	return lg_hash_is_zero(&ballot->block_hash) ? LG_CAST_NIL : LG_CAST_BLOCK;
}

void lg_engine_round(const struct lg_engine *engine, struct lg_round *round)
{
	const struct lg_view *view = lg_views_find(&engine->views, engine->view);

	*round = (struct lg_round){
		.height = engine->setup.height,
		.view = engine->view,
		.step = engine->step,
		.running = engine->running,
		.since_ms = engine->since_ms,
		.view_since_ms = engine->view_since_ms,
		.locked_view = engine->locked.view,
		.proposer = *lg_engine_proposer(engine, engine->view),
		.has_proposal = lg_view_proposal(view) != NULL,
		.refusal = view == NULL ? LG_VALID : view->refusal,
		.validator_count = engine->setup.validators->count,
	};
	for (size_t i = 0; view != NULL && i < round->validator_count; i++) {
		round->prevotes[i] = cast_of(lg_tally_of(&view->tallies[LG_PREVOTE], i));
		round->precommits[i] = cast_of(lg_tally_of(&view->tallies[LG_PRECOMMIT], i));
	}
	for (size_t i = 0; i < engine->views.count; i++) {
		const struct lg_view *kept = engine->views.items[i];

		round->kept_ballots += kept->tallies[LG_PREVOTE].count;
		round->kept_ballots += kept->tallies[LG_PRECOMMIT].count;
		round->kept_proposals += lg_view_proposal(kept) != NULL;
	}
}
