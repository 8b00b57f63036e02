/* The workers of base/host.h, as a pool of real threads. */
#pragma once

#include "base/host.h"

/*
 * Spreads jobs over `cores` threads, or with 0 over all that the process may use. The caller of
 * for_each is one of them, and starts without waiting for the others. Several threads may call it
 * at once, and so may a job.
 */
struct lg_workers *lg_workers_new(size_t cores);
/* No for_each may be running. Takes NULL too. */
void lg_workers_free(struct lg_workers *workers);
