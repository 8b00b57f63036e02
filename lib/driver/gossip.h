/*
 * Takes in the statuses, heartbeats and consensus messages of peers. It passes on what is new,
 * charges what is provably forged, and learns from each how far its sender has come. A message for
 * the height after the one in progress is *early*: it is held, unverified, until that height comes.
 *
 * There must be a replica for each call that takes an item, and the call may end that replica.
 */
#pragma once

#include "driver/announcer.h"
#include "driver/supervisor.h"
#include "driver/sync.h"

#define LG_EARLY_MAX_ITEMS 4096
/* A peer that is one block ahead will soon send it, so between ticks a sync begins at two. */
#define LG_SYNC_LEAD 2

/* It borrows all that its first members point to. */
struct lg_gossip {
	struct lg_supervisor *supervisor;
	struct lg_roster *roster;
	struct lg_announcer *announcer;
	struct lg_sync *sync;
	const struct lg_tip *tip;

	struct lg_lru heard;  /* when each validator was last heard from */
	struct lg_lru copies; /* when each copy was first seen or last passed on, by its hash */
	struct lg_list early; /* of lg_item, all of one height */
	size_t early_bytes;
};

struct lg_gossip lg_gossip_of(struct lg_supervisor *supervisor, struct lg_roster *roster,
			      struct lg_announcer *announcer, struct lg_sync *sync);
void lg_gossip_free(struct lg_gossip *gossip);

/* True if the sender's height was recorded, which may hold promotion back or set it free. */
bool lg_gossip_take_status(struct lg_gossip *gossip, const struct lg_item *item, struct lg_now now);
void lg_gossip_take_heartbeat(struct lg_gossip *gossip, const struct lg_item *item,
			      struct lg_now now);
/*
 * Both return true if the replica has run the message, and the caller must then act on *effects.
 * The second is for an early message whose height has come.
 */
bool lg_gossip_take_message(struct lg_gossip *gossip, const struct lg_item *item, struct lg_now now,
			    struct lg_effects *effects);
bool lg_gossip_take_untimely(struct lg_gossip *gossip, const struct lg_item *item,
			     struct lg_now now, struct lg_effects *effects);
/* For a ballot or proposal that the engine already holds. */
void lg_gossip_take_copy(struct lg_gossip *gossip, const struct lg_item *item, uint64_t now_ms);

/* The oldest early message whose height has come, which the caller frees; or NULL. */
struct lg_item *lg_gossip_next_early(struct lg_gossip *gossip);
void lg_gossip_drop_early(struct lg_gossip *gossip);

/* Records that an authentic message of the validator was new to us, or was our own. */
void lg_gossip_note_heard(struct lg_gossip *gossip, const struct lg_key *validator,
			  uint64_t now_ms);
/* When that last was, or LG_NEVER. */
uint64_t lg_gossip_heard_ms(const struct lg_gossip *gossip, const struct lg_key *validator);
