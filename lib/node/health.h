/* Whether a node is well, and if not, why and what to try. */
#pragma once

#include "node/snapshot.h"

enum lg_health_state {
	LG_HEALTH_CURRENT,
	LG_HEALTH_BEHIND,
	LG_HEALTH_ALONE,
	LG_HEALTH_NO_QUORUM,
	LG_HEALTH_HALTED,
	LG_HEALTH_STATES,
};

/* Lower case with hyphens, such as "no-quorum". */
const char *lg_health_state_name(enum lg_health_state state);

/* A plain value. */
struct lg_health {
	enum lg_health_state state;
	char reason[900];
	const char *remedy; /* NULL if nothing is to be done */
	/* Why a node with a key does not vote, whatever its state; otherwise empty. */
	char notice[900];
	const char *notice_remedy;

	size_t quorum, present_count;
	bool present[LG_MAX_VALIDATORS]; /* in the order of the snapshot's list */
};

/* A validator counts as present if it was heard in about the last three heartbeats. */
void lg_health_judge(struct lg_health *health, const struct lg_node_snapshot *snapshot,
		     uint64_t heartbeat_ms, uint64_t now_ms);
