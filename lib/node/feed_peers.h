/*
 * A node's replication: it answers every stream, and each mirror follows one peer at a time. It
 * belongs to the feeds' thread.
 */
#pragma once

#include "feed/puller.h"
#include "feed/server.h"
#include "node/feed_post.h"

#define LG_MAX_MIRRORS 16

/* Set the first two members, and leave the rest zeroed. */
struct lg_feed_mirror {
	struct lg_feed_store *store;
	struct lg_feed_key author; /* of the feed, or of the node whose journal it is */

	struct lg_feed_puller *puller; /* NULL between two peers */
	uint64_t stream;
	uint64_t last_asked[2]; /* among the streams that came in, and those that we dialled */
	uint64_t moves_on_ms;
	uint64_t revision;
	uint64_t blobs_from;
	unsigned turns;
	uint64_t fork_told;
	bool failure_told;
};

/* Set the first six members, which are borrowed, and leave the rest zeroed. */
struct lg_feed_peers {
	struct lg_feed_post *post;
	struct lg_gateway *gateway;
	struct lg_log *log;
	const struct lg_feed_set *served;
	struct lg_feed_mirror *mirrors;
	size_t mirror_count;

	struct lg_feed_peer *items; /* by rising stream number */
	size_t count;
	size_t first_served;
};

/* Frees only what it allocated itself. */
void lg_feed_peers_free(struct lg_feed_peers *peers);

/* A bounded share of the work. Returns whether there was any. */
bool lg_feed_peers_step(struct lg_feed_peers *peers, uint64_t now_ms);

/* Makes the mirrors durable, and logs a fork or a failure once. */
void lg_feed_peers_sync(struct lg_feed_peers *peers);
