/*
 * A running node, as the services around it see it: the HTTP API, the index and the journal.
 * node/life.h makes, runs and frees one. Unless it says otherwise, any thread may call any function
 * here, but the network and serial threads must not call those that wait.
 */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "base/workers.h"
#include "gateway/link.h"

struct lg_node;
struct lg_driver;
struct lg_gateway;

/* What lasts as long as the node. */
struct lg_log *lg_node_log(const struct lg_node *node);
struct lg_gateway *lg_node_gateway(const struct lg_node *node);
/* The node offers the names of lg_protocol_names from this one on. */
enum lg_protocol lg_node_first_protocol(const struct lg_node *node);
uint64_t lg_node_capture_drops(const struct lg_node *node);

/* Makes lg_node_run return soon, as SIGTERM does. */
void lg_node_stop(struct lg_node *node);

/* Queries */

#define LG_NODE_MAX_QUERIES 64

/* Runs between two steps of the driver, which is NULL under --no-ledger. It must not wait. */
typedef void lg_query(struct lg_driver *driver, struct lg_now now, void *context);

enum lg_query_result {
	LG_QUERY_DONE,
	/* With these it has not run, and never will. */
	LG_QUERY_CROWDED, /* LG_NODE_MAX_QUERIES others are waiting */
	LG_QUERY_TIMED_OUT,
	LG_QUERY_STOPPING,
};

/*
 * Has the serial thread run `query`, and waits. The timeout is for its start: one that has started
 * is waited for, so `context` may lie on the caller's stack.
 */
LG_MUST_USE enum lg_query_result lg_node_query(struct lg_node *node, lg_query *query, void *context,
					       uint64_t timeout_ms);

/* Copies what the serial thread published last, without waiting for it. See node/snapshot.h. */
struct lg_node_snapshot;
void lg_node_snapshot(struct lg_node *node, struct lg_node_snapshot *snapshot);

/* Watchers */

/* Embed it in a service that follows the chain. */
struct lg_node_watcher {
	/*
	 * On the serial thread, after each step of the driver and so at least once a tick. It must
	 * not wait: compare heights, take what is needed, and signal another thread.
	 */
	void (*stepped)(struct lg_node_watcher *watcher, struct lg_driver *driver,
			struct lg_now now);
	/* May be NULL. On the serial thread, after its last step, with the ledger open. */
	void (*stopping)(struct lg_node_watcher *watcher, struct lg_driver *driver);
	struct lg_list_node in_node;
};

/* Before lg_node_run. The watcher is borrowed until that returns. */
void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher);

/* The network */

struct lg_network;
typedef void lg_network_errand(struct lg_network *network, void *context);

/* As lg_node_query, but on the network thread. See node/network.h for what it may call. */
LG_MUST_USE enum lg_query_result lg_node_on_network(struct lg_node *node, lg_network_errand *errand,
						    void *context);
