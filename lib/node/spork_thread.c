#include "node/spork_thread.h"

#include "base/memory.h"
#include "os/clock.h"
#include "os/disk.h"
#include "store/ledger.h"

#define MAX_WAITING_REQUESTS 32

struct lg_spork_thread {
	struct lg_spork_host host;
	struct lg_spork_keeper *keeper;
	struct lg_mutex keeper_mutex;
	struct lg_task_queue tasks;
	uv_thread_t thread;
	bool is_started;

	struct lg_node_watcher watcher;
	struct lg_task_queue *ledger_tasks;
	struct lg_chain *chain;			  /* NULL without a ledger */
	struct lg_local_rules *_Atomic new_rules; /* until the ledger thread takes them */
};

static void free_rules(struct lg_local_rules *rules)
{
	if (rules != NULL)
		lg_local_rules_free(rules);
	free(rules);
}

/* Preparing is the slow part. Before the start no other thread runs, so the chain is ours. */
static void offer_policy(struct lg_spork_host *host, struct lg_policy policy)
{
	struct lg_spork_thread *thread = LG_CONTAINER_OF(host, struct lg_spork_thread, host);

	if (thread->chain != NULL && !thread->is_started) {
		lg_chain_set_policy(thread->chain, &policy);
	} else if (thread->chain != NULL) {
		struct lg_local_rules rules = lg_chain_prepare_rules(thread->chain, &policy);

		free_rules(atomic_exchange(&thread->new_rules, lg_memdup(&rules, sizeof rules)));
		lg_task_queue_wake(thread->ledger_tasks);
	}
	lg_policy_free(&policy);
}

/* On the ledger thread, which then takes another step to act on the policy. */
static void take_policy(struct lg_node_watcher *watcher, struct lg_driver *driver,
			struct lg_now now)
{
	struct lg_spork_thread *thread = LG_CONTAINER_OF(watcher, struct lg_spork_thread, watcher);
	struct lg_local_rules *rules = atomic_exchange(&thread->new_rules, NULL);

	(void)now;
	if (rules == NULL)
		return;
	lg_driver_adopt_rules(driver, *rules);
	lg_task_queue_wake(thread->ledger_tasks);
	free(rules);
}

static void wake(struct lg_spork_host *host)
{
	lg_task_queue_wake(&LG_CONTAINER_OF(host, struct lg_spork_thread, host)->tasks);
}

static void run(void *argument)
{
	struct lg_spork_thread *thread = argument;

	for (uint64_t due_ms = 0; lg_task_queue_wait(&thread->tasks, due_ms);) {
		due_ms = lg_spork_keeper_step(thread->keeper, lg_clock_now());
		lg_task_queue_run(&thread->tasks);
	}
}

struct lg_spork_thread *lg_spork_thread_open(const struct lg_board_keys *founders, const char *data,
					     struct lg_ledger *ledger, struct lg_log *log,
					     struct lg_error *error)
{
	struct lg_spork_thread *thread = LG_NEW(struct lg_spork_thread);

	lg_mutex_init(&thread->keeper_mutex);
	lg_task_queue_init(&thread->tasks, MAX_WAITING_REQUESTS);
	thread->chain = ledger != NULL ? lg_ledger_chain(ledger) : NULL;
	thread->watcher.stepped = take_policy;
	thread->host =
		(struct lg_spork_host){ .data = { .disk = lg_os_disk(), .path = (char *)data },
					.lock = &thread->keeper_mutex.lock,
					.log = log,
					.wake = wake,
					.set_policy = offer_policy };
	thread->keeper = lg_spork_keeper_open(&thread->host, founders, error);
	if (thread->keeper != NULL)
		return thread;
	lg_spork_thread_free(thread);
	return NULL;
}

struct lg_spork_service *lg_spork_thread_service(struct lg_spork_thread *thread)
{
	return thread != NULL ? lg_spork_keeper_service(thread->keeper) : NULL;
}

void lg_spork_thread_start(struct lg_spork_thread *thread, struct lg_node *node,
			   struct lg_api_node *for_api)
{
	if (thread == NULL)
		return;
	for_api->spork_thread = &thread->tasks;
	for_api->sporks = thread->keeper;
	thread->ledger_tasks = for_api->ledger_thread;
	thread->host.gateway = lg_node_gateway(node);
	thread->is_started = true;
	lg_node_watch(node, &thread->watcher);
	lg_thread_start(&thread->thread, "sporks", run, thread);
}

void lg_spork_thread_stop(struct lg_spork_thread *thread)
{
	if (thread == NULL || !thread->is_started)
		return;
	lg_task_queue_close(&thread->tasks);
	uv_thread_join(&thread->thread);
}

void lg_spork_thread_free(struct lg_spork_thread *thread)
{
	if (thread == NULL)
		return;
	lg_spork_keeper_free(thread->keeper);
	free_rules(thread->new_rules);
	lg_task_queue_free(&thread->tasks);
	lg_mutex_free(&thread->keeper_mutex);
	free(thread);
}
