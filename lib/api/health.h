/*
 * The report that the ledger thread publishes after each step, for threads that must not wait for
 * it, and what follows from a report: whether the node is well, and if not, why and what to try.
 */
#pragma once

#include "driver/driver.h"
#include "os/thread.h"

/* It points to nothing. Its times are those of lg_clock_ms. */
struct lg_node_report {
	uint64_t published_ms; /* an old one shows that the ledger thread is stuck */
	bool has_ledger;       /* without one, the rest is zero */
	struct lg_driver_report driver;
	int64_t supply;
	int64_t voting_round;
	int64_t minimum_fee;

	bool has_position;
	struct lg_position position;
	/* Both have driver.validator_count entries, in the order of the validator list. */
	struct lg_key validators[LG_MAX_VALIDATORS];
	uint64_t heard_ms[LG_MAX_VALIDATORS]; /* as lg_driver_heard_ms */
};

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

enum lg_presence {
	LG_MISSING,
	LG_PRESENT, /* heard lately, or this node while it votes */
	LG_AWAITED, /* not heard, but this node has not been able to listen for long enough */
	LG_OWN,	    /* this node, which does not vote */
	LG_PRESENCES,
};

/* A plain value. */
struct lg_health {
	enum lg_health_state state;
	char reason[900];
	bool reason_is_logged; /* already, where it arose */
	const char *remedy;    /* NULL if nothing is to be done */
	/* Why a node with a key does not vote, whatever its state; otherwise empty. */
	char notice[900];
	const char *notice_remedy;

	size_t quorum;
	size_t counts[LG_PRESENCES];
	enum lg_presence presence[LG_MAX_VALIDATORS]; /* in the order of the report's list */
};

/* A validator counts as present if it was heard within this time: about three heartbeats. */
uint64_t lg_health_max_silence_ms(const struct lg_driver_report *driver);

void lg_health_judge(struct lg_health *health, const struct lg_node_report *report,
		     uint64_t now_ms);

/* Where the ledger thread leaves its report. The mutex is held only to change it or to read it. */
struct lg_published_report {
	struct lg_mutex mutex;
	struct lg_node_report report;
};

/* A copy of the last report, and the health that follows from it. */
struct lg_node_status {
	struct lg_node_report report;
	struct lg_health health;
	uint64_t now_ms;
};

void lg_node_status_read(struct lg_node_status *status, struct lg_published_report *published);
/* For how long the height in progress has been undecided, if that is too long; otherwise 0. */
uint64_t lg_health_stalled_ms(struct lg_published_report *published);
