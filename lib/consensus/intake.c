/* What becomes of a message from the network. */
#include "chain/txroot.h"
#include "consensus/state.h"
#include "wire/signing.h"

enum intake {
	DROPPED,
	FORGED,
	NOTED, /* too far ahead to keep, but its signer is further on than we knew */
	KEPT,
};

/* Says whether it rose. */
static bool raise_to(int32_t *highest, int32_t view)
{
	if (view <= *highest)
		return false;
	*highest = view;
	return true;
}

void lg_engine_keep_ballot(struct lg_engine *engine, size_t validator,
			   const struct lg_ballot *ballot)
{
	struct lg_view *view = lg_views_get(&engine->views, ballot->view);

	lg_tally_add(&view->tallies[ballot->type], validator, ballot);
	raise_to(&engine->reached[validator], ballot->view);
	raise_to(&engine->voted[validator], ballot->view);
	if ((int)validator == engine->own_index)
		view->own[ballot->type] =
			lg_framed_copy(&(struct lg_message){ LG_BALLOT, .ballot = *ballot });
}

void lg_engine_keep_proposal(struct lg_engine *engine, size_t validator, struct lg_framed proposal)
{
	int32_t view = proposal.message.proposal.view;

	lg_views_get(&engine->views, view)->proposal = proposal;
	raise_to(&engine->reached[validator], view);
}

static bool is_beyond_window(const struct lg_engine *engine, int32_t view)
{
	return view > (int64_t)engine->view + LG_VIEW_WINDOW;
}

/* All that we ever sent is in our tables, unless the sign state was lost. */
static void note_unknown_message(struct lg_engine *engine, int validator)
{
	if (validator == engine->own_index && !engine->setup.lost_sign_state)
		engine->key_in_use_elsewhere = true;
}

static void report_equivocation(struct lg_engine *engine, int validator, int32_t view,
				const struct lg_message *first, const struct lg_message *second)
{
	struct lg_equivocation equivocation = {
		.signer = engine->setup.validators->keys[validator],
		.height = engine->setup.height,
		.view = view,
		.first = first,
		.second = second,
	};

	if (validator == engine->own_index)
		engine->key_in_use_elsewhere = true;
	engine->setup.host->equivocated(engine->setup.host, &equivocation);
}

static void take_second_ballot(struct lg_engine *engine, int validator,
			       const struct lg_ballot *kept, const struct lg_message *message)
{
	struct lg_tally *tally = &lg_views_get(&engine->views, kept->view)->tallies[kept->type];
	struct lg_message first = { LG_BALLOT, .ballot = *kept };

	if (tally->seats[validator].equivocated ||
	    lg_hash_equal(&kept->block_hash, &message->ballot.block_hash))
		return;
	tally->seats[validator].equivocated = true;
	report_equivocation(engine, validator, kept->view, &first, message);
}

static enum intake take_ballot(struct lg_engine *engine, const struct lg_message *message,
			       struct lg_blob *frame)
{
	const struct lg_ballot *ballot = &message->ballot;
	int validator = lg_validators_index(engine->setup.validators, &ballot->validator);

	if (validator < 0 ||
	    !lg_engine_verifies(engine,
				lg_ballot_signed(ballot, &engine->setup.verifier->chain_id)))
		return FORGED;

	const struct lg_ballot *kept =
		lg_engine_ballot(engine, ballot->type, ballot->view, (size_t)validator);

	if (kept != NULL) {
		take_second_ballot(engine, validator, kept, message);
		return DROPPED;
	}
	note_unknown_message(engine, validator);
	if (is_beyond_window(engine, ballot->view)) {
		if (!raise_to(&engine->reached[validator], ballot->view))
			return DROPPED;
		raise_to(&engine->voted[validator], ballot->view);
		return NOTED;
	}
	lg_engine_keep_ballot(engine, (size_t)validator, ballot);
	lg_outbox_add(engine->setup.outbox, LG_OUT_RELAYED, message, frame);
	return KEPT;
}

static void take_second_proposal(struct lg_engine *engine, int validator, struct lg_view *view,
				 const struct lg_message *message, const struct lg_hash *signed_now)
{
	struct lg_signed first =
		lg_proposal_signed(lg_view_proposal(view), &engine->setup.verifier->chain_id);

	if (view->proposer_equivocated || lg_hash_equal(&first.message, signed_now))
		return;
	view->proposer_equivocated = true;
	report_equivocation(engine, validator, view->number, &view->proposal.message, message);
}

