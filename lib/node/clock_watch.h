/* Tells the log when the wall clock steps, and when it is why a height has to wait. */
#pragma once

#include "node/snapshot.h"

/* Start one zeroed. */
struct lg_clock_watch {
	struct lg_now last;
	bool tip_was_ahead;
	uint64_t complains_after_ms;
};

void lg_clock_watch(struct lg_clock_watch *watch, const struct lg_node_snapshot *snapshot,
		    struct lg_now now, struct lg_log *log);
