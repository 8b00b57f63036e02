#include "gateway/options.h"

#include "gateway/rates.h"
#include "wire/packet.h"

struct lg_driver_options lg_driver_defaults(void)
{
	return (struct lg_driver_options){
		.tick_ms = 1000,
		.heartbeat_ms = 10000,
		.status_ms = 10000,
		.grace_ms = 30000,
		.restart_window_ms = 10000,
		.request_timeout_ms = 3000,
		.max_queued_inbound = 10000,
		.max_queued_per_peer = 16,
		.max_queued_bytes = 64 * LG_MIB,
		.max_queued_bytes_per_peer = 8 * LG_MIB,
		.relay_fanout = 8,
		.extensions = true,
		.tx_rate = LG_UPSTREAM_TX_RATE,
		.height_rate = 500,
		.serve_rate = 400,
		.orphans = { .max = 100,
			     .max_bytes = 40000000,
			     .max_protected_bytes = 10000000,
			     .expiry_ms = (uint64_t)20 * 60 * 1000 },
		.outbound_tokens = 400000,
		.inbound_tokens = 50000,
		.orphan_delay_percent = 25,
		.orphan_drop_percent = 75,
		.orphan_delay_ms = 2000,
		.max_package = LG_PACKAGE_MAX_TXS,
	};
}
