#include "node/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define WAIT_WHEN_STOPPING_MS 1000

static void drain(void *argument)
{
	struct lg_spool *spool = argument;

	for (;;) {
		bool is_stopping = spool->thread.queue.is_closed;

		lg_mutex_lock(&spool->thread.mutex);
		spool->being_written = 0;

		uint64_t wake_ms = spool->refill != NULL ? spool->refill(spool) : LG_NEVER;
		struct lg_buf taken = spool->pending;

		spool->pending = (struct lg_buf){ 0 };
		spool->being_written = taken.len;
		lg_mutex_unlock(&spool->thread.mutex);
		if (taken.len > 0)
			spool->write(spool, lg_buf_span(&taken));
		else if (is_stopping)
			return;
		else
			lg_task_queue_wait(&spool->thread.queue, wake_ms);
		lg_buf_free(&taken);
	}
}

void lg_spool_start(struct lg_spool *spool, const char *thread_name)
{
	lg_task_thread_init(&spool->thread, 0);
	lg_task_thread_start(&spool->thread, thread_name, drain, spool);
}

void lg_spool_stop(struct lg_spool *spool)
{
	lg_task_thread_free(&spool->thread);
	lg_buf_free(&spool->pending);
}

void lg_spool_unlock(struct lg_spool *spool)
{
	lg_mutex_unlock(&spool->thread.mutex);
	lg_task_queue_wake(&spool->thread.queue);
}

size_t lg_spool_backlog(const struct lg_spool *spool)
{
	return spool->pending.len + spool->being_written;
}

size_t lg_spool_write(const struct lg_spool *spool, int fd, struct lg_span bytes)
{
	/* A pipe with room takes PIPE_BUF bytes at once, so no write can block. */
	size_t max = fcntl(fd, F_GETFL) & O_NONBLOCK ? bytes.len : PIPE_BUF, done = 0;
	struct pollfd reader = { .fd = fd, .events = POLLOUT };

	while (done < bytes.len) {
		int ready = poll(&reader, 1, WAIT_WHEN_STOPPING_MS);

		if (ready == 0 && spool->thread.queue.is_closed) {
			errno = ETIMEDOUT;
			break;
		}
		if (ready <= 0)
			continue;

		ssize_t written = write(fd, bytes.p + done, LG_MIN(bytes.len - done, max));

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR && errno != EAGAIN)
			break;
	}
	return done;
}
