/* What a program lends to its gateway: a lock, a way to wake each thread, and callbacks. */
#pragma once

#include "base/host.h"
#include "gateway/peer_id.h"
#include "wire/frame.h"

/* Embed it in the host. */
struct lg_gateway_host {
	struct lg_lock *lock; /* for the hand-over; NULL where there is one thread */
	struct lg_log *log;
	/* These two are called from any thread, and must only signal. */
	void (*wake_network)(struct lg_gateway_host *host);
	void (*wake_ledger)(struct lg_gateway_host *host);

	/* The rest may be NULL. They run on the network thread. */

	/* An incoming stream's first hello. */
	void (*hello)(struct lg_gateway_host *host, void *owner, uint16_t port);
	/* A publish-peers or peer-list frame, at most two a minute for a stream. */
	void (*peers)(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
		      size_t count);
	/* Both sides have LG_FEATURE_PEER_LIST: send one with lg_gateway_send_on. */
	void (*wants_peers)(struct lg_gateway_host *host, void *owner);
	/* Every whole frame that is read or pulled. `peer` has its listening port, if known. */
	void (*tap)(struct lg_gateway_host *host, const struct lg_endpoint *peer,
		    enum lg_direction direction, struct lg_span frame);
};

/*
 * Serves LG_FAMILY_FEED, on the network thread, so it must not wait. Streams
 * are named by number, and only those with LG_FEATURE_FEEDS are shown. It keeps its own buckets.
 */
struct lg_feed_service {
	void (*opened)(struct lg_feed_service *service, uint64_t stream,
		       const struct lg_peer_id *peer, bool dialled, uint64_t now_ms);
	/* Failing closes the stream. */
	bool (*receive)(struct lg_feed_service *service, uint64_t stream,
			const struct lg_frame *frame, uint64_t now_ms, struct lg_error *error);
	/* Asked only when nothing else waits. After NULL, lg_gateway_nudge has it asked again. */
	struct lg_blob *(*pull)(struct lg_feed_service *service, uint64_t stream, uint64_t now_ms);
	void (*closed)(struct lg_feed_service *service, uint64_t stream);
};
