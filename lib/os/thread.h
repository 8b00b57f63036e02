/*
 * Threads, and the queue by which one thread hands work to another. Like lg_alloc, these end in
 * lg_shortage if the machine cannot give them.
 */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "base/containers.h"
#include "base/host.h"

/* The thread receives no signals, and `name` (15 bytes at most) is what top and gdb show. */
void lg_thread_start(uv_thread_t *thread, const char *name, uv_thread_cb run, void *argument);
/* Whether so many more could run now. For libraries that abort if they are refused one. */
bool lg_threads_available(size_t count);

/* It also ends in lg_shortage, where libuv itself would abort, if descriptors are short. */
void lg_loop_init(uv_loop_t *loop);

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

/*
 * A task queue belongs to one thread, or to a pool of equal ones. Any thread may post a task to it
 * or wake it. Its owner either attaches it to a libuv loop, or runs
 *
 *	while (lg_task_queue_wait(queue, deadline_ms))
 *		lg_task_queue_run(queue);
 *
 * It must not move once it is set up.
 */
struct lg_task_queue {
	struct lg_mutex mutex;
	uv_cond_t changed;
	uv_async_t async; /* in use if it is attached to a loop */
	struct lg_list tasks;
	size_t max_tasks;
	bool is_attached, is_woken;
	atomic_bool is_closed; /* any thread may read this */
};

/* Embed it in the work's own data, which the queue borrows until `run` is called. */
struct lg_task {
	void (*run)(struct lg_task *task);   /* it may free the task, or post it again */
	struct lg_task_queue *_Atomic queue; /* where it waits, or NULL */
	struct lg_list_node in_queue;
};

enum lg_post_result { LG_POSTED, LG_QUEUE_FULL, LG_QUEUE_CLOSED };

/* At most `max_tasks` may wait in it. */
void lg_task_queue_init(struct lg_task_queue *queue, size_t max_tasks);
/* Has the loop run the tasks. Close it on the loop's thread, and run the loop once more. */
void lg_task_queue_attach(struct lg_task_queue *queue, uv_loop_t *loop);
void lg_task_queue_free(struct lg_task_queue *queue);

/* It never waits for the owner. Tasks start in the order in which they were posted. */
enum lg_post_result lg_task_queue_post(struct lg_task_queue *queue, struct lg_task *task);
/* Takes back a task that still waits, so that it never runs. False if it has started. */
bool lg_task_cancel(struct lg_task *task);
/* Ends the owner's present or next wait, so that it looks at data which the two share. */
void lg_task_queue_wake(struct lg_task_queue *queue);
/* Ends every wait and refuses new tasks. Those that wait stay there, to be run or cancelled. */
void lg_task_queue_close(struct lg_task_queue *queue);

/* Waits for a task, a wake-up or the deadline, which may be LG_NEVER. False once it is closed. */
bool lg_task_queue_wait(struct lg_task_queue *queue, uint64_t deadline_ms);
/* Runs the tasks that wait now. Later ones are left for the next call, so that it always ends. */
void lg_task_queue_run(struct lg_task_queue *queue);

/* A thread with a queue of its own, which is closed to stop it. It must not move once set up. */
struct lg_task_thread {
	struct lg_task_queue queue;
	struct lg_mutex mutex; /* for whatever data it shares */

	/* The rest is private. */
	uv_thread_t id;
	bool is_running;
};

/* With 0 for `max_tasks` it can only be woken. */
void lg_task_thread_init(struct lg_task_thread *thread, size_t max_tasks);
/* As lg_thread_start, but it does nothing if the thread runs already. */
void lg_task_thread_start(struct lg_task_thread *thread, const char *name, uv_thread_cb run,
			  void *argument);
/* Closes the queue, and waits for the thread if it runs. */
void lg_task_thread_stop(struct lg_task_thread *thread);
/* Stops it first. */
void lg_task_thread_free(struct lg_task_thread *thread);
