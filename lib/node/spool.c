#include "node/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define READER_PATIENCE_MS 1000

static void drain(void *argument)
{
	struct lg_spool *spool = argument;

	lg_mutex_lock(&spool->mutex);
	for (;;) {
		uint64_t wake_ms = spool->tend != NULL ? spool->tend(spool) : LG_NEVER;
		struct lg_buf taken = spool->pending;

		if (taken.len == 0 && spool->is_stopping)
			break;
		if (taken.len == 0) {
			lg_condition_wait(&spool->filled, &spool->mutex, wake_ms);
			continue;
		}
		spool->pending = (struct lg_buf){ 0 };
		spool->being_written = taken.len;
		lg_mutex_unlock(&spool->mutex);
		spool->write(spool, lg_buf_span(&taken));
		lg_buf_free(&taken);
		lg_mutex_lock(&spool->mutex);
		spool->being_written = 0;
	}
	lg_mutex_unlock(&spool->mutex);
}

void lg_spool_start(struct lg_spool *spool, const char *thread_name)
{
	lg_mutex_init(&spool->mutex);
	lg_condition_init(&spool->filled);
	lg_thread_start(&spool->thread, thread_name, drain, spool);
}

void lg_spool_stop(struct lg_spool *spool)
{
	lg_mutex_lock(&spool->mutex);
	spool->is_stopping = true;
	lg_spool_unlock(spool);
	uv_thread_join(&spool->thread);
	lg_buf_free(&spool->pending);
	uv_cond_destroy(&spool->filled);
	lg_mutex_free(&spool->mutex);
}

void lg_spool_unlock(struct lg_spool *spool)
{
	uv_cond_signal(&spool->filled);
	lg_mutex_unlock(&spool->mutex);
}

size_t lg_spool_backlog(const struct lg_spool *spool)
{
	return spool->pending.len + spool->being_written;
}

size_t lg_spool_pour(const struct lg_spool *spool, int fd, struct lg_span bytes)
{
	/* A pipe with room takes PIPE_BUF bytes at once, so no write can block. */
	size_t most = fcntl(fd, F_GETFL) & O_NONBLOCK ? bytes.len : PIPE_BUF, done = 0;
	struct pollfd reader = { .fd = fd, .events = POLLOUT };

	while (done < bytes.len) {
		int ready = poll(&reader, 1, READER_PATIENCE_MS);

		if (ready == 0 && spool->is_stopping) {
			errno = ETIMEDOUT;
			break;
		}
		if (ready <= 0)
			continue;

		ssize_t written = write(fd, bytes.p + done, LG_MIN(bytes.len - done, most));

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR && errno != EAGAIN)
			break;
	}
	return done;
}
