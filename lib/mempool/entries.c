/* Entries come and go here, and only here, so that the tables of a pool stay in step. */
#include "base/memory.h"
#include "mempool/state.h"

static struct lg_slot slot_of(const struct lg_tx *tx)
{
	struct lg_slot slot = { .kind = (uint8_t)tx->kind };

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

struct lg_queue *lg_pool_queue_of(const struct lg_pool *pool, const struct lg_key *sender)
{
	struct lg_queue **found = lg_map_get(&pool->queues, sender);

	return found == NULL ? NULL : *found;
}

size_t lg_pool_votes_of(const struct lg_pool *pool, const struct lg_key *voter)
{
	const size_t *count = lg_map_get(&pool->votes, voter);

	return count == NULL ? 0 : *count;
}

struct lg_waiting *lg_pool_occupant(const struct lg_pool *pool, const struct lg_tx *tx)
{
	if (tx->kind == LG_TX_TRANSFER)
		return lg_queue_at(lg_pool_queue_of(pool, &tx->transfer.sender),
				   tx->transfer.nonce);

	struct lg_slot slot = slot_of(tx);
	struct lg_waiting **found = lg_map_get(&pool->by_slot, &slot);
	return found == NULL ? NULL : *found;
}

/* The ready transfers lead their queue, so only those next to the first gap can be marked wrong. */
void lg_pool_mark_ready(struct lg_pool *pool, struct lg_queue *queue)
{
	struct lg_waiting **transfers = queue->transfers;
	size_t gapless = lg_queue_gapless(queue);

	for (size_t i = gapless; i < queue->count && transfers[i]->entry.ready; i++) {
		transfers[i]->entry.ready = false;
		pool->ready_count--;
		lg_ranking_update(&pool->ranking, transfers[i]);
	}
	for (size_t i = gapless; i > 0 && !transfers[i - 1]->entry.ready; i--) {
		transfers[i - 1]->entry.ready = true;
		pool->ready_count++;
		lg_ranking_update(&pool->ranking, transfers[i - 1]);
	}
}

static void insert_transfer(struct lg_pool *pool, struct lg_waiting *waiting)
{
	const struct lg_key *sender = &waiting->entry.tx.transfer.sender;
	struct lg_queue **queue = lg_map_put(&pool->queues, sender);

	if (*queue == NULL) {
		struct lg_address address = lg_account_address(sender);

		*queue = LG_NEW(struct lg_queue);
		(*queue)->nonce = lg_chain_account(pool->chain, &address).nonce;
	}
	waiting->queue = *queue;
	waiting->worth = waiting->entry.tx.transfer.fee;
	lg_queue_insert(waiting->queue, waiting);
	lg_ranking_insert(&pool->ranking, waiting);
	lg_pool_mark_ready(pool, waiting->queue);
}

static void remove_transfer(struct lg_pool *pool, struct lg_waiting *waiting)
{
	struct lg_queue *queue = waiting->queue;

	lg_ranking_remove(&pool->ranking, waiting);
	lg_queue_remove(queue, waiting);
	if (queue->count > 0) {
		lg_pool_mark_ready(pool, queue);
		return;
	}
	lg_map_remove(&pool->queues, &waiting->entry.tx.transfer.sender);
	free(queue->transfers);
	free(queue);
}

static void insert_other(struct lg_pool *pool, struct lg_waiting *waiting)
{
	const struct lg_tx *tx = &waiting->entry.tx;
	struct lg_slot slot = slot_of(tx);

	*(struct lg_waiting **)lg_map_put(&pool->by_slot, &slot) = waiting;
	lg_list_append(&pool->others, &waiting->in_others);
	if (tx->kind == LG_TX_VOTE)
		++*(size_t *)lg_map_put(&pool->votes, &tx->vote.voter);
	waiting->entry.ready = true;
	pool->ready_count++;
}

static void remove_other(struct lg_pool *pool, struct lg_waiting *waiting)
{
	const struct lg_tx *tx = &waiting->entry.tx;
	struct lg_slot slot = slot_of(tx);

	lg_map_remove(&pool->by_slot, &slot);
	lg_list_remove(&pool->others, &waiting->in_others);
	if (tx->kind == LG_TX_VOTE && --*(size_t *)lg_map_put(&pool->votes, &tx->vote.voter) == 0)
		lg_map_remove(&pool->votes, &tx->vote.voter);
}

struct lg_waiting *lg_pool_insert(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin)
{
	struct lg_waiting *waiting = LG_NEW(struct lg_waiting);

	waiting->entry = (struct lg_pool_entry){ .tx = *tx, .id = lg_tx_id(tx), .origin = origin };
	waiting->place = ++pool->last_place;
	lg_list_append(&pool->list, &waiting->in_list);
	*(struct lg_waiting **)lg_map_put(&pool->by_id, &waiting->entry.id) = waiting;
	if (tx->kind == LG_TX_TRANSFER)
		insert_transfer(pool, waiting);
	else
		insert_other(pool, waiting);
	return waiting;
}

void lg_pool_remove(struct lg_pool *pool, struct lg_waiting *waiting)
{
	if (waiting->entry.ready)
		pool->ready_count--;
	if (waiting->entry.tx.kind == LG_TX_TRANSFER)
		remove_transfer(pool, waiting);
	else
		remove_other(pool, waiting);
	lg_arrivals_remove(&pool->arrivals, waiting);
	lg_map_remove(&pool->by_id, &waiting->entry.id);
	lg_list_remove(&pool->list, &waiting->in_list);
	free(waiting);
}

static void announce(struct lg_pool *pool, const struct lg_waiting *waiting, struct lg_drop drop)
{
	drop.entry = &waiting->entry;
	LG_LIST_FOR_EACH (struct lg_pool_listener, listener, &pool->listeners, node)
		listener->dropped(listener, &drop);
}

void lg_pool_drop(struct lg_pool *pool, struct lg_waiting *waiting, struct lg_drop drop)
{
	announce(pool, waiting, drop);
	lg_pool_remove(pool, waiting);
}

void lg_pool_replace(struct lg_pool *pool, struct lg_waiting *waiting, const struct lg_tx *tx,
		     uint64_t origin)
{
	struct lg_pool_entry *entry = &waiting->entry;
	struct lg_hash id = lg_tx_id(tx);

	announce(pool, waiting, (struct lg_drop){ .cause = LG_DROP_REPLACED, .successor = id });
	lg_arrivals_remove(&pool->arrivals, waiting);
	lg_map_remove(&pool->by_id, &entry->id);
	waiting->queue->spending +=
		lg_transfer_cost(&tx->transfer) - lg_transfer_cost(&entry->tx.transfer);

	entry->tx = *tx;
	entry->id = id;
	entry->origin = origin;
	waiting->worth = LG_MAX(waiting->worth, tx->transfer.fee);
	*(struct lg_waiting **)lg_map_put(&pool->by_id, &id) = waiting;
	lg_ranking_update(&pool->ranking, waiting);
}
