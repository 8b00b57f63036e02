/* What an operator can set about a driver and its gateway. */
#pragma once

#include "mempool/orphanage.h"

/* A block that the chain must have. Height 0 means none. */
struct lg_trusted {
	int64_t height;
	struct lg_hash hash;
};

static inline bool lg_contradicts(const struct lg_trusted *trusted, int64_t height,
				  const struct lg_hash *hash)
{
	return height == trusted->height && !lg_hash_equal(hash, &trusted->hash);
}

/* Every number must be above 0, and is at most LG_DRIVER_OPTION_MAX. */
struct lg_driver_options {
	uint64_t tick_ms;
	uint64_t heartbeat_ms;
	uint64_t status_ms;
	uint64_t grace_ms;
	uint64_t restart_window_ms;
	uint64_t request_timeout_ms;
	uint64_t max_queued_inbound;
	uint64_t max_queued_per_peer;
	uint64_t max_queued_bytes;
	uint64_t max_queued_bytes_per_peer;
	uint64_t relay_fanout;
	struct lg_trusted trusted;
	/* The fixed buckets, in place of those sized for the network, on links without grants. */
	bool default_limits;

	/* False turns off grants, back-pressure and pipelined sync. */
	bool extensions;
	uint64_t tx_rate;     /* transactions a second that the network may produce */
	uint64_t height_rate; /* heights a second */
	uint64_t serve_rate;  /* megabytes (10^6) of blocks a second */
	/* Vote in the height in progress, although the key is in doubt. */
	bool sign_now;

	struct lg_orphanage_limits orphans;
	/* Bytes of orphans that a peer may protect. These two may be 0. */
	uint64_t outbound_tokens, inbound_tokens;
	/* The shares of the orphanage at which a peer is asked late, and not at all. */
	uint64_t orphan_delay_percent, orphan_drop_percent;
	uint64_t orphan_delay_ms;
	uint64_t max_package; /* transfers; at most LG_PACKAGE_MAX_TXS */
};

/*
 * A timeout grows, up to threefold, by as long as we have not read the peer's stream since it
 * began. The other two are that stream's unread time in all, then and now.
 */
static inline uint64_t lg_stretched_ms(uint64_t timeout_ms, uint64_t then_ms, uint64_t unread_ms)
{
	return LG_MIN(timeout_ms + unread_ms - LG_MIN(unread_ms, then_ms), 3 * timeout_ms);
}

#define LG_DRIVER_OPTION_MAX ((uint64_t)1 << 32)

struct lg_driver_options lg_driver_defaults(void);
