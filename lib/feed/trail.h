/*
 * The path from the newest entry of a feed to entry 1. Links never cross, so these are the only
 * entries that a later one can skip to, and all that a writer or a reader in order must remember.
 */
#pragma once

#include "feed/entry.h"

/* Zeroed, it is that of an empty feed. */
struct lg_feed_trail {
	size_t count;
	struct lg_feed_link steps[LG_FEED_MAX_PATH]; /* from entry 1 up */
	bool ended;
};

/* Both give no link if there is no such entry. */
struct lg_feed_link lg_feed_trail_head(const struct lg_feed_trail *trail);
struct lg_feed_link lg_feed_trail_find(const struct lg_feed_trail *trail, uint64_t seqno);

/* The entry must be newer than the head, and skip to an entry of the trail unless it is entry 1. */
void lg_feed_trail_extend(struct lg_feed_trail *trail, const struct lg_feed_entry *entry);
