/* Lets a program finish its present step before a signal ends it. */
#pragma once

#include "base/common.h"

/*
 * From now on SIGINT, SIGTERM and SIGHUP only ask the program to stop, and a blocking call of the
 * main thread fails with EINTR. A second signal of the same kind ends it at once. Returns a
 * descriptor for an event loop, which is readable from the first signal on; do not read or close
 * it.
 */
int lg_signals_catch(void);

/* The signal that asked the program to stop, or 0. */
int lg_signals_caught(void);
