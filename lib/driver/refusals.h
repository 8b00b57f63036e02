/* Tells the log of each transaction for which policy refuses a proposal, and times the refusal. */
#pragma once

#include "base/containers.h"
#include "base/host.h"
#include "chain/chain.h"

/* Start one with lg_refusals_of. */
struct lg_refusals {
	struct lg_lru logged;
	uint64_t seen_count; /* of the chain's refusals */
	int64_t height;	     /* of the last refusal */
	uint64_t since_ms;   /* when the first of that height came */
};

struct lg_refusals lg_refusals_of(void);
void lg_refusals_free(struct lg_refusals *refusals);

/* Call it after anything that may have judged a proposal. */
void lg_refusals_note(struct lg_refusals *refusals, const struct lg_chain *chain,
		      struct lg_log *log, uint64_t now_ms);
