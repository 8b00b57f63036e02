#include "node/node.h"

#include <signal.h>
#include <sodium.h>

#include "base/memory.h"
#include "node/narrator.h"
#include "node/network.h"
#include "node/signer_process.h"
#include "node/systemd.h"
#include "os/clock.h"
#include "os/signals.h"
#include "store/ledger.h"

#define MAX_WAITING_TASKS 64
#define CHECK_UP_MS 1000

struct lg_node {
	struct lg_node_options options;
	struct lg_mutex gateway_lock;
	struct lg_pool *pool;
	struct lg_driver *driver; /* like the pool, NULL without a ledger */
	struct lg_signer_pipes *signer_pipes;
	struct lg_task_queue ledger_tasks;
	struct lg_ledger_thread *ledger_thread;

	uv_loop_t loop;
	struct lg_network network;
	struct lg_task_queue network_tasks;
	uv_async_t stop_asked;
	uv_poll_t stop_signal;
	uv_signal_t reload_signal;
	uint64_t last_published_ms; /* for the watchdog */
	uv_timer_t check_up;
	struct lg_narrator narrator;
};

static void wake_ledger(struct lg_gateway_host *host)
{
	lg_task_queue_wake(&LG_CONTAINER_OF(host, struct lg_node, network.host)->ledger_tasks);
}

static uint64_t stalled_ms(struct lg_network *network)
{
	struct lg_node_report report;

	lg_ledger_thread_copy_report(
		LG_CONTAINER_OF(network, struct lg_node, network)->ledger_thread, &report);
	return lg_health_stalled_ms(&report, lg_clock_ms());
}

static void on_stop_asked(uv_async_t *handle)
{
	uv_stop(handle->loop);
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
		lg_ledger_thread_reload_policy(node->ledger_thread);
	else if (node->options.reload == NULL)
		lg_log(node->options.log, LG_WARN,
		       "there is no policy file to read again, and no config");
}

static void on_check_up(uv_timer_t *handle)
{
	struct lg_node *node = LG_CONTAINER_OF(handle, struct lg_node, check_up);
	struct lg_node_report report;
	struct lg_health health;

	lg_ledger_thread_copy_report(node->ledger_thread, &report);

	uint64_t now_ms = lg_clock_ms();

	lg_health_judge(&health, &report, now_ms);
	lg_narrate(&node->narrator, &report, &health, now_ms);
	lg_systemd_report(&health, report.published_ms != node->last_published_ms);
	node->last_published_ms = report.published_ms;
}

static void start_loop(struct lg_node *node)
{
	lg_loop_init(&node->loop);
	lg_task_queue_init(&node->network_tasks, MAX_WAITING_TASKS);
	lg_task_queue_attach(&node->network_tasks, &node->loop);
	uv_async_init(&node->loop, &node->stop_asked, on_stop_asked);
	uv_poll_init(&node->loop, &node->stop_signal, lg_signals_catch());
	uv_poll_start(&node->stop_signal, UV_READABLE, on_stop_signal);
	uv_signal_init(&node->loop, &node->reload_signal);
	uv_signal_start(&node->reload_signal, on_reload_signal, SIGHUP);
	uv_timer_init(&node->loop, &node->check_up);
}

static bool listen_for_peers(struct lg_node *node, struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;
	struct lg_quic_options quic = { .protocols = options->protocols.names,
					.protocol_count = options->protocols.count,
					.max_incoming = options->max_incoming };

	node->network.host = (struct lg_gateway_host){ .lock = &node->gateway_lock.lock,
						       .log = options->log,
						       .wake_ledger = wake_ledger };
	node->network.local = options->addresses;
	node->network.stalled_ms = stalled_ms;
	node->network.discovers = options->discovers;
	return lg_network_listen(&node->network, &node->loop, quic, error);
}

struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error)
{
	struct lg_node *node = LG_NEW(struct lg_node);

	node->options = *options;
	lg_mutex_init(&node->gateway_lock);
	lg_task_queue_init(&node->ledger_tasks, MAX_WAITING_TASKS);
	start_loop(node);
	if (!listen_for_peers(node, error)) {
		lg_node_free(node);
		return NULL;
	}
	return node;
}

struct lg_endpoint lg_node_address(const struct lg_node *node)
{
	return node->network.local.items[0];
}

static bool start_driver(struct lg_node *node, struct lg_ledger *ledger, struct lg_error *error)
{
	struct lg_driver_setup setup = { .gateway = node->network.gateway,
					 .ledger = ledger,
					 .signer = node->options.signer };

	if (node->options.signer_command != NULL)
		setup.signer_pipes = node->signer_pipes =
			lg_signer_process_new(node->options.signer_command,
					      node->options.signer_timeout_ms, &node->ledger_tasks);
	setup.pool = node->pool = lg_pool_new(lg_ledger_chain(ledger), node->options.pool);
	randombytes_buf(&setup.salt, sizeof setup.salt);
	node->driver = lg_driver_new(&setup, lg_clock_now(), error);
	return node->driver != NULL;
}

