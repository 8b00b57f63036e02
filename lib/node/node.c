/* Joins a node's threads, and leads the calls of node.h to the thread that each belongs on. */
#include <signal.h>
#include <sodium.h>

#include "base/memory.h"
#include "node/life.h"
#include "node/network.h"
#include "node/serial.h"
#include "os/clock.h"
#include "os/signals.h"
#include "store/ledger.h"

struct lg_node {
	struct lg_node_options options;
	struct lg_mutex gateway_lock;
	struct lg_pool *pool;
	struct lg_serial serial;

	uv_loop_t loop;
	struct lg_network network;
	struct lg_mailbox errands; /* for the network thread */
	uv_async_t errands_wait, stop_asked;
	uv_poll_t stop_signal;
	uv_signal_t reload_signal;
};

static void wake_serial(struct lg_gateway_host *host)
{
	lg_serial_wake(&LG_CONTAINER_OF(host, struct lg_node, network.host)->serial);
}

static void ring_for_errand(struct lg_mailbox *errands)
{
	uv_async_send(&LG_CONTAINER_OF(errands, struct lg_node, errands)->errands_wait);
}

static void on_errands(uv_async_t *handle)
{
	lg_mailbox_serve(&LG_CONTAINER_OF(handle, struct lg_node, errands_wait)->errands);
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
	(void)number;
	lg_serial_reload_policy(&LG_CONTAINER_OF(handle, struct lg_node, reload_signal)->serial);
}

static void start_loop(struct lg_node *node)
{
	if (uv_loop_init(&node->loop) != 0)
		abort();
	lg_mailbox_init(&node->errands, ring_for_errand);
	uv_async_init(&node->loop, &node->errands_wait, on_errands);
	uv_async_init(&node->loop, &node->stop_asked, on_stop_asked);
	uv_poll_init(&node->loop, &node->stop_signal, lg_signals_catch());
	uv_poll_start(&node->stop_signal, UV_READABLE, on_stop_signal);
	uv_signal_init(&node->loop, &node->reload_signal);
	uv_signal_start(&node->reload_signal, on_reload_signal, SIGHUP);
}

static bool listen_for_peers(struct lg_node *node, struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;
	struct lg_quic_options quic = { .protocols = lg_protocol_names + options->first_protocol,
					.protocol_count = LG_PROTOCOLS - options->first_protocol,
					.max_incoming = options->max_incoming };
	struct lg_hash secret;

	/* A validator's key is a secret that outlasts a restart, with no further file to keep. */
	if (options->signer != NULL) {
		struct lg_span parts[] = { lg_span_text("ledgerkit stateless reset"),
					   LG_SPAN_OF(options->signer->seed) };

		secret = lg_hash_of_parts(parts, LG_COUNT(parts));
		quic.reset_secret = LG_SPAN_OF(secret);
	}
	node->network.host = (struct lg_gateway_host){ .lock = &node->gateway_lock.lock,
						       .log = options->log,
						       .wake_serial = wake_serial };
	node->network.local = options->address;
	node->network.discovers = options->discovers;
	return lg_network_listen(&node->network, &node->loop, quic, error);
}

struct lg_node *lg_node_open(const struct lg_node_options *options, struct lg_error *error)
{
	struct lg_node *node = LG_NEW(struct lg_node);

	node->options = *options;
	lg_mutex_init(&node->gateway_lock);
	lg_serial_init(&node->serial);
	node->serial.log = options->log;
	node->serial.policy_path = options->policy_path;
	start_loop(node);
	if (!listen_for_peers(node, error)) {
		lg_node_free(node);
		return NULL;
	}
	for (size_t i = 0; i < options->peer_count; i++)
		lg_network_add_peer(&node->network, &options->peers[i]);
	return node;
}

struct lg_endpoint lg_node_address(const struct lg_node *node)
{
	return node->network.local;
}

static bool start_driver(struct lg_node *node, struct lg_ledger *ledger, struct lg_error *error)
{
	struct lg_driver_setup setup = { .gateway = node->network.gateway,
					 .ledger = ledger,
					 .signer = node->options.signer };

	setup.pool = node->pool = lg_pool_new(lg_ledger_chain(ledger), node->options.pool);
	randombytes_buf(&setup.salt, sizeof setup.salt);
	node->serial.driver = lg_driver_new(&setup, lg_clock_now(), error);
	return node->serial.driver != NULL;
}

