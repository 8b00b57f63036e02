/*
 * Entries come and go only here, so that the tables stay in step. Three of the tables come first:
 * each sender's queue, the heap that finds the weakest transfer, and the numbers of admission.
 */
#include "mempool/entries.h"

#include "base/memory.h"

/* The transfers as a heap, with the weakest on top. */
struct ranking {
	struct lg_waiting **heap;
	size_t count, capacity;
};

struct arrival {
	uint64_t number;
	struct lg_waiting *waiting; /* NULL once it has left */
};

/* The entries by their numbers of admission. */
struct arrivals {
	struct arrival *items;
	size_t count, capacity;
	size_t gone; /* items whose entry has left; they are swept out when they are half */
	uint64_t last_number;
};

/* At most one waiting transaction holds each slot. A transfer's slot is its nonce in a queue. */
struct slot {
	uint8_t kind;
	uint8_t bytes[2 * sizeof(struct lg_key)];
};

struct lg_entries {
	const struct lg_chain *chain;
	struct lg_list list;   /* every entry, by place */
	struct lg_list others; /* those that are not transfers */
	struct lg_map by_id;
	struct lg_map by_slot; /* the others */
	struct lg_map queues;  /* by sender */
	struct lg_map votes;   /* how many wait, by voter */
	struct arrivals arrivals;
	struct ranking ranking;
	size_t ready_count;
	uint64_t last_place;
};

/* Queues */

static int64_t nonce_at(const struct lg_queue *queue, size_t index)
{
	return queue->transfers[index]->entry.tx.transfer.nonce;
}

