/*
 * All that passes between the network thread, which runs the gateway, and the ledger thread, which
 * runs the driver. The two share nothing else. Each side gathers a batch on its own, and takes the
 * lock once to pass it on:
 *
 *   gateway --- lg_inbound: items, the list of peers ---------> driver
 *   gateway <-- lg_outbound: orders, handled items, the door --- driver
 */
#pragma once

#include "base/host.h"
#include "chain/validators.h"
#include "gateway/limiter.h"
#include "wire/packet.h"

/* From the gateway to the driver */

/* In place of a frame type: a stream has become a ledger peer's. */
#define LG_ITEM_NEW_PEER 0

/* A frame from a peer, decoded. It has passed the door and taken its token. */
struct lg_item {
	struct lg_list_node node;
	uint16_t type;
	struct lg_blob *frame; /* owned; NULL for LG_ITEM_NEW_PEER */
	uint64_t stream;
	struct lg_ticket ticket;
	struct lg_key sender_key; /* its node key, or zeros */
	bool was_copy;		  /* the driver sets it if the node held this very item already */
	/* A batch of blocks is left for the driver to decode. */
	union {
		struct lg_tx tx;
		struct lg_message message;
		struct lg_heartbeat heartbeat;
		struct lg_status status;
		struct lg_package_frame package;
		struct {
			uint64_t id;
			struct lg_block_request wanted;
		} request;
	};
};

/* Copies the frame. NULL if it is malformed, and the error names the rule that it breaks. */
struct lg_item *lg_item_new(struct lg_span frame, struct lg_error *error);
/* Takes NULL too. */
void lg_item_free(struct lg_item *item);
/* At the debug level: what the item is, who sent it, and why nothing came of it. */
void lg_item_log_ignored(struct lg_log *log, const struct lg_item *item, const char *why);
/* The bytes that it counts for in the queue's budget. */
size_t lg_item_size(const struct lg_item *item);

static inline struct lg_peer_name lg_item_sender(const struct lg_item *item)
{
	return (struct lg_peer_name){ item->ticket.peer, item->sender_key };
}

/* A peer, and the one of its streams that gets gossip. Stream numbers are never used again. */
struct lg_peer_view {
	struct lg_peer_name name;
	uint64_t stream;
	bool dialled;
	bool is_private; /* it may have no other way to the network, so it is relayed everything */
	bool speaks_upstream;
	bool has_grants, has_packages, takes_wishes;
	enum lg_wish wish;
	/* The driver may send this many transactions. The next allowance has another number. */
	uint64_t tx_allowance, allowance_number;
	/* How long we have left the stream unread in the past, and since when we do now. */
	uint64_t unread_ms, paused_since_ms;
};

/* How long in all we have left the peer's stream unread. */
uint64_t lg_peer_unread_ms(const struct lg_peer_view *view, uint64_t now_ms);

/* Zeroed, it is empty. */
struct lg_inbound {
	struct lg_list batches; /* of lg_item: answers to our requests, which go first */
	struct lg_list items;
	struct lg_peer_view *peers; /* owned; NULL if the last list still holds */
	size_t peer_count;
	/* When the configured peers without grants will have been sent their waiting votes. */
	uint64_t backlog_until_ms;
};

/* From the driver to the gateway */

/* What the gateway knows of the ledger. Zeroed, there is no ledger. */
struct lg_door {
	const struct lg_block_log *blocks; /* to serve from */
	bool ready;			   /* items can be handled */
	struct lg_status status;	   /* of the last durable block: only those are served */
	int64_t tip;
	const struct lg_validators *validators;
	struct lg_policy_advice policy;
};

/* An order for a stream that has closed does nothing. */
enum lg_order_kind {
	LG_ORDER_SEND,	  /* `frame` on `stream` */
	LG_ORDER_CANCEL,  /* stop awaiting the batch `request_id` on `stream` */
	LG_ORDER_PULL,	  /* the feed service has something for `stream` */
	LG_ORDER_HANG_UP, /* on `stream`, for `reason` */
	LG_ORDER_CHARGE,  /* `peer` with `charge`, for `reason` */
	LG_ORDER_REWARD,  /* `peer`, which brought a new ballot, proposal or heartbeat */
};

