/*
 * The ledger thread, which alone calls the driver. In each turn it runs the tasks that other
 * threads have posted, steps the driver, publishes a report and calls the watchers.
 */
#pragma once

#include "api/health.h"
#include "os/thread.h"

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

/* It must not move once it is set up. */
struct lg_ledger_thread {
	/* The owner sets these before the start. They are borrowed until the stop. */
	struct lg_driver *driver; /* NULL for a node without a ledger */
	const char *policy_path;  /* may be NULL, and is without a driver */
	struct lg_log *log;
	struct lg_list watchers;

	struct lg_task_thread thread; /* waking it makes the driver take a step */
	struct lg_published_report published;

	/* The rest is private. */
	struct lg_task_thread policy_reader;
	struct lg_local_rules *_Atomic new_rules;
	struct lg_now last_turn;
	bool tip_was_ahead;
	uint64_t complains_after_ms;
};

void lg_ledger_thread_init(struct lg_ledger_thread *ledger);
void lg_ledger_thread_free(struct lg_ledger_thread *ledger);

/* Each turn does this. Call it once the driver is set, for those who read before the start. */
void lg_ledger_thread_publish(struct lg_ledger_thread *ledger, struct lg_now now);
void lg_ledger_thread_start(struct lg_ledger_thread *ledger);
/* Waits for the turn in progress. */
void lg_ledger_thread_stop(struct lg_ledger_thread *ledger);

/*
 * Prepares the policy, which is slow, on the calling thread, and leaves it for the next turn. It
 * replaces one that still waits.
 */
void lg_ledger_thread_offer_policy(struct lg_ledger_thread *ledger, const struct lg_policy *policy);
/* Has the policy file read and offered, without waiting. For the thread that will stop it. */
void lg_ledger_thread_reload_policy(struct lg_ledger_thread *ledger);
