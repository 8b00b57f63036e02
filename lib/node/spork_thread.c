/* The thread that runs a node's spork keeper, and prepares each new policy for the ledger. */
#include "base/memory.h"
#include "node/services.h"
#include "os/clock.h"
#include "os/disk.h"

#define MAX_WAITING_REQUESTS 32

struct sporks {
	struct lg_node_service service;
	struct lg_spork_host host;
	struct lg_spork_keeper *keeper; /* NULL while it opens */
	struct lg_node *node;
	struct lg_ledger *ledger; /* may be NULL */
};

/* While the keeper opens no other thread runs, so the chain is ours. */
static void offer_policy(struct lg_spork_host *host, struct lg_policy policy)
{
	struct sporks *sporks = LG_CONTAINER_OF(host, struct sporks, host);

	if (sporks->ledger != NULL && sporks->keeper == NULL)
		lg_chain_set_policy(lg_ledger_chain(sporks->ledger), &policy);
	else if (sporks->ledger != NULL)
		lg_ledger_thread_offer_policy(&sporks->node->ledger_thread, &policy);
	lg_policy_free(&policy);
}

static void wake(struct lg_spork_host *host)
{
	lg_task_queue_wake(&LG_CONTAINER_OF(host, struct sporks, host)->service.thread.queue);
}

static void run(void *context)
{
	struct sporks *sporks = context;
	struct lg_task_queue *queue = &sporks->service.thread.queue;

	sporks->host.gateway = sporks->node->network.gateway;
	for (uint64_t due_ms = 0; lg_task_queue_wait(queue, due_ms);) {
		due_ms = lg_spork_keeper_step(sporks->keeper, lg_clock_now());
		lg_task_queue_run(queue);
	}
}

static void free_sporks(void *context)
{
	struct sporks *sporks = context;

	lg_spork_keeper_free(sporks->keeper);
	lg_task_thread_free(&sporks->service.thread);
	free(sporks);
}

bool lg_node_add_sporks(struct lg_node *node, const struct lg_board_keys *founders,
			const char *data, struct lg_ledger *ledger, struct lg_error *error)
{
	struct sporks *sporks = LG_NEW(struct sporks);

	*sporks = (struct sporks){
		.service = { "sporks", sporks, run, .free = free_sporks },
		.host = { .data = { .disk = lg_os_disk(), .path = (char *)data },
			  .lock = &sporks->service.thread.mutex.lock,
			  .log = node->options.log,
			  .wake = wake,
			  .set_policy = offer_policy },
		.node = node,
		.ledger = ledger,
	};
	lg_node_add_service(node, &sporks->service, MAX_WAITING_REQUESTS);
	sporks->keeper = lg_spork_keeper_open(&sporks->host, founders, error);
	if (sporks->keeper == NULL)
		return false;
	node->gateway_setup.sporks = lg_spork_keeper_service(sporks->keeper);
	node->for_api.sporks = sporks->keeper;
	node->for_api.spork_thread = &sporks->service.thread.queue;
	return true;
}
