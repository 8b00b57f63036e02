#include "ledger-node/options.h"

#include <strings.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/disk.h"
#include "wire/packet.h"

#define MEGABYTE UINT64_C(1000000)
#define MAX_LISTED_KEYS 1000

struct settings settings;

static bool parse_level(const struct cli_option *option, const char *text, struct lg_error *error)
{
	enum lg_level *level = option->value;

	for (*level = LG_ERROR; *level <= LG_DEBUG; (*level)++)
		if (strcasecmp(text, lg_level_name(*level)) == 0)
			return true;
	return lg_fail(error, LG_EINVALID, "must be error, warn, info or debug");
}

static const struct cli_type level_type = { "LEVEL", .parse = parse_level };

const struct cli_option node_options[] = {
	CLI_DATA_OPTION("the data directory (default: $XDG_DATA_HOME/hedgehog)", 0),
	CLI_GENESIS_OPTION("the chain to run", 0),
	CLI_KEY_OPTION("vote with this key; without one the node only follows", 0),
	{ "signer", &cli_text, &settings.node.signer_command, .placeholder = "COMMAND",
	  .help = "vote through this shell command, which runs ledger-signer, in place of a key" },
	{ "signer-timeout-millis", &cli_u64, &settings.node.signer_timeout_ms, .min = 1,
	  .max = LG_DRIVER_OPTION_MAX, .help = "for the signer to answer (5000)" },
	CLI_SNAPSHOT_OPTION("the legacy snapshot, if the genesis names one", 0),
	CLI_POLICY_OPTION("fees and mints to allow; read again on SIGHUP", 0),
	{ "network-keys", &cli_board_keys, &settings.board,
	  .help = "in place of --policy: follow the sporks of the board with these founding keys" },
	CLI_TRUSTED_OPTION("halt unless the block at this height has this hash", 0),
	{ "peer", &cli_texts, &settings.peers, .placeholder = "[KEY@]HOST:PORT",
	  .help = "keep a link to this node, which must prove that node key; may be repeated" },
	{ "allow", &cli_texts, &settings.allowed_keys, .placeholder = "KEY",
	  .help = "admit only these node keys, and those of --peer; may be repeated" },
	{ "private", &cli_texts, &settings.private_keys, .placeholder = "KEY",
	  .help = "never publish the peer with this node key; may be repeated" },
	{ "nethost", &cli_text, &settings.host, .letter = 'H', .placeholder = "HOST",
	  .help = "the address for QUIC (0.0.0.0; \"::\" serves IPv6 and IPv4)" },
	{ "netport", &cli_port, &settings.port, .letter = 'p', .help = "its UDP port (52883)" },
	{ "netmaxinbound", &cli_u64, &settings.max_incoming, .min = 8, .max = 65536,
	  .help = "the most incoming connections (256)" },
	{ "no-discovery", &cli_flag, &settings.no_discovery,
	  .help = "dial only the peers that are named" },
	{ "no-extensions", &cli_flag, &settings.no_extensions,
	  .help = "offer only upstream's protocols, and keep to upstream's driver" },
	{ "no-ledger", &cli_flag, &settings.no_ledger,
	  .help = "run no ledger, and offer no ledger protocol" },
	{ "pool-capacity", &cli_u64, &settings.pool_capacity, .min = 1, .max = 10000000,
	  .help = "the most transactions that may wait (10000)" },
	{ "pool-depth", &cli_u64, &settings.pool_depth, .min = 1, .max = 1000000,
	  .help = "the most transfers of one sender that may wait (1000)" },
	{ "relay-floor", &cli_fee, &settings.node.pool.relay_floor,
	  .help = "the least fee with which a transfer enters the pool (0)" },
	{ "capture", &cli_file, &settings.node.capture.path,
	  .help = "record the frames of every link in FILE, FILE.1 ..." },
	{ "capture-size", &cli_u64, &settings.capture_megabytes, .placeholder = "MB", .min = 1,
	  .max = 1000000, .help = "the size of each of those files (100)" },
	{ "capture-files", &cli_u64, &settings.node.capture.files, .min = 2, .max = 1000,
	  .help = "how many to keep (10)" },
	{ "log-level", &level_type, &settings.log_level,
	  .help = "error, warn, info or debug (info)" },
	{ "log-json", &cli_flag, &settings.log_json, .help = "log as JSON Lines" },
	{ "verbose", &cli_counter, &settings.verbosity, .letter = 'v',
	  .help = "the same as --log-level debug" },
	{ "ledger", &cli_flag, &settings.ignored, .help = "upstream's flag; it has no effect" },
	{ "preview", &cli_flag, &settings.ignored, .help = "likewise" },
	{ "no-seeds", &cli_flag, &settings.ignored,
	  .help = "likewise, as there are no built-in seeds" },
	{ 0 },
};

