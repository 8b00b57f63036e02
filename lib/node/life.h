/* Making, running and freeing a node, all on one thread, which becomes its network thread. */
#pragma once

#include "gateway/options.h"
#include "mempool/pool.h"
#include "node/capture.h"
#include "node/node.h"

struct lg_feed_service;
struct lg_ledger;

/* All that it points to is borrowed for the node's life. */
struct lg_node_options {
	struct lg_log *log;
	struct lg_workers *workers;
	const struct lg_signer *signer; /* NULL for an observer */
	const char *policy_path;	/* read again on SIGHUP; may be NULL */

	struct lg_endpoint address; /* port 0 takes any */
	enum lg_protocol first_protocol;
	const struct lg_host *peers;
	size_t peer_count;
	bool discovers; /* it also dials the peers that those publish */
	size_t max_incoming;

	struct lg_driver_options driver;
	struct lg_pool_options pool;
	struct lg_capture_options capture; /* off without a path */
};

/* Takes the port, but writes and answers nothing. NULL on failure. */
struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error);
struct lg_endpoint lg_node_address(const struct lg_node *node);

/* Once, before anything of node.h is called. Both may be NULL, and must outlive the node. */
LG_MUST_USE bool lg_node_attach(struct lg_node *node, struct lg_ledger *ledger,
				struct lg_feed_service *feeds, struct lg_error *error);

/* Returns after SIGINT, SIGTERM or lg_node_stop. The log is then durable. */
void lg_node_run(struct lg_node *node);

/* Refuses queries from now on, as the end of lg_node_run does. For a start that fails half way. */
void lg_node_abandon(struct lg_node *node);
/* No other thread may still use it. Takes NULL too. */
void lg_node_free(struct lg_node *node);
