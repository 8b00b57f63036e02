/* The thread that keeps a node's journal and mirrors, and serves them. */
#pragma once

#include "feed/replicator.h"
#include "node/node.h"
#include "store/ledger.h"

/* All that it points to is borrowed. */
struct lg_feeds_options {
	const struct lg_signer *voucher; /* the node's key; NULL keeps no journal */
	struct lg_feed_key mirrors[LG_MAX_MIRRORS];
	size_t mirror_count;
};

struct lg_feeds;

/* Opens the feeds in the ledger's directory, before lg_node_attach. NULL on failure. */
struct lg_feeds *lg_feeds_open(const struct lg_feeds_options *options,
			       const struct lg_ledger *ledger, struct lg_log *log,
			       struct lg_error *error);

/* The rest take NULL too. */

struct lg_feed_service *lg_feeds_service(struct lg_feeds *feeds);
/* After lg_node_attach, and before lg_node_start. */
void lg_feeds_start(struct lg_feeds *feeds, struct lg_node *node);
/* Before the node is freed. */
void lg_feeds_stop(struct lg_feeds *feeds);
/* After that, and before the ledger is closed. */
void lg_feeds_close(struct lg_feeds *feeds);
