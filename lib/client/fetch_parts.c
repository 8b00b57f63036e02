/* Who is asked for which heights, within a bounded window. */
#include "base/memory.h"
#include "client/fetch_state.h"
#include "wire/packet.h"

#define MOST_PARTS 64
/* What is asked for is kept near the first; what has arrived never passes the second. */
#define WINDOW_BYTES (10 * LG_MIB)
#define MOST_HELD_BYTES (16 * LG_MIB)

#define POLL_MS 250
#define SLOW_MS 1000
#define SLOW_FACTOR 4
#define BENCH_MS 30000

/* The type and size, the request id and the length come before a batch's count. */
#define BATCH_COUNT_OFFSET 12

void lg_fetch_remove_part(struct lg_fetch *fetch, struct lg_part *part)
{
	lg_list_remove(&fetch->parts, &part->node);
	fetch->held_bytes -= part->frames.len;
	lg_buf_free(&part->frames);
	free(part);
}

void lg_fetch_withdraw(struct lg_supplier *supplier, bool has_lied)
{
	struct lg_fetch *fetch = supplier->fetch;

	LG_LIST_FOR_EACH (struct lg_part, part, &fetch->parts, node)
		if (part->supplier == supplier && part != fetch->delivered &&
		    (has_lied || part->frames.len == 0))
			lg_fetch_remove_part(fetch, part);
}

static bool is_benched(const struct lg_supplier *supplier)
{
	return lg_fetch_now(supplier->fetch) < supplier->benched_until_ms;
}

/* `is_frontier`: the block below is known to exist, so it is worth asking on the chance. */
static bool may_have(const struct lg_supplier *supplier, int64_t height, bool is_frontier)
{
	return lg_supplier_is_ready(supplier) &&
	       (height <= supplier->status.height ||
		(is_frontier && lg_fetch_now(supplier->fetch) >= supplier->poll_ms));
}

/* In turn. One that was slow is asked only for what no other has, and never on the chance. */
static struct lg_supplier *choose_supplier(struct lg_fetch *fetch, int64_t height, bool is_frontier)
{
	size_t count = fetch->options.source_count;
	struct lg_supplier *benched = NULL;
	bool another_claims_it = false;
	bool all_are_benched = true;

	for (size_t i = 1; i <= count; i++) {
		size_t index = (fetch->last_asked + i) % count;
		struct lg_supplier *supplier = &fetch->suppliers[index];

		if (is_benched(supplier)) {
			if (may_have(supplier, height, is_frontier) && supplier->source->room > 0)
				benched = supplier;
		} else if (may_have(supplier, height, is_frontier) && supplier->source->room > 0) {
			fetch->last_asked = index;
			return supplier;
		} else {
			another_claims_it |= may_have(supplier, height, false);
			all_are_benched &= !lg_supplier_is_ready(supplier);
		}
	}
	if (benched == NULL || another_claims_it)
		return NULL;
	return all_are_benched || !fetch->options.follow || may_have(benched, height, false)
		       ? benched
		       : NULL;
}

static bool window_has_room(const struct lg_fetch *fetch)
{
	return fetch->parts.count < MOST_PARTS &&
	       (fetch->parts.count < 2 ||
		(fetch->parts.count + 1) * fetch->last_answer_bytes <= WINDOW_BYTES);
}

static struct lg_part *add_part(struct lg_supplier *supplier, int64_t from, int64_t last,
				struct lg_list_node *before)
{
	struct lg_fetch *fetch = supplier->fetch;
	struct lg_part *part = LG_NEW(struct lg_part);

	part->is_speculative = from > supplier->status.height;
	if (part->is_speculative)
		supplier->poll_ms = lg_fetch_now(fetch) + POLL_MS;
	else
		last = LG_MIN(last, supplier->status.height);
	part->from = from;
	part->to = from + LG_MIN(last - from, supplier->source->most_blocks - 1);
	part->supplier = supplier;
	part->id = ++fetch->last_id;
	part->asked_ms = lg_fetch_now(fetch);
	lg_list_insert(&fetch->parts, &part->node, before);
	supplier->source->ask(supplier->source, part->id, part->from, part->to);
	return part;
}

