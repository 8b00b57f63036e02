/* A node's own feed of the blocks, evidence and halts that it saw. It belongs to one thread. */
#pragma once

#include "base/containers.h"
#include "feed/store.h"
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
/* How many offences of the evidence file it has recorded. */
size_t lg_journal_offences(const struct lg_journal *journal);

/* Something to record beside the blocks: a halt if it has a reason, and otherwise an offence. */
struct lg_journal_note {
	int64_t height;
	char *reason;
	struct lg_buf messages[2];
	struct lg_list_node in_list;
};

/*
 * Durably records the next batch of blocks, and then, unless *has_more, the notes, which it
 * frees. A failure is logged, and stops the journal until the node restarts.
 */
void lg_journal_write(struct lg_journal *journal, struct lg_list *notes, bool *has_more);
void lg_journal_notes_free(struct lg_list *notes);
