/* For the fetch_*.c files alone. Events only take notes and ask for a step, which decides. */
#pragma once

#include "base/list.h"
#include "client/fetch.h"

/* One source, over all its connections. */
struct lg_supplier {
	struct lg_fetch *fetch;
	const struct lg_source_spec *spec;
	struct lg_source *source; /* NULL while it is lost */
	uint64_t reopen_ms;	  /* LG_NEVER if it is lost for good */

	bool has_status;
	struct lg_status status;
	uint64_t poll_ms;   /* when to ask past its status, or LG_NEVER */
	uint64_t answer_ms; /* how long its last answer took */
	uint64_t benched_until_ms;
	bool was_named_slow, was_named_lost;
};

/* Heights that were asked for. Those between two parts are still to be asked for. */
struct lg_part {
	struct lg_list_node node;
	int64_t from, to;
	struct lg_supplier *supplier;
	uint64_t id, asked_ms;
	bool is_speculative;  /* its supplier does not claim to have it */
	struct lg_buf frames; /* empty until it is answered */
};

struct lg_fetch {
	struct lg_fetch_options options;
	uv_timer_t timer;
	struct lg_supplier *suppliers;
	size_t last_asked; /* an index of those */

	bool has_chain;
	struct lg_hash chain_id;
	uint64_t choose_chain_ms;

	int64_t next; /* the lowest height that the owner has not accepted */
	struct lg_list parts;
	struct lg_part *delivered; /* the first part, while the owner has it */
	uint64_t last_id;
	size_t held_bytes, last_answer_bytes;

	struct lg_error failure; /* of the last source */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define LG_FOR_EACH_SUPPLIER(supplier, fetch)                                                      \
	for (struct lg_supplier *supplier = (fetch)->suppliers;                                    \
	     supplier < (fetch)->suppliers + (fetch)->options.source_count; supplier++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t lg_fetch_now(const struct lg_fetch *fetch)
{
	return uv_now(fetch->timer.loop);
}

static inline bool lg_supplier_is_ready(const struct lg_supplier *supplier)
{
	return supplier->source != NULL && supplier->has_status;
}

/* fetch.c */
void lg_fetch_step_soon(struct lg_fetch *fetch);

/* fetch_supplier.c */
void lg_supplier_open(struct lg_supplier *supplier);
void lg_supplier_close(struct lg_supplier *supplier);
/* Closes it, and tells the owner why. */
void lg_supplier_drop(struct lg_supplier *supplier, const struct lg_error *cause);
/* Settles on a chain once the sources have had time to speak, and drops those that are off it. */
void lg_fetch_choose_chain(struct lg_fetch *fetch);

/* fetch_parts.c */
void lg_fetch_ask(struct lg_fetch *fetch);
void lg_fetch_take_answer(struct lg_supplier *supplier, uint64_t id, struct lg_buf *frames);
void lg_fetch_remove_part(struct lg_fetch *fetch, struct lg_part *part);
/* Leaves the supplier's unanswered parts to others, and if it has lied the answered ones too. */
void lg_fetch_withdraw(struct lg_supplier *supplier, bool has_lied);
/* Takes the first part from a supplier that holds the others up. */
void lg_fetch_overtake(struct lg_fetch *fetch);
