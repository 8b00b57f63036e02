#include "os/thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "os/clock.h"

static void require(int status, const char *what)
{
	if (status != 0) {
		fprintf(stderr, "cannot make %s: %s\n", what, uv_strerror(status));
		abort();
	}
}

void lg_thread_start(uv_thread_t *thread, const char *name, uv_thread_cb run, void *argument)
{
	sigset_t all, before;

	/* A thread inherits its maker's mask. Its own faults must still reach a handler. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	require(uv_thread_create(thread, run, argument), "a thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_setname_np(*thread, name);
}

static void acquire(struct lg_lock *lock)
{
	lg_mutex_lock(LG_CONTAINER_OF(lock, struct lg_mutex, lock));
}

static void release(struct lg_lock *lock)
{
	lg_mutex_unlock(LG_CONTAINER_OF(lock, struct lg_mutex, lock));
}

void lg_mutex_init(struct lg_mutex *mutex)
{
	mutex->lock = (struct lg_lock){ .acquire = acquire, .release = release };
	require(uv_mutex_init(&mutex->mutex), "a mutex");
}

void lg_mutex_free(struct lg_mutex *mutex)
{
	uv_mutex_destroy(&mutex->mutex);
}

void lg_condition_init(uv_cond_t *condition)
{
	require(uv_cond_init(condition), "a condition variable");
}

bool lg_condition_wait(uv_cond_t *condition, struct lg_mutex *mutex, uint64_t deadline_ms)
{
	enum { LONGEST_WAIT_MS = 3600 * 1000 }; /* keeps the nanoseconds from overflowing */
	uint64_t now_ms = lg_clock_ms();

	if (now_ms >= deadline_ms)
		return false;
	uint64_t wait_ms = LG_MIN(deadline_ms - now_ms, LONGEST_WAIT_MS);
	(void)uv_cond_timedwait(condition, &mutex->mutex, wait_ms * 1000000);
	return true;
}
