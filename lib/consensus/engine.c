/*
 * The engine of one height: Tendermint's rules, with a node that rests while there is no work.
 * Read it from the top. Messages are kept by view, the rules fire on what is kept, and each event
 * at the end of the file changes one thing and then lets the rules settle.
 */
#include "consensus/engine.h"

#include "base/memory.h"
#include "chain/txroot.h"
#include "consensus/views.h"
#include "wire/signing.h"

#define PROPOSE_TIMEOUT_MS 3000
#define VOTE_TIMEOUT_MS 1000
#define TIMEOUT_STEP_MS 500
#define TIMEOUT_CAP_MS 30000
#define LONE_WAKE_INTERVAL_MS 30000

/* A node at rest goes on re-sending for this many timeouts, within these bounds. */
#define WINDOW_TIMEOUTS 3
#define WINDOW_MIN_MS 5000
#define WINDOW_MAX_MS 60000

#define STEPS 3

struct lg_engine {
	struct lg_engine_setup setup;
	size_t quorum;
	int own_index;	   /* our place among the validators, or -1 if we do not sign */
	struct lg_now now; /* of the event in hand */

	/* With our own messages, these make up the sign state. */
	bool running;
	int32_t view;
	enum lg_step step;
	int32_t next_view; /* the one to start on waking */
	struct lg_marked_block locked, valid;
	bool unsaved;

	struct lg_views views;
	struct lg_framed restored[2]; /* a locked and a valid block that no kept proposal holds */
	/* By validator, the highest view of any message, and of a ballot; or LG_NO_VIEW. */
	int32_t *reached, *voted;

	/* Of the current view. A timer is armed once, and named after a step. */
	bool saw_prevote_quorum;
	struct lg_framed draft; /* our proposal, which a signer is to sign */
	bool armed[STEPS];
	uint64_t deadlines[STEPS];

	uint64_t next_lone_wake_ms;
	uint64_t resend_before_ms; /* at rest */
	size_t resend_cursor;
	uint64_t since_ms, view_since_ms;

	struct lg_framed decision;
};

static int32_t *no_views(size_t count)
{
	int32_t *views = lg_alloc(count, sizeof *views);

	for (size_t i = 0; i < count; i++)
		views[i] = LG_NO_VIEW;
	return views;
}

static void drop_timers(struct lg_engine *engine)
{
	for (size_t timer = 0; timer < STEPS; timer++) {
		engine->armed[timer] = false;
		engine->deadlines[timer] = LG_NEVER;
	}
}

struct lg_engine *lg_engine_new(const struct lg_engine_setup *setup, uint64_t now_ms)
{
	struct lg_engine *engine = LG_NEW(struct lg_engine);
	const struct lg_validators *validators = setup->validators;
	const struct lg_key *key = setup->signer != NULL ? &setup->signer->key : setup->remote_key;

	engine->setup = *setup;
	engine->quorum = lg_validators_quorum(validators);
	engine->own_index = key == NULL ? -1 : lg_validators_index(validators, key);
	engine->locked.view = engine->valid.view = LG_NO_VIEW;
	engine->views.validator_count = validators->count;
	engine->reached = no_views(validators->count);
	engine->voted = no_views(validators->count);
	engine->since_ms = engine->view_since_ms = now_ms;
	drop_timers(engine);
	return engine;
}

void lg_engine_free(struct lg_engine *engine)
{
	if (engine == NULL)
		return;
	lg_views_free(&engine->views);
	for (size_t i = 0; i < LG_COUNT(engine->restored); i++)
		lg_blob_release(engine->restored[i].frame);
	lg_blob_release(engine->draft.frame);
	lg_blob_release(engine->decision.frame);
	free(engine->reached);
	free(engine->voted);
	free(engine);
}

static struct lg_view *this_view(struct lg_engine *engine)
{
	return lg_views_get(&engine->views, engine->view);
}

static const struct lg_key *proposer_of(const struct lg_engine *engine, int32_t view)
{
	return lg_validators_proposer(engine->setup.validators, engine->setup.height, view);
}

static bool is_our_turn(const struct lg_engine *engine, int32_t view)
{
	return lg_validators_index(engine->setup.validators, proposer_of(engine, view)) ==
	       engine->own_index;
}