const struct cli_option api_options[] = {
	{ "resthost", &cli_text, &settings.api.host, .letter = 'R', .placeholder = "HOST",
	  .help = "the address for the HTTP API (localhost)" },
	{ "restport", &cli_port, &settings.api.port, .letter = 'r', .help = "its port (52884)" },
	{ "resttoken", &cli_text, &settings.api.token, .placeholder = "TOKEN", .flags = CLI_SECRET,
	  .help = "its token (default: $HEDGEHOG_REST_TOKEN, or a new one in DIR/rest.token)" },
	{ "restcert", &cli_file, &settings.api.certificate,
	  .help = "its PEM certificate (default: one of our own in DIR/rest.crt)" },
	{ "restkey", &cli_file, &settings.api.key, .help = "the key of that certificate" },
	{ "restrate", &cli_u64, &settings.api.requests_per_second, .min = 1, .max = 1000000,
	  .help = "the most requests a second (2000)" },
	{ "openport", &cli_port, &settings.api.open_port, .min = 1,
	  .help = "serve /health and /metrics here, without TLS or token" },
	{ "openhost", &cli_text, &settings.api.open_host, .placeholder = "HOST",
	  .help = "the address of that port (localhost)" },
	{ 0 },
};

/* A flag for each of the driver's numbers. */
#define BOUNDED_OPTION(name, member, lowest, highest, text)                                        \
	{                                                                                          \
		name, &cli_u64, &settings.node.driver.member, .min = (lowest), .max = (highest),   \
							      .help = (text)                       \
	}
#define DRIVER_OPTION(name, member, text)                                                          \
	BOUNDED_OPTION(name, member, 1, LG_DRIVER_OPTION_MAX, text)

const struct cli_option driver_options[] = {
	DRIVER_OPTION("grace-millis", grace_ms, "follow for this long before voting (30000)"),
	DRIVER_OPTION("tick-millis", tick_ms, "between rounds of upkeep (1000)"),
	DRIVER_OPTION("heartbeat-millis", heartbeat_ms, "between a validator's heartbeats (10000)"),
	DRIVER_OPTION("status-millis", status_ms, "between statuses to each peer (10000)"),
	DRIVER_OPTION("restart-window-millis", restart_window_ms,
		      "failures of the engine within this time count together (10000)"),
	DRIVER_OPTION("request-timeout-millis", request_timeout_ms,
		      "for a peer to answer a block request (3000)"),
	DRIVER_OPTION("max-queued-inbound", max_queued_inbound, "items in the queue (10000)"),
	DRIVER_OPTION("max-queued-per-peer", max_queued_per_peer, "of those, from one peer (16)"),
	DRIVER_OPTION("max-queued-bytes", max_queued_bytes, "bytes in the queue (64 MiB)"),
	DRIVER_OPTION("max-queued-bytes-per-peer", max_queued_bytes_per_peer,
		      "of those, from one peer (8 MiB)"),
	DRIVER_OPTION("relay-fanout", relay_fanout, "peers to which a message is relayed (8)"),
	DRIVER_OPTION("tx-rate", tx_rate, "transactions a second that the network may make (50)"),
	DRIVER_OPTION("height-rate", height_rate, "heights a second (500)"),
	DRIVER_OPTION("serve-rate", serve_rate, "MB of blocks served a second (400)"),
	{ "default-limits", &cli_flag, &settings.node.driver.default_limits,
	  .help = "limit upstream's peers by the fixed buckets, whatever the network's size" },
	{ "sign-now", &cli_flag, &settings.node.driver.sign_now, .flags = CLI_NEVER_CONFIG,
	  .help = "vote at once, although the key has signed before and left no state here" },
	{ 0 },
};

