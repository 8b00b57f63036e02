/* Looks at peers, all at once, and compares their chains. */
#pragma once

#include "quic/quic.h"
#include "wire/control.h"
#include "wire/details.h"
#include "wire/message.h"

/* A peer's own tip, and its blocks at the tips of up to eight peers below it. */
#define LG_PROBE_MAX_SAMPLES 9

enum lg_standing {
	LG_STANDING_UNREACHABLE,
	LG_STANDING_NO_STATUS,
	LG_STANDING_OTHER_CHAIN, /* not the expected chain, or else that of most peers */
	LG_STANDING_FORK,	 /* at some height, at least as many peers hold another block */
	LG_STANDING_BEHIND,
	LG_STANDING_AT_TIP,
};

/* The protocol names that a peer offers, found by handshakes alone. */
struct lg_survey_result {
	const char *protocols[LG_QUIC_MAX_PROTOCOLS]; /* in the peer's order; never freed */
	size_t count;
	uint64_t rtt_us;       /* the shortest seen, if any name was found */
	struct lg_error error; /* LG_OK, or why the list may be incomplete */
};

struct lg_probe_sample {
	int64_t height;
	struct lg_hash hash;
};

/* The caller sets `host` and `pin`, and leaves the rest zeroed. */
struct lg_probe {
	struct lg_host host;
	struct lg_key pin;

	struct lg_key node_key;		/* zeros if it proved none */
	struct lg_survey_result survey; /* its error stands for the whole probe */
	struct lg_policy_advice policy; /* zeros if it told none */
	bool has_status;
	struct lg_status status;
	struct lg_probe_sample samples[LG_PROBE_MAX_SAMPLES];
	size_t sample_count;

	/* Of a peer that gives none, a crawl fills in the links from its list of peers. */
	struct lg_details details;
	struct lg_endpoint reached; /* zeros until it has answered */
	size_t hops;		    /* from a peer that the caller named */

	enum lg_standing standing;
	bool has_other_policy; /* than the commonest on its chain, or in a tie the first named */
	int64_t behind;	       /* heights below the highest peer of its chain that is on no fork */
	int64_t fork_height;   /* the lowest at which it was seen to differ */
};

/* The bounds within which the peers that others publish are probed too. */
struct lg_crawl {
	size_t max_hops;
	size_t max_count; /* the room in the array of probes */
	bool met_bound;	  /* set if a published peer was left out for either bound */
};

/*
 * Blocks until every probe is filled in, and returns their number, with those that the crawl has
 * added. A peer is sent a ledger frame only if another one is below it, to learn whether they hold
 * the same block. `chain_id` and `crawl` may be NULL.
 */
size_t lg_probe_all(struct lg_probe *probes, size_t count, const struct lg_hash *chain_id,
		    uint32_t timeout_ms, struct lg_crawl *crawl);

/* The index of the probe at the other side of a link, by its key or address; or `count`. */
size_t lg_probe_find(const struct lg_probe *probes, size_t count,
		     const struct lg_listed_link *link);
