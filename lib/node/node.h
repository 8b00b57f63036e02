/*
 * A running node, as the services around it see it: the HTTP API, the index and the journal.
 * node/life.h makes, runs and frees one. Unless it says otherwise, any thread may call any function
 * here, but the network and serial threads must not call those that wait.
 */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "base/workers.h"
#include "link/protocol.h"
#include "quic/host.h"

struct lg_node;
struct lg_driver;
struct lg_gateway;

/* What lasts as long as the node. */
struct lg_log *lg_node_log(const struct lg_node *node);
struct lg_workers *lg_node_workers(const struct lg_node *node);
struct lg_gateway *lg_node_gateway(const struct lg_node *node);
/* The node offers the names of lg_protocol_names from this one on. */
enum lg_protocol lg_node_first_protocol(const struct lg_node *node);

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
	/* May be NULL. On the serial thread, after its last step, while the ledger is still open.
	 */
	void (*stopping)(struct lg_node_watcher *watcher, struct lg_driver *driver);
	struct lg_list_node in_node;
};

/* Before lg_node_run. The watcher is borrowed until that returns. */
void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher);

/* The peer table */

struct lg_known_peer {
	struct lg_host host;
	struct lg_endpoint address; /* for a name, the one last reached; all zeros before that */
	bool configured;	    /* by the operator, and so never forgotten */
	bool connected;		    /* in either direction */
	uint64_t round_trip_us;	    /* 0 if it is not known */
	uint32_t failed_dials;	    /* in a row */
	char last_failure[128];	    /* why the last dial or link ended; foreign text */
};

/* An array that the caller frees. */
struct lg_known_peer *lg_node_peers(struct lg_node *node, size_t *count);

enum lg_peer_added {
	LG_PEER_ADDED,
	LG_PEER_WAS_HEARD_OF, /* from another peer; it is now configured */
	LG_PEER_WAS_CONFIGURED,
	LG_PEER_IS_SELF,
	LG_PEER_TABLE_FULL, /* of configured peers */
};

/* Configures a peer until the node stops, and dials it at once. */
enum lg_peer_added lg_node_add_peer(struct lg_node *node, const struct lg_host *host);
/* Forgets it and hangs up on it. False if it is not in the table. */
bool lg_node_remove_peer(struct lg_node *node, const struct lg_host *host);
