/*
 * A buffer that a thread of its own writes out, so that those who fill it never wait for a reader
 * or a disk. The log and the capture each have one, and each bounds its own.
 */
#pragma once

#include "base/bytes.h"
#include "os/thread.h"

/* Embed it, set the first two members, and start it. */
struct lg_spool {
	/* On the spool's thread, without the mutex. */
	void (*write)(struct lg_spool *spool, struct lg_span bytes);
	/*
	 * May be NULL. Called with the mutex before each write or wait. It may add to `pending`,
	 * and returns when it wants to be called again.
	 */
	uint64_t (*refill)(struct lg_spool *spool);

	struct lg_task_thread thread; /* its mutex guards the next two */
	struct lg_buf pending;
	size_t being_written;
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
size_t lg_spool_write(const struct lg_spool *spool, int fd, struct lg_span bytes);
