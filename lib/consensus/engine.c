/* An engine's life: views and their timers, resting and waking. */
#include "base/memory.h"
#include "consensus/state.h"

#define PROPOSE_TIMEOUT_MS 3000
#define VOTE_TIMEOUT_MS 1000
#define TIMEOUT_STEP_MS 500
#define TIMEOUT_CAP_MS 30000
#define LONE_WAKE_INTERVAL_MS 30000

static int32_t *no_views(size_t count)
{
	int32_t *views = lg_alloc(count, sizeof *views);

	for (size_t i = 0; i < count; i++)
		views[i] = LG_NO_VIEW;
	return views;
}

static void drop_timers(struct lg_engine *engine)
{
	for (size_t timer = 0; timer < LG_STEPS; timer++) {
		engine->armed[timer] = false;
		engine->deadlines[timer] = LG_NEVER;
	}
}

struct lg_engine *lg_engine_new(const struct lg_engine_setup *setup, uint64_t now_ms)
{
	struct lg_engine *engine = LG_NEW(struct lg_engine);
	const struct lg_validators *validators = setup->validators;

	engine->setup = *setup;
	engine->quorum = lg_validators_quorum(validators);
	engine->own_index =
		setup->signer == NULL ? -1 : lg_validators_index(validators, &setup->signer->key);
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
	lg_blob_release(engine->decision.frame);
	free(engine->reached);
	free(engine->voted);
	free(engine);
}

struct lg_view *lg_engine_this_view(struct lg_engine *engine)
{
	return lg_views_get(&engine->views, engine->view);
}

const struct lg_key *lg_engine_proposer(const struct lg_engine *engine, int32_t view)
{
	return lg_validators_proposer(engine->setup.validators, engine->setup.height, view);
}

bool lg_engine_verifies(const struct lg_engine *engine, struct lg_signed item)
{
	return lg_sigcache_verify(engine->setup.verifier->cache, &item);
}

uint64_t lg_timeout_ms(enum lg_step step, int32_t view)
{
	uint64_t base = step == LG_STEP_PROPOSE ? PROPOSE_TIMEOUT_MS : VOTE_TIMEOUT_MS;

	return LG_MIN(base + TIMEOUT_STEP_MS * (uint64_t)view, TIMEOUT_CAP_MS);
}

void lg_engine_arm(struct lg_engine *engine, enum lg_step timer)
{
	if (engine->armed[timer])
		return;
	engine->armed[timer] = true;
	engine->deadlines[timer] = engine->now.ms + lg_timeout_ms(timer, engine->view);
}

void lg_engine_start_view(struct lg_engine *engine, int32_t view)
{
	engine->view = view;
	engine->next_view = view < INT32_MAX ? view + 1 : view;
	engine->step = LG_STEP_PROPOSE;
	engine->view_since_ms = engine->now.ms;
	engine->saw_prevote_quorum = false;
	for (size_t i = 0; i < engine->views.count; i++)
		engine->views.items[i]->unfinal = false;
	drop_timers(engine);
	lg_engine_propose(engine);
	lg_engine_arm(engine, LG_STEP_PROPOSE);
}

static void wake(struct lg_engine *engine)
{
	engine->running = true;
	engine->since_ms = engine->now.ms;
	lg_engine_start_view(engine, engine->next_view);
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

/* One validator may be alone in having work, but may also be lying, so it is heeded seldom. */
bool lg_engine_follow_peers(struct lg_engine *engine)
{
	if (!peers_are_ahead(engine)) {
		if (engine->now.ms < engine->next_lone_wake_ms || !another_has_voted_ahead(engine))
			return false;
		engine->next_lone_wake_ms = engine->now.ms + LONE_WAKE_INTERVAL_MS;
		/* Or one ballot for a far view would wake us again and again, for ever. */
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

bool lg_engine_take_up_work(struct lg_engine *engine)
{
	if ((engine->running && !lg_engine_may_propose(engine)) || !has_work(engine))
		return false;
	if (engine->running)
		lg_engine_propose(engine);
	else
		wake(engine);
	return true;
}

void lg_engine_work(struct lg_engine *engine, struct lg_now now)
{
	engine->now = now;
	if (lg_engine_take_up_work(engine) || (!engine->running && lg_engine_follow_peers(engine)))
		lg_engine_settle(engine);
}

void lg_engine_tick(struct lg_engine *engine, struct lg_now now)
{
	engine->now = now;
	lg_engine_resend(engine);
	lg_engine_work(engine, now);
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

/* It is saved, or a restart would take up a view that the others have left for good. */
static void rest(struct lg_engine *engine)
{
	engine->running = false;
	engine->unsaved = true;
	engine->since_ms = engine->now.ms;
	drop_timers(engine);
	lg_engine_open_resend_window(engine);
}

static void end_view(struct lg_engine *engine)
{
	if (engine->view == INT32_MAX)
		return;
	if (may_rest(engine))
		rest(engine);
	else
		lg_engine_start_view(engine, engine->view + 1);
}

static enum lg_step earliest_timer(const struct lg_engine *engine)
{
	enum lg_step earliest = LG_STEP_PROPOSE;

	for (enum lg_step timer = LG_STEP_PREVOTE; timer < LG_STEPS; timer++)
		if (engine->deadlines[timer] < engine->deadlines[earliest])
			earliest = timer;
	return earliest;
}

uint64_t lg_engine_deadline(const struct lg_engine *engine)
{
	return engine->deadlines[earliest_timer(engine)];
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
		lg_engine_vote(engine, timer == LG_STEP_PROPOSE ? LG_PREVOTE : LG_PRECOMMIT, NULL);
	lg_engine_settle(engine);
}
