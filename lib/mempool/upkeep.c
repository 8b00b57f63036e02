/* Keeps every entry valid as the state, the policy and the time move on. */
#include "mempool/state.h"

static void judge_again(struct lg_pool *pool, struct lg_waiting *waiting, int64_t clock)
{
	enum lg_rule rule = lg_chain_judge_again(pool->chain, &waiting->entry.tx, clock);

	if (rule != LG_VALID)
		lg_pool_drop(pool, waiting,
			     (struct lg_drop){ .cause = LG_DROP_REFUSED, .rule = rule });
}

static void judge_others_again(struct lg_pool *pool, int64_t clock)
{
	LG_LIST_FOR_EACH (struct lg_waiting, waiting, &pool->others, in_others)
		judge_again(pool, waiting, clock);
}

void lg_pool_refresh(struct lg_pool *pool, int64_t clock)
{
	uint64_t policy_version = lg_chain_policy_version(pool->chain);
	int64_t round =
		lg_genesis_round(lg_chain_genesis(pool->chain), lg_chain_now(pool->chain, clock));

	if (policy_version != pool->policy_version) {
		LG_LIST_FOR_EACH (struct lg_waiting, waiting, &pool->list, in_list)
			judge_again(pool, waiting, clock);
	} else if (round != pool->round || clock < pool->clock) {
		judge_others_again(pool, clock);
	}
	pool->policy_version = policy_version;
	pool->round = round;
	pool->clock = clock;
}

static void empty_slot(struct lg_pool *pool, const struct lg_tx *committed)
{
	struct lg_waiting *occupant = lg_pool_occupant(pool, committed);

	if (occupant == NULL)
		return;
	if (lg_pool_holds(pool, committed))
		lg_pool_remove(pool, occupant);
	else
		lg_pool_drop(pool, occupant,
			     (struct lg_drop){ .cause = LG_DROP_CONFLICTED,
					       .successor = lg_tx_id(committed) });
}

/* Only its sender's own transfers can take away the nonce or the funds of one that waits. */
static void follow_transfer(struct lg_pool *pool, const struct lg_tx *committed, int64_t clock)
{
	const struct lg_key *sender = &committed->transfer.sender;
	struct lg_queue *queue = lg_pool_queue_of(pool, sender);

	if (queue == NULL)
		return;
	queue->nonce = committed->transfer.nonce + 1;
	empty_slot(pool, committed);
	queue = lg_pool_queue_of(pool, sender);
	if (queue == NULL)
		return;
	lg_pool_mark_ready(pool, queue);

	struct lg_address address = lg_account_address(sender);
	struct lg_account account = lg_chain_account(pool->chain, &address);
	bool is_senders_last = account.nonce == queue->nonce;
	if (is_senders_last && queue->spending > account.balance)
		for (size_t i = queue->count; i > 0; i--)
			judge_again(pool, queue->transfers[i - 1], clock);
}

void lg_pool_committed(struct lg_pool *pool, const struct lg_block *block, int64_t clock)
{
	struct lg_span txs = block->txs;
	struct lg_tx tx;
	bool only_transfers = true;

	lg_map_free(&pool->heartbeats);
	while (pool->list.count > 0 && lg_tx_next(&txs, &tx).len > 0) {
		if (tx.kind == LG_TX_TRANSFER) {
			follow_transfer(pool, &tx, clock);
		} else {
			empty_slot(pool, &tx);
			only_transfers = false;
		}
	}
	if (!only_transfers)
		judge_others_again(pool, clock);
	lg_pool_refresh(pool, clock);
}