static bool verifies(const struct lg_engine *engine, struct lg_signed item)
{
	return lg_sigcache_verify(engine->setup.verifier->cache, &item);
}

/* Says whether it rose. */
static bool raise_to(int32_t *highest, int32_t view)
{
	if (view <= *highest)
		return false;
	*highest = view;
	return true;
}

static void keep_ballot(struct lg_engine *engine, size_t validator, const struct lg_ballot *ballot)
{
	struct lg_view *view = lg_views_get(&engine->views, ballot->view);

	lg_tally_add(&view->tallies[ballot->type], validator, ballot);
	raise_to(&engine->reached[validator], ballot->view);
	raise_to(&engine->voted[validator], ballot->view);
	if ((int)validator == engine->own_index)
		view->own[ballot->type] =
			lg_framed_copy(&(struct lg_message){ LG_BALLOT, .ballot = *ballot });
}

static void keep_proposal(struct lg_engine *engine, size_t validator, struct lg_framed proposal)
{
	int32_t view = proposal.message.proposal.view;

	lg_views_get(&engine->views, view)->proposal = proposal;
	raise_to(&engine->reached[validator], view);
}

uint64_t lg_timeout_ms(enum lg_step step, int32_t view)
{
	uint64_t base = step == LG_STEP_PROPOSE ? PROPOSE_TIMEOUT_MS : VOTE_TIMEOUT_MS;

	return LG_MIN(base + TIMEOUT_STEP_MS * (uint64_t)view, TIMEOUT_CAP_MS);
}

static void arm(struct lg_engine *engine, enum lg_step timer)
{
	if (engine->armed[timer])
		return;
	engine->armed[timer] = true;
	engine->deadlines[timer] = engine->now.ms + lg_timeout_ms(timer, engine->view);
}

/* Our own messages, and sending them again */

struct own_list {
	const struct lg_framed **items;
	size_t count, capacity;
};

/* The sign state, but for its messages. */
static struct lg_sign_state state_without_messages(const struct lg_engine *engine)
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

/* A message of our key that came from the network may not fit our view or lock. */
static bool would_save(const struct lg_engine *engine, const struct lg_message *message)
{
	struct lg_sign_state state = state_without_messages(engine);

	return lg_sign_state_explains(&state, message);
}

