/* Which of the transactions that break no rule are queued. */
#include "mempool/state.h"

#define MAX_WAITING_VOTES 64

static bool is_full(const struct lg_pool *pool)
{
	return pool->list.count >= pool->options.capacity;
}

int64_t lg_pool_relay_floor(const struct lg_pool *pool)
{
	const struct lg_waiting *weakest = lg_ranking_weakest(&pool->ranking);

	if (!is_full(pool) || (weakest != NULL && !weakest->entry.ready))
		return pool->options.relay_floor;
	if (weakest == NULL)
		return INT64_MAX;
	return LG_MAX(pool->options.relay_floor, weakest->worth + 1);
}

static bool is_too_far_ahead(const struct lg_pool *pool, const struct lg_transfer *transfer,
			     const struct lg_account *account)
{
	return (uint64_t)(transfer->nonce - account->nonce) >= pool->options.depth ||
	       transfer->nonce - lg_pool_next_nonce(pool, &transfer->sender) >= LG_POOL_WINDOW;
}

/* All but the room for it. `rival` holds its slot, or is NULL. */
static enum lg_obstacle transfer_obstacle(const struct lg_pool *pool,
					  const struct lg_transfer *transfer,
					  const struct lg_waiting *rival)
{
	const struct lg_queue *queue = lg_pool_queue_of(pool, &transfer->sender);
	struct lg_address sender = lg_account_address(&transfer->sender);
	struct lg_account account = lg_chain_account(pool->chain, &sender);
	int64_t promised = queue == NULL ? 0 : queue->spending;

	if (rival != NULL) {
		if (transfer->fee <= rival->entry.tx.transfer.fee)
			return LG_OBSTACLE_SLOT_TAKEN;
		promised -= lg_transfer_cost(&rival->entry.tx.transfer);
	} else if (is_too_far_ahead(pool, transfer, &account)) {
		return LG_OBSTACLE_TOO_FAR_AHEAD;
	}
	if (lg_transfer_cost(transfer) > account.balance - promised)
		return LG_OBSTACLE_OVERSPENT;
	if (transfer->fee < pool->options.relay_floor)
		return LG_OBSTACLE_BELOW_FLOOR;
	return LG_OBSTACLE_NONE;
}

static enum lg_obstacle other_obstacle(const struct lg_pool *pool, const struct lg_tx *tx,
				       const struct lg_waiting *rival)
{
	const struct lg_waiting *weakest = lg_ranking_weakest(&pool->ranking);

	if (rival != NULL)
		return LG_OBSTACLE_SLOT_TAKEN;
	if (tx->kind == LG_TX_VOTE && lg_pool_votes_of(pool, &tx->vote.voter) >= MAX_WAITING_VOTES)
		return LG_OBSTACLE_TOO_MANY_VOTES;
	if (is_full(pool) && (weakest == NULL || weakest->entry.ready))
		return LG_OBSTACLE_FULL;
	return LG_OBSTACLE_NONE;
}

/* The newcomer goes in first, since it may close a gap and so change which is the weakest. */
static enum lg_obstacle take_free_slot(struct lg_pool *pool, const struct lg_tx *tx,
				       uint64_t origin)
{
	bool was_full = is_full(pool);
	struct lg_waiting *newcomer = lg_pool_insert(pool, tx, origin);

	if (was_full) {
		struct lg_waiting *weakest = lg_ranking_weakest(&pool->ranking);

		if (weakest == newcomer) {
			lg_pool_remove(pool, newcomer);
			return LG_OBSTACLE_FULL;
		}
		lg_pool_drop(pool, weakest, (struct lg_drop){ .cause = LG_DROP_SQUEEZED });
	}
	lg_arrivals_add(&pool->arrivals, newcomer);
	return LG_OBSTACLE_NONE;
}

static enum lg_obstacle admit(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin)
{
	struct lg_waiting *rival = lg_pool_occupant(pool, tx);
	enum lg_obstacle obstacle = tx->kind == LG_TX_TRANSFER
					    ? transfer_obstacle(pool, &tx->transfer, rival)
					    : other_obstacle(pool, tx, rival);

	if (obstacle != LG_OBSTACLE_NONE)
		return obstacle;
	if (rival == NULL)
		return take_free_slot(pool, tx, origin);
	lg_pool_replace(pool, rival, tx, origin);
	lg_arrivals_add(&pool->arrivals, rival);
	return LG_OBSTACLE_NONE;
}

struct lg_admission lg_pool_submit(struct lg_pool *pool, const struct lg_tx *tx, uint64_t origin,
				   int64_t clock)
{
	lg_pool_refresh(pool, clock);
	if (lg_pool_holds(pool, tx))
		return (struct lg_admission){ LG_RULE_NOT_QUEUED, LG_OBSTACLE_COPY };

	enum lg_rule rule = lg_chain_judge(pool->chain, tx, clock);
	if (rule != LG_VALID)
		return (struct lg_admission){ rule, LG_OBSTACLE_NONE };

	enum lg_obstacle obstacle = admit(pool, tx, origin);
	return (struct lg_admission){ obstacle == LG_OBSTACLE_NONE ? LG_VALID : LG_RULE_NOT_QUEUED,
				      obstacle };
}
