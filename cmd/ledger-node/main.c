/*
 * ledger-node: starts the parts of a node in order, runs it until it is told to stop, and takes
 * them down again. With a maintenance flag it looks after the data directory instead.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/text.h"
#include "conf/secret.h"
#include "crypto/sigcache.h"
#include "index/checkpoint.h"
#include "ledger-node/maintenance.h"
#include "ledger-node/options.h"
#include "ledger-node/reload.h"
#include "node/logger.h"
#include "node/node_key.h"
#include "node/startup.h"
#include "node/systemd.h"
#include "os/disk.h"
#include "os/signals.h"
#include "os/workers.h"

/* In the order in which they start. */
struct parts {
	struct lg_workers *workers;
	struct lg_sigcache *cache;
	struct lg_node *node;
	struct lg_api *api;
	struct lg_file *data_lock;
	struct lg_ledger *ledger;
	struct lg_signer *node_key;
	struct lg_node_watcher for_subscribers;
};

/* A second node, even of another chain, would replace the files that lead clients to the first. */
static bool lock_data(struct parts *parts, struct lg_error *error)
{
	struct lg_directory data = { .disk = lg_os_disk(), .path = (char *)cli_shared.data };

	if (data.disk->make_directory(data.disk, data.path, error))
		parts->data_lock = lg_directory_take_lock(&data, DATA_LOCK_FILE, error);
	return parts->data_lock != NULL;
}

static void announce_blocks(struct lg_node_watcher *watcher, struct lg_driver *driver,
			    struct lg_now now)
{
	(void)driver, (void)now;
	lg_api_announce_blocks(LG_CONTAINER_OF(watcher, struct parts, for_subscribers)->api);
}

static bool open_ledger(struct parts *parts, struct lg_startup *startup, struct lg_error *error)
{
	struct lg_ledger_options options = settings_ledger();

	options.log = settings.node.log;
	options.chain.workers = parts->workers;
	options.chain.cache = parts->cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	options.find_checkpoint = lg_checkpoint_find;
	options.watcher = (struct lg_replay_watcher){ lg_startup_replayed, startup };
	parts->ledger = lg_ledger_open(&options, error);
	if (parts->ledger == NULL)
		return false;
	parts->node->for_api.snapshot = cli_snapshot();
	parts->for_subscribers.stepped = announce_blocks;
	lg_node_watch(parts->node, &parts->for_subscribers);
	lg_node_add_indexer(parts->node, parts->ledger);
	if (settings.feeds.voucher == NULL && settings.feeds.mirror_count == 0)
		return true;
	lg_startup_step(startup, "opening the feeds");
	return lg_node_add_feeds(parts->node, &settings.feeds, parts->ledger, error);
}

/* All that may take long. */
static bool load(struct parts *parts, struct lg_startup *startup, struct lg_error *error)
{
	if (!settings.no_ledger && !open_ledger(parts, startup, error))
		return false;
	lg_startup_step(startup, "opening the other files");
	if (settings.board.count > 0 && !lg_node_add_sporks(parts->node, &settings.board,
							    cli_shared.data, parts->ledger, error))
		return false;
	parts->node_key = lg_node_key_open(cli_shared.data, error);
	return parts->node_key != NULL &&
	       lg_node_attach(parts->node, parts->node_key, parts->ledger, error);
}

/* The ports come first, so that a start which is refused has written nothing. */
static bool start(struct parts *parts, struct lg_error *error)
{
	parts->node = lg_node_open(&settings.node, error);
	if (parts->node != NULL)
		parts->api = lg_api_open(&settings.api, error);
	if (parts->api == NULL || !lock_data(parts, error))
		return false;

	struct lg_startup *startup =
		lg_startup_begin(parts->api, cli_shared.data, settings.node.log);
	bool is_loaded = load(parts, startup, error);

	lg_startup_end(startup);
	return is_loaded && lg_api_start(parts->api, &parts->node->for_api, cli_shared.data, error);
}

