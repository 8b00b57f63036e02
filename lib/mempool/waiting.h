/* An entry of a pool, with its places in the pool's tables. */
#pragma once

#include "mempool/pool.h"

struct lg_waiting {
	struct lg_pool_entry entry;
	uint64_t place; /* rises along the list, and passes to a replacement */
	struct lg_list_node in_list;
	/* A transfer has these three, and any other kind the last. */
	int64_t worth; /* its fee, or if that is higher the mean fee of its package */
	struct lg_queue *queue;
	size_t rank;
	struct lg_list_node in_others;
};

static inline const struct lg_pool_entry *lg_entry_of(const struct lg_waiting *waiting)
{
	return waiting == NULL ? NULL : &waiting->entry;
}
