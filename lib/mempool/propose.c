/* What a pool offers for the next block. */
#include "base/memory.h"
#include "mempool/state.h"

/* A transfer's place goes to its sender's lowest one that is ready and not yet offered. */
static const struct lg_waiting *offer_for(const struct lg_waiting *waiting)
{
	struct lg_queue *queue = waiting->queue;

	if (queue == NULL)
		return waiting;
	if (queue->offered == queue->count || !queue->transfers[queue->offered]->entry.ready)
		return NULL;
	return queue->transfers[queue->offered++];
}

size_t lg_pool_oldest(struct lg_pool *pool, int64_t clock, const struct lg_pool_entry **entries,
		      size_t most)
{
	size_t count = 0;

	lg_pool_refresh(pool, clock);
	most = LG_MIN(most, pool->ready_count);
	for (struct lg_list_node *node = pool->list.first; count < most; node = node->next) {
		const struct lg_waiting *offer =
			offer_for(LG_CONTAINER_OF(node, struct lg_waiting, in_list));

		if (offer != NULL)
			entries[count++] = &offer->entry;
	}
	for (size_t i = 0; i < count; i++) {
		struct lg_queue *queue =
			LG_CONTAINER_OF(entries[i], struct lg_waiting, entry)->queue;

		if (queue != NULL)
			queue->offered = 0;
	}
	return count;
}

/* Every entry passes when judged alone, so the first that is offered would enter a block. */
bool lg_pool_has_work(struct lg_pool *pool, int64_t clock)
{
	lg_pool_refresh(pool, clock);
	return pool->ready_count > 0 || lg_chain_has_work(pool->chain, clock);
}

bool lg_pool_propose(struct lg_pool *pool, int32_t view, int64_t clock,
		     const struct lg_certificate *last_commit, struct lg_buf *block)
{
	const struct lg_pool_entry *oldest[LG_BLOCK_MAX_TXS];
	size_t count = lg_pool_oldest(pool, clock, oldest, LG_COUNT(oldest));
	struct lg_tx *candidates = lg_alloc(count, sizeof *candidates);

	for (size_t i = 0; i < count; i++)
		candidates[i] = oldest[i]->tx;

	struct lg_block_plan plan = { .view = view,
				      .clock = clock,
				      .last_commit = last_commit,
				      .candidates = candidates,
				      .candidate_count = count };
	bool built = lg_chain_build(pool->chain, &plan, block);
	free(candidates);
	return built;
}