static void list_if_saved(const struct lg_engine *engine, struct own_list *list,
			  const struct lg_framed *own)
{
	if (own->frame == NULL || !would_save(engine, &own->message))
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
		if (is_our_turn(engine, views[i]->number))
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

static void open_resend_window(struct lg_engine *engine)
{
	uint64_t length = WINDOW_TIMEOUTS * lg_timeout_ms(LG_STEP_PRECOMMIT, engine->view);

	length = LG_MIN(LG_MAX(length, WINDOW_MIN_MS), WINDOW_MAX_MS);
	engine->resend_before_ms = engine->now.ms + length + 1;
}

static void send_again(struct lg_engine *engine, const struct lg_framed *own)
{
	lg_outbox_add(engine->setup.outbox, LG_OUT_RESENT, &own->message, own->frame);
}

static void resend(struct lg_engine *engine)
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

/* Signing proposals and ballots: never two for one slot */

static void send_signed(struct lg_engine *engine, const struct lg_framed *own)
{
	engine->unsaved = true;
	if (would_save(engine, &own->message))
		lg_outbox_add(engine->setup.outbox, LG_OUT_SIGNED, &own->message, own->frame);
}

static bool may_propose(struct lg_engine *engine)
{
	return engine->step == LG_STEP_PROPOSE && is_our_turn(engine, engine->view) &&
	       engine->draft.frame == NULL && lg_view_proposal(this_view(engine)) == NULL;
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

static void propose(struct lg_engine *engine)
{
	if (!may_propose(engine))
		return;

	struct lg_message message = { LG_PROPOSAL, .proposal = { .height = engine->setup.height,
								 .view = engine->view } };
	struct lg_buf storage = { 0 };
	bool offered = engine->valid.view == LG_NO_VIEW
			       ? offer_new_block(engine, &message.proposal, &storage)
			       : offer_valid_block(engine, &message.proposal, &storage);

	if (offered && engine->setup.signer == NULL) {
		engine->draft = lg_framed_copy(&message);
	} else if (offered) {
		lg_proposal_sign(&message.proposal, &engine->setup.verifier->chain_id,
				 engine->setup.signer);
		keep_proposal(engine, (size_t)engine->own_index, lg_framed_copy(&message));
		send_signed(engine, &this_view(engine)->proposal);
	}
	lg_buf_free(&storage);
}

/* For the block, or with NULL for nil. A slot that is filled gets the same ballot again. */
static void cast_ballot(struct lg_engine *engine, enum lg_ballot_type type, int32_t view,
			const struct lg_block *block)
{
	struct lg_view *kept = lg_views_get(&engine->views, view);
	const struct lg_framed *own = &kept->own[type];

	if (!lg_engine_signs(engine))
		return;
	if (own->frame == NULL) {
		struct lg_ballot ballot = { type, engine->setup.height, .view = view };

		if (block != NULL)
			ballot.block_hash = block->hash;
		if (engine->setup.signer == NULL) {
			kept->wanted[type] = (struct lg_wanted_ballot){ true, ballot.block_hash };
			return;
		}
		lg_ballot_sign(&ballot, &engine->setup.verifier->chain_id, engine->setup.signer);
		keep_ballot(engine, (size_t)engine->own_index, &ballot);
	}
	send_signed(engine, own);
}

static void vote(struct lg_engine *engine, enum lg_ballot_type type, const struct lg_block *block)
{
	engine->step = type == LG_PREVOTE ? LG_STEP_PREVOTE : LG_STEP_PRECOMMIT;
	cast_ballot(engine, type, engine->view, block);
}

/*
 * We may have left a view without voting, on ballots that the others never got. If too few have
 * followed us, they may need our ballots to leave it too, so we cast them late, for nil.
 */
static void vote_in_last_view(struct lg_engine *engine)
{
	size_t arrived = 0;

	for (size_t i = 0; i < engine->setup.validators->count; i++)
		arrived += engine->reached[i] >= engine->view;
	if (!engine->running || engine->view == 0 || arrived >= engine->quorum ||
	    engine->now.ms < engine->view_since_ms + lg_timeout_ms(LG_STEP_PROPOSE, engine->view))
		return;

	const struct lg_view *last = lg_views_get(&engine->views, engine->view - 1);

	for (enum lg_ballot_type type = LG_PREVOTE; type <= LG_PRECOMMIT; type++)
		if (last->own[type].frame == NULL && !last->wanted[type].is_wanted)
			cast_ballot(engine, type, last->number, NULL);
}

/* Views, resting and waking */

static void start_view(struct lg_engine *engine, int32_t view)
{
	engine->view = view;
	engine->next_view = view < INT32_MAX ? view + 1 : view;
	engine->step = LG_STEP_PROPOSE;
	engine->view_since_ms = engine->now.ms;
	engine->saw_prevote_quorum = false;
	lg_blob_release(engine->draft.frame);
	engine->draft.frame = NULL;
	for (size_t i = 0; i < engine->views.count; i++)
		engine->views.items[i]->unfinal = false;
	drop_timers(engine);
	propose(engine);
	arm(engine, LG_STEP_PROPOSE);
}

static void wake(struct lg_engine *engine)
{
	engine->running = true;
	engine->since_ms = engine->now.ms;
	start_view(engine, engine->next_view);
}

static bool has_proposal(const struct lg_engine *engine, int64_t view)
{
	return lg_view_proposal(lg_views_find(&engine->views, view)) != NULL;
}

static bool peers_are_ahead(const struct lg_engine *engine)
{
	size_t ahead = 0;

	if (has_proposal(engine, engine->view) || has_proposal(engine, (int64_t)engine->view + 1))
		return true;
	for (size_t i = 0; i < engine->setup.validators->count; i++)
		ahead += engine->reached[i] >= engine->next_view;
	return ahead >= lg_validators_third(engine->setup.validators);
}

static bool another_has_voted_ahead(const struct lg_engine *engine)
{
	for (size_t i = 0; i < engine->setup.validators->count; i++)
		if ((int)i != engine->own_index && engine->voted[i] >= engine->next_view)
			return true;
	return false;
}

/*
 * Wakes a node at rest if the others give it cause, and says whether they did. A single validator
 * may be the only one with work, but may also be lying, so it can wake us only now and then.
 */
static bool follow_peers(struct lg_engine *engine)
{
	if (!peers_are_ahead(engine)) {
		if (engine->now.ms < engine->next_lone_wake_ms || !another_has_voted_ahead(engine))
			return false;
		engine->next_lone_wake_ms = engine->now.ms + LONE_WAKE_INTERVAL_MS;
		/* Each ballot counts once, or one for a far view would wake us for ever. */
		for (size_t i = 0; i < engine->setup.validators->count; i++)
			engine->voted[i] = LG_MIN(engine->voted[i], engine->next_view);
	}
	wake(engine);
	return true;
}

static bool has_work(const struct lg_engine *engine)
{
	return engine->setup.host->has_work(engine->setup.host, engine->now.wall_ms);
}

/* Wakes or proposes if the ledger has work, and says whether it did either. */
static bool take_up_work(struct lg_engine *engine)
{
	if ((engine->running && !may_propose(engine)) || !has_work(engine))
		return false;
	if (engine->running)
		propose(engine);
	else
		wake(engine);
	return true;
}

static bool may_rest(const struct lg_engine *engine)
{
	if (engine->locked.view != LG_NO_VIEW || engine->valid.view != LG_NO_VIEW)
		return false;
	for (size_t i = 0; i < engine->views.count; i++)
		if (engine->views.items[i]->unfinal)
			return false;
	return !peers_are_ahead(engine) && !has_work(engine);
}

/* Resting is saved, or a restart would resume a view that the others have left for good. */
static void rest(struct lg_engine *engine)
{
	engine->running = false;
	engine->unsaved = true;
	engine->since_ms = engine->now.ms;
	drop_timers(engine);
	open_resend_window(engine);
}

static void end_view(struct lg_engine *engine)
{
	if (engine->view == INT32_MAX)
		return;
	if (may_rest(engine))
		rest(engine);
	else
		start_view(engine, engine->view + 1);
}

/* The rules. Each says whether it fired, and after one has, all are tried again. */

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

/* Moves to the highest view that over a third have reached, of whom one at least is honest. */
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
	start_view(engine, ahead[third - 1]);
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
		counted[validator] = verifies(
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
	struct lg_view *view = this_view(engine);
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (engine->step != LG_STEP_PROPOSE || proposal == NULL || !is_justified(engine, view))
		return false;

	bool in_favour = is_valid(engine, view) && lock_allows(engine, proposal);

	vote(engine, LG_PREVOTE, in_favour ? &proposal->block : NULL);
	return true;
}

static bool lock_on_prevote_quorum(struct lg_engine *engine)
{
	struct lg_view *view = this_view(engine);
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (engine->saw_prevote_quorum || engine->step == LG_STEP_PROPOSE || proposal == NULL ||
	    !has_quorum(engine, view, LG_PREVOTE, &proposal->block.hash) || !is_valid(engine, view))
		return false;
	engine->saw_prevote_quorum = true;
	engine->valid = (struct lg_marked_block){ engine->view, proposal->block };
	engine->unsaved = true;
	if (engine->step == LG_STEP_PREVOTE) {
		engine->locked = engine->valid;
		vote(engine, LG_PRECOMMIT, &proposal->block);
	}
	return true;
}

static bool precommit_on_nil_quorum(struct lg_engine *engine)
{
	if (engine->step != LG_STEP_PREVOTE ||
	    !has_quorum(engine, this_view(engine), LG_PREVOTE, &nil))
		return false;
	vote(engine, LG_PRECOMMIT, NULL);
	return true;
}

/* Once a quorum has voted without agreeing, the others get a limited time to vote too. */
static void arm_timers(struct lg_engine *engine)
{
	const struct lg_tally *tallies = this_view(engine)->tallies;

	if (engine->step == LG_STEP_PREVOTE && tallies[LG_PREVOTE].count >= engine->quorum)
		arm(engine, LG_STEP_PREVOTE);
	if (tallies[LG_PRECOMMIT].count >= engine->quorum)
		arm(engine, LG_STEP_PRECOMMIT);
}

static void settle(struct lg_engine *engine)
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

/* Messages from the network */

enum intake {
	DROPPED,
	FORGED,
	NOTED, /* too far ahead to keep, but its signer is further on than we knew */
	KEPT,
};

static bool is_beyond_window(const struct lg_engine *engine, int32_t view)
{
	return view > (int64_t)engine->view + LG_VIEW_WINDOW;
}

static void report_equivocation(struct lg_engine *engine, const struct lg_message *first,
				const struct lg_message *second)
{
	engine->setup.outbox->has_offence = true;
	engine->setup.outbox->offence = (struct lg_offence){ *first, *second };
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
	report_equivocation(engine, &first, message);
}

static enum intake take_ballot(struct lg_engine *engine, const struct lg_message *message,
			       struct lg_blob *frame)
{
	const struct lg_ballot *ballot = &message->ballot;
	int validator = lg_validators_index(engine->setup.validators, &ballot->validator);

	if (validator < 0 ||
	    !verifies(engine, lg_ballot_signed(ballot, &engine->setup.verifier->chain_id)))
		return FORGED;

	const struct lg_ballot *kept =
		lg_engine_ballot(engine, ballot->type, ballot->view, (size_t)validator);

	if (kept != NULL) {
		take_second_ballot(engine, validator, kept, message);
		return DROPPED;
	}
	if (is_beyond_window(engine, ballot->view)) {
		if (!raise_to(&engine->reached[validator], ballot->view))
			return DROPPED;
		raise_to(&engine->voted[validator], ballot->view);
		return NOTED;
	}
	keep_ballot(engine, (size_t)validator, ballot);
	lg_outbox_add(engine->setup.outbox, LG_OUT_RELAYED, message, frame);
	return KEPT;
}

static void take_second_proposal(struct lg_engine *engine, struct lg_view *view,
				 const struct lg_message *message, const struct lg_hash *signed_now)
{
	struct lg_signed first =
		lg_proposal_signed(lg_view_proposal(view), &engine->setup.verifier->chain_id);

	if (view->proposer_equivocated || lg_hash_equal(&first.message, signed_now))
		return;
	view->proposer_equivocated = true;
	report_equivocation(engine, &view->proposal.message, message);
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

	if (!lg_key_equal(&proposal->sender, proposer_of(engine, proposal->view)))
		return FORGED;

	int validator = lg_validators_index(engine->setup.validators, &proposal->sender);
	struct lg_signed item = lg_proposal_signed(proposal, &engine->setup.verifier->chain_id);
	struct lg_view *view = lg_views_find(&engine->views, proposal->view);

	if (!verifies(engine, item))
		return FORGED;
	if (lg_view_proposal(view) != NULL) {
		take_second_proposal(engine, view, message, &item.message);
		return DROPPED;
	}
	if (!header_view_fits(proposal))
		return DROPPED;
	if (is_beyond_window(engine, proposal->view))
		return raise_to(&engine->reached[validator], proposal->view) ? NOTED : DROPPED;
	/* This is not charged, as honest upstream nodes relay copies with swapped transactions. */
	if (!lg_block_tx_root_holds(&proposal->block))
		return DROPPED;

	struct lg_framed kept = without_certificate(message, frame);

	keep_proposal(engine, (size_t)validator, kept);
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
static void hear_at_rest(struct lg_engine *engine, const struct lg_message *news)
{
	if (!follow_peers(engine) && news->kind == LG_BALLOT &&
	    news->ballot.view < engine->next_view)
		open_resend_window(engine);
}

/* Events */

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
		hear_at_rest(engine, message);
	settle(engine);
	if (lg_engine_decision(engine) == NULL)
		return intake == KEPT ? LG_VERDICT_KEPT : LG_VERDICT_NOTHING;
	/* Peers get the decision, so they need no copy of the message that completed it. */
	if (intake == KEPT)
		lg_outbox_withdraw(engine->setup.outbox, relay_place);
	return LG_VERDICT_DECIDED;
}

void lg_engine_work(struct lg_engine *engine, struct lg_now now)
{
	engine->now = now;
	if (take_up_work(engine) || (!engine->running && follow_peers(engine)))
		settle(engine);
}

void lg_engine_tick(struct lg_engine *engine, struct lg_now now)
{
	engine->now = now;
	resend(engine);
	vote_in_last_view(engine);
	lg_engine_work(engine, now);
}

static enum lg_step earliest_timer(const struct lg_engine *engine)
{
	enum lg_step earliest = LG_STEP_PROPOSE;

	for (enum lg_step timer = LG_STEP_PREVOTE; timer < STEPS; timer++)
		if (engine->deadlines[timer] < engine->deadlines[earliest])
			earliest = timer;
	return earliest;
}

uint64_t lg_engine_deadline(const struct lg_engine *engine)
{
	return engine->deadlines[earliest_timer(engine)];
}

uint64_t lg_engine_woke_ms(const struct lg_engine *engine)
{
	return engine->running ? engine->since_ms : LG_NEVER;
}

void lg_engine_timeout(struct lg_engine *engine, struct lg_now now)
{
	enum lg_step timer = earliest_timer(engine);

	if (now.ms < engine->deadlines[timer])
		return;
	engine->now = now;
	engine->deadlines[timer] = LG_NEVER;
	if (timer == LG_STEP_PRECOMMIT)
		end_view(engine);
	else if (timer == engine->step)
		vote(engine, timer == LG_STEP_PROPOSE ? LG_PREVOTE : LG_PRECOMMIT, NULL);
	settle(engine);
}

/* A key that is with a signer */

static bool lacks_ballot(const struct lg_engine *engine, int32_t number, enum lg_ballot_type type,
			 struct lg_sign_request *request)
{
	const struct lg_view *view = lg_views_find(&engine->views, number);
	const struct lg_proposal *proposal = lg_view_proposal(view);

	if (view == NULL || !view->wanted[type].is_wanted || view->own[type].frame != NULL)
		return false;
	*request = (struct lg_sign_request){
		.message = { LG_BALLOT, .ballot = { type, engine->setup.height, number,
						    .block_hash = view->wanted[type].block_hash } },
		.valid_view = proposal != NULL ? proposal->valid_view : LG_NO_VIEW,
	};
	return true;
}

static bool lacks_proposal(const struct lg_engine *engine, struct lg_sign_request *request)
{
	*request = (struct lg_sign_request){ .message = engine->draft.message };
	return engine->draft.frame != NULL && engine->step == LG_STEP_PROPOSE &&
	       !has_proposal(engine, engine->view);
}

/* In the order of the signer's record, which also remembers just these two views. */
bool lg_engine_request(const struct lg_engine *engine, struct lg_sign_request *request)
{
	return lg_engine_signs(engine) &&
	       (lacks_ballot(engine, engine->view - 1, LG_PREVOTE, request) ||
		lacks_ballot(engine, engine->view - 1, LG_PRECOMMIT, request) ||
		lacks_proposal(engine, request) ||
		lacks_ballot(engine, engine->view, LG_PREVOTE, request) ||
		lacks_ballot(engine, engine->view, LG_PRECOMMIT, request));
}

static void take_own(struct lg_engine *engine, const struct lg_message *message)
{
	struct lg_view *view = lg_views_get(&engine->views, lg_message_view(message));
	struct lg_framed *own =
		message->kind == LG_BALLOT ? &view->own[message->ballot.type] : &view->proposal;

	if (own->frame != NULL)
		return;
	if (message->kind == LG_BALLOT)
		keep_ballot(engine, (size_t)engine->own_index, &message->ballot);
	else
		keep_proposal(engine, (size_t)engine->own_index, lg_framed_copy(message));
	send_signed(engine, own);
}

/* A signer that refuses a ballot for a block may yet sign one for nil. */
static void fall_back_to_nil(struct lg_engine *engine, const struct lg_ballot *refused)
{
	lg_views_get(&engine->views, refused->view)->wanted[refused->type].block_hash = nil;
}

void lg_engine_answer(struct lg_engine *engine, const struct lg_signer_answer *answer,
		      struct lg_now now)
{
	if (answer->height != engine->setup.height || !lg_engine_signs(engine))
		return;
	engine->now = now;
	if (answer->view >= engine->next_view) {
		engine->next_view = answer->view;
		wake(engine);
	}
	if (answer->refused != NULL && answer->refused->kind == LG_BALLOT)
		fall_back_to_nil(engine, &answer->refused->ballot);
	for (size_t i = 0; i < answer->count; i++)
		take_own(engine, &answer->messages[i]);
	settle(engine);
}

/* The state may have been saved before the signer had answered for the steps that it has passed. */
static void want_again(struct lg_engine *engine)
{
	struct lg_wanted_ballot *wanted = this_view(engine)->wanted;

	wanted[LG_PREVOTE].is_wanted = engine->step >= LG_STEP_PREVOTE;
	wanted[LG_PRECOMMIT].is_wanted = engine->step == LG_STEP_PRECOMMIT;
	if (engine->locked.view == engine->view)
		wanted[LG_PRECOMMIT].block_hash = engine->locked.block.hash;
}

/* Saving and restoring */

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
		    verifies(engine, lg_ballot_signed(&ballot, &engine->setup.verifier->chain_id)))
			keep_ballot(engine, (size_t)validator, &ballot);
	}
}

