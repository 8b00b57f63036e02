/*
 * Runs a ledger against a network: gossip, sync, promotion, supervision and halts. It belongs to
 * the serial thread, and is the only caller of its ledger and pool. The host steps it when the
 * gateway wakes that thread, after a submission, and at the time that the last step returned.
 */
#pragma once

#include "gateway/gateway.h"
#include "mempool/pool.h"

struct lg_driver;
struct lg_evidence_file;
struct lg_ledger;

/* All that it points to is borrowed for the driver's life. */
struct lg_driver_setup {
	struct lg_gateway *gateway; /* whose options and log the driver shares */
	struct lg_ledger *ledger;   /* keep it open until the network thread has stopped */
	struct lg_pool *pool;
	const struct lg_signer *signer; /* NULL for an observer */
	uint64_t salt;			/* random, so that each node ranks its peers differently */
};

/*
 * Attaches to the gateway and starts as an observer. It starts halted if a halt is on record, or if
 * the ledger contradicts the trusted block. NULL if the directory's records cannot be read.
 */
struct lg_driver *lg_driver_new(const struct lg_driver_setup *setup, struct lg_now now,
				struct lg_error *error);
/* Makes the log durable, gives up the sign state and detaches. Takes NULL too. */
void lg_driver_free(struct lg_driver *driver);

/*
 * One run: the control lane, at most 64 inbound items, and what is due. Returns when to step again,
 * which is now.ms if work is left.
 */
uint64_t lg_driver_step(struct lg_driver *driver, struct lg_now now);

/* False when halted, or between a failed replica and its replacement. */
bool lg_driver_is_ready(const struct lg_driver *driver);

/* A transaction from the node's own user, for every peer. The driver must be ready. */
struct lg_admission lg_driver_submit(struct lg_driver *driver, const struct lg_tx *tx,
				     struct lg_now now);

/* The same for one sender's consecutive transfers, which enter together or not at all. */
struct lg_admission lg_driver_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
					     size_t count, struct lg_now now);

/* Copies the policy, and looks for the work that it may bring. */
void lg_driver_set_policy(struct lg_driver *driver, const struct lg_policy *policy);

/* For lookups. They stay in place for the driver's life. */
struct lg_ledger *lg_driver_ledger(const struct lg_driver *driver);
const struct lg_chain *lg_driver_chain(const struct lg_driver *driver);
struct lg_pool *lg_driver_pool(const struct lg_driver *driver);
const struct lg_evidence_file *lg_driver_evidence(const struct lg_driver *driver);
const struct lg_orphanage *lg_driver_orphanage(const struct lg_driver *driver);
