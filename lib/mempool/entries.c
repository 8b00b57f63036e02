/*
 * Entries come and go only here, so that the tables stay in step. Three of the tables come first:
 * each sender's queue, the heap that finds the weakest transfer, and the numbers of admission.
 */
#include "mempool/entries.h"

#include "base/memory.h"

/* At most one waiting transaction holds each slot. A transfer's slot is its nonce in a queue. */
struct slot {
	uint8_t kind;
	uint8_t bytes[2 * sizeof(struct lg_key)];
};

/* Queues */

static struct lg_waiting *transfer_at(const struct lg_queue *queue, size_t index)
{
	return queue->transfers.slots[index].item;
}

size_t lg_queue_gapless(const struct lg_queue *queue)
{
	size_t low = 0, high = queue->transfers.count;

	/* The last is tried first, since most queues have no gap. */
	for (size_t probe = high - 1; low < high; probe = low + (high - low) / 2) {
		if (queue->transfers.slots[probe].key - queue->nonce == (int64_t)probe)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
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

static void seat(struct lg_ranking *ranking, struct lg_waiting *waiting, size_t rank)
{
	ranking->heap[rank] = waiting;
	waiting->rank = rank;
}

static void swap(struct lg_ranking *ranking, struct lg_waiting *a, struct lg_waiting *b)
{
	size_t rank = a->rank;

	seat(ranking, a, b->rank);
	seat(ranking, b, rank);
}

static struct lg_waiting *parent_of(const struct lg_ranking *ranking, size_t rank)
{
	return rank == 0 ? NULL : ranking->heap[(rank - 1) / 2];
}

static struct lg_waiting *weaker_child_of(const struct lg_ranking *ranking, size_t rank)
{
	size_t left = 2 * rank + 1, right = left + 1;

	if (right < ranking->count && is_weaker(ranking->heap[right], ranking->heap[left]))
		return ranking->heap[right];
	return left < ranking->count ? ranking->heap[left] : NULL;
}

static void ranking_update(struct lg_ranking *ranking, struct lg_waiting *waiting)
{
	struct lg_waiting *other;

	while ((other = parent_of(ranking, waiting->rank)) != NULL && is_weaker(waiting, other))
		swap(ranking, waiting, other);
	while ((other = weaker_child_of(ranking, waiting->rank)) != NULL &&
	       is_weaker(other, waiting))
		swap(ranking, waiting, other);
}

static void ranking_insert(struct lg_ranking *ranking, struct lg_waiting *waiting)
{
	LG_GROW(ranking->heap, ranking->capacity, ranking->count + 1);
	seat(ranking, waiting, ranking->count++);
	ranking_update(ranking, waiting);
}

static void ranking_remove(struct lg_ranking *ranking, const struct lg_waiting *waiting)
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
	struct lg_waiting **taken =
		lg_alloc(max + (own != NULL ? own->transfers.count : 0), sizeof *taken);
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

void lg_entries_admit(struct lg_entries *entries, struct lg_waiting *waiting)
{
	waiting->entry.number = ++entries->last_number;
	lg_sorted_insert(&entries->by_number, (int64_t)waiting->entry.number, waiting);
}

static void drop_number(struct lg_entries *entries, const struct lg_waiting *waiting)
{
	struct lg_sorted *by_number = &entries->by_number;
	size_t kept = 0;

	if (waiting->entry.number == 0)
		return;
	by_number->slots[lg_sorted_below(by_number, (int64_t)waiting->entry.number)].item = NULL;
	if (++entries->gone <= by_number->count / 2)
		return;
	for (size_t i = 0; i < by_number->count; i++)
		if (by_number->slots[i].item != NULL)
			by_number->slots[kept++] = by_number->slots[i];
	by_number->count = kept;
	entries->gone = 0;
}

/* All the tables together */

struct lg_entries lg_entries_new(const struct lg_chain *chain)
{
	return (struct lg_entries){ .chain = chain,
				    .by_id = LG_MAP(struct lg_hash, struct lg_waiting *),
				    .by_slot = LG_MAP(struct slot, struct lg_waiting *),
				    .queues = LG_MAP(struct lg_key, struct lg_queue *),
				    .votes = LG_MAP(struct lg_key, size_t) };
}

void lg_entries_free(struct lg_entries *entries)
{
	while (entries->all.last != NULL)
		lg_entries_remove(entries,
				  LG_CONTAINER_OF(entries->all.last, struct lg_waiting, in_list));
	lg_map_free(&entries->by_id);
	lg_map_free(&entries->by_slot);
	lg_map_free(&entries->queues);
	lg_map_free(&entries->votes);
	lg_sorted_free(&entries->by_number);
	free(entries->ranking.heap);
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
	return lg_map_pointer(&entries->queues, sender);
}

struct lg_waiting *lg_entries_transfer(const struct lg_entries *entries,
				       const struct lg_key *sender, int64_t nonce)
{
	const struct lg_queue *queue = lg_entries_queue_of(entries, sender);

	return queue != NULL ? lg_sorted_get(&queue->transfers, nonce) : NULL;
}

struct lg_waiting *lg_entries_occupant(const struct lg_entries *entries, const struct lg_tx *tx)
{
	if (tx->kind == LG_TX_TRANSFER)
		return lg_entries_transfer(entries, &tx->transfer.sender, tx->transfer.nonce);

	struct slot slot = slot_of(tx);

	return lg_map_pointer(&entries->by_slot, &slot);
}

/* The ready transfers lead their queue, so only marks next to the first gap can change. */
void lg_entries_mark_ready(struct lg_entries *entries, struct lg_queue *queue)
{
	size_t gapless = lg_queue_gapless(queue);

	for (size_t i = gapless; i < queue->transfers.count && transfer_at(queue, i)->entry.ready;
	     i++) {
		transfer_at(queue, i)->entry.ready = false;
		entries->ready_count--;
		ranking_update(&entries->ranking, transfer_at(queue, i));
	}
	for (size_t i = gapless; i > 0 && !transfer_at(queue, i - 1)->entry.ready; i--) {
		transfer_at(queue, i - 1)->entry.ready = true;
		entries->ready_count++;
		ranking_update(&entries->ranking, transfer_at(queue, i - 1));
	}
}

static void insert_transfer(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	struct lg_queue **queue = lg_map_put(&entries->queues, &transfer->sender);

	if (*queue == NULL) {
		struct lg_address address = lg_account_address(&transfer->sender);

		*queue = LG_NEW(struct lg_queue);
		(*queue)->nonce = lg_chain_account(entries->chain, &address).nonce;
	}
	waiting->queue = *queue;
	waiting->worth = transfer->fee;
	waiting->queue->spending += lg_transfer_cost(transfer);
	lg_sorted_insert(&waiting->queue->transfers, transfer->nonce, waiting);
	ranking_insert(&entries->ranking, waiting);
	lg_entries_mark_ready(entries, waiting->queue);
}

static void remove_transfer(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	struct lg_queue *queue = waiting->queue;

	ranking_remove(&entries->ranking, waiting);
	lg_sorted_remove(&queue->transfers, transfer->nonce, waiting);
	queue->spending -= lg_transfer_cost(transfer);
	if (queue->transfers.count > 0) {
		lg_entries_mark_ready(entries, queue);
		return;
	}
	lg_map_remove(&entries->queues, &transfer->sender);
	lg_sorted_free(&queue->transfers);
	free(queue);
}

static void insert_other(struct lg_entries *entries, struct lg_waiting *waiting)
{
	const struct lg_tx *tx = &waiting->entry.tx;
	struct slot slot = slot_of(tx);

	lg_map_set_pointer(&entries->by_slot, &slot, waiting);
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
	lg_list_append(&entries->all, &waiting->in_list);
	lg_map_set_pointer(&entries->by_id, &waiting->entry.id, waiting);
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
	drop_number(entries, waiting);
	lg_map_remove(&entries->by_id, &waiting->entry.id);
	lg_list_remove(&entries->all, &waiting->in_list);
	free(waiting);
}

void lg_entries_replace(struct lg_entries *entries, struct lg_waiting *waiting,
			const struct lg_tx *tx, uint64_t origin)
{
	struct lg_pool_entry *entry = &waiting->entry;

	drop_number(entries, waiting);
	lg_map_remove(&entries->by_id, &entry->id);
	waiting->queue->spending +=
		lg_transfer_cost(&tx->transfer) - lg_transfer_cost(&entry->tx.transfer);

	entry->tx = *tx;
	entry->id = lg_tx_id(tx);
	entry->origin = origin;
	lg_map_set_pointer(&entries->by_id, &entry->id, waiting);
	lg_entries_raise_worth(entries, waiting, tx->transfer.fee);
	lg_entries_admit(entries, waiting);
}

/* In a transfer's place, offers its sender's lowest one that is ready and not yet offered. */
static const struct lg_waiting *offer_for(const struct lg_waiting *waiting)
{
	struct lg_queue *queue = waiting->queue;

	if (queue == NULL)
		return waiting;
	if (queue->offered == queue->transfers.count ||
	    !transfer_at(queue, queue->offered)->entry.ready)
		return NULL;
	return transfer_at(queue, queue->offered++);
}

size_t lg_entries_oldest(struct lg_entries *entries, const struct lg_pool_entry **oldest,
			 size_t max)
{
	size_t count = 0;

	max = LG_MIN(max, entries->ready_count);
	for (struct lg_list_node *node = entries->all.first; count < max; node = node->next) {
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
