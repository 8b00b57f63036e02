/* Remembers the last transactions that left the pool uncommitted. Serial thread only. */
#pragma once

#include "base/lru.h"
#include "mempool/pool.h"
#include "node/node.h"

struct lg_api_drops {
	struct lg_node_watcher watcher;
	struct lg_pool_listener listener;
	bool is_listening;
	struct lg_lru by_id;
};

/* A plain value. */
struct lg_dropped {
	struct lg_tx tx;
	char reason[200];
	struct lg_hash successor; /* what took its slot, or zeros */
};

/* Before lg_node_run. `drops` must stay in place until that has returned. */
void lg_api_drops_start(struct lg_api_drops *drops, struct lg_node *node);
void lg_api_drops_free(struct lg_api_drops *drops);

/* NULL if it is not remembered. The transaction may have come back, or been committed, since. */
const struct lg_dropped *lg_api_drops_find(const struct lg_api_drops *drops,
					   const struct lg_hash *id);
