/*
 * What runs beside a node, each on a thread of its own so that it delays no commit. Add them before
 * lg_node_attach. The node then starts, stops and frees them, also one that has failed here. All
 * that they are given is borrowed for the node's life.
 */
#pragma once

#include "driver/spork_keeper.h"
#include "feed/replicator.h"
#include "node/node.h"
#include "store/ledger.h"

/*
 * Keeps the index current, stores checkpoints of the state, measures the disk, and slowly checks
 * the blocks that the start took on trust. Trouble with the index is logged, and tried again.
 */
void lg_node_add_indexer(struct lg_node *node, const struct lg_ledger *ledger);

struct lg_feeds_options {
	const struct lg_signer *voucher; /* the node's key; NULL keeps no journal */
	struct lg_feed_key mirrors[LG_MAX_MIRRORS];
	size_t mirror_count;
};

/* Keeps the journal and the mirrors in the ledger's directory, and serves them. */
LG_MUST_USE bool lg_node_add_feeds(struct lg_node *node, const struct lg_feeds_options *options,
				   const struct lg_ledger *ledger, struct lg_error *error);

/* Keeps the sporks of the data directory, and gives their policy to the ledger, if there is one. */
LG_MUST_USE bool lg_node_add_sporks(struct lg_node *node, const struct lg_board_keys *founders,
				    const char *data, struct lg_ledger *ledger,
				    struct lg_error *error);