bool lg_node_attach(struct lg_node *node, struct lg_ledger *ledger, struct lg_feed_service *feeds,
		    struct lg_error *error)
{
	const struct lg_node_options *options = &node->options;
	struct lg_gateway_setup setup = { .host = &node->network.host,
					  .feeds = feeds,
					  .options = options->driver,
					  .founders = 1,
					  .listening_port = node->network.local.port };

	if (ledger != NULL)
		setup.founders =
			(uint32_t)lg_chain_genesis(lg_ledger_chain(ledger))->validator_count;
	node->network.gateway = lg_gateway_new(&setup);
	if (ledger != NULL && !start_driver(node, ledger, error))
		return false;
	lg_node_snapshot_take(&node->serial.snapshot, node->serial.driver, lg_clock_now());
	if (options->capture.path != NULL)
		node->network.capture = lg_capture_start(&options->capture, options->log, error);
	return options->capture.path == NULL || node->network.capture != NULL;
}

void lg_node_run(struct lg_node *node)
{
	lg_serial_start(&node->serial);
	uv_run(&node->loop, UV_RUN_DEFAULT);
	lg_node_abandon(node);
	lg_serial_stop(&node->serial);
	lg_driver_free(node->serial.driver);
	node->serial.driver = NULL;
}

void lg_node_abandon(struct lg_node *node)
{
	lg_mailbox_close(&node->errands);
	lg_mailbox_close(&node->serial.queries);
}

void lg_node_free(struct lg_node *node)
{
	if (node == NULL)
		return;
	lg_driver_free(node->serial.driver);
	lg_pool_free(node->pool);
	lg_network_close(&node->network);
	uv_close((uv_handle_t *)&node->errands_wait, NULL);
	uv_close((uv_handle_t *)&node->stop_asked, NULL);
	uv_close((uv_handle_t *)&node->stop_signal, NULL);
	uv_close((uv_handle_t *)&node->reload_signal, NULL);
	uv_run(&node->loop, UV_RUN_DEFAULT);
	uv_loop_close(&node->loop);
	lg_capture_stop(node->network.capture);
	lg_gateway_free(node->network.gateway);
	lg_mailbox_free(&node->errands);
	lg_serial_free(&node->serial);
	lg_mutex_free(&node->gateway_lock);
	free(node);
}

struct lg_log *lg_node_log(const struct lg_node *node)
{
	return node->options.log;
}

struct lg_gateway *lg_node_gateway(const struct lg_node *node)
{
	return node->network.gateway;
}

enum lg_protocol lg_node_first_protocol(const struct lg_node *node)
{
	return node->options.first_protocol;
}

uint64_t lg_node_capture_drops(const struct lg_node *node)
{
	return lg_capture_dropped(node->network.capture);
}

void lg_node_stop(struct lg_node *node)
{
	uv_async_send(&node->stop_asked);
}

enum lg_query_result lg_node_query(struct lg_node *node, lg_query *query, void *context,
				   uint64_t timeout_ms)
{
	return lg_serial_query(&node->serial, query, context, timeout_ms);
}

void lg_node_snapshot(struct lg_node *node, struct lg_node_snapshot *snapshot)
{
	lg_serial_snapshot(&node->serial, snapshot);
}

void lg_node_watch(struct lg_node *node, struct lg_node_watcher *watcher)
{
	lg_list_append(&node->serial.watchers, &watcher->in_node);
}

struct network_call {
	struct lg_network *network;
	lg_network_errand *errand;
	void *context;
};

static void run_network_errand(void *context)
{
	struct network_call *call = context;

	call->errand(call->network, call->context);
}

enum lg_query_result lg_node_on_network(struct lg_node *node, lg_network_errand *errand,
					void *context)
{
	struct network_call call = { &node->network, errand, context };

	return lg_mailbox_call(&node->errands, run_network_errand, &call, LG_NEVER);
}
