/* A flag for each of the driver's numbers. */
#include "ledger-node/options.h"
#include "wire/package.h"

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
