/*
 * A node's replication of feeds. It answers every stream from the stores that it serves, and fills
 * each mirror from one peer at a time. It belongs to the feeds' thread.
 */
#pragma once

#include "feed/mailboxes.h"
#include "feed/puller.h"
#include "feed/server.h"

#define LG_MAX_MIRRORS 16

/* Set the first two members, and leave the rest zeroed. */
struct lg_feed_mirror {
	struct lg_feed_store *store;
	struct lg_feed_key author; /* of the feed, or of the node whose journal it is */

	struct lg_feed_puller *puller; /* NULL between two peers */
	uint64_t stream;
	uint64_t last_asked[2]; /* among the streams that came in, and those that we dialled */
	uint64_t moves_on_ms;	/* when it leaves this peer, or tries the next */
	uint64_t blobs_from;	/* the entries below it have all their blobs */
	unsigned turns;
	uint64_t fork_told;
	bool failure_told;
};

/* Set the first six members, which are borrowed, and leave the rest zeroed. */
struct lg_replicator {
	struct lg_mailboxes *mailboxes;
	struct lg_gateway *gateway;
	struct lg_log *log;
	const struct lg_feed_set *served;
	struct lg_feed_mirror *mirrors;
	size_t mirror_count;

	struct lg_list peers; /* they take turns at being served first */
	uint64_t now_ms;      /* of the present step */
};

/* Frees only what it allocated itself. */
void lg_replicator_free(struct lg_replicator *replicator);

/* Reads, answers and pulls a bounded number of frames. Returns whether there was any work. */
bool lg_replicator_step(struct lg_replicator *replicator, uint64_t now_ms);

/* Makes the mirrors durable, and logs a fork or a failure once. */
void lg_replicator_sync(struct lg_replicator *replicator);
