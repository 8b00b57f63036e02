/*
 * What waits for the serial thread, in two lanes. The control lane holds answers to our own
 * requests and is never refused. The inbound lane is one FIFO within a budget: in all, by peer and
 * for junk.
 */
#pragma once

#include "gateway/item.h"
#include "gateway/options.h"

#define LG_ITEMS_PER_RUN 64

struct lg_usage {
	uint64_t items, bytes;
};

struct lg_inbox {
	struct lg_list control, inbound;
	struct lg_usage total, junk;
	struct lg_map by_peer;
	struct lg_usage total_limit, junk_limit, peer_limit;
};

void lg_inbox_init(struct lg_inbox *inbox, const struct lg_driver_options *options);
void lg_inbox_free(struct lg_inbox *inbox);

/* Takes the item if it fits, and otherwise leaves it to the caller. */
LG_MUST_USE bool lg_inbox_push(struct lg_inbox *inbox, struct lg_item *item);
/* Whether it would fit an empty inbox. */
bool lg_inbox_could_take(const struct lg_inbox *inbox, const struct lg_item *item);
void lg_inbox_push_control(struct lg_inbox *inbox, struct lg_item *item);

/* Moves the control lane, then up to LG_ITEMS_PER_RUN others, to `run`. They keep their places. */
void lg_inbox_take_run(struct lg_inbox *inbox, struct lg_list *run);
/* Frees the items of a run, and their places. */
void lg_inbox_end_run(struct lg_inbox *inbox, struct lg_list *run);