struct lg_message *lg_engine_own_messages(const struct lg_engine *engine, size_t *count)
{
	struct own_list own = list_own(engine, 0, engine->view);
	struct lg_message *messages = lg_alloc(own.count, sizeof *messages);

	for (size_t i = 0; i < own.count; i++)
		messages[i] = own.items[i]->message;
	free(own.items);
	*count = own.count;
	return messages;
}

void lg_engine_save(struct lg_engine *engine, struct lg_buf *file)
{
	struct lg_sign_state state = state_without_messages(engine);
	struct lg_endorsement *entries = lg_alloc(state.validator_count, sizeof *entries);

	if (state.valid.view != LG_NO_VIEW)
		state.valid.block.certificate = proof_of_valid(engine, entries);
	state.messages = lg_engine_own_messages(engine, &state.message_count);
	lg_put_sign_state(file, &state);
	lg_sign_state_free(&state);
	free(entries);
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
			keep_ballot(engine, own_index, &message->ballot);
		else
			keep_proposal(engine, own_index, lg_framed_copy(message));
	}
	recall_proof(engine, &state->valid);
}

void lg_engine_restore(struct lg_engine *engine, const struct lg_sign_state *state,
		       struct lg_now now)
{
	engine->now = now;
	load(engine, state);
	if (engine->setup.signer == NULL)
		want_again(engine);
	/* The quorum that armed the timer is gone, and may not come again. */
	if (engine->running)
		arm(engine, engine->step);
	else
		open_resend_window(engine);
	resend(engine);
	take_up_work(engine);
	settle(engine);
}

