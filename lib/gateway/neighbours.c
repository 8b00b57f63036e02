#include "gateway/neighbours.h"

#include "base/memory.h"

#define MAX_INCOMING 64
#define MAX_INCOMING_PER_ID 2

/*
 * A peer that restarts dials us while we still hold its dead connection. So a new stream makes us
 * ping the peer's older ones. One that stays silent first loses the gossip, and is later closed.
 */
#define SUSPECT_MS 400
#define DEAD_MS 10000

void lg_neighbours_init(struct lg_neighbours *all, struct lg_limiter *limiter)
{
	*all = (struct lg_neighbours){ limiter,
				       .by_id = LG_MAP(struct lg_peer_id, struct lg_neighbour *) };
}

void lg_neighbours_free(struct lg_neighbours *all)
{
	struct lg_neighbour **slot;

	for (size_t cursor = 0; (slot = lg_map_next(&all->by_id, &cursor)) != NULL;)
		free(*slot);
	lg_map_free(&all->by_id);
}

struct lg_neighbour *lg_neighbours_find(const struct lg_neighbours *all,
					const struct lg_peer_id *id)
{
	struct lg_neighbour **slot = lg_map_get(&all->by_id, id);

	return slot != NULL ? *slot : NULL;
}

void lg_neighbours_release(struct lg_neighbours *all, struct lg_neighbour *neighbour)
{
	if (neighbour->members.count > 0 || neighbour->queued.items > 0)
		return;
	if (neighbour->was_ledger_peer)
		lg_limiter_keep_pacing(all->limiter, &neighbour->id, &neighbour->pacing);
	lg_map_remove(&all->by_id, &neighbour->id);
	free(neighbour);
}

static bool is_suspect(const struct lg_member *member, uint64_t now_ms)
{
	return member->challenged_ms != LG_NEVER && now_ms >= member->challenged_ms + SUSPECT_MS;
}

static int preference(const struct lg_member *member, uint64_t now_ms)
{
	if (is_suspect(member, now_ms))
		return 0;
	return member->dialled ? 2 : 1;
}

static void choose_gossip(struct lg_neighbours *all, struct lg_neighbour *neighbour,
			  uint64_t now_ms)
{
	struct lg_member *best = NULL;

	LG_LIST_FOR_EACH (struct lg_member, member, &neighbour->members, in_neighbour)
		if (member->is_ledger_peer &&
		    (best == NULL || preference(member, now_ms) >= preference(best, now_ms)))
			best = member;
	all->gossip_changed |= best != neighbour->gossip;
	all->gossip_count += best != NULL;
	all->gossip_count -= neighbour->gossip != NULL;
	neighbour->gossip = best;
}

void lg_neighbours_add(struct lg_neighbours *all, struct lg_member *member,
		       const struct lg_endpoint *remote)
{
	struct lg_peer_id id = lg_peer_id_of(remote);
	struct lg_neighbour **slot = lg_map_put(&all->by_id, &id);

	if (*slot == NULL) {
		*slot = LG_NEW(struct lg_neighbour);
		(*slot)->id = id;
		(*slot)->pacing = lg_limiter_pacing(all->limiter, &id);
	}
	member->neighbour = *slot;
	member->challenged_ms = LG_NEVER;
	lg_list_append(&member->neighbour->members, &member->in_neighbour);
	lg_link_use_pacing(member->link, &member->neighbour->pacing);
}

static void dismiss(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms)
{
	if (member->is_ledger_peer && !member->dialled)
		lg_list_remove(&all->incoming, &member->in_incoming);
	member->is_ledger_peer = false;
	choose_gossip(all, member->neighbour, now_ms);
}

void lg_neighbours_remove(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms)
{
	dismiss(all, member, now_ms);
	lg_list_remove(&member->neighbour->members, &member->in_neighbour);
	lg_neighbours_release(all, member->neighbour);
}

/* The incoming stream that must make way for one more of this peer, or NULL if there is room. */
static struct lg_member *in_the_way(const struct lg_neighbours *all,
				    const struct lg_neighbour *neighbour)
{
	struct lg_member *oldest = NULL;
	size_t count = 0;

	LG_LIST_FOR_EACH (struct lg_member, member, &neighbour->members, in_neighbour)
		if (member->is_ledger_peer && !member->dialled && count++ == 0)
			oldest = member;
	if (count >= MAX_INCOMING_PER_ID)
		return oldest;
	if (all->incoming.count < MAX_INCOMING)
		return NULL;
	return LG_LIST_ITEM(all->incoming.first, struct lg_member, in_incoming);
}

bool lg_neighbours_enrol(struct lg_neighbours *all, struct lg_member *member, bool may_displace,
			 uint64_t now_ms)
{
	struct lg_neighbour *neighbour = member->neighbour;

	if (!member->dialled) {
		struct lg_member *displaced = in_the_way(all, neighbour);

		if (displaced != NULL && !may_displace)
			return false;
		if (displaced != NULL)
			dismiss(all, displaced, now_ms);
		lg_list_append(&all->incoming, &member->in_incoming);
	}
	LG_LIST_FOR_EACH (struct lg_member, other, &neighbour->members, in_neighbour) {
		if (other->is_ledger_peer && other->challenged_ms == LG_NEVER) {
			other->challenged_ms = now_ms;
			lg_link_ping(other->link, now_ms);
		}
	}
	member->is_ledger_peer = neighbour->was_ledger_peer = true;
	choose_gossip(all, neighbour, now_ms);
	return true;
}

bool lg_neighbours_review(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms,
			  uint64_t *again_ms)
{
	uint64_t since_ms = member->challenged_ms;

	*again_ms = LG_NEVER;
	if (since_ms == LG_NEVER)
		return true;
	if (lg_link_heard_ms(member->link) >= since_ms)
		member->challenged_ms = LG_NEVER;
	else if (now_ms >= since_ms + DEAD_MS)
		return false;
	else
		*again_ms = since_ms + (is_suspect(member, now_ms) ? DEAD_MS : SUSPECT_MS);
	choose_gossip(all, member->neighbour, now_ms);
	return true;
}
