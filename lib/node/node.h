/*
 * A node: the network thread and the ledger thread, joined. One thread opens it, attaches a ledger,
 * starts the services around it (API, indexer, feeds), and then runs it as its network thread.
 */
#pragma once

#include "api/api.h"
#include "gateway/access.h"
#include "gateway/options.h"
#include "mempool/pool.h"
#include "node/capture.h"
#include "node/ledger_thread.h"
#include "node/peer_table.h"

struct lg_feed_service;
struct lg_ledger;
struct lg_node;

/* All that it points to is borrowed for the node's life. */
struct lg_node_options {
	struct lg_log *log;
	const struct lg_signer *signer; /* NULL for an observer */
	const char *signer_command;	/* in its place, if a signer has the key */
	uint64_t signer_timeout_ms;
	/* On SIGHUP the file is read again, and the network thread calls back. Both may be NULL. */
	const char *policy_path;
	void (*reload)(struct lg_node *node);

	struct lg_addresses addresses; /* as for lg_quic_listen */
	struct lg_offered protocols;
	struct lg_peer_list peers; /* borrowed only until lg_node_attach */
	struct lg_access access;
	bool discovers; /* it also dials the peers that those publish */
	size_t max_incoming;

	struct lg_driver_options driver;
	struct lg_pool_options pool;
	struct lg_capture_options capture; /* off without a path */
};

/* Takes the port, but writes and answers nothing. NULL on failure. */
struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error);
struct lg_endpoint lg_node_address(const struct lg_node *node);

/* Call it once. All four must outlive the node, and all but the key may be NULL. */
LG_MUST_USE bool lg_node_attach(struct lg_node *node, const struct lg_signer *node_key,
				struct lg_ledger *ledger, struct lg_feed_service *feeds,
				struct lg_spork_service *sporks, struct lg_error *error);

/* For the services, between lg_node_attach and lg_node_start. */
struct lg_gateway *lg_node_gateway(const struct lg_node *node);
/* The watcher is borrowed until lg_node_run returns. */
void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher);
/* `index` is NULL for a node without a ledger. */
struct lg_api_node lg_node_for_api(struct lg_node *node, struct lg_index *index);

/* Starts the ledger thread. lg_node_run must follow. */
void lg_node_start(struct lg_node *node);
/* For the network thread, as lg_network_change_peers. */
void lg_node_change_peers(struct lg_node *node, struct lg_peer_list before,
			  struct lg_peer_list after);
/* Returns after SIGINT, SIGTERM or /stop, with the block log synced or that failure logged. */
void lg_node_run(struct lg_node *node);

/* No other thread may still use it. Takes NULL too. */
void lg_node_free(struct lg_node *node);
