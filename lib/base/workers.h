/* Other cores as a table of functions, for code that may not start threads. */
#pragma once

#include "base/common.h"

typedef void lg_job(void *context, size_t index);

struct lg_workers {
	/* Runs job(context, 0 to count - 1) in any order, on any threads, and waits for all. */
	void (*for_each)(struct lg_workers *workers, size_t count, lg_job *job, void *context);
};

/* With NULL for `workers`, the jobs run in order on the calling thread. */
static inline void lg_for_each(struct lg_workers *workers, size_t count, lg_job *job, void *context)
{
	if (workers != NULL && count > 1)
		workers->for_each(workers, count, job, context);
	else
		for (size_t index = 0; index < count; index++)
			job(context, index);
}

/* A mutex that the host lends. Where there is one thread, pass NULL. */
struct lg_lock {
	void (*acquire)(struct lg_lock *lock);
	void (*release)(struct lg_lock *lock);
};

static inline void lg_lock_acquire(struct lg_lock *lock)
{
	if (lock != NULL)
		lock->acquire(lock);
}

static inline void lg_lock_release(struct lg_lock *lock)
{
	if (lock != NULL)
		lock->release(lock);
}
