/*
 * Watches copies of one numbered stream arrive on several lines, accepts each number at most once,
 * and reports what went wrong on the way. It has no clock and no lock, and takes all its memory
 * when it is made.
 */
#pragma once

#include "base/error.h"

#define LG_ARBITER_MAX_LINES 4096
/* The limit for up to 64 lines. It halves for 128, and so on, to keep the history within 32 MiB. */
#define LG_ARBITER_MAX_DEPTH (UINT64_C(1) << 20)

struct lg_arbiter_options {
	uint64_t lines;	  /* at least 1; they are counted from 0 */
	uint64_t first;	  /* the number that the stream should start with */
	uint64_t depth;	  /* how many numbers are remembered: at least 2 */
	uint64_t max_gap; /* how many skipped numbers one jump keeps open: 1 to depth - 1 */
};

/* Each report comes with the two arguments that its comment names. */
enum lg_arbiter_report {
	LG_ARBITER_FIRST_OUT_OF_SEQUENCE,  /* line, number */
	LG_ARBITER_DUPLICATE_ON_LINE,	   /* line, number */
	LG_ARBITER_GAP,			   /* start, length */
	LG_ARBITER_GAP_FILL,		   /* number, 1 */
	LG_ARBITER_OVERRUN,		   /* the slow line, the line that overran it */
	LG_ARBITER_UNRECOVERABLE_GAP,	   /* start, length */
	LG_ARBITER_UNRECOVERABLE_LINE_GAP, /* line, number */
	LG_ARBITER_REPORT_KINDS,
};

/* "gap", "gap_fill" and so on. */
const char *lg_arbiter_report_name(enum lg_arbiter_report report);

/* Called during an offer. It must not call the arbiter. */
typedef void lg_arbiter_listener(void *context, enum lg_arbiter_report report, uint64_t first,
				 uint64_t second);

struct lg_arbiter;

/* NULL, with LG_ECONFIG, if an option is out of range. */
struct lg_arbiter *lg_arbiter_new(const struct lg_arbiter_options *options,
				  lg_arbiter_listener *listener, void *context,
				  struct lg_error *error);
/* Takes NULL too. */
void lg_arbiter_free(struct lg_arbiter *arbiter);

enum lg_arbiter_verdict { LG_ARBITER_REJECTED, LG_ARBITER_ACCEPTED, LG_ARBITER_NO_SUCH_LINE };

/* One wild number makes all honest ones too old, so authenticate a message before offering it. */
enum lg_arbiter_verdict lg_arbiter_offer(struct lg_arbiter *arbiter, uint64_t line,
					 uint64_t number);

/* Forgets every offer, and reports nothing, even for gaps that are open. */
void lg_arbiter_reset(struct lg_arbiter *arbiter);