static bool header_view_fits(const struct lg_proposal *proposal)
{
	if (proposal->valid_view == LG_NO_VIEW)
		return proposal->block.header.view == proposal->view;
	return proposal->block.header.view <= proposal->valid_view;
}

/* No signature covers a proposed block's certificate, so any relay may have filled it. */
static struct lg_framed without_certificate(const struct lg_message *message, struct lg_blob *frame)
{
	const struct lg_certificate *certificate = &message->proposal.block.certificate;
	struct lg_message emptied = *message;

	if (certificate->view == 0 && certificate->count == 0)
		return lg_framed_share(message, frame);
	emptied.proposal.block.certificate = (struct lg_certificate){ 0 };
	return lg_framed_copy(&emptied);
}

static enum intake take_proposal(struct lg_engine *engine, const struct lg_message *message,
				 struct lg_blob *frame)
{
	const struct lg_proposal *proposal = &message->proposal;

	if (!lg_key_equal(&proposal->sender, lg_engine_proposer(engine, proposal->view)))
		return FORGED;

	int validator = lg_validators_index(engine->setup.validators, &proposal->sender);
	struct lg_signed item = lg_proposal_signed(proposal, &engine->setup.verifier->chain_id);
	struct lg_view *view = lg_views_find(&engine->views, proposal->view);

	if (!lg_engine_verifies(engine, item))
		return FORGED;
	if (lg_view_proposal(view) != NULL) {
		take_second_proposal(engine, validator, view, message, &item.message);
		return DROPPED;
	}
	note_unknown_message(engine, validator);
	if (!header_view_fits(proposal))
		return DROPPED;
	if (is_beyond_window(engine, proposal->view))
		return raise_to(&engine->reached[validator], proposal->view) ? NOTED : DROPPED;
	/* No forgery: honest upstream nodes relay a copy whose transactions were swapped. */
	if (!lg_block_tx_root_holds(&proposal->block))
		return DROPPED;

	struct lg_framed kept = without_certificate(message, frame);

	lg_engine_keep_proposal(engine, (size_t)validator, kept);
	lg_outbox_add(engine->setup.outbox, LG_OUT_RELAYED, &kept.message, kept.frame);
	return KEPT;
}

static enum lg_verdict take_decision(struct lg_engine *engine, const struct lg_message *message,
				     struct lg_blob *frame)
{
	if (engine->setup.host->check_certified(engine->setup.host, &message->decision) != LG_VALID)
		return LG_VERDICT_REFUSED;
	engine->decision = lg_framed_share(message, frame);
	lg_outbox_add(engine->setup.outbox, LG_OUT_RECEIVED, message, frame);
	return LG_VERDICT_DECIDED;
}

/* Someone who is still in a view that we have left needs our ballots in order to leave it too. */
static void heed_at_rest(struct lg_engine *engine, const struct lg_message *news)
{
	if (!lg_engine_follow_peers(engine) && news->kind == LG_BALLOT &&
	    news->ballot.view < engine->next_view)
		lg_engine_open_resend_window(engine);
}

enum lg_verdict lg_engine_message(struct lg_engine *engine, const struct lg_message *message,
				  struct lg_blob *frame, struct lg_now now)
{
	if (lg_message_height(message) != engine->setup.height || lg_engine_holds(engine, message))
		return LG_VERDICT_NOTHING;
	engine->now = now;
	if (message->kind == LG_DECISION)
		return take_decision(engine, message, frame);

	size_t relay_place = engine->setup.outbox->count;
	enum intake intake = message->kind == LG_BALLOT ? take_ballot(engine, message, frame)
							: take_proposal(engine, message, frame);

	if (intake == DROPPED || intake == FORGED)
		return intake == FORGED ? LG_VERDICT_FORGED : LG_VERDICT_NOTHING;
	if (!engine->running)
		heed_at_rest(engine, message);
	lg_engine_settle(engine);
	if (lg_engine_decision(engine) == NULL)
		return intake == KEPT ? LG_VERDICT_KEPT : LG_VERDICT_NOTHING;
	/* The decision says all that the message did. */
	if (intake == KEPT)
		lg_outbox_withdraw(engine->setup.outbox, relay_place);
	return LG_VERDICT_DECIDED;
}
