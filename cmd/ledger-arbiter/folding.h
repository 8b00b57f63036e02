/* Messages of one kind: the first is said at once, and repeats as a count with the last of them. */
#pragma once

#include "base/common.h"

/* Start one zeroed. */
struct folding {
	uint64_t count, unsaid, quiet_until_ms;
	char last[400];
};

void folding_add(struct folding *folding, const char *format, ...) LG_PRINTF(2);
/* Says what is still unsaid. */
void folding_flush(struct folding *folding);
