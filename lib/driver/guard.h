/*
 * Compares what peers show us with the blocks that we hold. It finds the two things that a node
 * must never go on from: a fork, and a chain that lacks the operator's trusted block. It only
 * judges, and the supervisor halts.
 */
#pragma once

#include "base/bucket.h"
#include "gateway/options.h"
#include "store/evidence.h"
#include "store/ledger.h"

#define LG_RECENT_HASHES 64

/* Start one with its first four members, which it borrows. */
struct lg_guard {
	struct lg_ledger *ledger;
	const struct lg_trusted *trusted;
	struct lg_evidence_file *evidence; /* for a rival block that does not halt us */
	struct lg_log *log;

	struct {
		int64_t height;
		struct lg_hash hash;
	} recent[LG_RECENT_HASHES];
	struct lg_bucket lookups;
};

/* With the last two, *why says more. */
enum lg_guard_verdict {
	LG_GUARD_NEW,	     /* above the tip, and for the engine to judge */
	LG_GUARD_HELD,	     /* or too costly to look up just now, or kept as a rival */
	LG_GUARD_CONFLICT,   /* with the block that we hold, and not certified */
	LG_GUARD_UNREADABLE, /* the block that we hold cannot be read */
	LG_GUARD_HALT,
};

/* For a status, which proves nothing and so never halts. */
enum lg_guard_verdict lg_guard_hash(struct lg_guard *guard, int64_t height,
				    const struct lg_hash *hash, uint64_t now_ms,
				    struct lg_error *why);
/* For a block with a certificate, before the replica sees it. */
enum lg_guard_verdict lg_guard_block(struct lg_guard *guard, const struct lg_block *block,
				     uint64_t now_ms, struct lg_error *why);

/*
 * Both give LG_GUARD_HALT if the chain contradicts the trusted block, and LG_GUARD_HELD if not. The
 * first reads the log, and so may also give LG_GUARD_UNREADABLE.
 */
enum lg_guard_verdict lg_guard_start(const struct lg_guard *guard, struct lg_error *why);
enum lg_guard_verdict lg_guard_committed(struct lg_guard *guard, const struct lg_block *block,
					 struct lg_error *why);
