/* A node in a simulated world: the real gateway, driver, pool and store, over a simulated disk. */
#pragma once

#include "driver/driver.h"
#include "driver/spork_keeper.h"
#include "sim/disk.h"
#include "sim/world.h"
#include "store/ledger.h"

#define LG_SIM_DATA "data"

struct lg_sim_node;

/* What it points to must outlive the node. It may be changed while the node is down. */
struct lg_sim_node_setup {
	struct lg_chain_options chain;
	const struct lg_signer *signer;	      /* NULL for an observer */
	struct lg_signer_pipes *signer_pipes; /* in its place */
	struct lg_driver_options options;
	struct lg_pool_options pool;
	struct lg_access access;
	struct lg_key pin; /* for every peer that it dials, or zeros */
	/* As upstream does, it loses what comes for the height after the one in progress. */
	bool drops_early_messages;
	uint64_t sync_ms; /* how long each sync of its disk keeps the ledger thread busy */
	const struct lg_board_keys *board; /* NULL unless it takes its policy from sporks */
	/* These two may be NULL. */
	lg_checkpoint_finder *find_checkpoint;
	void (*stepped)(struct lg_sim_node *node); /* after each step of the driver */
};

struct lg_sim_peer {
	struct lg_party *party;
	struct lg_end *end;
};

struct lg_sim_node {
	struct lg_party party;
	struct lg_sim_node_setup setup;
	struct lg_sim_disk *disk;
	int64_t clock_error_ms;
	uint64_t frozen_until_ms; /* as by SIGSTOP */

	/* NULL while it is down. */
	struct lg_ledger *ledger;
	struct lg_pool *pool;
	struct lg_gateway *gateway;
	struct lg_driver *driver;
	struct lg_spork_keeper *keeper;

	struct lg_gateway_host host;
	struct lg_spork_host spork_host;
	struct lg_log log;
	uint64_t step_ms, busy_until_ms, dial_ms;
	struct lg_sim_peer *peers;
	size_t peer_count, peer_capacity;
};

/* It starts out down, with an empty disk. */
void lg_sim_node_init(struct lg_sim_node *node, struct lg_world *world, const char *name,
		      const struct lg_sim_node_setup *setup);
void lg_sim_node_free(struct lg_sim_node *node);

/* The node keeps dialling it, as it does a configured peer. */
void lg_sim_node_add_peer(struct lg_sim_node *node, struct lg_party *peer);

/* Fails as lg_ledger_open and lg_driver_new do. */
LG_MUST_USE bool lg_sim_node_start(struct lg_sim_node *node, struct lg_error *error);
/* As on SIGTERM. Nothing happens if it is down. */
void lg_sim_node_stop(struct lg_sim_node *node);
/* As on SIGKILL, which also follows when its disk dies. The disk is left dead. */
void lg_sim_node_kill(struct lg_sim_node *node);

struct lg_now lg_sim_node_now(const struct lg_sim_node *node);
/* Call it after giving the driver work from outside. */
void lg_sim_node_prod(struct lg_sim_node *node);
