/* Messages for the height after the one in progress, held unverified until that height comes. */
#pragma once

#include "driver/roster.h"

#define LG_EARLY_MAX_ITEMS 4096
#define LG_EARLY_MAX_BYTES (16 * LG_MIB)
#define LG_EARLY_MAX_ITEMS_PER_PEER 512
#define LG_EARLY_MAX_BYTES_PER_PEER (2 * LG_MIB)

/* Zeroed, it is empty. */
struct lg_early {
	struct lg_list items; /* of lg_item, all of one height */
	size_t bytes;
};

void lg_early_free(struct lg_early *early);

/* Keeps a copy if it fits. What is held of another height is dropped first. */
void lg_early_hold(struct lg_early *early, struct lg_contact *sender, const struct lg_item *item);

/* The oldest item of that height, which the caller frees, or NULL. Drops those of lower ones. */
struct lg_item *lg_early_take(struct lg_early *early, int64_t height);
