#include "os/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/shortage.h"
#include "os/clock.h"

/* The most that libuv opens for the first loop of a process. */
#define LOOP_DESCRIPTORS 8

static void require(int status, const char *what)
{
	if (status != 0)
		lg_shortage(what, status == UV_EAGAIN
					  ? "the limit on threads or on memory is reached"
					  : uv_strerror(status));
}

static int start(uv_thread_t *thread, uv_thread_cb run, void *argument)
{
	sigset_t all, before;

	/* A thread inherits its maker's mask. Its own faults must still reach a handler. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int status = uv_thread_create(thread, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return status;
}

void lg_thread_start(uv_thread_t *thread, const char *name, uv_thread_cb run, void *argument)
{
	require(start(thread, run, argument), "a thread");
	pthread_setname_np(*thread, name);
}

/* Each waits for the next, so that all exist at once. */
static void start_another(void *missing)
{
	uv_thread_t next;

	if (--*(size_t *)missing > 0 && start(&next, start_another, missing) == 0)
		uv_thread_join(&next);
}

bool lg_threads_available(size_t count)
{
	count++; /* for the caller */
	start_another(&count);
	return count == 0;
}

void lg_loop_init(uv_loop_t *loop)
{
	int trial[LOOP_DESCRIPTORS];

	for (size_t i = 0; i < LG_COUNT(trial); i++)
		if ((trial[i] = eventfd(0, EFD_CLOEXEC)) < 0)
			lg_shortage("descriptors for an event loop", strerror(errno));
	for (size_t i = 0; i < LG_COUNT(trial); i++)
		close(trial[i]);
	require(uv_loop_init(loop), "an event loop");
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

void lg_task_queue_init(struct lg_task_queue *queue, size_t max_tasks)
{
	*queue = (struct lg_task_queue){ .max_tasks = max_tasks };
	lg_mutex_init(&queue->mutex);
	lg_condition_init(&queue->changed);
}

static void run_on_loop(uv_async_t *async)
{
	lg_task_queue_run(LG_CONTAINER_OF(async, struct lg_task_queue, async));
}

void lg_task_queue_attach(struct lg_task_queue *queue, uv_loop_t *loop)
{
	require(uv_async_init(loop, &queue->async, run_on_loop), "a task queue");
	queue->is_attached = true;
}

void lg_task_queue_free(struct lg_task_queue *queue)
{
	uv_cond_destroy(&queue->changed);
	lg_mutex_free(&queue->mutex);
}

enum lg_post_result lg_task_queue_post(struct lg_task_queue *queue, struct lg_task *task)
{
	enum lg_post_result result = LG_POSTED;

	lg_mutex_lock(&queue->mutex);
	if (queue->is_closed) {
		result = LG_QUEUE_CLOSED;
	} else if (queue->tasks.count >= queue->max_tasks) {
		result = LG_QUEUE_FULL;
	} else {
		task->queue = queue;
		lg_list_append(&queue->tasks, &task->in_queue);
		if (queue->is_attached)
			uv_async_send(&queue->async);
		else
			uv_cond_signal(&queue->changed);
	}
	lg_mutex_unlock(&queue->mutex);
	return result;
}

bool lg_task_cancel(struct lg_task *task)
{
	struct lg_task_queue *queue = task->queue;

	if (queue == NULL)
		return false;
	lg_mutex_lock(&queue->mutex);
	bool still_waits = task->queue == queue;

	if (still_waits) {
		lg_list_remove(&queue->tasks, &task->in_queue);
		task->queue = NULL;
	}
	lg_mutex_unlock(&queue->mutex);
	return still_waits;
}

void lg_task_queue_wake(struct lg_task_queue *queue)
{
	lg_mutex_lock(&queue->mutex);
	queue->is_woken = true;
	lg_mutex_unlock(&queue->mutex);
	uv_cond_signal(&queue->changed);
}

void lg_task_queue_close(struct lg_task_queue *queue)
{
	lg_mutex_lock(&queue->mutex);
	if (queue->is_attached && !queue->is_closed)
		uv_close((uv_handle_t *)&queue->async, NULL);
	queue->is_closed = true;
	uv_cond_broadcast(&queue->changed);
	lg_mutex_unlock(&queue->mutex);
}

bool lg_task_queue_wait(struct lg_task_queue *queue, uint64_t deadline_ms)
{
	lg_mutex_lock(&queue->mutex);
	while (queue->tasks.count == 0 && !queue->is_woken && !queue->is_closed &&
	       lg_condition_wait(&queue->changed, &queue->mutex, deadline_ms))
		continue;
	queue->is_woken = false;
	lg_mutex_unlock(&queue->mutex);
	return !queue->is_closed;
}

void lg_task_queue_run(struct lg_task_queue *queue)
{
	lg_mutex_lock(&queue->mutex);
	for (size_t due = queue->tasks.count; due > 0 && queue->tasks.count > 0; due--) {
		struct lg_task *task =
			LG_CONTAINER_OF(lg_list_pop(&queue->tasks), struct lg_task, in_queue);

		task->queue = NULL;
		lg_mutex_unlock(&queue->mutex);
		task->run(task);
		lg_mutex_lock(&queue->mutex);
	}
	lg_mutex_unlock(&queue->mutex);
}

void lg_task_thread_init(struct lg_task_thread *thread, size_t max_tasks)
{
	lg_task_queue_init(&thread->queue, max_tasks);
	lg_mutex_init(&thread->mutex);
	thread->is_running = false;
}

void lg_task_thread_start(struct lg_task_thread *thread, const char *name, uv_thread_cb run,
			  void *argument)
{
	if (!thread->is_running)
		lg_thread_start(&thread->id, name, run, argument);
	thread->is_running = true;
}

void lg_task_thread_stop(struct lg_task_thread *thread)
{
	lg_task_queue_close(&thread->queue);
	if (thread->is_running)
		uv_thread_join(&thread->id);
	thread->is_running = false;
}

void lg_task_thread_free(struct lg_task_thread *thread)
{
	lg_task_thread_stop(thread);
	lg_mutex_free(&thread->mutex);
	lg_task_queue_free(&thread->queue);
}
