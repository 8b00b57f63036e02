/*
 * Compares what peers show us with the blocks that we hold. It finds the two things that a node
 * must never go on from: a fork, and a chain that lacks the operator's trusted block. It only
 * judges, and the supervisor halts.
 */
#pragma once

#include "base/bucket.h"
#include "gateway/options.h"
#include "gateway/peer_id.h"
#include "store/evidence.h"
#include "store/ledger.h"

#define LG_RECENT_HASHES 64

struct lg_fork_check {
	struct lg_ledger *ledger;
	const struct lg_trusted *trusted;
	struct lg_evidence_file *evidence; /* for a rival block that does not halt us */
	struct lg_log *log;

	struct {
		int64_t height;
		struct lg_hash hash;
	} recent[LG_RECENT_HASHES];
	struct lg_bucket lookups;  /* of older hashes, for all peers */
	struct lg_lru own_lookups; /* a bucket for each site, for when those have run out */
};

/* Borrows all four. */
struct lg_fork_check lg_fork_check_of(struct lg_ledger *ledger, const struct lg_trusted *trusted,
				      struct lg_evidence_file *evidence, struct lg_log *log);
void lg_fork_check_free(struct lg_fork_check *check);

/* With the last two, *why says more. */
enum lg_fork_finding {
	LG_FOUND_NEW,	     /* above the tip, and for the engine to judge */
	LG_FOUND_HELD,	     /* or too costly to look up just now, or kept as a rival */
	LG_FOUND_CONFLICT,   /* with the block that we hold, and not certified */
	LG_FOUND_UNREADABLE, /* the block that we hold cannot be read */
	LG_FOUND_FORK,	     /* from our chain, or of ours from the trusted block */
};

/* A hash proves nothing, and so shows no fork. `prover` has sent its block, or is NULL. */
enum lg_fork_finding lg_fork_check_hash(struct lg_fork_check *check, int64_t height,
					const struct lg_hash *hash, const struct lg_peer_id *prover,
					uint64_t now_ms, struct lg_error *why);
/* For a block with a certificate, before the replica sees it. */
enum lg_fork_finding lg_fork_check_block(struct lg_fork_check *check, const struct lg_block *block,
					 const struct lg_peer_id *sender, uint64_t now_ms,
					 struct lg_error *why);

/*
 * Both give LG_FOUND_FORK if the chain contradicts the trusted block, and LG_FOUND_HELD if not. The
 * first reads the log, and so may also give LG_FOUND_UNREADABLE.
 */
enum lg_fork_finding lg_fork_check_start(const struct lg_fork_check *check, struct lg_error *why);
enum lg_fork_finding lg_fork_check_committed(struct lg_fork_check *check,
					     const struct lg_block *block, struct lg_error *why);