struct lg_order {
	enum lg_order_kind kind;
	uint64_t stream, request_id;
	struct lg_peer_id peer;
	uint32_t charge;
	struct lg_blob *frame; /* owned, as is the next */
	char *reason;
};

/* Zeroed, it is empty. */
struct lg_outbound {
	struct lg_order *orders;
	size_t count, capacity;
	struct lg_list handled; /* of lg_item, whose places in the queue are free again */
	bool has_door;
	struct lg_door door;
};

/* Takes what the order owns. */
void lg_outbound_add(struct lg_outbound *outbound, struct lg_order order);
/* The first shares the frame. The second takes the one frame in `buf`, and frees the buffer. */
void lg_outbound_send(struct lg_outbound *outbound, uint64_t stream, struct lg_blob *frame);
void lg_outbound_send_buf(struct lg_outbound *outbound, uint64_t stream, struct lg_buf *buf);
/* Copies `cause`, which is for the log. */
void lg_outbound_charge(struct lg_outbound *outbound, const struct lg_peer_id *peer,
			uint32_t charge, const char *cause);

/* Both leave it empty. */
void lg_outbound_free(struct lg_outbound *outbound);
void lg_inbound_free(struct lg_inbound *inbound);

/* The hand-over */

/* What the program that runs the two threads lends them. Embed it. */
struct lg_gateway_host {
	struct lg_lock *lock; /* for the hand-over; NULL where there is one thread */
	struct lg_log *log;
	/* These two are called from any thread, and must only signal. */
	void (*wake_network)(struct lg_gateway_host *host);
	void (*wake_ledger)(struct lg_gateway_host *host);

	/* The rest may be NULL. They run on the network thread. */

	/* The stream has proved this node key, or none, and may stay. The next three come later. */
	void (*admitted)(struct lg_gateway_host *host, void *owner, const struct lg_key *key);
	/* An incoming stream's first hello. */
	void (*hello)(struct lg_gateway_host *host, void *owner, uint16_t port);
	/* A publish-peers or peer-list frame, at most two a minute for a stream. */
	void (*peers)(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
		      size_t count);
	/* Both sides have LG_FEATURE_PEER_LIST: send one with lg_gateway_send_on. */
	void (*wants_peers)(struct lg_gateway_host *host, void *owner);
	/* The stream's first ask-details frame: answer it with lg_gateway_send_on. */
	void (*wants_details)(struct lg_gateway_host *host, void *owner);
	/* Every whole frame that is read or pulled. `peer` has its listening port, if known. */
	void (*tap)(struct lg_gateway_host *host, const struct lg_endpoint *peer,
		    enum lg_direction direction, struct lg_span frame);
};

#define LG_ITEMS_PER_STEP 64

/* Borrows the host, for its lock and to wake each thread when it has been given something. */
struct lg_handover *lg_handover_new(struct lg_gateway_host *host);
void lg_handover_free(struct lg_handover *handover);

/*
 * For the ledger thread. Fills an empty `inbound` with every batch and up to LG_ITEMS_PER_STEP
 * other items. True if more wait.
 */
bool lg_handover_take(struct lg_handover *handover, struct lg_inbound *inbound);
/* For the ledger thread, or any other. Empties `outbound`. */
void lg_handover_give(struct lg_handover *handover, struct lg_outbound *outbound);

/* For the network thread. Empties `inbound`, and fills an empty `outbound`. */
void lg_handover_swap(struct lg_handover *handover, struct lg_inbound *inbound,
		      struct lg_outbound *outbound);
/* Whether a swap would bring anything. It takes no lock. */
bool lg_handover_has_outbound(const struct lg_handover *handover);
