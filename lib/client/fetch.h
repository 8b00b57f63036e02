/*
 * Spreads requests for blocks over several sources, and hands the answers to its owner in order of
 * height. The owner checks them, so a source that lies is dropped on the owner's word.
 */
#pragma once

#include "client/source.h"

struct lg_fetch_delivery {
	struct lg_span frames; /* block-batch frames, unchecked */
	int64_t from, to;      /* what was asked for; there may be fewer */
	struct lg_hash chain_id;
	int64_t goal; /* the last height, as far as is known */
};

/* Events come only from the loop. */
struct lg_fetch_events {
	/* The frames last until lg_fetch_settle, and no more are delivered before it. */
	void (*deliver)(const struct lg_fetch_delivery *delivery);
	/* A source is slow, silent or lying, and others go on. The error names it. */
	void (*trouble)(const struct lg_error *error);
	/* The last event, with NULL for success. The fetch then frees itself. */
	void (*ended)(const struct lg_error *error);
	/* For `from_tip`, before any delivery. Returns the height to begin with. */
	int64_t (*found_tip)(int64_t height);
};

/* All that the options point to is borrowed until the fetch ends. */
struct lg_fetch_options {
	const struct lg_source_spec *sources;
	size_t source_count;
	const struct lg_fetch_events *events;

	int64_t from;
	int64_t to;    /* INT64_MAX for as far as the sources reach in their first status */
	bool follow;   /* waits for blocks that are not made yet */
	bool retry;    /* with `follow`: also waits for the last source to come back */
	bool from_tip; /* asks `found_tip` for another `from` */
	const struct lg_hash *chain_id; /* NULL for that of most sources */
};

/* Opens the sources. Every failure comes as an event. */
struct lg_fetch *lg_fetch_start(uv_loop_t *loop, const struct lg_fetch_options *options);

/* The delivery was good up to `height`. `refusal` says what was wrong after that, or is NULL. */
void lg_fetch_settle(struct lg_fetch *fetch, int64_t height, const struct lg_error *refusal);

/* Closes every source and frees the fetch, with no event. A delivery must not be in use. */
void lg_fetch_stop(struct lg_fetch *fetch);
/* Closes every source at once, for a program that is about to die. */
void lg_fetch_hang_up(struct lg_fetch *fetch);
