/*
 * Where the network meets the driver. The gateway holds every stream's link, sorts what arrives
 * into a bounded queue, keeps the limiter and serves blocks. This header is the network thread's
 * side; the serial thread's is driver/exchange.h. Each call takes the host's lock for itself.
 *
 * The host's part, on the network thread:
 *   a stream opens          lg_gateway_open (a listener waits for the first bytes)
 *   bytes arrive            lg_gateway_receive
 *   the stream has room     lg_gateway_pull, until it gives NULL or the room is gone
 *   it ends, for any cause  lg_gateway_closed
 *   after any of these, when woken, and at lg_gateway_wake_ms: lg_gateway_next_chore until false
 */
#pragma once

#include "base/blob.h"
#include "base/log.h"
#include "base/workers.h"
#include "gateway/link.h"
#include "gateway/options.h"
#include "gateway/peer_id.h"
#include "wire/mark.h"

struct lg_gateway;
struct lg_stream;

/* Embed it in the host. */
struct lg_gateway_host {
	struct lg_lock *lock;
	struct lg_log *log;
	/* Called from either thread, with the lock held: only signal. */
	void (*wake_network)(struct lg_gateway_host *host);
	void (*wake_serial)(struct lg_gateway_host *host);

	/* The rest may be NULL. They run on the network thread, without the lock. */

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
 * Serves LG_FAMILY_FEED, on the network thread and without the lock, so it must not wait. Streams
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

struct lg_gateway_setup {
	struct lg_gateway_host *host;  /* borrowed, as is the next */
	struct lg_feed_service *feeds; /* NULL leaves LG_FEATURE_FEEDS unset */
	struct lg_driver_options options;
	uint32_t founders; /* the size of the genesis set; 1 for a node without a ledger */
	uint16_t listening_port;
};

/* Until a driver attaches, ledger items are dropped and block requests get an empty batch. */
struct lg_gateway *lg_gateway_new(const struct lg_gateway_setup *setup);
/* Free the driver first. Streams that are still open are freed too. */
void lg_gateway_free(struct lg_gateway *gateway);

struct lg_stream_setup {
	void *owner; /* the host's connection, handed back in chores and callbacks */
	struct lg_endpoint remote;
	enum lg_protocol protocol;
	bool dialled;
	bool configured; /* the operator named this peer */
};

/* The stream lasts until lg_gateway_closed. */
struct lg_stream *lg_gateway_open(struct lg_gateway *gateway, const struct lg_stream_setup *setup,
				  uint64_t now_ms);
void lg_gateway_closed(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);

/* Returns how many bytes it took. Keep the rest, and offer it again when a chore says `resume`. */
size_t lg_gateway_receive(struct lg_gateway *gateway, struct lg_stream *stream,
			  struct lg_span bytes, uint64_t now_ms);

/* The next frame to write, which the caller releases once it is acknowledged, or NULL. */
struct lg_blob *lg_gateway_pull(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms);

/* Queues a frame of the host's own, such as a peer list, sharing the blob. */
bool lg_gateway_send_on(struct lg_gateway *gateway, struct lg_stream *stream,
			struct lg_blob *frame);

/* From any thread: has the stream pulled again at `when_ms`, or at once for 0. */
void lg_gateway_nudge(struct lg_gateway *gateway, uint64_t stream, uint64_t when_ms);

/* Each chore also means that the stream may have something to pull. */
struct lg_chore {
	void *owner;
	bool resume;
	/* If not NULL, why the connection must be closed. It lasts until lg_gateway_closed. */
	const char *close_reason;
};

bool lg_gateway_next_chore(struct lg_gateway *gateway, uint64_t now_ms, struct lg_chore *chore);
uint64_t lg_gateway_wake_ms(struct lg_gateway *gateway);

/* When the peer's penalty ends, or 0. There is no use in dialling it before then. */
uint64_t lg_gateway_penalty_ms(struct lg_gateway *gateway, const struct lg_endpoint *remote,
			       uint64_t now_ms);

/* Reports, which any thread may ask for. */

struct lg_gateway_counts {
	uint64_t streams, peers; /* open now; a peer is an id that gets gossip */
	uint64_t queued_items, queued_bytes;
	uint64_t dropped_inbound;  /* found no place in the queue */
	uint64_t refused_inbound;  /* found no token */
	uint64_t dropped_outbound; /* lost to a full lane */
	uint64_t charges, penalties;
	uint64_t served_blocks, received_bytes, sent_bytes;
};

struct lg_gateway_counts lg_gateway_counts(struct lg_gateway *gateway);

struct lg_stream_report {
	struct lg_peer_id id;
	struct lg_endpoint remote; /* with the port of its hello, if it sent one */
	enum lg_protocol protocol;
	bool dialled, configured;
	bool gets_gossip;
	uint64_t opened_ms;
	uint64_t round_trip_ms; /* LG_NEVER before the first answer */
	uint32_t score;		/* in hundredths of a point; 10,000 brings a penalty */
	uint64_t dropped_inbound, refused_inbound, dropped_outbound;
};

/* An array that the caller frees. */
struct lg_stream_report *lg_gateway_streams(struct lg_gateway *gateway, uint64_t now_ms,
					    size_t *count);
