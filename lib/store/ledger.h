/*
 * A data directory opened as a chain, with the block log from which that chain is rebuilt. A
 * ledger belongs to one thread. Outside a group, a block is on disk before the chain takes it.
 */
#pragma once

#include "chain/chain.h"
#include "store/block_log.h"

struct lg_ledger;

/*
 * Appends a state that lg_chain_checkpoint wrote at a height of at most `max`, and returns that
 * height, or 0 if it has none.
 */
typedef int64_t lg_checkpoint_finder(const struct lg_directory *directory, int64_t max,
				     struct lg_buf *state);

struct lg_ledger_options {
	struct lg_disk *disk;
	const char *data; /* the ledger lies in DATA/ledger/ID, which is made if need be */
	struct lg_chain_options chain;
	struct lg_log *log;		       /* may be NULL; must outlive the ledger */
	lg_checkpoint_finder *find_checkpoint; /* NULL replays the whole log */
	struct lg_replay_watcher watcher;
};

/*
 * Locks the directory, cuts a torn tail and rebuilds the state. NULL on failure: LG_ECONFIG for a
 * wrong snapshot, LG_ELOCKED, LG_ECORRUPT for a damaged log or a block in it that breaks a rule,
 * LG_ESTOPPED if the watcher gave up, or the disk's error.
 */
struct lg_ledger *lg_ledger_open(const struct lg_ledger_options *options, struct lg_error *error);
/*
 * A ledger with no directory and no log, for an observer's replica in a tool. It commits to its
 * chain alone. Of the calls below it takes only lg_ledger_close, lg_ledger_chain, lg_ledger_commit
 * and lg_ledger_end_group. NULL as lg_chain_new fails.
 */
struct lg_ledger *lg_ledger_new_unlogged(const struct lg_chain_options *options,
					 struct lg_error *error);
/* Syncs nothing, so end any group first. Takes NULL too. */
void lg_ledger_close(struct lg_ledger *ledger);

/* These stay in place for the ledger's life. Commit to the chain only through the ledger. */
struct lg_chain *lg_ledger_chain(const struct lg_ledger *ledger);
const struct lg_block_log *lg_ledger_blocks(const struct lg_ledger *ledger);
const struct lg_directory *lg_ledger_directory(const struct lg_ledger *ledger);

/* The tip's height, except in a group or after a failure. Any thread may ask. */
int64_t lg_ledger_durable_height(const struct lg_ledger *ledger);
/* The height of the checkpoint that it was opened from, or 0. */
int64_t lg_ledger_restored_height(const struct lg_ledger *ledger);

/* A block from 1 to the tip, durable or not. `block` points into `storage`, which is reused. */
LG_MUST_USE bool lg_ledger_load(const struct lg_ledger *ledger, int64_t height,
				struct lg_buf *storage, struct lg_block *block,
				struct lg_error *error);

/*
 * Checks a certified block, logs it with the certificate that it now has, and makes it the tip. A
 * block that is refused sets *rule, changes nothing and is no failure. False means that the disk
 * failed: the block is not committed, and none will be until lg_ledger_reopen holds.
 */
LG_MUST_USE bool lg_ledger_commit(struct lg_ledger *ledger, const struct lg_block *block,
				  enum lg_rule *rule, struct lg_error *error);

/* Until the group ends, commits share their syncs. It may be repeated, and costs nothing. */
void lg_ledger_begin_group(struct lg_ledger *ledger);
/* Makes the tip durable and stays in the group. */
LG_MUST_USE bool lg_ledger_sync(struct lg_ledger *ledger, struct lg_error *error);
/* Makes the tip durable and leaves any group. It must hold before anything is signed. */
LG_MUST_USE bool lg_ledger_end_group(struct lg_ledger *ledger, struct lg_error *error);

/* Fails for good once the log is found deleted, replaced, cut or damaged. A node then halts. */
LG_MUST_USE bool lg_ledger_check(const struct lg_ledger *ledger, struct lg_error *error);

/*
 * After a failure of the disk: makes the log durable up to the tip and ends any group. The chain,
 * and so a pool over it, stays as it is. It may be tried again, and also when nothing failed.
 */
LG_MUST_USE bool lg_ledger_reopen(struct lg_ledger *ledger, struct lg_error *error);

/* Verifying and repairing a data directory that no node is using. */

struct lg_check_report {
	int64_t height; /* of the last good block */
	struct lg_hash tip_hash;
	uint64_t good_bytes;
	uint64_t torn_bytes; /* after them, which a node would cut by itself */
	bool damaged;
	struct lg_error damage;			/* names file, byte and height */
	char kept[sizeof(struct lg_file_name)]; /* after a repair, the name of the original log */
};

/*
 * Keeps nodes out and runs every block through the rules, ignoring any checkpoint. It writes
 * nothing. Damage is no failure, but goes into the report. Fails as lg_ledger_open does, and with
 * LG_EMISSING if there is no log.
 */
LG_MUST_USE bool lg_store_check(const struct lg_ledger_options *options,
				struct lg_check_report *report, struct lg_error *error);

/* The same, and then cuts a damaged log after its last good block, keeping the original. */
LG_MUST_USE bool lg_store_repair(const struct lg_ledger_options *options,
				 struct lg_check_report *report, struct lg_error *error);
