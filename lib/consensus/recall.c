/* Our own messages: sending them again, saving them, and taking them up after a restart. */
#include "base/memory.h"
#include "consensus/state.h"
#include "wire/signing.h"

#define WINDOW_TIMEOUTS 3
#define WINDOW_MIN_MS 5000
#define WINDOW_MAX_MS 60000

struct own_list {
	const struct lg_framed **items;
	size_t count, capacity;
};

/* The sign state, but for its messages. */
static struct lg_sign_state position_of(const struct lg_engine *engine)
{
	return (struct lg_sign_state){
		.validator_count = engine->setup.validators->count,
		.height = engine->setup.height,
		.running = engine->running,
		.view = engine->view,
		.step = engine->step,
		.next_view = engine->next_view,
		.locked = engine->locked,
		.valid = engine->valid,
	};
}

bool lg_engine_would_save(const struct lg_engine *engine, const struct lg_message *message)
{
	struct lg_sign_state state = position_of(engine);

	return lg_sign_state_explains(&state, message);
}

static void list_if_saved(const struct lg_engine *engine, struct own_list *list,
			  const struct lg_framed *own)
{
	if (own->frame == NULL || !lg_engine_would_save(engine, &own->message))
		return;
	LG_GROW(list->items, list->capacity, list->count + 1);
	list->items[list->count++] = own;
}

/* Proposals by view, then ballots in the order of signing. The caller frees the items. */
static struct own_list list_own(const struct lg_engine *engine, int32_t first, int32_t last)
{
	struct own_list list = { 0 };
	size_t from = 0, to = lg_engine_signs(engine) ? engine->views.count : 0;
	struct lg_view *const *views = engine->views.items;

	while (from < to && views[from]->number < first)
		from++;
	while (from < to && views[to - 1]->number > last)
		to--;
	for (size_t i = from; i < to; i++)
		if (lg_key_equal(lg_engine_proposer(engine, views[i]->number),
				 &engine->setup.signer->key))
			list_if_saved(engine, &list, &views[i]->proposal);
	for (size_t i = from; i < to; i++) {
		list_if_saved(engine, &list, &views[i]->own[LG_PREVOTE]);
		list_if_saved(engine, &list, &views[i]->own[LG_PRECOMMIT]);
	}
	return list;
}

size_t lg_engine_current(const struct lg_engine *engine,
			 struct lg_outgoing out[LG_RESEND_CURRENT_MAX])
{
	struct own_list current = list_own(engine, engine->view - 1, engine->view);

	for (size_t i = 0; i < current.count; i++)
		out[i] = (struct lg_outgoing){ LG_OUT_RESENT, current.items[i]->message.kind,
					       engine->setup.height, current.items[i]->frame };
	free(current.items);
	return current.count;
}

void lg_engine_open_resend_window(struct lg_engine *engine)
{
	uint64_t length = WINDOW_TIMEOUTS * lg_timeout_ms(LG_STEP_PRECOMMIT, engine->view);

	length = LG_MIN(LG_MAX(length, WINDOW_MIN_MS), WINDOW_MAX_MS);
	engine->resend_before_ms = engine->now.ms + length + 1;
}

static void send_again(struct lg_engine *engine, const struct lg_framed *own)
{
	lg_outbox_add(engine->setup.outbox, LG_OUT_RESENT, &own->message, own->frame);
}

void lg_engine_resend(struct lg_engine *engine)
{
	if (!engine->running && engine->now.ms >= engine->resend_before_ms)
		return;

	struct own_list current = list_own(engine, engine->view - 1, engine->view);
	struct own_list older = list_own(engine, 0, engine->view - 2);

	for (size_t i = 0; i < current.count; i++)
		send_again(engine, current.items[i]);
	for (size_t i = 0; i < LG_MIN(older.count, LG_RESEND_OLDER_MAX); i++)
		send_again(engine, older.items[(engine->resend_cursor + i) % older.count]);
	if (older.count > 0)
		engine->resend_cursor += LG_RESEND_OLDER_MAX;
	free(current.items);
	free(older.items);
}

