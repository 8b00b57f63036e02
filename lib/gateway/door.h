/*
 * The door decides whether an item gets a place in the queue to the driver. It sorts items into the
 * plausible and junk, by what the driver last said of the ledger. It keeps the queue within a
 * budget: for all items, for each peer's, and for junk.
 */
#pragma once

#include "gateway/handover.h"
#include "gateway/options.h"

/* Junk is no offence, and only gets less room and fewer tokens. The door must be ready. */
bool lg_door_is_junk(const struct lg_door *door, const struct lg_item *item, bool from_peer);

/* The height that the item shows its sender to hold, or 0. Nothing is verified. */
int64_t lg_door_height_shown(const struct lg_door *door, const struct lg_item *item);

struct lg_usage {
	uint64_t items, bytes;
};

struct lg_budget {
	struct lg_usage total, junk;
	struct lg_usage max_total, max_junk, max_per_peer;
};

struct lg_budget lg_budget_of(const struct lg_driver_options *options);

enum lg_fit { LG_FITS_NOW, LG_FITS_LATER, LG_FITS_NEVER };

/* `of_peer` is what the item's sender has in the queue, which the caller keeps. */
enum lg_fit lg_budget_fit(const struct lg_budget *budget, const struct lg_usage *of_peer,
			  const struct lg_item *item);
/* An item holds its place until the driver has handled it. */
void lg_budget_occupy(struct lg_budget *budget, struct lg_usage *of_peer,
		      const struct lg_item *item);
void lg_budget_vacate(struct lg_budget *budget, struct lg_usage *of_peer,
		      const struct lg_item *item);
