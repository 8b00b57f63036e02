/*
 * The ledger thread's side of a node. The driver runs a replica against the network, and is the
 * only caller of its ledger and pool. Each step takes a batch of items from the gateway, and gives
 * a batch of orders back. The host steps it when the gateway wakes the ledger thread, after a
 * submission, and at the time that the last step returned.
 */
#pragma once

#include "driver/promotion.h"
#include "driver/remote_signer.h"
#include "driver/sync.h"
#include "gateway/gateway.h"
#include "mempool/pool.h"

struct lg_driver;
struct lg_evidence_file;

/* All that it points to is borrowed for the driver's life. */
struct lg_driver_setup {
	struct lg_gateway *gateway; /* whose options and log the driver shares */
	struct lg_ledger *ledger;   /* keep it open until the network thread has stopped */
	struct lg_pool *pool;
	const struct lg_signer *signer;	      /* NULL for an observer */
	struct lg_signer_pipes *signer_pipes; /* in its place, if a signer has the key */
	uint64_t salt; /* random, so that each node ranks its peers differently */
};

/*
 * Opens the gateway's door and starts as an observer. It starts halted if a halt is on record, or
 * if the ledger contradicts the trusted block. NULL if the directory's records cannot be read.
 */
struct lg_driver *lg_driver_new(const struct lg_driver_setup *setup, struct lg_now now,
				struct lg_error *error);
/* Makes the log durable, gives up the sign state and closes the door. Takes NULL too. */
void lg_driver_free(struct lg_driver *driver);

/*
 * Handles the answers to our requests, at most LG_ITEMS_PER_STEP other items, and what is due.
 * Returns when to step again, which is now.ms if work is left.
 */
uint64_t lg_driver_step(struct lg_driver *driver, struct lg_now now);

/* False when halted, or between a failed replica and its replacement. */
bool lg_driver_is_ready(const struct lg_driver *driver);
bool lg_driver_is_syncing(const struct lg_driver *driver);

/* A transaction from the node's own user, for every peer. The driver must be ready. */
struct lg_admission lg_driver_submit(struct lg_driver *driver, const struct lg_tx *tx,
				     struct lg_now now);

/* The same for one sender's consecutive transfers, which enter together or not at all. */
struct lg_admission lg_driver_submit_package(struct lg_driver *driver, const struct lg_tx *txs,
					     size_t count, struct lg_now now);

/* Copies the policy, and looks for the work that it may bring. */
void lg_driver_set_policy(struct lg_driver *driver, const struct lg_policy *policy);
/* The same from lg_chain_prepare_rules. It takes what they own. */
void lg_driver_adopt_rules(struct lg_driver *driver, struct lg_local_rules rules);

/* Embed it in what keeps figures. It is called within a step, and may only ask the driver. */
struct lg_driver_watcher {
	/* The block is the tip. Its height woke at `began_ms`, or LG_NEVER if it was synced. */
	void (*committed)(struct lg_driver_watcher *watcher, const struct lg_block *block,
			  uint64_t began_ms, uint64_t now_ms);
	/* A sync that has raised the tip is over. */
	void (*synced)(struct lg_driver_watcher *watcher, uint64_t began_ms);
};

/* There is at most one, which is borrowed for all later steps. */
void lg_driver_watch(struct lg_driver *driver, struct lg_driver_watcher *watcher);

/* For lookups. They stay in place for the driver's life. */
struct lg_ledger *lg_driver_ledger(const struct lg_driver *driver);
const struct lg_chain *lg_driver_chain(const struct lg_driver *driver);
struct lg_pool *lg_driver_pool(const struct lg_driver *driver);
const struct lg_evidence_file *lg_driver_evidence(const struct lg_driver *driver);
const struct lg_orphanage *lg_driver_orphanage(const struct lg_driver *driver);

/* Reports. Ask on the ledger thread; the answers point to nothing. */

struct lg_driver_report {
	struct lg_hash chain_id;
	int64_t height;
	struct lg_hash tip_hash;
	int64_t tip_time;
	uint64_t started_ms;
	uint64_t tip_since_ms; /* when the tip last moved, or the driver started */
	size_t validator_count;
	uint64_t heartbeat_ms; /* the interval, by which silence is judged */
	uint64_t listening_ms; /* as lg_driver_listening_ms */

	bool halted;
	bool halt_outlasts_restart;
	char halt_reason[768];
	enum lg_role role;
	struct lg_key key; /* zeros while none is known */
	bool is_validator; /* its key is in the list, whatever its role */
	char promotion_failure[768];
	struct lg_signer_report signer;

	size_t peers;
	bool knows_a_height; /* a peer has told its own, since there last was no peer */
	int64_t best_height; /* the highest that a peer advertises, or 0 */
	bool syncing;
	size_t pool_count;
	int64_t relay_floor;
	struct lg_orphan_usage orphans;
	size_t evidence_count, rival_count;
	size_t early_messages; /* held for the height after this one */
	uint64_t replacements; /* of a replica that failed */
	uint64_t synced_blocks;

	struct lg_hash policy_digest;
	struct lg_policy_sporks sporks;
	struct lg_refusal policy_refusal; /* zeros, unless it refused a proposal of this height */
	uint64_t refused_since_ms;
};

void lg_driver_report(const struct lg_driver *driver, uint64_t now_ms,
		      struct lg_driver_report *report);

/* False if the driver is not ready. */
LG_MUST_USE bool lg_driver_position(const struct lg_driver *driver, struct lg_position *position);

/*
 * When an authentic ballot, proposal or heartbeat of the validator was last new to us, or LG_NEVER.
 * A commit does not reset it, and our own count too.
 */
uint64_t lg_driver_heard_ms(const struct lg_driver *driver, const struct lg_key *validator);
/*
 * Since when silence has meant something. A node hears no validator before it has a peer and has
 * caught up, and none that is not yet in its list.
 */
uint64_t lg_driver_listening_ms(const struct lg_driver *driver);

struct lg_sync_standing lg_driver_standing(const struct lg_driver *driver, struct lg_peer_name peer,
					   uint64_t now_ms);

/* What the peer has announced, and the bytes of it that it protects. */
struct lg_orphan_usage lg_driver_orphans_of(const struct lg_driver *driver,
					    struct lg_peer_name peer);

/* What an orphan waits for. */
struct lg_orphan_need {
	int64_t first_nonce, nonces; /* the sender's transfers that must come first; may be none */
	int64_t funds;		     /* that the balance lacks for it alone; may be 0 */
};

/* With neither, it waits for the sender's other transfers to be committed, or for more funds. */
struct lg_orphan_need lg_driver_orphan_need(const struct lg_driver *driver,
					    const struct lg_orphan *orphan);
