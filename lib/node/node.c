#include "node/node.h"

#include <signal.h>
#include <sodium.h>

#include "base/memory.h"
#include "node/signer_process.h"
#include "node/systemd.h"
#include "os/clock.h"
#include "os/signals.h"
#include "store/ledger.h"

#define CHECK_UP_MS 1000

static void wake_ledger(struct lg_gateway_host *host)
{
	struct lg_node *node = LG_CONTAINER_OF(host, struct lg_node, network.host);

	lg_task_queue_wake(&node->ledger_thread.thread.queue);
}

static void on_stop_signal(uv_poll_t *handle, int status, int events)
{
	(void)status, (void)events;
	uv_stop(handle->loop);
}

static void on_reload_signal(uv_signal_t *handle, int number)
{
	struct lg_node *node = LG_CONTAINER_OF(handle, struct lg_node, reload_signal);

	(void)number;
	if (node->options.reload != NULL)
		node->options.reload(node);
	if (node->options.policy_path != NULL)
		lg_ledger_thread_reload_policy(&node->ledger_thread);
	else if (node->options.reload == NULL)
		lg_log(node->options.log, LG_WARN,
		       "there is no policy file to read again, and no config");
}

static void on_check_up(uv_timer_t *handle)
{
	struct lg_node *node = LG_CONTAINER_OF(handle, struct lg_node, check_up);
	struct lg_node_status status;

	lg_node_status_read(&status, &node->ledger_thread.published);
	lg_narrate(&node->narrator, &status.report, &status.health, status.now_ms);
	lg_systemd_report(&status.health, status.report.published_ms != node->last_published_ms);
	node->last_published_ms = status.report.published_ms;
}

struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error)
{
	struct lg_node *node = LG_NEW(struct lg_node);
	struct lg_network *network = &node->network;
	struct lg_quic_options quic = { .protocols = node->options.protocols.names,
					.protocol_count = options->protocols.count,
					.max_incoming = options->max_incoming };
	/* It comes before the loop, which fails in its place if no descriptor is left. */
	int signalled = lg_signals_catch();

	node->options = *options;
	node->narrator.log = node->ledger_thread.log = network->host.log = options->log;
	node->ledger_thread.policy_path = options->policy_path;
	lg_ledger_thread_init(&node->ledger_thread);
	network->host.wake_ledger = wake_ledger;
	network->local = options->addresses;
	network->published = &node->ledger_thread.published;
	network->discovers = options->discovers;

	bool listens = lg_network_listen(network, quic, error);

	uv_poll_init(&network->loop, &node->stop_signal, signalled);
	uv_poll_start(&node->stop_signal, UV_READABLE, on_stop_signal);
	uv_signal_init(&network->loop, &node->reload_signal);
	uv_signal_start(&node->reload_signal, on_reload_signal, SIGHUP);
	uv_timer_init(&network->loop, &node->check_up);
	if (listens)
		return node;
	lg_node_free(node);
	return NULL;
}

void lg_node_add_service(struct lg_node *node, struct lg_node_service *service, size_t max_tasks)
{
	lg_task_thread_init(&service->thread, max_tasks);
	lg_list_append(&node->services, &service->in_node);
}

void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher)
{
	lg_list_append(&node->ledger_thread.watchers, &watcher->in_node);
}

static void make_gateway(struct lg_node *node, const struct lg_signer *node_key,
			 const struct lg_ledger *ledger)
{
	struct lg_gateway_setup *setup = &node->gateway_setup;

	setup->host = &node->network.host;
	setup->options = node->options.driver;
	setup->founders = 1;
	setup->listening_port = node->network.local.items[0].port;
	setup->node_key = node_key;
	setup->access = node->options.access;
	if (ledger != NULL)
		setup->founders =
			(uint32_t)lg_chain_genesis(lg_ledger_chain(ledger))->validator_count;
	node->network.gateway = lg_gateway_new(setup);
}

