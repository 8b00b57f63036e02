/* What a node tells a tool that asks: its release, whether its chain is stuck, and its links. */
#pragma once

#include "crypto/ed25519.h"
#include "wire/endpoint.h"
#include "wire/frame.h"

#define LG_DETAILS_MAX_LINKS 512
#define LG_DETAILS_MAX_RELEASE 32

struct lg_listed_link {
	struct lg_key node_key; /* zeros if the other side proved none */
	bool dialled;		/* by the node that tells of it */
	/* All zeros unless the node publishes that peer. */
	struct lg_endpoint address;
};

struct lg_details {
	/* Decoding puts ? for all but letters, digits and ".+-~", so it is safe in any output. */
	char release[LG_DETAILS_MAX_RELEASE + 1];
	/* For how long its height has been undecided; 0 unless that is too long. */
	int64_t stuck_ms;
	size_t link_count;
	struct lg_listed_link links[LG_DETAILS_MAX_LINKS];
};

/* LG_RULE_COUNT_RANGE, LG_RULE_TRUNCATED or LG_RULE_TRAILING if the body is malformed. */
LG_MUST_USE enum lg_rule lg_details_decode(struct lg_span body, struct lg_details *details);
void lg_put_details_frame(struct lg_buf *buf, const struct lg_details *details);