/*
 * A locked block can be proposed again only with the prevotes that it won. If every node that has
 * them restarts and one of their signers is gone, the height would never end. The layout has no
 * field for them, but the valid block's certificate is free, and upstream pays it no heed.
 */
static struct lg_certificate proof_of_valid(struct lg_engine *engine,
					    struct lg_endorsement *entries)
{
	return lg_view_endorsements(lg_views_get(&engine->views, engine->valid.view), LG_PREVOTE,
				    &engine->valid.block.hash, engine->setup.validators, entries);
}

static void recall_proof(struct lg_engine *engine, const struct lg_marked_block *valid)
{
	const struct lg_certificate *proof = &valid->block.certificate;

	for (size_t i = 0; valid->view == proof->view && i < proof->count; i++) {
		struct lg_ballot ballot =
			lg_certificate_ballot(proof, i, engine->setup.height, &valid->block.hash);
		int validator = lg_validators_index(engine->setup.validators, &ballot.validator);

		ballot.type = LG_PREVOTE;
		if (validator >= 0 &&
		    lg_engine_ballot(engine, LG_PREVOTE, ballot.view, (size_t)validator) == NULL &&
		    lg_engine_verifies(
			    engine, lg_ballot_signed(&ballot, &engine->setup.verifier->chain_id)))
			lg_engine_keep_ballot(engine, (size_t)validator, &ballot);
	}
}

void lg_engine_save(struct lg_engine *engine, struct lg_buf *file)
{
	struct lg_sign_state state = position_of(engine);
	struct own_list own = list_own(engine, 0, engine->view);
	struct lg_endorsement *entries = lg_alloc(state.validator_count, sizeof *entries);

	if (state.valid.view != LG_NO_VIEW)
		state.valid.block.certificate = proof_of_valid(engine, entries);
	state.messages = lg_alloc(own.count, sizeof *state.messages);
	state.message_count = own.count;
	for (size_t i = 0; i < own.count; i++)
		state.messages[i] = own.items[i]->message;
	lg_put_sign_state(file, &state);
	lg_sign_state_free(&state);
	free(entries);
	free(own.items);
	engine->unsaved = false;
}

/* The copy has an empty certificate, and points into `storage`. */
static struct lg_marked_block copy_marked(const struct lg_marked_block *marked,
					  struct lg_framed *storage)
{
	struct lg_message holder = { LG_DECISION, .decision = marked->block };

	if (marked->view == LG_NO_VIEW)
		return *marked;
	holder.decision.certificate = (struct lg_certificate){ 0 };
	*storage = lg_framed_copy(&holder);
	return (struct lg_marked_block){ marked->view, storage->message.decision };
}

static void load(struct lg_engine *engine, const struct lg_sign_state *state)
{
	size_t own_index = (size_t)engine->own_index;

	engine->running = state->running;
	engine->view = state->view;
	engine->step = state->step;
	engine->next_view = state->next_view;
	engine->locked = copy_marked(&state->locked, &engine->restored[0]);
	engine->valid = copy_marked(&state->valid, &engine->restored[1]);
	for (size_t i = 0; i < state->message_count; i++) {
		const struct lg_message *message = &state->messages[i];

		if (message->kind == LG_BALLOT)
			lg_engine_keep_ballot(engine, own_index, &message->ballot);
		else
			lg_engine_keep_proposal(engine, own_index, lg_framed_copy(message));
	}
	recall_proof(engine, &state->valid);
}

void lg_engine_restore(struct lg_engine *engine, const struct lg_sign_state *state,
		       struct lg_now now)
{
	engine->now = now;
	load(engine, state);
	/* The quorum that armed the timer is gone, and may not come again. */
	if (engine->running)
		lg_engine_arm(engine, engine->step);
	else
		lg_engine_open_resend_window(engine);
	lg_engine_resend(engine);
	lg_engine_take_up_work(engine);
	lg_engine_settle(engine);
}
