/*
 * A node: the network thread and the ledger thread, joined, and the threads of its services (index,
 * feeds, sporks). One thread opens it, adds the services, attaches a ledger, and then runs it as
 * its network thread.
 */
#pragma once

#include "api/api.h"
#include "gateway/access.h"
#include "gateway/options.h"
#include "mempool/pool.h"
#include "node/ledger_thread.h"
#include "node/narrator.h"
#include "node/network.h"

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

struct lg_node {
	struct lg_node_options options;
	struct lg_network network;
	struct lg_ledger_thread ledger_thread;
	/* Each service adds its own part to these two, and lg_node_attach the rest. */
	struct lg_gateway_setup gateway_setup;
	struct lg_api_node for_api;

	/* The rest is private. */
	struct lg_list services;
	struct lg_pool *pool; /* NULL without a ledger */
	struct lg_signer_pipes *signer_pipes;
	uv_poll_t stop_signal;
	uv_signal_t reload_signal;
	uv_timer_t check_up;
	uint64_t last_published_ms; /* for the watchdog */
	struct lg_narrator narrator;
};

/* Takes the port, but writes and answers nothing. NULL on failure. */
struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error);

/* Embed it, and set the first four members. The functions are passed `context`. */
struct lg_node_service {
	const char *name;
	void *context;
	uv_thread_cb run; /* from lg_node_start, until the queue closes after the last sync */
	/* It frees the thread too. It comes after the gateway, also if the thread never ran. */
	void (*free)(void *context);
	struct lg_task_thread thread;
	struct lg_list_node in_node;
};

/* Before lg_node_attach. The node takes it over, and sets up its thread. */
void lg_node_add_service(struct lg_node *node, struct lg_node_service *service, size_t max_tasks);
/* Before lg_node_start. The watcher is borrowed until lg_node_run returns. */
void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher);
/* Call it once. Both must outlive the node, and the ledger may be NULL. */
LG_MUST_USE bool lg_node_attach(struct lg_node *node, const struct lg_signer *node_key,
				struct lg_ledger *ledger, struct lg_error *error);

/* Starts the other threads. lg_node_run must follow. */
void lg_node_start(struct lg_node *node);
/*
 * Returns after SIGINT, SIGTERM or /stop, when those threads have ended. Fails if the last blocks
 * could not be made durable, unless the node had halted, which it has then reported.
 */
LG_MUST_USE bool lg_node_run(struct lg_node *node, struct lg_error *error);

/* After the API is closed, and before the ledger is. Takes NULL too. */
void lg_node_free(struct lg_node *node);