void lg_fetch_ask(struct lg_fetch *fetch)
{
	struct lg_list_node *following = fetch->parts.first;
	int64_t covered = fetch->next - 1;
	bool is_frontier = true;

	while (covered < fetch->options.to) {
		struct lg_part *part = LG_LIST_ITEM(following, struct lg_part, node);

		if (part != NULL && part->from == covered + 1) {
			following = following->next;
		} else {
			struct lg_supplier *supplier = NULL;

			if (covered < fetch->next || window_has_room(fetch))
				supplier = choose_supplier(fetch, covered + 1, is_frontier);
			if (supplier == NULL)
				return;
			part = add_part(supplier, covered + 1,
					part != NULL ? part->from - 1 : fetch->options.to,
					following);
		}
		covered = part->to;
		is_frontier = part->frames.len > 0;
	}
}

/* By what the frames say of themselves: the owner's check comes later. */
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

static void take_no_blocks(struct lg_supplier *supplier, struct lg_part *part)
{
	struct lg_error error;

	if (part->is_speculative) {
		if (!supplier->fetch->options.follow)
			supplier->poll_ms = LG_NEVER;
		lg_fetch_remove_part(supplier->fetch, part);
		return;
	}
	lg_error_set(&error, LG_EUNREACHABLE,
		     "it claims height %" PRId64 ", but gave no block %" PRId64,
		     supplier->status.height, part->from);
	lg_supplier_drop(supplier, &error);
}

static void take_blocks(struct lg_fetch *fetch, struct lg_part *part, struct lg_buf *frames)
{
	int64_t count = count_blocks(lg_buf_span(frames));

	part->supplier->answer_ms = lg_fetch_now(fetch) - part->asked_ms;
	if (part->is_speculative)
		part->supplier->poll_ms = 0;
	fetch->last_answer_bytes = frames->len;
	if (part->from > fetch->next && fetch->held_bytes + frames->len > MOST_HELD_BYTES) {
		lg_fetch_remove_part(fetch, part);
		return;
	}
	part->to = part->from + LG_MIN(part->to - part->from, LG_MAX(count, 1) - 1);
	part->frames = *frames;
	fetch->held_bytes += frames->len;
	*frames = (struct lg_buf){ 0 };
}

void lg_fetch_take_answer(struct lg_supplier *supplier, uint64_t id, struct lg_buf *frames)
{
	LG_LIST_FOR_EACH (struct lg_part, part, &supplier->fetch->parts, node) {
		if (part->id != id)
			continue;
		if (frames->len == 0)
			take_no_blocks(supplier, part);
		else
			take_blocks(supplier->fetch, part, frames);
		break;
	}
	lg_buf_free(frames);
}

static bool would_be_quicker(const struct lg_supplier *other, const struct lg_part *part,
			     uint64_t waited_ms)
{
	return other != part->supplier && !is_benched(other) && may_have(other, part->from, true) &&
	       other->source->room > 0 && waited_ms >= SLOW_FACTOR * other->answer_ms;
}

static void bench(struct lg_supplier *slow, int64_t height, uint64_t waited_ms)
{
	struct lg_fetch *fetch = slow->fetch;
	struct lg_error error;

	lg_error_set(&error, LG_EUNREACHABLE,
		     "%s: it is slow: block %" PRId64 " has not come in %.1f s", slow->spec->name,
		     height, (double)waited_ms / 1000);
	if (!slow->was_named_slow)
		fetch->options.events->trouble(fetch->options.context, &error);
	slow->was_named_slow = true;
	slow->benched_until_ms = lg_fetch_now(fetch) + BENCH_MS;
	lg_fetch_withdraw(slow, false);
}

void lg_fetch_overtake(struct lg_fetch *fetch)
{
	const struct lg_part *first = LG_LIST_ITEM(fetch->parts.first, struct lg_part, node);

	if (first == NULL || first->frames.len > 0)
		return;
	uint64_t waited_ms = lg_fetch_now(fetch) - first->asked_ms;

	LG_FOR_EACH_SUPPLIER (other, fetch) {
		if (waited_ms >= SLOW_MS && would_be_quicker(other, first, waited_ms)) {
			bench(first->supplier, first->from, waited_ms);
			return;
		}
	}
}
