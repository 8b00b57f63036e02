#include "gateway/neighbours.h"

#include "base/memory.h"

#define MAX_INCOMING 64
#define MAX_INCOMING_PER_ID 8
#define MAX_INCOMING_PER_KEY 2
/* An id gets more places than this only while they are spare, so that new keys push nobody out. */
#define SURE_INCOMING_PER_ID 2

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

static void set_gossip(struct lg_neighbours *all, struct lg_member *member, bool gets_gossip)
{
	if (member->gets_gossip == gets_gossip)
		return;
	member->gets_gossip = gets_gossip;
	all->gossip_changed = true;
	if (gets_gossip) {
		all->gossip_count++;
		member->neighbour->gossip_count++;
	} else {
		all->gossip_count--;
		member->neighbour->gossip_count--;
	}
}

/* Among the streams that have the id and the key of `changed`. */
static void choose_gossip(struct lg_neighbours *all, const struct lg_member *changed,
			  uint64_t now_ms)
{
	const struct lg_member *best = NULL;

	LG_FOR_EACH_OF_PEER (member, changed)
		if (member->is_ledger_peer &&
		    (best == NULL || preference(member, now_ms) >= preference(best, now_ms)))
			best = member;
	LG_FOR_EACH_OF_PEER (member, changed)
		set_gossip(all, member, member == best);
}

bool lg_member_must_yield(const struct lg_member *member, enum lg_kind kind)
{
	LG_LIST_FOR_EACH (struct lg_member, other, &member->neighbour->members, in_neighbour)
		if (other->wants_since_ms[kind] < member->wants_since_ms[kind])
			return true;
	return false;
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
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		member->wants_since_ms[kind] = LG_NEVER;
	lg_list_append(&member->neighbour->members, &member->in_neighbour);
	lg_link_use_pacing(member->link, &member->neighbour->pacing);
}

static bool needs_place(const struct lg_member *member)
{
	return !member->dialled && !member->is_private;
}

static void dismiss(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms)
{
	if (member->is_ledger_peer && needs_place(member)) {
		lg_list_remove(&all->incoming, &member->in_incoming);
		member->neighbour->incoming_count--;
	}
	member->is_ledger_peer = false;
	choose_gossip(all, member, now_ms);
}

void lg_neighbours_remove(struct lg_neighbours *all, struct lg_member *member, uint64_t now_ms)
{
	dismiss(all, member, now_ms);
	lg_list_remove(&member->neighbour->members, &member->in_neighbour);
	lg_neighbours_release(all, member->neighbour);
}

/* The newest of an id that has spare places, or else the oldest of all. */
static struct lg_member *least_entitled(const struct lg_neighbours *all)
{
	struct lg_member *least = LG_LIST_ITEM(all->incoming.first, struct lg_member, in_incoming);

	LG_LIST_FOR_EACH (struct lg_member, member, &all->incoming, in_incoming)
		if (member->neighbour->incoming_count > SURE_INCOMING_PER_ID)
			least = member;
	return least;
}

/* The stream that must make way for an incoming one: NULL if there is room, or even itself. */
static struct lg_member *in_the_way(const struct lg_neighbours *all, struct lg_member *newcomer)
{
	const struct lg_neighbour *neighbour = newcomer->neighbour;
	struct lg_member *oldest = NULL;
	size_t count = 0;

	LG_FOR_EACH_OF_PEER (member, newcomer)
		if (member->is_ledger_peer && !member->dialled && count++ == 0)
			oldest = member;
	if (count >= MAX_INCOMING_PER_KEY)
		return oldest;
	if (!needs_place(newcomer))
		return NULL;
	if (all->incoming.count < MAX_INCOMING)
		return neighbour->incoming_count < MAX_INCOMING_PER_ID ? NULL : newcomer;
	return neighbour->incoming_count < SURE_INCOMING_PER_ID ? least_entitled(all) : newcomer;
}

bool lg_neighbours_enrol(struct lg_neighbours *all, struct lg_member *member, bool may_displace,
			 uint64_t now_ms)
{
	struct lg_neighbour *neighbour = member->neighbour;
	struct lg_member *displaced = member->dialled ? NULL : in_the_way(all, member);

	if (displaced == member || (displaced != NULL && !may_displace))
		return false;
	if (displaced != NULL)
		dismiss(all, displaced, now_ms);
	if (needs_place(member)) {
		lg_list_append(&all->incoming, &member->in_incoming);
		neighbour->incoming_count++;
	}
	LG_FOR_EACH_OF_PEER (other, member) {
		if (other->is_ledger_peer && other->challenged_ms == LG_NEVER) {
			other->challenged_ms = now_ms;
			lg_link_ping(other->link, now_ms);
		}
	}
	member->is_ledger_peer = neighbour->was_ledger_peer = true;
	choose_gossip(all, member, now_ms);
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
	choose_gossip(all, member, now_ms);
	return true;
}
