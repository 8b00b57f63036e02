/*
 * Tells the log what changes in a node's report: its health and quorum, its role, the validators,
 * and how far a long sync has come. However often they change, it writes a bounded number of lines.
 */
#pragma once

#include "api/health.h"

/* One kind of line, of which a few may come at once, and then one a minute. */
struct lg_topic {
	uint64_t refilled_ms; /* when the whole allowance is back */
	bool was_held_back;
};

/* Start one as { .log = log }. It owns nothing. */
struct lg_narrator {
	struct lg_log *log;
	bool has_begun;

	/* What the log was last told, by subject. */
	struct lg_topic health_topic;
	enum lg_health_state state;
	bool had_quorum;
	uint64_t quorum_lost_ms; /* LG_NEVER unless it is lost */

	struct lg_topic role_topic;
	enum lg_role role;

	size_t validator_count;
	struct lg_key validators[LG_MAX_VALIDATORS];

	uint64_t sync_ms, sync_interval_ms; /* the interval is 0 outside a sync */
	int64_t sync_height;
};

/*
 * Call it at the start, when it only takes note, and then about once a second. That is not for the
 * ledger thread, which may be the one that is stuck.
 */
void lg_narrate(struct lg_narrator *narrator, const struct lg_node_report *report,
		const struct lg_health *health, uint64_t now_ms);
