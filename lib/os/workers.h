/* The workers of base/workers.h, on real threads. Its lock is os/thread.h's lg_mutex. */
#pragma once

#include "base/workers.h"

/*
 * Spreads jobs over `cores` threads, or with 0 over all that the process may use. The caller of
 * for_each is one of them, and never waits for another to wake. Several threads may call it at
 * once, and so may a job.
 */
struct lg_workers *lg_workers_new(size_t cores);
/* No for_each may be running. Takes NULL too. */
void lg_workers_free(struct lg_workers *workers);
