/*
 * Keeps the sources open, agrees on a chain, and lets the sync scheduler choose whom to ask. A
 * source's events only take notes and ask for a step, and every decision is made in that step.
 */
#include "client/fetch.h"

#include "base/memory.h"
#include "base/text.h"
#include "driver/sync.h"

/* Polls, slow sources and new connections are looked at this often. */
#define STEP_MS 50
#define POLL_MS 250
#define SLOW_MS 1000
#define REOPEN_MS 5000
#define RETRY_MS 1500
/* How long after the first status the others are awaited, to see which chain most are on. */
#define CHOOSE_CHAIN_MS 500

#define WINDOW_BYTES (10 * LG_MIB)
#define MAX_HELD_BYTES (16 * LG_MIB)

/* The type and size, the request id and the length come before a batch's count. */
#define BATCH_COUNT_OFFSET 12

/* One source, over all its connections. */
struct supplier {
	struct lg_fetch *fetch;
	const struct lg_source_spec *spec;
	struct lg_source *source; /* NULL while it is lost */
	uint64_t reopen_ms;	  /* LG_NEVER if it is lost for good */

	bool has_status;
	struct lg_status status;
	uint64_t poll_ms; /* when to ask past its status, or LG_NEVER */
	bool was_named_slow, was_named_lost;
};

struct lg_fetch {
	struct lg_fetch_options options;
	uv_timer_t timer;
	struct supplier *suppliers;
	struct lg_sync *sync;

	bool has_chain, has_asked;
	struct lg_hash chain_id;
	uint64_t choose_chain_ms;

