/* Cuts a stream into whole frames for a capture, without holding a large one in memory. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "wire/cutter.h"

/* Zeroed, it is at the start of a stream. */
struct recording {
	struct lg_cutter cutter;
	struct lg_buf held; /* a whole frame, unless it is large */
	FILE *spool;	    /* a large frame, in a file without a name */
};

enum recorded { RECORDED_PART, RECORDED_FRAME, RECORDED_NOTHING };

/*
 * Takes bytes off the front of *in. After RECORDED_FRAME the caller empties `held`, and takes over
 * any `spool`. RECORDED_NOTHING means that the spool failed, with the error set.
 */
enum recorded recording_add(struct recording *recording, struct lg_span *in,
			    struct lg_error *error);
void recording_free(struct recording *recording);
