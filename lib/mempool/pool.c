/* Making a pool, and looking into it. */
#include "base/memory.h"
#include "mempool/state.h"

struct lg_pool *lg_pool_new(struct lg_chain *chain, struct lg_pool_options options)
{
	struct lg_pool *pool = LG_NEW(struct lg_pool);

	pool->chain = chain;
	pool->options = options;
	pool->by_id = LG_MAP(struct lg_hash, struct lg_waiting *);
	pool->by_slot = LG_MAP(struct lg_slot, struct lg_waiting *);
	pool->queues = LG_MAP(struct lg_key, struct lg_queue *);
	pool->votes = LG_MAP(struct lg_key, size_t);
	pool->heartbeats = LG_MAP(struct lg_key, struct lg_heartbeat);
	return pool;
}

void lg_pool_free(struct lg_pool *pool)
{
	if (pool == NULL)
		return;
	while (pool->list.last != NULL)
		lg_pool_remove(pool, LG_CONTAINER_OF(pool->list.last, struct lg_waiting, in_list));
	lg_map_free(&pool->by_id);
	lg_map_free(&pool->by_slot);
	lg_map_free(&pool->queues);
	lg_map_free(&pool->votes);
	lg_map_free(&pool->heartbeats);
	lg_arrivals_free(&pool->arrivals);
	lg_ranking_free(&pool->ranking);
	free(pool);
}

void lg_pool_listen(struct lg_pool *pool, struct lg_pool_listener *listener)
{
	lg_list_append(&pool->listeners, &listener->node);
}

void lg_pool_unlisten(struct lg_pool *pool, struct lg_pool_listener *listener)
{
	lg_list_remove(&pool->listeners, &listener->node);
}

size_t lg_pool_count(const struct lg_pool *pool)
{
	return pool->list.count;
}

size_t lg_pool_ready_count(const struct lg_pool *pool)
{
	return pool->ready_count;
}

const struct lg_pool_options *lg_pool_options(const struct lg_pool *pool)
{
	return &pool->options;
}

const struct lg_pool_entry *lg_pool_find(const struct lg_pool *pool, const struct lg_hash *id)
{
	struct lg_waiting **found = lg_map_get(&pool->by_id, id);

	return found == NULL ? NULL : &(*found)->entry;
}

bool lg_pool_holds(const struct lg_pool *pool, const struct lg_tx *tx)
{
	const struct lg_waiting *occupant = lg_pool_occupant(pool, tx);
	uint8_t ours[LG_TX_MAX_SIZE], theirs[LG_TX_MAX_SIZE];

	return occupant != NULL &&
	       lg_span_equal((struct lg_span){ ours, lg_tx_encode(&occupant->entry.tx, ours) },
			     (struct lg_span){ theirs, lg_tx_encode(tx, theirs) });
}

const struct lg_pool_entry *lg_pool_transfer(const struct lg_pool *pool,
					     const struct lg_key *sender, int64_t nonce)
{
	return lg_entry_of(lg_queue_at(lg_pool_queue_of(pool, sender), nonce));
}

const struct lg_pool_entry *lg_pool_transfer_from(const struct lg_pool *pool,
						  const struct lg_key *sender, int64_t nonce)
{
	return lg_entry_of(lg_queue_from(lg_pool_queue_of(pool, sender), nonce));
}

int64_t lg_pool_next_nonce(const struct lg_pool *pool, const struct lg_key *sender)
{
	const struct lg_queue *queue = lg_pool_queue_of(pool, sender);

	if (queue != NULL)
		return queue->nonce + (int64_t)lg_queue_gapless(queue);

	struct lg_address address = lg_account_address(sender);
	return lg_chain_account(pool->chain, &address).nonce;
}

int64_t lg_pool_nonce_lead(const struct lg_pool *pool, const struct lg_pool_entry *entry)
{
	if (entry->tx.kind != LG_TX_TRANSFER)
		return 0;
	return entry->tx.transfer.nonce - lg_pool_queue_of(pool, &entry->tx.transfer.sender)->nonce;
}

const struct lg_pool_entry *lg_pool_after(const struct lg_pool *pool, uint64_t number)
{
	return lg_entry_of(lg_arrivals_after(&pool->arrivals, number));
}

uint64_t lg_pool_last_number(const struct lg_pool *pool)
{
	return pool->arrivals.last_number;
}
