/* A bounded buffer that a thread of its own writes out, so that those who fill it never wait. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "os/thread.h"

/* Embed it, set the first two members, and start it. */
struct lg_spool {
	/* On the spool's thread, without the mutex. */
	void (*write)(struct lg_spool *spool, struct lg_span bytes);
	/* May be NULL. With the mutex, before each wait: it may add, and says when next. */
	uint64_t (*tend)(struct lg_spool *spool);

	struct lg_mutex mutex; /* guards the next two */
	struct lg_buf pending;
	size_t being_written;
	atomic_bool is_stopping;
	uv_cond_t filled;
	uv_thread_t thread;
};

void lg_spool_start(struct lg_spool *spool, const char *thread_name);
/* Writes what is pending first. */
void lg_spool_stop(struct lg_spool *spool);

/* Lock the mutex, add whole units to `pending` if the backlog allows, and unlock with this. */
void lg_spool_unlock(struct lg_spool *spool);
/* With the mutex: the bytes that are not yet written. */
size_t lg_spool_backlog(const struct lg_spool *spool);

/*
 * For `write`. Returns how much it wrote, and sets errno if that is not all. It waits for a reader
 * however long, but once the spool is stopping only briefly, and then fails with ETIMEDOUT.
 */
size_t lg_spool_pour(const struct lg_spool *spool, int fd, struct lg_span bytes);
