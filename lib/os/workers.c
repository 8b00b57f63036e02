#include "os/workers.h"

#include <stdatomic.h>

#include "base/containers.h"
#include "base/memory.h"
#include "os/thread.h"

/* Enough that uneven jobs even out, and few enough that threads rarely contend for the counter. */
enum { SLICES_PER_THREAD = 32 };

/* One call of for_each, on its caller's stack. */
struct batch {
	struct lg_list_node in_pool;
	lg_job *job;
	void *context;
	size_t count, slice;
	_Atomic size_t next;
	size_t helpers; /* under the pool's mutex */
};

struct pool {
	struct lg_workers workers;
	struct lg_mutex mutex;
	uv_cond_t batch_added, helper_left;
	struct lg_list batches;
	bool closing;
	size_t thread_count;
	uv_thread_t *threads;
};

static void work_on(struct batch *batch)
{
	size_t first;

	while ((first = atomic_fetch_add(&batch->next, batch->slice)) < batch->count) {
		size_t end = LG_MIN(first + batch->slice, batch->count);

		for (size_t index = first; index < end; index++)
			batch->job(batch->context, index);
	}
}

static struct batch *unfinished_batch(struct pool *pool)
{
	LG_LIST_FOR_EACH (struct batch, batch, &pool->batches, in_pool)
		if (atomic_load(&batch->next) < batch->count)
			return batch;
	return NULL;
}

static void help(void *argument)
{
	struct pool *pool = argument;

	lg_mutex_lock(&pool->mutex);
	while (!pool->closing) {
		struct batch *batch = unfinished_batch(pool);

		if (batch == NULL) {
			lg_condition_wait(&pool->batch_added, &pool->mutex, LG_NEVER);
			continue;
		}
		batch->helpers++;
		lg_mutex_unlock(&pool->mutex);
		work_on(batch);
		lg_mutex_lock(&pool->mutex);
		if (--batch->helpers == 0)
			uv_cond_broadcast(&pool->helper_left);
	}
	lg_mutex_unlock(&pool->mutex);
}

static void for_each(struct lg_workers *workers, size_t count, lg_job *job, void *context)
{
	struct pool *pool = LG_CONTAINER_OF(workers, struct pool, workers);
	struct batch batch = {
		.job = job,
		.context = context,
		.count = count,
		.slice = 1 + count / ((pool->thread_count + 1) * SLICES_PER_THREAD),
	};

	lg_mutex_lock(&pool->mutex);
	lg_list_append(&pool->batches, &batch.in_pool);
	lg_mutex_unlock(&pool->mutex);
	for (size_t woken = 0; woken < pool->thread_count && woken + 1 < count; woken++)
		uv_cond_signal(&pool->batch_added);

	work_on(&batch);

	lg_mutex_lock(&pool->mutex);
	lg_list_remove(&pool->batches, &batch.in_pool);
	while (batch.helpers > 0)
		lg_condition_wait(&pool->helper_left, &pool->mutex, LG_NEVER);
	lg_mutex_unlock(&pool->mutex);
}

struct lg_workers *lg_workers_new(size_t cores)
{
	struct pool *pool = LG_NEW(struct pool);

	pool->workers.for_each = for_each;
	lg_mutex_init(&pool->mutex);
	lg_condition_init(&pool->batch_added);
	lg_condition_init(&pool->helper_left);
	pool->thread_count = (cores > 0 ? cores : uv_available_parallelism()) - 1;
	pool->threads = lg_alloc(pool->thread_count, sizeof *pool->threads);
	for (size_t i = 0; i < pool->thread_count; i++)
		lg_thread_start(&pool->threads[i], "worker", help, pool);
	return &pool->workers;
}

void lg_workers_free(struct lg_workers *workers)
{
	if (workers == NULL)
		return;
	struct pool *pool = LG_CONTAINER_OF(workers, struct pool, workers);

	lg_mutex_lock(&pool->mutex);
	pool->closing = true;
	uv_cond_broadcast(&pool->batch_added);
	lg_mutex_unlock(&pool->mutex);
	for (size_t i = 0; i < pool->thread_count; i++)
		uv_thread_join(&pool->threads[i]);
	uv_cond_destroy(&pool->batch_added);
	uv_cond_destroy(&pool->helper_left);
	lg_mutex_free(&pool->mutex);
	free(pool->threads);
	free(pool);
}
