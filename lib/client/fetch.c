#include "base/memory.h"
#include "client/fetch_state.h"

/* For what depends on time: polls, slow sources and new connections. */
#define STEP_MS 50

static int64_t highest_claim(const struct lg_fetch *fetch)
{
	int64_t highest = 0;

	LG_FOR_EACH_SUPPLIER (supplier, fetch)
		if (lg_supplier_is_ready(supplier))
			highest = LG_MAX(highest, supplier->status.height);
	return highest;
}

static void deliver(struct lg_fetch *fetch)
{
	struct lg_part *part = LG_LIST_ITEM(fetch->parts.first, struct lg_part, node);

	if (fetch->delivered != NULL || part == NULL || part->from != fetch->next ||
	    part->frames.len == 0)
		return;
	const struct lg_fetch_delivery delivery = {
		.frames = lg_buf_span(&part->frames),
		.from = part->from,
		.to = part->to,
		.chain_id = fetch->chain_id,
		.goal = LG_MIN(fetch->options.to, highest_claim(fetch)),
	};

	fetch->delivered = part;
	fetch->options.events->deliver(fetch->options.context, &delivery);
}

static bool more_may_come(const struct lg_fetch *fetch)
{
	if (fetch->delivered != NULL)
		return true;
	if (fetch->next > fetch->options.to)
		return false;
	LG_FOR_EACH_SUPPLIER (supplier, fetch)
		if (supplier->source != NULL &&
		    (!supplier->has_status || !fetch->has_chain || supplier->poll_ms != LG_NEVER ||
		     supplier->status.height >= fetch->next))
			return true;
	return false;
}

static void on_timer_closed(uv_handle_t *timer)
{
	free(LG_CONTAINER_OF(timer, struct lg_fetch, timer));
}

void lg_fetch_hang_up(struct lg_fetch *fetch)
{
	uv_timer_stop(&fetch->timer);
	LG_FOR_EACH_SUPPLIER (supplier, fetch)
		lg_supplier_close(supplier);
}

void lg_fetch_stop(struct lg_fetch *fetch)
{
	lg_fetch_hang_up(fetch);
	LG_LIST_FOR_EACH (struct lg_part, part, &fetch->parts, node)
		lg_fetch_remove_part(fetch, part);
	free(fetch->suppliers);
	uv_close((uv_handle_t *)&fetch->timer, on_timer_closed);
}

static void end(struct lg_fetch *fetch)
{
	const struct lg_fetch_options *options = &fetch->options;
	struct lg_error *failure = &fetch->failure;

	if (fetch->next > options->to)
		failure->code = LG_OK;
	else if (failure->code == LG_OK && options->to < INT64_MAX)
		lg_error_set(failure, LG_EUNREACHABLE,
			     "no source has height %" PRId64 ": the highest is at %" PRId64
			     "; --follow would wait for it",
			     fetch->next, highest_claim(fetch));
	lg_fetch_stop(fetch);
	options->events->ended(options->context, failure->code == LG_OK ? NULL : failure);
}

static void step(uv_timer_t *timer)
{
	struct lg_fetch *fetch = LG_CONTAINER_OF(timer, struct lg_fetch, timer);

	LG_FOR_EACH_SUPPLIER (supplier, fetch)
		if (lg_fetch_now(fetch) >= supplier->reopen_ms && fetch->failure.code == LG_OK)
			lg_supplier_open(supplier);
	lg_fetch_choose_chain(fetch);
	if (fetch->has_chain) {
		lg_fetch_overtake(fetch);
		lg_fetch_ask(fetch);
		deliver(fetch);
	}
	if (!more_may_come(fetch))
		end(fetch);
}

void lg_fetch_step_soon(struct lg_fetch *fetch)
{
	uv_timer_start(&fetch->timer, step, 0, STEP_MS);
}

void lg_fetch_settle(struct lg_fetch *fetch, int64_t height, const struct lg_error *refusal)
{
	struct lg_supplier *supplier = fetch->delivered->supplier;

	fetch->next = LG_MAX(fetch->next, height + 1);
	lg_fetch_remove_part(fetch, fetch->delivered);
	fetch->delivered = NULL;
	if (refusal != NULL)
		lg_supplier_drop(supplier, refusal);
	lg_fetch_step_soon(fetch);
}

struct lg_fetch *lg_fetch_start(uv_loop_t *loop, const struct lg_fetch_options *options)
{
	struct lg_fetch *fetch = LG_NEW(struct lg_fetch);

	fetch->options = *options;
	fetch->next = options->from;
	fetch->last_asked = options->source_count - 1;
	fetch->choose_chain_ms = LG_NEVER;
	/* Until a first answer shows how large the blocks are, each source is asked little. */
	fetch->last_answer_bytes = 2 * LG_MIB;
	fetch->suppliers = lg_alloc(options->source_count, sizeof *fetch->suppliers);
	uv_timer_init(loop, &fetch->timer);
	LG_FOR_EACH_SUPPLIER (supplier, fetch) {
		supplier->fetch = fetch;
		supplier->spec = &options->sources[supplier - fetch->suppliers];
		lg_supplier_open(supplier);
	}
	lg_fetch_step_soon(fetch);
	return fetch;
}
