/*
 * What waits for the serial thread, in two lanes. The control lane holds answers to our own
 * requests and is never refused. The inbound lane is one FIFO within a budget: in all, by peer and
 * for junk.
 */
#pragma once

#include "driver/item.h"
#include "driver/options.h"

#define LG_ITEMS_PER_RUN 64

struct lg_usage {
	uint64_t items, bytes;
};

struct lg_queue {
	struct lg_list control, inbound;
	struct lg_usage total, junk;
	struct lg_map by_peer;
	struct lg_usage total_limit, junk_limit, peer_limit;
};

void lg_queue_init(struct lg_queue *queue, const struct lg_driver_options *options);
void lg_queue_free(struct lg_queue *queue);

/* Takes the item if it fits, and otherwise leaves it to the caller. */
LG_MUST_USE bool lg_queue_push(struct lg_queue *queue, struct lg_item *item);
/* Whether it would fit an empty queue. */
bool lg_queue_could_take(const struct lg_queue *queue, const struct lg_item *item);
void lg_queue_push_control(struct lg_queue *queue, struct lg_item *item);

/* Moves the control lane, then up to LG_ITEMS_PER_RUN others, to `run`. They keep their places. */
void lg_queue_take_run(struct lg_queue *queue, struct lg_list *run);
/* Frees the items of a run, and their places. */
void lg_queue_end_run(struct lg_queue *queue, struct lg_list *run);
