/*
 * Keeps a node's sporks: it judges those that peers send, within the budgets for verifying, saves
 * what it stores, and offers it to every peer. The network thread only queues frames, through the
 * service. All else runs on one other thread, so that no spork holds up a vote.
 */
#pragma once

#include "gateway/gateway.h"
#include "spork/policy.h"
#include "store/spork_file.h"

/* What may wait to be judged: from one link, and from all dialled links or all the others. */
#define LG_SPORK_LINK_FRAMES 32
#define LG_SPORK_LINK_BYTES (24 * LG_MIB)
#define LG_SPORK_POOL_BYTES (48 * LG_MIB)

struct lg_spork_keeper;

/* Embed it. It is borrowed for the keeper's life. */
struct lg_spork_host {
	struct lg_directory data;
	struct lg_lock *lock; /* NULL where there is one thread */
	struct lg_log *log;
	struct lg_gateway *gateway; /* set it before the first step */
	/* From the network thread: the keeper has work. */
	void (*wake)(struct lg_spork_host *host);
	/* Takes over a policy that may differ from the last. The first comes on opening. */
	void (*set_policy)(struct lg_spork_host *host, struct lg_policy policy);
};

/* Loads and verifies the stored sporks. NULL if the disk fails. */
struct lg_spork_keeper *lg_spork_keeper_open(struct lg_spork_host *host,
					     const struct lg_board_keys *founders,
					     struct lg_error *error);
/* After the gateway is freed. Takes NULL too. */
void lg_spork_keeper_free(struct lg_spork_keeper *keeper);
/* For the gateway's setup. */
struct lg_spork_service *lg_spork_keeper_service(struct lg_spork_keeper *keeper);

/* The rest is for the keeper's thread. */

/* Returns when to step again, unless it is woken sooner. */
uint64_t lg_spork_keeper_step(struct lg_spork_keeper *keeper, struct lg_now now);
/* A spork from the operator, which has no budget. */
enum lg_spork_outcome lg_spork_keeper_submit(struct lg_spork_keeper *keeper, struct lg_spork *spork,
					     struct lg_now now, struct lg_error *reason);
/* Why what is stored is not yet on the disk, or NULL. The keeper goes on trying. */
const struct lg_error *lg_spork_keeper_unsaved(const struct lg_spork_keeper *keeper);
/* For questions. */
struct lg_sporks *lg_spork_keeper_sporks(const struct lg_spork_keeper *keeper);