static void announce(const struct parts *parts)
{
	struct lg_endpoint address = parts->node->network.local.items[0];
	struct lg_log *log = settings.node.log;

	if (lg_quic_library_is_fragile() && !lg_endpoint_is_loopback(&address))
		lg_log(log, LG_WARN,
		       "a peer can abort this node through ngtcp2 %s; build with 1.4 or later, "
		       "or let only trusted peers reach the port",
		       lg_quic_library_version());
	if (parts->ledger != NULL)
		lg_log(log, LG_INFO, "chain %.16s is at height %" PRId64 " in %s",
		       LG_HEX(*cli_chain_id()), lg_ledger_durable_height(parts->ledger),
		       cli_shared.data);
	lg_log(log, LG_INFO, "the node key is %s", LG_HEX(parts->node_key->key));
	lg_log(log, LG_INFO, "ready: QUIC on %s, API at %s", lg_endpoint_text(&address).text,
	       lg_api_url(parts->api));
	lg_systemd_status("ready");
	lg_systemd_tell("READY=1");
}

static void finish(struct parts *parts)
{
	lg_api_close(parts->api);
	lg_node_free(parts->node);
	lg_secret_free(parts->node_key);
	lg_ledger_close(parts->ledger);
	if (parts->data_lock != NULL)
		lg_os_disk()->close(parts->data_lock);
	if (parts->cache != NULL)
		lg_sigcache_free(parts->cache);
}

static int run_node(void)
{
	struct parts parts = { 0 };
	struct lg_error error;

	settings.node.log = lg_logger_start(settings_log_level(&settings), settings.log_json);
	parts.workers = lg_workers_new(0);
	settings.node.reload = cli_config_path() != NULL ? reload_config : NULL;

	bool started = start(&parts, &error);
	bool is_clean;

	if (started) {
		lg_node_start(parts.node);
		announce(&parts);
		is_clean = lg_node_run(parts.node, &error);
		lg_systemd_status("stopping");
		lg_systemd_tell("STOPPING=1");
	} else {
		is_clean = lg_signals_caught() != 0; /* which cuts a start short */
		lg_systemd_status(error.text);
	}
	finish(&parts);
	if (started && is_clean)
		lg_log(settings.node.log, LG_INFO, "stopped");
	lg_workers_free(parts.workers);
	lg_logger_stop(settings.node.log);
	return is_clean ? CLI_DONE : cli_fail(&error);
}

static int run(struct cli_words operands)
{
	int tasks =
		settings.check + settings.repair + settings.clear_halt + (settings.backup != NULL);

	(void)operands;
	if (tasks + settings.check_config > 1)
		cli_usage_error(
			"give one of --check-config, --backup, --check, --repair and --clear-halt");
	if (tasks > 0 && settings.no_ledger)
		cli_usage_error("under --no-ledger there is no ledger to look after");
	settings_complete();
	if (settings.check_config)
		return check_config();
	if (settings.backup != NULL)
		return back_up(settings.backup);
	if (settings.clear_halt)
		return clear_halt();
	return tasks > 0 ? check_or_repair() : run_node();
}

static const struct cli_command program = {
	.name = "ledger-node",
	.summary = "Runs an observer or a validator of the ledger.",
	.details = "A config is a JSON object of these long names; flags override it.",
	.example = "ledger-node --config net/node1/node.json\n"
		   "ledger-node --data observer --genesis net/genesis.json --peer 127.0.0.1:53001",
	.groups = CLI_GROUPS(node_options, api_options, driver_options, orphan_options,
			     feed_options, maintenance_options),
	.run = run,
	.owns_config = true,
};

/* Other threads still run, so nothing is taken down. The store recovers as from any crash. */
static void exit_at_once(void)
{
	_exit(CLI_REFUSED);
}

int main(int argc, char **argv)
{
	lg_end_for_shortage = exit_at_once;
	settings_start();
	return cli_main(&program, argc, argv);
}
