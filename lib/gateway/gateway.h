/*
 * The network thread's side of a node. The gateway holds every stream's link, decides which of the
 * frames that arrive go on to the driver, keeps scores, and serves blocks. Only the network thread
 * touches it, so it needs no lock: other threads reach it through gateway/handover.h.
 *
 * The host's part:
 *   a stream opens          lg_gateway_open (a listener waits for the first bytes)
 *   bytes arrive            lg_gateway_receive
 *   the stream has room     lg_gateway_pull, until it gives NULL or the room is gone
 *   it ends, for any cause  lg_gateway_closed
 *   when woken, and at lg_gateway_wake_ms: lg_gateway_next_task, until it gives false
 */
#pragma once

#include "gateway/access.h"
#include "gateway/handover.h"
#include "gateway/link.h"
#include "gateway/options.h"

struct lg_gateway;
struct lg_stream;

/*
 * Serves LG_FAMILY_FEED, on the network thread, so it must not wait. Streams
 * are named by number, and only those with LG_FEATURE_FEEDS are shown. It keeps its own buckets.
 */
struct lg_feed_service {
	void (*opened)(struct lg_feed_service *service, uint64_t stream, bool dialled);
	/* Failing closes the stream. */
	bool (*receive)(struct lg_feed_service *service, uint64_t stream,
			const struct lg_frame *frame, struct lg_error *error);
	/* Asked only when nothing else waits. After NULL, lg_gateway_nudge has it asked again. */
	struct lg_blob *(*pull)(struct lg_feed_service *service, uint64_t stream);
	void (*closed)(struct lg_feed_service *service, uint64_t stream);
};

struct lg_stream_setup;

/* Takes and gives the sporks of each admitted stream, on the network thread, without waiting. */
struct lg_spork_service {
	void (*opened)(struct lg_spork_service *service, uint64_t stream,
		       const struct lg_stream_setup *setup, uint64_t now_ms);
	void (*receive)(struct lg_spork_service *service, uint64_t stream, struct lg_span frame,
			uint64_t now_ms);
	/* Without `takes_news` the stream gets sporks only in the regular rounds. */
	struct lg_blob *(*pull)(struct lg_spork_service *service, uint64_t stream, bool takes_news);
	void (*closed)(struct lg_spork_service *service, uint64_t stream);
};

struct lg_gateway_setup {
	struct lg_gateway_host *host;	 /* borrowed, as is the next */
	struct lg_feed_service *feeds;	 /* NULL leaves LG_FEATURE_FEEDS unset */
	struct lg_spork_service *sporks; /* borrowed; with NULL, sporks are skipped */
	struct lg_driver_options options;
	uint32_t founders; /* the size of the genesis set; 1 for a node without a ledger */
	uint16_t listening_port;
	const struct lg_signer *node_key; /* borrowed; NULL leaves LG_FEATURE_NODE_KEY unset */
	struct lg_access access;
};

/* Until a driver has given it a door, ledger items are dropped and block requests get an empty
 * batch. */
struct lg_gateway *lg_gateway_new(const struct lg_gateway_setup *setup);
/* Free the driver first. Streams that are still open are freed too. */
void lg_gateway_free(struct lg_gateway *gateway);

struct lg_stream_setup {
	void *owner; /* the host's connection, handed back in tasks and callbacks */
	struct lg_endpoint remote;
	enum lg_protocol protocol;
	bool dialled;
	bool configured; /* the operator named this peer */
	struct lg_binding binding;
	struct lg_key pin; /* the node key that it must prove, or zeros */
	uint64_t asks_for; /* 0, unless it was dialled because a task said so */
};

/* The stream lasts until lg_gateway_closed. */
struct lg_stream *lg_gateway_open(struct lg_gateway *gateway, const struct lg_stream_setup *setup,
				  uint64_t now_ms);
void lg_gateway_closed(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);

/* Returns how many bytes it took. Keep the rest, and offer it again when a task says `resume`. */
size_t lg_gateway_receive(struct lg_gateway *gateway, struct lg_stream *stream,
			  struct lg_span bytes, uint64_t now_ms);

