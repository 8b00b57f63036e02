/* Sorts what arrives into the plausible and junk, from what the driver published last. */
#pragma once

#include "chain/validators.h"
#include "gateway/item.h"

/* Zeroed, it is the door of a node with no ledger. */
struct lg_door {
	bool ready;		 /* a replica runs */
	struct lg_status status; /* of the last durable block, since only those are served */
	int64_t tip;
	const struct lg_validators *validators;
};

/* Junk is no offence, only a cheaper class of service. The door must be ready. */
bool lg_door_is_junk(const struct lg_door *door, const struct lg_item *item, bool from_peer);

/* The height that the item shows its sender to hold, or 0. Nothing is verified. */
int64_t lg_door_height_shown(const struct lg_door *door, const struct lg_item *item);
