/*
 * The certificate of the tip that we put into the next block. Its signers share the fees, so
 * precommits that came too late for the tip's own certificate are added to it.
 */
#pragma once

#include "consensus/engine.h"

/* Zeroed, it holds nothing and takes nothing. */
struct lg_last_commit {
	const struct lg_validators *validators; /* of the tip's height; borrowed */
	int64_t height;
	struct lg_hash hash;
	struct lg_certificate certificate;
	struct lg_endorsement *entries;
	size_t capacity;
};

void lg_last_commit_free(struct lg_last_commit *last);

/* Starts over from a committed block, and from what the engine of its height has kept. */
void lg_last_commit_begin(struct lg_last_commit *last, const struct lg_block *tip,
			  const struct lg_validators *validators, const struct lg_engine *engine);
/* Adds the ballot if it is a precommit that belongs in the certificate. False if it is forged. */
bool lg_last_commit_offer(struct lg_last_commit *last, const struct lg_ballot *ballot,
			  const struct lg_verifier *verifier);

/* NULL unless it is for this height. Valid until the next change. */
const struct lg_certificate *lg_last_commit_of(const struct lg_last_commit *last, int64_t height);
