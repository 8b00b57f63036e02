/*
 * The ledger thread, which alone calls the driver. In each turn it runs the tasks that other
 * threads have posted, steps the driver, publishes a report and calls the watchers.
 */
#pragma once

#include "api/health.h"
#include "os/thread.h"

struct lg_ledger_thread;

/* All that it points to is borrowed for the thread's life. */
struct lg_ledger_thread_setup {
	struct lg_driver *driver;    /* NULL for a node without a ledger */
	struct lg_task_queue *tasks; /* waking it makes the driver take a step */
	const char *policy_path;     /* may be NULL, and is without a driver */
	struct lg_log *log;
};

/* Embed it in a service that follows the chain. */
struct lg_node_watcher {
	/*
	 * On the ledger thread, after each step of the driver and so at least once a tick. It must
	 * not wait: compare heights, take what is needed, and signal another thread.
	 */
	void (*stepped)(struct lg_node_watcher *watcher, struct lg_driver *driver,
			struct lg_now now);
	/* May be NULL. On the ledger thread, after its last step, with the ledger open. */
	void (*stopping)(struct lg_node_watcher *watcher, struct lg_driver *driver);
	struct lg_list_node in_node;
};

/* It has a report from now on, but does not run yet. */
struct lg_ledger_thread *lg_ledger_thread_new(const struct lg_ledger_thread_setup *setup);
/* Takes NULL too. */
void lg_ledger_thread_free(struct lg_ledger_thread *thread);

/* Before the start. The watcher is borrowed until the stop. */
void lg_ledger_thread_watch(struct lg_ledger_thread *thread, struct lg_node_watcher *watcher);
void lg_ledger_thread_start(struct lg_ledger_thread *thread);
/* Closes the task queue, and waits for the turn in progress. */
void lg_ledger_thread_stop(struct lg_ledger_thread *thread);

/* These are for any thread, and neither waits for a turn. The first needs a policy file. */
void lg_ledger_thread_reload_policy(struct lg_ledger_thread *thread);
void lg_ledger_thread_copy_report(struct lg_ledger_thread *thread, struct lg_node_report *report);