	int64_t tip;		    /* the last height that the owner has accepted */
	struct supplier *deliverer; /* whose answer the owner is checking, or NULL */
	struct lg_error failure;    /* of the last source */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define FOR_EACH_SUPPLIER(each, fetch)                                                             \
	for (struct supplier *each = (fetch)->suppliers;                                           \
	     each < (fetch)->suppliers + (fetch)->options.source_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static uint64_t now_of(const struct lg_fetch *fetch)
{
	return uv_now(fetch->timer.loop);
}

static bool is_ready(const struct supplier *supplier)
{
	return supplier->source != NULL && supplier->has_status;
}

/* The scheduler knows a source by its index, both as a stream and in place of an address. */
static uint64_t index_of(const struct supplier *supplier)
{
	return (uint64_t)(supplier - supplier->fetch->suppliers);
}

static struct lg_peer_id id_of(const struct supplier *supplier)
{
	return (struct lg_peer_id){ .masked.port = (uint16_t)index_of(supplier) };
}

static void step(uv_timer_t *timer);

static void step_soon(struct lg_fetch *fetch)
{
	uv_timer_start(&fetch->timer, step, 0, STEP_MS);
}

/* Losing a source */

static void close_supplier(struct supplier *supplier)
{
	if (supplier->source != NULL)
		supplier->source->close(supplier->source);
	supplier->source = NULL;
	supplier->reopen_ms = LG_NEVER;
}

static bool has_other_source(const struct supplier *supplier)
{
	FOR_EACH_SUPPLIER (other, supplier->fetch)
		if (other != supplier && other->source != NULL)
			return true;
	return false;
}

static bool awaits_retry(const struct lg_fetch *fetch)
{
	FOR_EACH_SUPPLIER (supplier, fetch)
		if (fetch->options.retry && supplier->reopen_ms != LG_NEVER)
			return true;
	return false;
}

/* Closes it, and tells the owner why. */
static void drop_supplier(struct supplier *supplier, const struct lg_error *cause)
{
	struct lg_fetch *fetch = supplier->fetch;
	struct lg_error error = *cause;

	if (strstr(error.text, supplier->spec->name) != error.text)
		lg_error_locate(&error, "%s", supplier->spec->name);
	close_supplier(supplier);
	if (error.code == LG_EINVALID)
		lg_sync_blame(fetch->sync, id_of(supplier), now_of(fetch));
	if (error.code == LG_EUNREACHABLE && fetch->options.follow)
		supplier->reopen_ms = now_of(fetch) + (fetch->options.retry ? RETRY_MS : REOPEN_MS);
	if (!has_other_source(supplier) && !awaits_retry(fetch)) {
		if (fetch->failure.code != LG_OK)
			fetch->options.events->trouble(&fetch->failure);
		fetch->failure = error;
	} else if (!supplier->was_named_lost) {
		fetch->options.events->trouble(&error);
	}
	supplier->was_named_lost = true;
}

/* A source's events */

static void on_status(void *context, const struct lg_status *status)
{
	struct supplier *supplier = context;
	struct lg_fetch *fetch = supplier->fetch;

	/* Only the first status counts, or a fetch from a busy network would never end. */
	if (supplier->has_status && !fetch->options.follow && !supplier->source->status_lags)
		return;
	if (!supplier->has_status || status->height > supplier->status.height)
		supplier->status = *status;
	supplier->has_status = true;
	supplier->was_named_lost = false;
	fetch->choose_chain_ms = LG_MIN(fetch->choose_chain_ms, now_of(fetch) + CHOOSE_CHAIN_MS);
	step_soon(fetch);
}

static void on_new_block(void *context)
{
	struct supplier *supplier = context;

	if (supplier->fetch->options.follow) {
		supplier->poll_ms = 0;
		step_soon(supplier->fetch);
	}
}

/* Trusts the counts in the frames, which the owner checks later. */
static int64_t count_blocks(struct lg_span frames)
{
	struct lg_frame frame;
	int64_t count = 0;

	while (lg_frame_take(&frames, &frame) == LG_VALID)
		if (frame.body.len >= BATCH_COUNT_OFFSET + sizeof(uint16_t))
			count += (int64_t)lg_load_be(frame.body.p + BATCH_COUNT_OFFSET,
						     sizeof(uint16_t));
	return count;
}

static void take_answer(struct supplier *supplier, const struct lg_sync_request *request,
			struct lg_blob *frames)
{
	struct lg_fetch *fetch = supplier->fetch;
	struct lg_span bytes = lg_blob_span(frames);
	int64_t count = count_blocks(bytes);
	struct lg_error error;

	if (bytes.len == 0 && !request->is_poll) {
		lg_error_set(&error, LG_EUNREACHABLE,
			     "it claims height %" PRId64 ", but gave no block %" PRId64,
			     supplier->status.height, request->from);
		drop_supplier(supplier, &error);
		return;
	}
	if (request->is_poll && bytes.len > 0)
		supplier->poll_ms = 0;
	else if (request->is_poll && !fetch->options.follow)
		supplier->poll_ms = LG_NEVER;
	/* Frames that hold no block still go to the owner, who says what is wrong with them. */
	lg_sync_answer(fetch->sync, request->id, frames, NULL, bytes.len > 0 ? LG_MAX(count, 1) : 0,
		       fetch->tip, now_of(fetch));
}

static void on_answered(void *context, uint64_t id, struct lg_buf *frames)
{
	struct supplier *supplier = context;
	const struct lg_sync_request *request =
		lg_sync_find(supplier->fetch->sync, index_of(supplier), id);
	struct lg_blob *blob = lg_blob_take(frames);

	if (request != NULL)
		take_answer(supplier, request, blob);
	lg_blob_release(blob);
	step_soon(supplier->fetch);
}

static void on_failed(void *context, const struct lg_error *error)
{
	struct supplier *supplier = context;

	drop_supplier(supplier, error);
	step_soon(supplier->fetch);
}

static void open_supplier(struct supplier *supplier)
{
	static const struct lg_source_events events = { on_status, on_new_block, on_answered,
							on_failed };
	uv_loop_t *loop = supplier->fetch->timer.loop;

	supplier->has_status = false;
	supplier->reopen_ms = LG_NEVER;
	supplier->source = lg_source_open(loop, supplier->spec, &events, supplier);
	supplier->poll_ms =
		supplier->fetch->options.follow || supplier->source->status_lags ? 0 : LG_NEVER;
}

/* Choosing the chain */

static bool same_chain(const struct lg_status *a, const struct lg_status *b)
{
	return lg_hash_equal(&a->chain_id, &b->chain_id);
}

static bool same_tip(const struct lg_status *a, const struct lg_status *b)
{
	return lg_hash_equal(&a->tip_hash, &b->tip_hash);
}

static bool reaches(const struct lg_status *a, const struct lg_status *b)
{
	return a->height >= b->height;
}

static size_t count_alike(const struct supplier *supplier,
			  bool (*alike)(const struct lg_status *, const struct lg_status *))
{
	size_t count = 0;

	FOR_EACH_SUPPLIER (other, supplier->fetch)
		count += is_ready(other) && alike(&other->status, &supplier->status);
	return count;
}

static bool is_outvoted(const struct supplier *supplier)
{
	FOR_EACH_SUPPLIER (other, supplier->fetch)
		if (is_ready(other) && same_chain(&other->status, &supplier->status) &&
		    other->status.height == supplier->status.height &&
		    count_alike(other, same_tip) > count_alike(supplier, same_tip))
			return true;
	return false;
}

static void take_commonest_chain(struct lg_fetch *fetch)
{
	size_t best = 0;

	FOR_EACH_SUPPLIER (supplier, fetch) {
		if (is_ready(supplier) && count_alike(supplier, same_chain) > best) {
			best = count_alike(supplier, same_chain);
			fetch->chain_id = supplier->status.chain_id;
		}
	}
	fetch->has_chain = best > 0;
}

static bool is_on_chain(const struct supplier *supplier, struct lg_error *error)
{
	const struct lg_fetch *fetch = supplier->fetch;

	if (!lg_hash_equal(&supplier->status.chain_id, &fetch->chain_id))
		return lg_fail(error, LG_EINVALID, "it is on another chain: %s, not %s",
			       LG_HEX_SHORT(supplier->status.chain_id),
			       LG_HEX_SHORT(fetch->chain_id));
	if (!fetch->has_asked && is_outvoted(supplier))
		return lg_fail(
			error, LG_EINVALID,
			"it is on a fork: most sources hold another block at height %" PRId64,
			supplier->status.height);
	return true;
}

/* Waits a little for every status, and then drops the sources that are off the chain. */
static void choose_chain(struct lg_fetch *fetch)
{
	struct lg_error error;

	if (!fetch->has_chain) {
		FOR_EACH_SUPPLIER (supplier, fetch)
			if (supplier->source != NULL && !supplier->has_status &&
			    now_of(fetch) < fetch->choose_chain_ms)
				return;
		take_commonest_chain(fetch);
		if (fetch->options.chain_id != NULL)
			fetch->chain_id = *fetch->options.chain_id;
	}
	FOR_EACH_SUPPLIER (supplier, fetch)
		if (is_ready(supplier) && !is_on_chain(supplier, &error))
			drop_supplier(supplier, &error);
}

/* The tip is the highest that more than half of the sources hold, so that no boaster decides it. */
static void find_tip(struct lg_fetch *fetch)
{
	int64_t tip = -1;

	FOR_EACH_SUPPLIER (supplier, fetch)
		if (is_ready(supplier) &&
		    2 * count_alike(supplier, reaches) > count_alike(supplier, same_chain))
			tip = LG_MAX(tip, supplier->status.height);
	if (tip < 0)
		return;
	fetch->options.from_tip = false;
	fetch->tip = fetch->options.events->found_tip(tip) - 1;
}

/* Asking and delivering */

static void list_peers(struct lg_fetch *fetch)
{
	struct lg_sync_peer *peers = lg_alloc(fetch->options.source_count, sizeof *peers);
	size_t count = 0;

	FOR_EACH_SUPPLIER (supplier, fetch) {
		if (!is_ready(supplier))
			continue;
		peers[count] = (struct lg_sync_peer){ .id = id_of(supplier),
						      .stream = index_of(supplier),
						      .tie_break = UINT64_MAX - index_of(supplier),
						      .pipelined = true,
						      .room = supplier->source->room,
						      .max_blocks = supplier->source->max_blocks,
						      .poll_ms = supplier->poll_ms };
		lg_sync_advertise(fetch->sync, (struct lg_peer_name){ .id = peers[count++].id },
				  supplier->status.height, now_of(fetch));
	}
	lg_sync_set_peers(fetch->sync, peers, count);
	free(peers);
}

static void ask(struct supplier *supplier, const struct lg_sync_request *request)
{
	supplier->fetch->has_asked = true;
	if (request->is_poll)
		supplier->poll_ms = now_of(supplier->fetch) + POLL_MS;
	supplier->source->ask(supplier->source, request->id, request->from,
			      request->from + request->count - 1);
}

static void name_as_slow(struct supplier *supplier, int64_t height, uint64_t waited_ms)
{
	struct lg_error error;

	lg_error_set(&error, LG_EUNREACHABLE,
		     "%s: it is slow: block %" PRId64 " has not come in %.1f s",
		     supplier->spec->name, height, (double)waited_ms / 1000);
	supplier->was_named_slow = true;
	supplier->fetch->options.events->trouble(&error);
}

/* A request is never cancelled: its source still times it, and a late answer is ignored. */
static void follow_scheduler(struct lg_fetch *fetch)
{
	for (;;) {
		struct lg_sync_todo todo = lg_sync_step(fetch->sync, fetch->tip, now_of(fetch));
		struct supplier *supplier = &fetch->suppliers[todo.request.peer.stream];

		if (todo.action == LG_SYNC_WAIT)
			return;
		if (todo.action == LG_SYNC_ASK)
			ask(supplier, &todo.request);
		else if (todo.action == LG_SYNC_SLOW && !supplier->was_named_slow)
			name_as_slow(supplier, todo.request.from, todo.ms);
	}
}

static int64_t best_height(const struct lg_fetch *fetch)
{
	return lg_sync_state(fetch->sync, fetch->tip, now_of(fetch)).best_height;
}

static void deliver(struct lg_fetch *fetch)
{
	const struct lg_sync_request *answer = lg_sync_next(fetch->sync, fetch->tip);

	if (fetch->deliverer != NULL || answer == NULL)
		return;
	const struct lg_fetch_delivery delivery = {
		.frames = lg_blob_span(answer->frames),
		.from = answer->from,
		.to = answer->from + answer->count - 1,
		.chain_id = fetch->chain_id,
		.goal = LG_MIN(fetch->options.to, best_height(fetch)),
	};

	fetch->deliverer = &fetch->suppliers[answer->peer.stream];
	fetch->options.events->deliver(&delivery);
}

void lg_fetch_settle(struct lg_fetch *fetch, int64_t height, const struct lg_error *refusal)
{
	if (height > fetch->tip)
		lg_sync_applied(fetch->sync, true);
	lg_sync_release(fetch->sync, now_of(fetch));
	fetch->tip = LG_MAX(fetch->tip, height);
	if (refusal != NULL)
		drop_supplier(fetch->deliverer, refusal);
	fetch->deliverer = NULL;
	step_soon(fetch);
}

/* Starting, stepping and ending */

static bool more_may_come(const struct lg_fetch *fetch)
{
	if (fetch->deliverer != NULL)
		return true;
	if (fetch->tip >= fetch->options.to)
		return false;
	FOR_EACH_SUPPLIER (supplier, fetch)
		if (supplier->source != NULL &&
		    (!supplier->has_status || !fetch->has_chain || supplier->poll_ms != LG_NEVER ||
		     supplier->status.height > fetch->tip))
			return true;
	return awaits_retry(fetch);
}

static void on_timer_closed(uv_handle_t *timer)
{
	free(LG_CONTAINER_OF(timer, struct lg_fetch, timer));
}

void lg_fetch_hang_up(struct lg_fetch *fetch)
{
	uv_timer_stop(&fetch->timer);
	FOR_EACH_SUPPLIER (supplier, fetch)
		close_supplier(supplier);
}

void lg_fetch_stop(struct lg_fetch *fetch)
{
	lg_fetch_hang_up(fetch);
	lg_sync_free(fetch->sync);
	free(fetch->suppliers);
	uv_close((uv_handle_t *)&fetch->timer, on_timer_closed);
}

static void end(struct lg_fetch *fetch)
{
	const struct lg_fetch_options *options = &fetch->options;
	struct lg_error *failure = &fetch->failure;

	if (fetch->tip >= options->to)
		failure->code = LG_OK;
	else if (failure->code == LG_OK && options->to < INT64_MAX)
		lg_error_set(failure, LG_EUNREACHABLE,
			     "no source has height %" PRId64 ": the highest is at %" PRId64
			     "; --follow would wait for it",
			     fetch->tip + 1, best_height(fetch));
	lg_fetch_stop(fetch);
	options->events->ended(failure->code == LG_OK ? NULL : failure);
}

static void step(uv_timer_t *timer)
{
	struct lg_fetch *fetch = LG_CONTAINER_OF(timer, struct lg_fetch, timer);

	FOR_EACH_SUPPLIER (supplier, fetch)
		if (now_of(fetch) >= supplier->reopen_ms && fetch->failure.code == LG_OK)
			open_supplier(supplier);
	choose_chain(fetch);
	if (fetch->has_chain && fetch->options.from_tip)
		find_tip(fetch);
	if (fetch->has_chain) {
		list_peers(fetch);
		follow_scheduler(fetch);
		deliver(fetch);
	}
	if (!more_may_come(fetch))
		end(fetch);
}

struct lg_fetch *lg_fetch_start(uv_loop_t *loop, const struct lg_fetch_options *options)
{
	struct lg_fetch *fetch = LG_NEW(struct lg_fetch);

	fetch->options = *options;
	fetch->tip = options->from - 1;
	fetch->choose_chain_ms = LG_NEVER;
	fetch->sync = lg_sync_new(&(struct lg_sync_options){ .window = LG_SYNC_MAX_WINDOW,
							     .last_height = options->to,
							     .window_bytes = WINDOW_BYTES,
							     .max_bytes = MAX_HELD_BYTES,
							     .slow_ms = SLOW_MS,
							     .never_ends = true,
							     .stops_at_advertised = true });
	fetch->suppliers = lg_alloc(options->source_count, sizeof *fetch->suppliers);
	uv_timer_init(loop, &fetch->timer);
	FOR_EACH_SUPPLIER (supplier, fetch) {
		supplier->fetch = fetch;
		supplier->spec = &options->sources[supplier - fetch->suppliers];
		open_supplier(supplier);
	}
	step_soon(fetch);
	return fetch;
}