const struct cli_option orphan_options[] = {
	DRIVER_OPTION("max-orphans", orphans.max, "orphans that are not protected (100)"),
	DRIVER_OPTION("max-orphan-bytes", orphans.max_bytes, "the size of those (40000000)"),
	DRIVER_OPTION("max-protected-bytes", orphans.max_protected_bytes,
		      "the size of the protected ones (10000000)"),
	DRIVER_OPTION("orphan-expiry-millis", orphans.expiry_ms,
		      "how long an orphan is kept (1200000)"),
	BOUNDED_OPTION("outbound-tokens", outbound_tokens, 0, LG_DRIVER_OPTION_MAX,
		       "bytes of orphans that a peer we dialled may protect (400000)"),
	BOUNDED_OPTION("inbound-tokens", inbound_tokens, 0, LG_DRIVER_OPTION_MAX,
		       "the same for a peer that dialled us (50000)"),
	BOUNDED_OPTION("orphan-delay-percent", orphan_delay_percent, 1, 100,
		       "a peer with this share of the orphanage is asked for parents late (25)"),
	DRIVER_OPTION("orphan-delay-millis", orphan_delay_ms, "by this much (2000)"),
	BOUNDED_OPTION("orphan-drop-percent", orphan_drop_percent, 1, 100,
		       "with this share it is not asked at all (75)"),
	BOUNDED_OPTION("max-package", max_package, 1, LG_PACKAGE_MAX_TXS,
		       "the most transfers in a package (400)"),
	{ 0 },
};

static bool parse_mirror(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_feeds_options *kept = option->value;
	struct lg_feed_key key;

	if (!lg_feed_key_parse(text, &key, error))
		return false;
	for (size_t i = 0; i < kept->mirror_count; i++)
		if (lg_feed_key_equal(&kept->mirrors[i], &key))
			return true;
	if (kept->mirror_count == LG_MAX_MIRRORS)
		return lg_fail(error, LG_ECONFIG, "more than %d mirrors", LG_MAX_MIRRORS);
	kept->mirrors[kept->mirror_count++] = key;
	return true;
}

static const struct cli_type mirror_type = { "KEY", parse_mirror, .repeats = true };

const struct cli_option feed_options[] = {
	{ "journal", &cli_flag, &settings.keeps_journal,
	  .help = "keep and serve a signed feed of blocks, evidence and halts" },
	{ "mirror", &mirror_type, &settings.feeds,
	  .help = "keep and serve that node's journal, or that key's feed" },
	{ 0 },
};

const struct cli_option maintenance_options[] = {
	{ "check-config", &cli_flag, &settings.check_config, .flags = CLI_NEVER_CONFIG,
	  .help = "check the options, their files and that the data can be written, and exit" },
	{ "backup", &cli_dir, &settings.backup, .flags = CLI_NEVER_CONFIG,
	  .help = "copy all that is safe to restore into this new directory, and exit" },
	{ "check", &cli_flag, &settings.check, .flags = CLI_NEVER_CONFIG,
	  .help = "verify the data directory, and exit" },
	{ "repair", &cli_flag, &settings.repair, .flags = CLI_NEVER_CONFIG,
	  .help = "cut a damaged log at its last good block, keep the original, and exit" },
	{ "clear-halt", &cli_flag, &settings.clear_halt, .flags = CLI_NEVER_CONFIG,
	  .help = "forget a halt for a fork or a trusted block, and exit" },
	{ 0 },
};

