/* What each source says of itself, and when it is given up. */
#include "base/text.h"
#include "client/fetch_state.h"

/* How long after the first status the others are awaited, to see which chain most are on. */
#define CHOOSE_CHAIN_MS 500
#define REOPEN_MS 5000

static void on_status(void *context, const struct lg_status *status)
{
	struct lg_supplier *supplier = context;
	struct lg_fetch *fetch = supplier->fetch;

	/* Without this a fetch from a busy network would never end. */
	if (supplier->has_status && !fetch->options.follow && !supplier->source->understates)
		return;
	if (!supplier->has_status || status->height > supplier->status.height)
		supplier->status = *status;
	supplier->has_status = true;
	supplier->was_named_lost = false;
	fetch->choose_chain_ms =
		LG_MIN(fetch->choose_chain_ms, lg_fetch_now(fetch) + CHOOSE_CHAIN_MS);
	lg_fetch_step_soon(fetch);
}

static void on_stirred(void *context)
{
	struct lg_supplier *supplier = context;

	if (supplier->fetch->options.follow) {
		supplier->poll_ms = 0;
		lg_fetch_step_soon(supplier->fetch);
	}
}

static void on_answered(void *context, uint64_t id, struct lg_buf *frames)
{
	struct lg_supplier *supplier = context;

	lg_fetch_take_answer(supplier, id, frames);
	lg_fetch_step_soon(supplier->fetch);
}

static void on_failed(void *context, const struct lg_error *error)
{
	struct lg_supplier *supplier = context;

	lg_supplier_drop(supplier, error);
	lg_fetch_step_soon(supplier->fetch);
}

static void on_shares_address(void *context, const struct lg_endpoint *ours)
{
	const struct lg_fetch_options *options = &((struct lg_supplier *)context)->fetch->options;

	options->events->shares_address(options->context, ours);
}

void lg_supplier_open(struct lg_supplier *supplier)
{
	static const struct lg_source_events events = { on_status, on_stirred, on_answered,
							on_failed, on_shares_address };
	uv_loop_t *loop = supplier->fetch->timer.loop;

	supplier->has_status = false;
	supplier->reopen_ms = LG_NEVER;
	supplier->source = supplier->spec->kind == LG_SOURCE_PEER
				   ? lg_peer_source_open(loop, supplier->spec, &events, supplier)
				   : lg_reader_source_open(loop, supplier->spec, &events, supplier);
	supplier->poll_ms =
		supplier->fetch->options.follow || supplier->source->understates ? 0 : LG_NEVER;
}

void lg_supplier_close(struct lg_supplier *supplier)
{
	if (supplier->source != NULL)
		supplier->source->close(supplier->source);
	supplier->source = NULL;
	supplier->reopen_ms = LG_NEVER;
}

static bool has_other_source(const struct lg_supplier *supplier)
{
	LG_FOR_EACH_SUPPLIER (other, supplier->fetch)
		if (other != supplier && other->source != NULL)
			return true;
	return false;
}

void lg_supplier_drop(struct lg_supplier *supplier, const struct lg_error *cause)
{
	struct lg_fetch *fetch = supplier->fetch;
	struct lg_error error = *cause;

	if (strstr(error.text, supplier->spec->name) != error.text)
		lg_error_locate(&error, "%s", supplier->spec->name);
	lg_supplier_close(supplier);
	lg_fetch_withdraw(supplier, error.code == LG_EINVALID);
	if (error.code == LG_EUNREACHABLE && fetch->options.follow)
		supplier->reopen_ms = lg_fetch_now(fetch) + REOPEN_MS;
	if (!has_other_source(supplier)) {
		if (fetch->failure.code != LG_OK)
			fetch->options.events->trouble(fetch->options.context, &fetch->failure);
		fetch->failure = error;
	} else if (!supplier->was_named_lost) {
		fetch->options.events->trouble(fetch->options.context, &error);
	}
	supplier->was_named_lost = true;
}

static bool same_chain(const struct lg_status *a, const struct lg_status *b)
{
	return lg_hash_equal(&a->chain_id, &b->chain_id);
}

static bool same_tip(const struct lg_status *a, const struct lg_status *b)
{
	return lg_hash_equal(&a->tip_hash, &b->tip_hash);
}

static size_t count_alike(const struct lg_supplier *supplier,
			  bool (*alike)(const struct lg_status *, const struct lg_status *))
{
	size_t count = 0;

	LG_FOR_EACH_SUPPLIER (other, supplier->fetch)
		count += lg_supplier_is_ready(other) && alike(&other->status, &supplier->status);
	return count;
}

static bool is_outvoted(const struct lg_supplier *supplier)
{
	LG_FOR_EACH_SUPPLIER (other, supplier->fetch)
		if (lg_supplier_is_ready(other) && same_chain(&other->status, &supplier->status) &&
		    other->status.height == supplier->status.height &&
		    count_alike(other, same_tip) > count_alike(supplier, same_tip))
			return true;
	return false;
}

static void take_commonest_chain(struct lg_fetch *fetch)
{
	size_t most = 0;

	LG_FOR_EACH_SUPPLIER (supplier, fetch) {
		if (lg_supplier_is_ready(supplier) && count_alike(supplier, same_chain) > most) {
			most = count_alike(supplier, same_chain);
			fetch->chain_id = supplier->status.chain_id;
		}
	}
	fetch->has_chain = most > 0;
}

static bool is_on_chain(const struct lg_supplier *supplier, struct lg_error *error)
{
	const struct lg_fetch *fetch = supplier->fetch;

	if (!lg_hash_equal(&supplier->status.chain_id, &fetch->chain_id))
		return lg_fail(error, LG_EINVALID, "it is on another chain: %s, not %s",
			       LG_HEX_SHORT(supplier->status.chain_id),
			       LG_HEX_SHORT(fetch->chain_id));
	if (fetch->last_id == 0 && is_outvoted(supplier))
		return lg_fail(
			error, LG_EINVALID,
			"it is on a fork: most sources hold another block at height %" PRId64,
			supplier->status.height);
	return true;
}

void lg_fetch_choose_chain(struct lg_fetch *fetch)
{
	struct lg_error error;

	if (!fetch->has_chain) {
		LG_FOR_EACH_SUPPLIER (supplier, fetch)
			if (supplier->source != NULL && !supplier->has_status &&
			    lg_fetch_now(fetch) < fetch->choose_chain_ms)
				return;
		take_commonest_chain(fetch);
		if (fetch->options.chain_id != NULL)
			fetch->chain_id = *fetch->options.chain_id;
	}
	LG_FOR_EACH_SUPPLIER (supplier, fetch)
		if (lg_supplier_is_ready(supplier) && !is_on_chain(supplier, &error))
			lg_supplier_drop(supplier, &error);
}
