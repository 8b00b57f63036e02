/* Signing proposals and ballots: never two for one slot. */
#include "consensus/state.h"
#include "wire/signing.h"

static void send_signed(struct lg_engine *engine, const struct lg_framed *own)
{
	engine->unsaved = true;
	if (lg_engine_would_save(engine, &own->message))
		lg_outbox_add(engine->setup.outbox, LG_OUT_SIGNED, &own->message, own->frame);
}

bool lg_engine_may_propose(struct lg_engine *engine)
{
	return lg_engine_signs(engine) && engine->step == LG_STEP_PROPOSE &&
	       lg_key_equal(lg_engine_proposer(engine, engine->view), &engine->setup.signer->key) &&
	       lg_view_proposal(lg_engine_this_view(engine)) == NULL;
}

static bool offer_new_block(struct lg_engine *engine, struct lg_proposal *proposal,
			    struct lg_buf *storage)
{
	struct lg_engine_host *host = engine->setup.host;

	proposal->valid_view = LG_NO_VIEW;
	return host->build(host, engine->view, engine->now.wall_ms, storage) &&
	       lg_block_decode(lg_buf_span(storage), &proposal->block) == LG_VALID;
}

/* A sign state that upstream wrote lacks the prevotes that made the block valid. */
static bool offer_valid_block(struct lg_engine *engine, struct lg_proposal *proposal,
			      struct lg_buf *storage)
{
	const struct lg_tally *prevotes =
		&lg_views_get(&engine->views, engine->valid.view)->tallies[LG_PREVOTE];

	proposal->valid_view = engine->valid.view;
	proposal->block = engine->valid.block;
	for (size_t i = 0; i < prevotes->count; i++) {
		if (lg_hash_equal(&prevotes->ballots[i].block_hash, &proposal->block.hash)) {
			lg_put_ballot(storage, &prevotes->ballots[i]);
			proposal->proof_count++;
		}
	}
	proposal->proof = lg_buf_span(storage);
	return proposal->proof_count >= engine->quorum && proposal->valid_view < proposal->view;
}

void lg_engine_propose(struct lg_engine *engine)
{
	if (!lg_engine_may_propose(engine))
		return;

	struct lg_message message = { LG_PROPOSAL, .proposal = { .height = engine->setup.height,
								 .view = engine->view } };
	struct lg_buf storage = { 0 };
	bool offered = engine->valid.view == LG_NO_VIEW
			       ? offer_new_block(engine, &message.proposal, &storage)
			       : offer_valid_block(engine, &message.proposal, &storage);

	if (offered) {
		lg_proposal_sign(&message.proposal, &engine->setup.verifier->chain_id,
				 engine->setup.signer);
		lg_engine_keep_proposal(engine, (size_t)engine->own_index,
					lg_framed_copy(&message));
		send_signed(engine, &lg_engine_this_view(engine)->proposal);
	}
	lg_buf_free(&storage);
}

void lg_engine_vote(struct lg_engine *engine, enum lg_ballot_type type,
		    const struct lg_block *block)
{
	const struct lg_framed *own = &lg_engine_this_view(engine)->own[type];

	engine->step = type == LG_PREVOTE ? LG_STEP_PREVOTE : LG_STEP_PRECOMMIT;
	if (!lg_engine_signs(engine))
		return;
	if (own->frame == NULL) {
		struct lg_ballot ballot = { type, engine->setup.height, .view = engine->view };

		if (block != NULL)
			ballot.block_hash = block->hash;
		lg_ballot_sign(&ballot, &engine->setup.verifier->chain_id, engine->setup.signer);
		lg_engine_keep_ballot(engine, (size_t)engine->own_index, &ballot);
	}
	send_signed(engine, own);
}
