/*
 * Takes a chain's blocks in order, each perhaps more than once, and verifies them on all cores.
 * A refusal is LG_EINVALID with file, byte, height and rule; the blocks before it stand.
 */
#pragma once

#include "gateway/options.h"
#include "os/input.h"
#include "store/backlog.h"
#include "store/ledger.h"

/* Without a log to look into, a repeat is compared with one of this many blocks. */
#define IMPORTER_RECENT_HASHES 4096

/* Set the first three members, and leave the rest zeroed. */
struct importer {
	struct lg_chain *chain;
	struct lg_ledger *ledger; /* of that chain; NULL to store nothing */
	struct lg_trusted trusted;

	uint64_t blocks, transactions, repeats;

	struct lg_backlog backlog;
	const char *input_name; /* of the blocks in it */
	struct lg_buf storage;
	struct lg_hash recent[IMPORTER_RECENT_HASHES];
};

/* Frees only what it allocated itself. */
void importer_free(struct importer *importer);

/* Fails if the blocks that the ledger already holds contradict the trusted one. */
LG_MUST_USE bool importer_begin(struct importer *importer, struct lg_error *error);

/* Queues a block of the input's last item. An error may be about a block that was queued before. */
LG_MUST_USE bool importer_add(struct importer *importer, const struct lg_input *input,
			      const struct lg_block *block, struct lg_error *error);
/* Commits what is queued. Call it before moving on to another input. */
LG_MUST_USE bool importer_drain(struct importer *importer, struct lg_error *error);