/* Member by member, since the pages of the long lists then take no memory unless they are used. */
void settings_start(void)
{
	settings.node.driver = lg_driver_defaults();
	settings.node.signer_timeout_ms = LG_SIGNER_DEFAULT_TIMEOUT_MS;
	settings.node.capture.files = 10;
	settings.api = lg_api_defaults();
	settings.log_level = LG_INFO;
	settings.host = "0.0.0.0";
	settings.port = LG_DEFAULT_PORT;
	settings.max_incoming = 256;
	settings.capture_megabytes = 100;
	settings.pool_capacity = LG_POOL_DEFAULT_CAPACITY;
	settings.pool_depth = LG_POOL_DEFAULT_DEPTH;
}

enum lg_level settings_log_level(const struct settings *chosen)
{
	return chosen->verbosity > 0 ? LG_DEBUG : chosen->log_level;
}

static const char *default_data(void)
{
	const char *share = getenv("XDG_DATA_HOME"), *home = getenv("HOME");

	if (share != NULL && share[0] != '\0')
		return cli_keep(lg_format("%s/hedgehog", share));
	if (home == NULL)
		cli_usage_error("--data is needed, since $HOME is not set");
	return cli_keep(lg_format("%s/.local/share/hedgehog", home));
}

static bool may_be_proved(const struct lg_key *key, struct lg_error *error)
{
	if (settings.no_extensions || settings.no_ledger)
		return lg_fail(error, LG_ECONFIG, "no node key is proved under %s",
			       settings.no_extensions ? "--no-extensions" : "--no-ledger");
	for (size_t i = 0; i < cli_genesis()->validator_count; i++)
		if (lg_key_equal(key, &cli_genesis()->validators[i]))
			return lg_fail(error, LG_ECONFIG,
				       "that is a validator's key, and not a node key; "
				       "ledger-probe shows a node's");
	return true;
}

static struct lg_key_list parse_keys(const char *option, struct cli_words texts,
				     struct lg_key *keys)
{
	struct lg_error error;

	if (texts.count > MAX_LISTED_KEYS)
		cli_usage_error("%s may be given at most %d times", option, MAX_LISTED_KEYS);
	for (size_t i = 0; i < texts.count; i++)
		if (!lg_node_key_parse(texts.items[i], &keys[i], &error) ||
		    !may_be_proved(&keys[i], &error))
			cli_usage_error("%s %s: %s", option, texts.items[i], error.text);
	return (struct lg_key_list){ keys, texts.count };
}

static bool parse_peer(struct cli_words texts, size_t i, struct lg_pinned_host *named,
		       struct lg_error *error)
{
	if (!lg_pinned_host_parse(texts.items[i], &named[i], error))
		return false;
	for (size_t j = 0; j < i; j++)
		if (!lg_key_equal(&named[j].pin, &named[i].pin) &&
		    memcmp(&named[j].host, &named[i].host, sizeof named[i].host) == 0)
			return lg_fail(error, LG_ECONFIG, "it is also given as %s", texts.items[j]);
	return !lg_is_node_key(&named[i].pin) || may_be_proved(&named[i].pin, error);
}

bool settings_parse_peers(struct cli_words texts, struct lg_peer_list *list, struct lg_error *error)
{
	if (texts.count > LG_PEER_TABLE_MAX)
		return lg_fail(error, LG_ECONFIG, "there may be at most %d peers",
			       LG_PEER_TABLE_MAX);
	*list = (struct lg_peer_list){ lg_alloc(texts.count, sizeof *list->items), texts.count };
	for (size_t i = 0; i < texts.count; i++)
		if (!parse_peer(texts, i, list->items, error))
			return lg_fail_in(error, "--peer %s", texts.items[i]);
	return true;
}

static void complete_peers(struct lg_node_options *node)
{
	static struct lg_key to_allow[MAX_LISTED_KEYS + LG_PEER_TABLE_MAX],
		to_hide[MAX_LISTED_KEYS];
	struct lg_key_list *allowed = &node->access.allowed;
	struct lg_error error;

	*allowed = parse_keys("--allow", settings.allowed_keys, to_allow);
	node->access.private = parse_keys("--private", settings.private_keys, to_hide);
	if (!settings_parse_peers(settings.peers, &node->peers, &error))
		cli_usage_error("%s", error.text);
	for (size_t i = 0; i < node->peers.count && allowed->count > 0; i++)
		if (lg_is_node_key(&node->peers.items[i].pin))
			allowed->keys[allowed->count++] = node->peers.items[i].pin;
	/* To dial strangers, only to refuse them, would give the node's address away. */
	node->discovers = !settings.no_discovery && allowed->count == 0;
}

