/*
 * A node's log on standard error: one line per event, as text or JSON. Repeats are folded. A reader
 * that is slow or gone costs lines, which are counted, and never holds the node up.
 */
#pragma once

#include "base/host.h"

struct lg_log *lg_logger_start(enum lg_level max_level, bool as_json);
/* Writes what waits, unless the reader has stopped. */
void lg_logger_stop(struct lg_log *log);
