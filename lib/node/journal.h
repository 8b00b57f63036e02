/* A node's own feed of the blocks, evidence and halts that it saw. It belongs to one thread. */
#pragma once

#include "feed/store.h"
#include "node/ledger_thread.h"
#include "store/ledger.h"

#define LG_JOURNAL_DIRECTORY "journal"

struct lg_journal;

/*
 * Goes on with the journal in the ledger's directory. One that has ended, forked, or lost its key
 * or its tail is moved to journal.N, and another is begun under a new key that `node` vouches for.
 */
struct lg_journal *lg_journal_open(const struct lg_ledger *ledger, const struct lg_feed_cap *cap,
				   const struct lg_signer *node, struct lg_log *log,
				   struct lg_error *error);
/* Takes NULL too. */
void lg_journal_close(struct lg_journal *journal);

/* Between the calls below it holds only what is durable, so it may be served. */
struct lg_feed_store *lg_journal_store(const struct lg_journal *journal);
/* For lg_node_watch. Through it the journal learns of offences and halts. */
struct lg_node_watcher *lg_journal_watcher(struct lg_journal *journal);

/*
 * Durably records the next batch of blocks, and after the last block any offences and halts.
 * Returns whether more blocks wait. A failure is logged, and stops the journal until the node
 * restarts.
 */
bool lg_journal_write(struct lg_journal *journal);