static void complete_network(struct lg_node_options *node)
{
	struct lg_host local;
	struct lg_error error;

	if (!lg_host_resolve_option("--nethost", settings.host, settings.port, LG_DEFAULT_PORT,
				    &local, &node->addresses, &error))
		cli_usage_error("%s", error.text);
	complete_peers(node);
	node->max_incoming = settings.max_incoming;
	node->protocols = lg_protocols_offered(settings.no_ledger	? LG_PROTOCOL_RECENT
					       : settings.no_extensions ? LG_PROTOCOL_LEDGER
									: LG_PROTOCOL_LEDGERKIT,
					       settings.board.count > 0);
}

/* Upstream keeps the snapshot in its data directory, and has no option for it. */
static void find_snapshot(void)
{
	const char *path = cli_keep(lg_format("%s/bootstrap.dat", cli_shared.data));

	if (cli_shared.snapshot == NULL && !lg_hash_is_zero(&cli_genesis()->snapshot_hash) &&
	    access(path, F_OK) == 0)
		cli_shared.snapshot = path;
}

struct lg_ledger_options settings_ledger(void)
{
	return (struct lg_ledger_options){
		.disk = lg_os_disk(),
		.data = cli_shared.data,
		.chain = { cli_genesis(), cli_policy(), .snapshot = cli_snapshot() },
	};
}

static void complete_feeds(void)
{
	if (!settings.keeps_journal && settings.feeds.mirror_count == 0)
		return;
	if (settings.no_ledger)
		cli_usage_error("--journal and --mirror need a ledger");
	if (settings.keeps_journal && settings.node.signer_command != NULL)
		cli_usage_error("--journal needs --key to vouch for it, and a signer vouches for "
				"nothing; keep the journal on an observer");
	if (settings.keeps_journal && cli_signer() == NULL)
		cli_usage_error(
			"--journal needs --key to vouch for it; the key need not be a validator's");
	settings.feeds.voucher = settings.keeps_journal ? cli_signer() : NULL;
}

/* One that is typed overrides the other in a config. */
static void choose_key_or_signer(void)
{
	if (cli_given("key") && cli_given("signer") && cli_typed("key") == cli_typed("signer"))
		cli_usage_error("--key and --signer cannot be used together");
	if (cli_typed("signer"))
		cli_shared.key = NULL;
	else if (cli_typed("key"))
		settings.node.signer_command = NULL;
}

void settings_complete(void)
{
	struct lg_node_options *node = &settings.node;
	/* It signs nothing, so nobody is asked for a passphrase. */
	bool is_maintenance =
		settings.check || settings.repair || settings.clear_halt || settings.backup != NULL;

	if (cli_shared.genesis == NULL && !settings.no_ledger)
		cli_usage_error("--genesis is needed: ledger-genesis or ledger-testnet makes one");
	if (cli_shared.data == NULL)
		cli_shared.data = default_data();
	choose_key_or_signer();
	if (cli_given("network-keys"))
		cli_need_board("network-keys", &settings.board);
	if (settings.board.count > 0 && cli_shared.policy != NULL)
		cli_usage_error(
			"policy comes from --policy or from --network-keys, and not from both");
	complete_network(node);
	node->driver.extensions = !settings.no_extensions;
	node->driver.trusted = cli_shared.trusted;
	node->pool.capacity = settings.pool_capacity;
	node->pool.depth = settings.pool_depth;
	node->capture.file_bytes = settings.capture_megabytes * MEGABYTE;
	if (!settings.no_ledger) {
		if (!is_maintenance)
			cli_refuse_borrowed_key(getenv("HOME") != NULL ? default_data() : NULL);
		find_snapshot();
		settings_ledger();
		node->signer = is_maintenance ? NULL : cli_signer();
		node->policy_path = cli_shared.policy;
	}
	if (!is_maintenance)
		complete_feeds();
}