/* The next frame to write, which the caller releases once it is acknowledged, or NULL. */
struct lg_blob *lg_gateway_pull(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms);

/* Queues a frame of the host's own, such as a peer list, sharing the blob. */
bool lg_gateway_send_on(struct lg_gateway *gateway, struct lg_stream *stream,
			struct lg_blob *frame);

/* A stream that needs the host. In any case it may have something to pull. */
struct lg_stream_task {
	void *owner;
	bool resume;
	/* If not NULL, why the connection must be closed. It lasts until lg_gateway_closed. */
	const char *close_reason;
	/*
	 * If not 0, dial the same address once more, and open that stream with this as `asks_for`.
	 * It brings a status and closes. A failed dial needs no report.
	 */
	uint64_t asks_for;
};

/* Runs the timers that are due, exchanges with the driver, and then gives the next task. */
bool lg_gateway_next_task(struct lg_gateway *gateway, uint64_t now_ms, struct lg_stream_task *task);
uint64_t lg_gateway_wake_ms(const struct lg_gateway *gateway);
/* Only the exchange. A host may call it before it sleeps, so that items reach the driver sooner. */
void lg_gateway_exchange(struct lg_gateway *gateway, uint64_t now_ms);

/* When the peer's penalty ends, or 0. There is no use in dialling it before then. */
uint64_t lg_gateway_penalty_ms(const struct lg_gateway *gateway, const struct lg_endpoint *remote,
			       uint64_t now_ms);

struct lg_stream_report {
	struct lg_peer_name name;
	struct lg_endpoint remote; /* with the port of its hello, if it sent one */
	enum lg_protocol protocol;
	bool dialled, configured;
	bool gets_gossip, is_private;
	struct lg_policy_advice policy;
	uint64_t opened_ms;
	uint64_t round_trip_ms; /* LG_NEVER before the first answer */
	uint32_t score;		/* in hundredths of a point; 10,000 brings a penalty */
	uint64_t dropped_inbound, refused_inbound, dropped_outbound;
};

/* An array that the caller frees. */
struct lg_stream_report *lg_gateway_streams(const struct lg_gateway *gateway, uint64_t now_ms,
					    size_t *count);

/* The rest is for any thread. */

/* For the driver, which uses nothing else of the gateway. Each lasts as long as the gateway. */
struct lg_handover *lg_gateway_handover(const struct lg_gateway *gateway);
const struct lg_gateway_setup *lg_gateway_setup(const struct lg_gateway *gateway);

/* For the feed service. The first has the stream pulled again. */
void lg_gateway_nudge(struct lg_gateway *gateway, uint64_t stream);
void lg_gateway_hang_up(struct lg_gateway *gateway, uint64_t stream, const char *reason);

/* More than links carry. */
#define LG_MAX_FRAME_TYPES 64

/* Frames that a link skips are not counted. */
struct lg_frame_count {
	_Atomic uint16_t type;
	_Atomic uint64_t frames[2]; /* by enum lg_direction */
};

/* The network thread goes on writing these, so read each member by itself. */
struct lg_gateway_counts {
	_Atomic uint64_t streams, peers; /* open now; a peer is a name that gets gossip */
	_Atomic uint64_t queued_items, queued_bytes;
	_Atomic uint64_t dropped_inbound;  /* found no place in the queue */
	_Atomic uint64_t refused_inbound;  /* found no token */
	_Atomic uint64_t dropped_outbound; /* lost to a full lane */
	_Atomic uint64_t charges, penalties;
	_Atomic uint64_t served_blocks, received_bytes, sent_bytes;
	/* The median of what linked peers ask, or of the dialled ones if any told; else -1. */
	_Atomic int64_t peers_minimum_fee;
	/* An entry for each type that has been met, and then one whose type is 0. */
	struct lg_frame_count by_type[LG_MAX_FRAME_TYPES + 1];
};

/* They last as long as the gateway. */
const struct lg_gateway_counts *lg_gateway_counts(const struct lg_gateway *gateway);
