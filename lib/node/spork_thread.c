#include "node/spork_thread.h"

#include "base/memory.h"
#include "os/clock.h"
#include "os/disk.h"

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
	struct lg_policy *_Atomic new_policy; /* until the ledger thread takes it */
};

static void free_policy(struct lg_policy *policy)
{
	if (policy != NULL)
		lg_policy_free(policy);
	free(policy);
}

static void offer_policy(struct lg_spork_host *host, struct lg_policy policy)
{
	struct lg_spork_thread *thread = LG_CONTAINER_OF(host, struct lg_spork_thread, host);

	free_policy(atomic_exchange(&thread->new_policy, lg_memdup(&policy, sizeof policy)));
	if (thread->ledger_tasks != NULL)
		lg_task_queue_wake(thread->ledger_tasks);
}

/* On the ledger thread, which then takes another step to act on the policy. */
static void take_policy(struct lg_node_watcher *watcher, struct lg_driver *driver,
			struct lg_now now)
{
	struct lg_spork_thread *thread = LG_CONTAINER_OF(watcher, struct lg_spork_thread, watcher);
	struct lg_policy *policy = atomic_exchange(&thread->new_policy, NULL);

	(void)now;
	if (policy != NULL && driver != NULL) {
		lg_driver_set_policy(driver, policy);
		lg_task_queue_wake(thread->ledger_tasks);
	}
	free_policy(policy);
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
					     struct lg_log *log, struct lg_error *error)
{
	struct lg_spork_thread *thread = LG_NEW(struct lg_spork_thread);

	lg_mutex_init(&thread->keeper_mutex);
	lg_task_queue_init(&thread->tasks, MAX_WAITING_REQUESTS);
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
	free_policy(thread->new_policy);
	lg_task_queue_free(&thread->tasks);
	lg_mutex_free(&thread->keeper_mutex);
	free(thread);
}
