/* Where the library tells of events. The sink adds the time, and escapes the text. */
#pragma once

#include "base/common.h"

enum lg_level { LG_ERROR, LG_WARN, LG_INFO, LG_DEBUG };

/* Embed it in the sink. `write` may be called from any thread, and must not wait. */
struct lg_log {
	void (*write)(struct lg_log *log, enum lg_level level, const char *text);
	enum lg_level most_verbose;
};

/* One line for one event. A NULL log discards it. */
void lg_log(struct lg_log *log, enum lg_level level, const char *format, ...) LG_PRINTF(3);

const char *lg_level_name(enum lg_level level);
