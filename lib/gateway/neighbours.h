/*
 * The network thread's one record of each peer id. An id may have several streams, since either
 * side can dial and nodes can share an address. This file decides which streams count as ledger
 * peers, which one of each node key gets the gossip, and whose turn it is to be granted tokens.
 */
#pragma once

#include "gateway/door.h"
#include "gateway/link.h"

/* A record lasts while the peer has a stream, or an item in the queue. */
struct lg_neighbour {
	struct lg_peer_id id;
	struct lg_list members;	   /* oldest first */
	size_t gossip_count;	   /* of the members */
	size_t incoming_count;	   /* of those in lg_neighbours.incoming */
	uint64_t keyless_heard_ms; /* when a member without a key last brought gossip */
	struct lg_usage queued;
	struct lg_pacing pacing;
	bool was_ledger_peer;
};

/* A stream, as one of its id's. Embed it, and set the first members before it is enrolled. */
struct lg_member {
	struct lg_link *link;
	bool dialled;
	bool is_private; /* it needs none of the places for which incoming streams compete */

	struct lg_neighbour *neighbour;
	bool is_ledger_peer, gets_gossip;
	uint64_t wants_since_ms[LG_KINDS]; /* since when it has waited for a grant, or LG_NEVER */
	uint64_t challenged_ms; /* when we pinged it because of a newer stream, or LG_NEVER */
	struct lg_list_node in_neighbour, in_incoming;
};

static inline bool lg_members_share_key(const struct lg_member *a, const struct lg_member *b)
{
	return lg_key_equal(lg_link_peer_key(a->link), lg_link_peer_key(b->link));
}

/*
 * Walks the streams with the id and key of `like`, oldest first. What a peer tells holds for them
 * all, since it may send on the stream that it dialled while we gossip on ours.
 */
#define LG_FOR_EACH_OF_PEER(each, like)                                                            \
	LG_LIST_FOR_EACH (struct lg_member, each, &(like)->neighbour->members, in_neighbour)       \
		if (lg_members_share_key(each, like))

/* Whether another stream of the id has waited longer for tokens of the kind. */
bool lg_member_must_yield(const struct lg_member *member, enum lg_kind kind);

struct lg_neighbours {
	struct lg_limiter *limiter; /* it remembers the pacing of peers that have left */
	struct lg_map by_id;
	struct lg_list incoming; /* the ledger peers that dialled us, oldest first */
	size_t gossip_count;
	bool gossip_changed; /* the caller clears it */
};

void lg_neighbours_init(struct lg_neighbours *all, struct lg_limiter *limiter);
/* Every stream must have been removed. */
void lg_neighbours_free(struct lg_neighbours *all);

/* NULL if there is no record. */
struct lg_neighbour *lg_neighbours_find(const struct lg_neighbours *all,
					const struct lg_peer_id *id);
/* Frees the record if the peer has neither a stream nor an item in the queue. */
void lg_neighbours_release(struct lg_neighbours *all, struct lg_neighbour *neighbour);

void lg_neighbours_add(struct lg_neighbours *all, struct lg_member *member,
		       const struct lg_endpoint *remote);
void lg_neighbours_remove(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms);

/*
 * Makes the stream a ledger peer if there is a place, or if it `may_displace` the oldest. If it
 * returns true, the peer's other streams may have a ping to send, and must be reviewed.
 */
bool lg_neighbours_enrol(struct lg_neighbours *all, struct lg_member *member, bool may_displace,
			 uint64_t now_ms);

/*
 * Checks whether a stream that was pinged because of a newer one has answered. False if it is dead
 * and must be closed. Otherwise *again_ms is when to check again, or LG_NEVER.
 */
LG_MUST_USE bool lg_neighbours_review(struct lg_neighbours *all, struct lg_member *member,
				      uint64_t now_ms, uint64_t *again_ms);
