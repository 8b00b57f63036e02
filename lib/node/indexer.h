/*
 * The thread that keeps a node's index current, stores checkpoints of its state, and slowly checks
 * the blocks that the start took on trust.
 */
#pragma once

#include "index/index.h"
#include "node/node.h"
#include "store/ledger.h"

struct lg_indexer;

/* Before lg_node_start. It cannot fail: trouble with the index is logged, and tried again. */
struct lg_indexer *lg_indexer_start(struct lg_node *node, const struct lg_ledger *ledger,
				    struct lg_log *log);
/* After lg_node_run and the last lookup, and before the ledger is closed. Takes NULL too. */
void lg_indexer_stop(struct lg_indexer *indexer);

/* It lasts as long as the indexer. */
struct lg_index *lg_indexer_index(const struct lg_indexer *indexer);