static size_t count_below(const struct lg_queue *queue, int64_t nonce)
{
	size_t low = 0, high = queue->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (nonce_at(queue, middle) < nonce)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct lg_waiting *lg_queue_from(const struct lg_queue *queue, int64_t nonce)
{
	if (queue == NULL)
		return NULL;

	size_t index = count_below(queue, nonce);
	return index < queue->count ? queue->transfers[index] : NULL;
}

struct lg_waiting *lg_queue_at(const struct lg_queue *queue, int64_t nonce)
{
	struct lg_waiting *found = lg_queue_from(queue, nonce);

	return found != NULL && found->entry.tx.transfer.nonce == nonce ? found : NULL;
}

size_t lg_queue_gapless(const struct lg_queue *queue)
{
	size_t low = 0, high = queue->count;

	/* The last is tried first, since most queues have no gap. */
	for (size_t probe = high - 1; low < high; probe = low + (high - low) / 2) {
		if (nonce_at(queue, probe) - queue->nonce == (int64_t)probe)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

static void queue_insert(struct lg_queue *queue, struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	size_t index = count_below(queue, transfer->nonce);

	LG_GROW(queue->transfers, queue->capacity, queue->count + 1);
	memmove(queue->transfers + index + 1, queue->transfers + index,
		(queue->count++ - index) * sizeof *queue->transfers);
	queue->transfers[index] = waiting;
	queue->spending += lg_transfer_cost(transfer);
}

static void queue_remove(struct lg_queue *queue, const struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	size_t index = count_below(queue, transfer->nonce);

	memmove(queue->transfers + index, queue->transfers + index + 1,
		(--queue->count - index) * sizeof *queue->transfers);
	queue->spending -= lg_transfer_cost(transfer);
}

/* The ranking */

static bool is_weaker(const struct lg_waiting *a, const struct lg_waiting *b)
{
	if (a->entry.ready != b->entry.ready)
		return b->entry.ready;
	if (a->worth != b->worth)
		return a->worth < b->worth;
	return a->entry.place > b->entry.place;
}

static void seat(struct ranking *ranking, struct lg_waiting *waiting, size_t rank)
{
	ranking->heap[rank] = waiting;
	waiting->rank = rank;
}

static void swap(struct ranking *ranking, struct lg_waiting *a, struct lg_waiting *b)
{
	size_t rank = a->rank;

	seat(ranking, a, b->rank);
	seat(ranking, b, rank);
}

static struct lg_waiting *parent_of(const struct ranking *ranking, size_t rank)
{
	return rank == 0 ? NULL : ranking->heap[(rank - 1) / 2];
}

static struct lg_waiting *weaker_child_of(const struct ranking *ranking, size_t rank)
{
	size_t left = 2 * rank + 1, right = left + 1;

	if (right < ranking->count && is_weaker(ranking->heap[right], ranking->heap[left]))
		return ranking->heap[right];
	return left < ranking->count ? ranking->heap[left] : NULL;
}

static void ranking_update(struct ranking *ranking, struct lg_waiting *waiting)
{
	struct lg_waiting *other;

	while ((other = parent_of(ranking, waiting->rank)) != NULL && is_weaker(waiting, other))
		swap(ranking, waiting, other);
	while ((other = weaker_child_of(ranking, waiting->rank)) != NULL &&
	       is_weaker(other, waiting))
		swap(ranking, waiting, other);
}

static void ranking_insert(struct ranking *ranking, struct lg_waiting *waiting)
{
	LG_GROW(ranking->heap, ranking->capacity, ranking->count + 1);
	seat(ranking, waiting, ranking->count++);
	ranking_update(ranking, waiting);
}

static void ranking_remove(struct ranking *ranking, const struct lg_waiting *waiting)
{
	struct lg_waiting *last = ranking->heap[--ranking->count];

	if (last == waiting)
		return;
	seat(ranking, last, waiting->rank);
	ranking_update(ranking, last);
}

struct lg_waiting *lg_entries_weakest(const struct lg_entries *entries)
{
	return entries->ranking.count == 0 ? NULL : entries->ranking.heap[0];
}

size_t lg_entries_weaker(struct lg_entries *entries, int64_t worth, const struct lg_key *spared,
			 struct lg_waiting **weaker, size_t max)
{
	const struct lg_queue *own = lg_entries_queue_of(entries, spared);
	struct lg_waiting **taken = lg_alloc(max + (own != NULL ? own->count : 0), sizeof *taken);
	struct lg_waiting *next;
	size_t count = 0, found = 0;

	/* A heap shows only its top, so they are taken out in turn and then put back. */
	while (found < max && (next = lg_entries_weakest(entries)) != NULL &&
	       (!next->entry.ready || next->worth < worth)) {
		ranking_remove(&entries->ranking, next);
		taken[count++] = next;
		if (next->queue != own)
			weaker[found++] = next;
	}
	for (size_t i = 0; i < count; i++)
		ranking_insert(&entries->ranking, taken[i]);
	free(taken);
	return found;
}

void lg_entries_raise_worth(struct lg_entries *entries, struct lg_waiting *waiting, int64_t worth)
{
	waiting->worth = LG_MAX(waiting->worth, worth);
	ranking_update(&entries->ranking, waiting);
}

/* Numbers of admission */

static size_t count_up_to(const struct arrivals *arrivals, uint64_t number)
{
	size_t low = 0, high = arrivals->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (arrivals->items[middle].number <= number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void sweep(struct arrivals *arrivals)
{
	size_t kept = 0;

	for (size_t i = 0; i < arrivals->count; i++)
		if (arrivals->items[i].waiting != NULL)
			arrivals->items[kept++] = arrivals->items[i];
	arrivals->count = kept;
	arrivals->gone = 0;
}

void lg_entries_admit(struct lg_entries *entries, struct lg_waiting *waiting)
{
	struct arrivals *arrivals = &entries->arrivals;

	waiting->entry.number = ++arrivals->last_number;
	LG_GROW(arrivals->items, arrivals->capacity, arrivals->count + 1);
	arrivals->items[arrivals->count++] = (struct arrival){ waiting->entry.number, waiting };
}

static void arrivals_remove(struct arrivals *arrivals, struct lg_waiting *waiting)
{
	if (waiting->entry.number == 0)
		return;
	arrivals->items[count_up_to(arrivals, waiting->entry.number) - 1].waiting = NULL;
	waiting->entry.number = 0;
	if (++arrivals->gone > arrivals->count / 2)
		sweep(arrivals);
}

struct lg_waiting *lg_entries_after(const struct lg_entries *entries, uint64_t number)
{
	const struct arrivals *arrivals = &entries->arrivals;

	for (size_t i = count_up_to(arrivals, number); i < arrivals->count; i++)
		if (arrivals->items[i].waiting != NULL)
			return arrivals->items[i].waiting;
	return NULL;
}

uint64_t lg_entries_last_number(const struct lg_entries *entries)
{
	return entries->arrivals.last_number;
}

/* All the tables together */

struct lg_entries *lg_entries_new(const struct lg_chain *chain)
{
	struct lg_entries *entries = LG_NEW(struct lg_entries);

	entries->chain = chain;
	entries->by_id = LG_MAP(struct lg_hash, struct lg_waiting *);
	entries->by_slot = LG_MAP(struct slot, struct lg_waiting *);
	entries->queues = LG_MAP(struct lg_key, struct lg_queue *);
	entries->votes = LG_MAP(struct lg_key, size_t);
	return entries;
}

void lg_entries_free(struct lg_entries *entries)
{
	while (entries->list.last != NULL)
		lg_entries_remove(entries,
				  LG_CONTAINER_OF(entries->list.last, struct lg_waiting, in_list));
	lg_map_free(&entries->by_id);
	lg_map_free(&entries->by_slot);
	lg_map_free(&entries->queues);
	lg_map_free(&entries->votes);
	free(entries->arrivals.items);
	free(entries->ranking.heap);
	free(entries);
}

const struct lg_list *lg_entries_all(const struct lg_entries *entries)
{
	return &entries->list;
}

const struct lg_list *lg_entries_others(const struct lg_entries *entries)
{
	return &entries->others;
}

size_t lg_entries_ready_count(const struct lg_entries *entries)
{
	return entries->ready_count;
}

const struct lg_pool_entry *lg_entries_find(const struct lg_entries *entries,
					    const struct lg_hash *id)
{
	struct lg_waiting **found = lg_map_get(&entries->by_id, id);

	return found == NULL ? NULL : &(*found)->entry;
}

static struct slot slot_of(const struct lg_tx *tx)
{
	struct slot slot = { .kind = (uint8_t)tx->kind };

	if (tx->kind == LG_TX_MINT) {
		memcpy(slot.bytes, &tx->mint.reference, sizeof tx->mint.reference);
	} else if (tx->kind == LG_TX_VOTE) {
		struct lg_key pair[] = { tx->vote.voter, tx->vote.candidate };

		memcpy(slot.bytes, pair, sizeof pair);
	} else {
		struct lg_address address = lg_claim_address(&tx->claim);

		memcpy(slot.bytes, &address, sizeof address);
	}
	return slot;
}

struct lg_queue *lg_entries_queue_of(const struct lg_entries *entries, const struct lg_key *sender)
{
	struct lg_queue **found = lg_map_get(&entries->queues, sender);

	return found == NULL ? NULL : *found;
}

size_t lg_entries_votes_of(const struct lg_entries *entries, const struct lg_key *voter)
{
	const size_t *count = lg_map_get(&entries->votes, voter);

	return count == NULL ? 0 : *count;
}

struct lg_waiting *lg_entries_occupant(const struct lg_entries *entries, const struct lg_tx *tx)
{
	if (tx->kind == LG_TX_TRANSFER)
		return lg_queue_at(lg_entries_queue_of(entries, &tx->transfer.sender),
				   tx->transfer.nonce);

	struct slot slot = slot_of(tx);
	struct lg_waiting **found = lg_map_get(&entries->by_slot, &slot);
	return found == NULL ? NULL : *found;
}

/* The ready transfers lead their queue, so only marks next to the first gap can change. */
void lg_entries_mark_ready(struct lg_entries *entries, struct lg_queue *queue)
{
	struct lg_waiting **transfers = queue->transfers;
	size_t gapless = lg_queue_gapless(queue);

	for (size_t i = gapless; i < queue->count && transfers[i]->entry.ready; i++) {
		transfers[i]->entry.ready = false;
		entries->ready_count--;
		ranking_update(&entries->ranking, transfers[i]);
	}
	for (size_t i = gapless; i > 0 && !transfers[i - 1]->entry.ready; i--) {
		transfers[i - 1]->entry.ready = true;
		entries->ready_count++;
		ranking_update(&entries->ranking, transfers[i - 1]);
	}
}

static void insert_transfer(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_key *sender = &waiting->entry.tx.transfer.sender;
	struct lg_queue **queue = lg_map_put(&entries->queues, sender);

	if (*queue == NULL) {
		struct lg_address address = lg_account_address(sender);

		*queue = LG_NEW(struct lg_queue);
		(*queue)->nonce = lg_chain_account(entries->chain, &address).nonce;
	}
	waiting->queue = *queue;
	waiting->worth = waiting->entry.tx.transfer.fee;
	queue_insert(waiting->queue, waiting);
	ranking_insert(&entries->ranking, waiting);
	lg_entries_mark_ready(entries, waiting->queue);
}

static void remove_transfer(struct lg_entries *entries, struct lg_waiting *waiting)
{
	struct lg_queue *queue = waiting->queue;

	ranking_remove(&entries->ranking, waiting);
	queue_remove(queue, waiting);
	if (queue->count > 0) {
		lg_entries_mark_ready(entries, queue);
		return;
	}
	lg_map_remove(&entries->queues, &waiting->entry.tx.transfer.sender);
	free(queue->transfers);
	free(queue);
}

static void insert_other(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_tx *tx = &waiting->entry.tx;
	struct slot slot = slot_of(tx);

	*(struct lg_waiting **)lg_map_put(&entries->by_slot, &slot) = waiting;
	lg_list_append(&entries->others, &waiting->in_others);
	if (tx->kind == LG_TX_VOTE)
		++*(size_t *)lg_map_put(&entries->votes, &tx->vote.voter);
	waiting->entry.ready = true;
	entries->ready_count++;
}

static void remove_other(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_tx *tx = &waiting->entry.tx;
	struct slot slot = slot_of(tx);

	lg_map_remove(&entries->by_slot, &slot);
	lg_list_remove(&entries->others, &waiting->in_others);
	if (tx->kind == LG_TX_VOTE &&
	    --*(size_t *)lg_map_put(&entries->votes, &tx->vote.voter) == 0)
		lg_map_remove(&entries->votes, &tx->vote.voter);
}

struct lg_waiting *lg_entries_insert(struct lg_entries *entries, const struct lg_tx *tx,
				     uint64_t origin)
{
	struct lg_waiting *waiting = LG_NEW(struct lg_waiting);

	waiting->entry = (struct lg_pool_entry){ .tx = *tx, .id = lg_tx_id(tx), .origin = origin };
	waiting->entry.place = ++entries->last_place;
	lg_list_append(&entries->list, &waiting->in_list);
	*(struct lg_waiting **)lg_map_put(&entries->by_id, &waiting->entry.id) = waiting;
	if (tx->kind == LG_TX_TRANSFER)
		insert_transfer(entries, waiting);
	else
		insert_other(entries, waiting);
	return waiting;
}

void lg_entries_remove(struct lg_entries *entries, struct lg_waiting *waiting)
{
	if (waiting->entry.ready)
		entries->ready_count--;
	if (waiting->entry.tx.kind == LG_TX_TRANSFER)
		remove_transfer(entries, waiting);
	else
		remove_other(entries, waiting);
	arrivals_remove(&entries->arrivals, waiting);
	lg_map_remove(&entries->by_id, &waiting->entry.id);
	lg_list_remove(&entries->list, &waiting->in_list);
	free(waiting);
}

void lg_entries_replace(struct lg_entries *entries, struct lg_waiting *waiting,
			const struct lg_tx *tx, uint64_t origin)
{
	struct lg_pool_entry *entry = &waiting->entry;

	arrivals_remove(&entries->arrivals, waiting);
	lg_map_remove(&entries->by_id, &entry->id);
	waiting->queue->spending +=
		lg_transfer_cost(&tx->transfer) - lg_transfer_cost(&entry->tx.transfer);

	entry->tx = *tx;
	entry->id = lg_tx_id(tx);
	entry->origin = origin;
	*(struct lg_waiting **)lg_map_put(&entries->by_id, &entry->id) = waiting;
	lg_entries_raise_worth(entries, waiting, tx->transfer.fee);
	lg_entries_admit(entries, waiting);
}

/* In a transfer's place, offers its sender's lowest one that is ready and not yet offered. */
static const struct lg_waiting *offer_for(const struct lg_waiting *waiting)
{
	struct lg_queue *queue = waiting->queue;

	if (queue == NULL)
		return waiting;
	if (queue->offered == queue->count || !queue->transfers[queue->offered]->entry.ready)
		return NULL;
	return queue->transfers[queue->offered++];
}

size_t lg_entries_oldest(struct lg_entries *entries, const struct lg_pool_entry **oldest,
			 size_t max)
{
	size_t count = 0;

	max = LG_MIN(max, entries->ready_count);
	for (struct lg_list_node *node = entries->list.first; count < max; node = node->next) {
		const struct lg_waiting *offer =
			offer_for(LG_CONTAINER_OF(node, struct lg_waiting, in_list));

		if (offer != NULL)
			oldest[count++] = &offer->entry;
	}
	for (size_t i = 0; i < count; i++) {
		struct lg_queue *queue =
			LG_CONTAINER_OF(oldest[i], struct lg_waiting, entry)->queue;

		if (queue != NULL)
			queue->offered = 0;
	}
	return count;
}
