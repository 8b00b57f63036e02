/* A time as ISO 8601 in UTC, such as 2031-05-17T09:30:00.250Z. */
#pragma once

#include "base/common.h"

struct lg_date {
	char text[48];
};

/* `time` is since the Unix epoch: in seconds for 0 `decimals`, ms for 3, and microseconds for 6. */
struct lg_date lg_date(int64_t time, int decimals);
