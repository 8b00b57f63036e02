/* Admits a run of one sender's transfers together, on the strength of their mean fee. */
#include "wire/package.h"
#include "base/memory.h"
#include "mempool/state.h"

static struct lg_admission blocked_by(enum lg_obstacle obstacle)
{
	return (struct lg_admission){ LG_RULE_NOT_QUEUED, obstacle };
}

bool lg_is_package(const struct lg_tx *txs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (txs[i].kind != LG_TX_TRANSFER ||
		    !lg_key_equal(&txs[i].transfer.sender, &txs[0].transfer.sender) ||
		    txs[i].transfer.nonce - txs[0].transfer.nonce != (int64_t)i)
			return false;
	return count > 0 && count <= LG_PACKAGE_MAX_TXS;
}

int64_t lg_mean_fee(const struct lg_tx *txs, size_t count)
{
	int64_t whole = 0, remainders = 0;

	for (size_t i = 0; i < count; i++) {
		whole += txs[i].transfer.fee / (int64_t)count;
		remainders += txs[i].transfer.fee % (int64_t)count;
	}
	return count == 0 ? 0 : whole + remainders / (int64_t)count;
}

/* Members may already wait behind the gap that the others fill. Counts those that do not. */
static struct lg_admission judge_members(const struct lg_pool *pool, const struct lg_tx *txs,
					 size_t count, int64_t clock, size_t *newcomers)
{
	const struct lg_queue *queue = lg_pool_queue_of(pool, &txs[0].transfer.sender);
	struct lg_address sender = lg_account_address(&txs[0].transfer.sender);
	struct lg_account account = lg_chain_account(pool->chain, &sender);
	int64_t unpromised = account.balance - (queue == NULL ? 0 : queue->spending);

	if ((uint64_t)(txs[count - 1].transfer.nonce - account.nonce) >= pool->options.depth)
		return blocked_by(LG_OBSTACLE_TOO_FAR_AHEAD);
	for (size_t i = 0; i < count; i++) {
		if (lg_pool_holds(pool, &txs[i]))
			continue;
		if (lg_pool_occupant(pool, &txs[i]) != NULL)
			return blocked_by(LG_OBSTACLE_SLOT_TAKEN);

		enum lg_rule rule = lg_chain_judge(pool->chain, &txs[i], clock);

		if (rule != LG_VALID)
			return (struct lg_admission){ rule, LG_OBSTACLE_NONE };
		if (lg_transfer_cost(&txs[i].transfer) > unpromised)
			return blocked_by(LG_OBSTACLE_OVERSPENT);
		unpromised -= lg_transfer_cost(&txs[i].transfer);
		++*newcomers;
	}
	return (struct lg_admission){ LG_VALID, LG_OBSTACLE_NONE };
}

/* Squeezes out that many of other senders' weaker transfers, or none if there are too few. */
static bool make_room(struct lg_pool *pool, const struct lg_key *sender, int64_t worth,
		      size_t needed)
{
	const struct lg_queue *own = lg_pool_queue_of(pool, sender);
	struct lg_waiting **weakest = lg_alloc(needed + (own ? own->count : 0), sizeof *weakest);
	struct lg_waiting *next;
	size_t count = 0, found = 0;

	while (found < needed && (next = lg_ranking_weakest(&pool->ranking)) != NULL &&
	       (!next->entry.ready || next->worth < worth)) {
		lg_ranking_remove(&pool->ranking, next);
		weakest[count++] = next;
		found += next->queue != own;
	}
	for (size_t i = 0; i < count; i++)
		lg_ranking_insert(&pool->ranking, weakest[i]);
	for (size_t i = 0; i < count && found == needed; i++)
		if (weakest[i]->queue != own)
			lg_pool_drop(pool, weakest[i],
				     (struct lg_drop){ .cause = LG_DROP_SQUEEZED });
	free(weakest);
	return found == needed;
}

static void insert_members(struct lg_pool *pool, const struct lg_tx *txs, size_t count,
			   uint64_t origin, int64_t mean_fee)
{
	for (size_t i = 0; i < count; i++) {
		struct lg_waiting *member = lg_pool_occupant(pool, &txs[i]);

		if (member == NULL) {
			member = lg_pool_insert(pool, &txs[i], origin);
			lg_arrivals_add(&pool->arrivals, member);
		}
		member->worth = LG_MAX(member->worth, mean_fee);
		lg_ranking_update(&pool->ranking, member);
	}
}

struct lg_admission lg_pool_submit_package(struct lg_pool *pool, const struct lg_tx *txs,
					   size_t count, uint64_t origin, int64_t clock)
{
	size_t newcomers = 0;

	if (!lg_is_package(txs, count))
		return blocked_by(LG_OBSTACLE_NO_PACKAGE);
	lg_pool_refresh(pool, clock);

	const struct lg_key *sender = &txs[0].transfer.sender;
	int64_t arrived = lg_pool_next_nonce(pool, sender) - txs[0].transfer.nonce;

	if (arrived < 0)
		return blocked_by(LG_OBSTACLE_TOO_FAR_AHEAD);
	if (arrived >= (int64_t)count)
		return lg_pool_submit(pool, &txs[count - 1], origin, clock);
	txs += arrived;
	count -= (size_t)arrived;

	int64_t mean_fee = lg_mean_fee(txs, count);

	if (mean_fee < pool->options.relay_floor)
		return blocked_by(LG_OBSTACLE_BELOW_FLOOR);

	struct lg_admission admission = judge_members(pool, txs, count, clock, &newcomers);
	size_t places = pool->options.capacity - pool->list.count;

	if (admission.rule != LG_VALID)
		return admission;
	if (newcomers > places && !make_room(pool, sender, mean_fee, newcomers - places))
		return blocked_by(LG_OBSTACLE_FULL);
	insert_members(pool, txs, count, origin, mean_fee);
	return admission;
}
