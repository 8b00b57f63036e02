/*
 * What a program lends to the pure core, which may not print or start threads: a log, workers and
 * locks. Each is a small table of functions, and each may be NULL. The disk is in base/disk.h.
 */
#pragma once

#include "base/common.h"

/* Where the library reports events. The sink adds the time, and escapes the text. */

enum lg_level { LG_ERROR, LG_WARN, LG_INFO, LG_DEBUG };

/* Embed it in the sink. `write` may be called from any thread, and must not wait. */
struct lg_log {
	void (*write)(struct lg_log *log, enum lg_level level, const char *text);
	_Atomic enum lg_level max_level; /* it may change while threads log */
};

/* One line for one event. A NULL log discards it. */
void lg_log(struct lg_log *log, enum lg_level level, const char *format, ...) LG_PRINTF(3);

const char *lg_level_name(enum lg_level level);

/*
 * Folds lines of one kind, so that a repeated event cannot flood a log: the first is written at
 * once, and of those that follow within a quiet time only the last, with a count. Start it zeroed.
 */
struct lg_fold {
	char *last;	/* owned; NULL before the first line */
	uint64_t count; /* of all lines so far */
	uint64_t held;	/* of those not yet written */
	uint64_t quiet_until_ms;
};

/* Holds a line. True if the quiet time is over, so that it is due. */
bool lg_fold_add(struct lg_fold *fold, const char *text, uint64_t now_ms);
/* Returns how many lines the caller now reports by writing `last`, and starts a quiet time. */
uint64_t lg_fold_take(struct lg_fold *fold, uint64_t quiet_until_ms);
void lg_fold_free(struct lg_fold *fold);

/* Other cores as a table of functions, for code that may not start threads. */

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