bool lg_node_attach(struct lg_node *node, const struct lg_signer *node_key,
		    struct lg_ledger *ledger, struct lg_feed_service *feeds,
		    struct lg_spork_service *sporks, struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;
	struct lg_gateway_setup setup = { .host = &node->network.host,
					  .feeds = feeds,
					  .sporks = sporks,
					  .options = options->driver,
					  .founders = 1,
					  .listening_port = lg_node_address(node).port,
					  .node_key = node_key,
					  .access = options->access };

	if (ledger != NULL)
		setup.founders =
			(uint32_t)lg_chain_genesis(lg_ledger_chain(ledger))->validator_count;
	node->network.gateway = lg_gateway_new(&setup);
	lg_quic_set_reset_secret(node->network.quic, LG_SPAN_OF(node_key->seed));
	for (size_t i = 0; i < options->peers.count; i++)
		lg_network_add_peer(&node->network, &options->peers.items[i]);
	if (ledger != NULL && !start_driver(node, ledger, error))
		return false;
	node->ledger_thread = lg_ledger_thread_new(&(struct lg_ledger_thread_setup){
		node->driver, &node->ledger_tasks, options->policy_path, options->log });
	if (options->capture.path != NULL)
		node->network.capture = lg_capture_start(&options->capture, options->log, error);
	return options->capture.path == NULL || node->network.capture != NULL;
}

void lg_node_start(struct lg_node *node)
{
	lg_ledger_thread_start(node->ledger_thread);
}

void lg_node_change_peers(struct lg_node *node, struct lg_peer_list before,
			  struct lg_peer_list after)
{
	lg_network_change_peers(&node->network, before, after);
}

void lg_node_run(struct lg_node *node)
{
	node->narrator.log = node->options.log;
	uv_timer_start(&node->check_up, on_check_up, 0, CHECK_UP_MS);
	uv_run(&node->loop, UV_RUN_DEFAULT);
	lg_task_queue_close(&node->network_tasks);
	lg_ledger_thread_stop(node->ledger_thread);
	lg_driver_free(node->driver);
	node->driver = NULL;
}

void lg_node_free(struct lg_node *node)
{
	if (node == NULL)
		return;
	lg_driver_free(node->driver);
	lg_signer_process_free(node->signer_pipes);
	lg_pool_free(node->pool);
	lg_network_close(&node->network);
	lg_task_queue_close(&node->network_tasks);
	uv_close((uv_handle_t *)&node->stop_asked, NULL);
	uv_close((uv_handle_t *)&node->stop_signal, NULL);
	uv_close((uv_handle_t *)&node->reload_signal, NULL);
	uv_close((uv_handle_t *)&node->check_up, NULL);
	uv_run(&node->loop, UV_RUN_DEFAULT);
	uv_loop_close(&node->loop);
	lg_capture_stop(node->network.capture);
	lg_gateway_free(node->network.gateway);
	lg_task_queue_free(&node->network_tasks);
	lg_ledger_thread_free(node->ledger_thread);
	lg_task_queue_free(&node->ledger_tasks);
	lg_mutex_free(&node->gateway_lock);
	free(node);
}

struct lg_gateway *lg_node_gateway(const struct lg_node *node)
{
	return node->network.gateway;
}

void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher)
{
	lg_ledger_thread_watch(node->ledger_thread, watcher);
}

/* What the API may ask */

static void copy_report(void *self, struct lg_node_report *report)
{
	lg_ledger_thread_copy_report(((struct lg_node *)self)->ledger_thread, report);
}

static uint64_t capture_drops(void *self)
{
	return lg_capture_dropped(((struct lg_node *)self)->network.capture);
}

static void stop(void *self)
{
	uv_async_send(&((struct lg_node *)self)->stop_asked);
}

static struct lg_known_peer *list_peers(void *self, size_t *count)
{
	return lg_network_peers(&((struct lg_node *)self)->network, count);
}

static enum lg_peer_added add_peer(void *self, const struct lg_pinned_host *peer)
{
	return lg_network_add_peer(&((struct lg_node *)self)->network, peer);
}

static bool remove_peer(void *self, const struct lg_host *host)
{
	return lg_network_remove_peer(&((struct lg_node *)self)->network, host);
}

struct lg_api_node lg_node_for_api(struct lg_node *node, struct lg_index *index)
{
	return (struct lg_api_node){
		.self = node,
		.log = node->options.log,
		.gateway = node->network.gateway,
		.index = index,
		.protocols = node->options.protocols,
		.copy_report = copy_report,
		.capture_drops = capture_drops,
		.stop = stop,
		.ledger_thread = &node->ledger_tasks,
		.driver = node->driver,
		.pool = node->pool,
		.network_thread = &node->network_tasks,
		.list_peers = list_peers,
		.add_peer = add_peer,
		.remove_peer = remove_peer,
	};
}
