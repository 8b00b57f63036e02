/* Threads and what they wait on. Like lg_alloc, these abort if the machine cannot give them. */
#pragma once

#include <uv.h>

#include "base/workers.h"

/* The thread receives no signals, and `name` (15 bytes at most) is what top and gdb show. */
void lg_thread_start(uv_thread_t *thread, const char *name, uv_thread_cb run, void *argument);

/* Lend `lock` to code that may not know of threads. It must not move once it is set up. */
struct lg_mutex {
	struct lg_lock lock;
	uv_mutex_t mutex;
};

void lg_mutex_init(struct lg_mutex *mutex);
void lg_mutex_free(struct lg_mutex *mutex);

static inline void lg_mutex_lock(struct lg_mutex *mutex)
{
	uv_mutex_lock(&mutex->mutex);
}

static inline void lg_mutex_unlock(struct lg_mutex *mutex)
{
	uv_mutex_unlock(&mutex->mutex);
}

/* Signal and destroy it with libuv's own calls. */
void lg_condition_init(uv_cond_t *condition);

/*
 * Waits for a signal, with `mutex` held, until `deadline_ms` of lg_clock_ms or for LG_NEVER. False
 * once the deadline has passed. It may return true for no reason, so call it in a loop.
 */
bool lg_condition_wait(uv_cond_t *condition, struct lg_mutex *mutex, uint64_t deadline_ms);