static bool make_driver(struct lg_node *node, struct lg_ledger *ledger, struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;
	struct lg_driver_setup setup = { .gateway = node->network.gateway,
					 .ledger = ledger,
					 .signer = options->signer };

	if (options->signer_command != NULL)
		setup.signer_pipes = node->signer_pipes =
			lg_signer_process_new(options->signer_command, options->signer_timeout_ms,
					      &node->ledger_thread.thread.queue);
	setup.pool = node->pool = lg_pool_new(lg_ledger_chain(ledger), options->pool);
	randombytes_buf(&setup.salt, sizeof setup.salt);
	node->ledger_thread.driver = lg_driver_new(&setup, lg_clock_now(), error);
	return node->ledger_thread.driver != NULL;
}

static void lend_to_api(struct lg_node *node, struct lg_api_node *lent)
{
	lent->log = node->options.log;
	lent->gateway = node->network.gateway;
	lent->protocols = node->options.protocols;
	lent->published = &node->ledger_thread.published;
	lent->capture = node->network.capture;
	lent->capture_dropped = lg_capture_dropped;
	lent->network = &node->network;
	lent->stop = lg_network_stop;
	lent->ledger_thread = &node->ledger_thread.thread.queue;
	lent->driver = node->ledger_thread.driver;
	lent->pool = node->pool;
	lent->network_thread = &node->network.tasks;
	lent->list_peers = lg_network_peers;
	lent->add_peer = lg_network_add_peer;
	lent->remove_peer = lg_network_remove_peer;
}

bool lg_node_attach(struct lg_node *node, const struct lg_signer *node_key,
		    struct lg_ledger *ledger, struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;

	make_gateway(node, node_key, ledger);
	lg_quic_set_reset_secret(node->network.quic, LG_SPAN_OF(node_key->seed));
	for (size_t i = 0; i < options->peers.count; i++)
		lg_network_add_peer(&node->network, &options->peers.items[i]);
	if (ledger != NULL && !make_driver(node, ledger, error))
		return false;
	if (options->capture.path != NULL)
		node->network.capture = lg_capture_start(&options->capture, options->log, error);
	lg_ledger_thread_publish(&node->ledger_thread, lg_clock_now());
	lend_to_api(node, &node->for_api);
	return options->capture.path == NULL || node->network.capture != NULL;
}

void lg_node_start(struct lg_node *node)
{
	LG_LIST_FOR_EACH (struct lg_node_service, service, &node->services, in_node)
		lg_task_thread_start(&service->thread, service->name, service->run,
				     service->context);
	lg_ledger_thread_start(&node->ledger_thread);
}

bool lg_node_run(struct lg_node *node, struct lg_error *error)
{
	struct lg_driver *driver = node->ledger_thread.driver;

	uv_timer_start(&node->check_up, on_check_up, 0, CHECK_UP_MS);
	uv_run(&node->network.loop, UV_RUN_DEFAULT);
	lg_task_queue_close(&node->network.tasks);
	lg_ledger_thread_stop(&node->ledger_thread);

	bool is_saved = driver == NULL || lg_ledger_end_group(lg_driver_ledger(driver), error) ||
			node->ledger_thread.published.report.driver.halted;

	LG_LIST_FOR_EACH (struct lg_node_service, service, &node->services, in_node)
		lg_task_thread_stop(&service->thread);
	return is_saved || lg_fail_in(error, "the last blocks were not saved");
}

void lg_node_free(struct lg_node *node)
{
	if (node == NULL)
		return;
	lg_driver_free(node->ledger_thread.driver);
	lg_signer_process_free(node->signer_pipes);
	lg_pool_free(node->pool);
	uv_close((uv_handle_t *)&node->stop_signal, NULL);
	uv_close((uv_handle_t *)&node->reload_signal, NULL);
	uv_close((uv_handle_t *)&node->check_up, NULL);
	lg_network_close(&node->network);
	LG_LIST_FOR_EACH (struct lg_node_service, service, &node->services, in_node)
		service->free(service->context);
	lg_ledger_thread_free(&node->ledger_thread);
	free(node);
}
