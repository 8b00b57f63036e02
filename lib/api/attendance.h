/*
 * Who has proposed and voted in the heights since the node's start, and how the election stands.
 * The ledger thread keeps it after each commit, and any thread may read it.
 *
 * A block needs only a quorum's precommits, so a validator that is merely slow is often *left out*.
 * That becomes a *missed* vote only if the validator then stays silent for as long as health
 * allows, or through a turn of its own to propose.
 */
#pragma once

#include "driver/driver.h"
#include "os/histogram.h"

#define LG_RECENT_HEIGHTS 1000

enum lg_outcome {
	LG_PROPOSAL_MADE,   /* the height's block is its own */
	LG_PROPOSAL_MISSED, /* it had its turn, but the block is of a later view */
	LG_VOTE_MADE,	    /* it is in the block's certificate, or the next one's last commit */
	LG_VOTE_MISSED,
	LG_VOTE_LEFT_OUT,
	LG_OUTCOMES,
};

struct lg_validator_record {
	struct lg_key key;
	uint64_t recent[LG_OUTCOMES];
	uint64_t total[LG_OUTCOMES]; /* it only grows, and leaves out what a sync has brought */
};

/* The votes of one round for one change. */
struct lg_motion {
	struct lg_key candidate;
	const char *action; /* "add" or "remove" */
	size_t votes;
};

struct lg_attendance_report {
	int64_t height, recent_heights;		/* the tip, and how many up to it are counted */
	struct lg_validator_record *validators; /* owned; in the order of the list */
	size_t validator_count, quorum;

	int64_t round;
	int64_t round_left_ms;	   /* 0 if it is over, and waits for the block that closes it */
	struct lg_motion *motions; /* owned */
	size_t motion_count;

	/* Borrowed: from the waking of a height to its commit, and each whole sync. */
	const struct lg_histogram *commits, *syncs;
};

struct lg_attendance;

/* Call it between steps. It becomes the driver's watcher, and must outlive its last step. */
struct lg_attendance *lg_attendance_new(struct lg_driver *driver);
/* Takes NULL too. */
void lg_attendance_free(struct lg_attendance *attendance);

/* For any thread. */
struct lg_attendance_report lg_attendance_report(struct lg_attendance *attendance, int64_t wall_ms);
void lg_attendance_report_free(struct lg_attendance_report *report);