void lg_engine_stop_signing(struct lg_engine *engine)
{
	engine->own_index = -1;
}

/* Questions */

const struct lg_block *lg_engine_decision(const struct lg_engine *engine)
{
	return engine->decision.frame == NULL ? NULL : &engine->decision.message.decision;
}

bool lg_engine_signs(const struct lg_engine *engine)
{
	return engine->own_index >= 0;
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

void lg_engine_position(const struct lg_engine *engine, struct lg_position *position)
{
	const struct lg_view *view = lg_views_find(&engine->views, engine->view);

	*position = (struct lg_position){
		.height = engine->setup.height,
		.view = engine->view,
		.step = engine->step,
		.running = engine->running,
		.since_ms = engine->since_ms,
		.view_since_ms = engine->view_since_ms,
		.locked_view = engine->locked.view,
		.proposer = *proposer_of(engine, engine->view),
		.has_proposal = lg_view_proposal(view) != NULL,
		.refusal = view == NULL ? LG_VALID : view->refusal,
		.validator_count = engine->setup.validators->count,
	};
	for (size_t i = 0; view != NULL && i < position->validator_count; i++) {
		position->prevotes[i] = cast_of(lg_tally_of(&view->tallies[LG_PREVOTE], i));
		position->precommits[i] = cast_of(lg_tally_of(&view->tallies[LG_PRECOMMIT], i));
	}
	for (size_t i = 0; i < engine->views.count; i++) {
		const struct lg_view *kept = engine->views.items[i];

		position->kept_ballots += kept->tallies[LG_PREVOTE].count;
		position->kept_ballots += kept->tallies[LG_PRECOMMIT].count;
		position->kept_proposals += lg_view_proposal(kept) != NULL;
	}
}
