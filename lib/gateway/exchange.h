/*
 * The serial thread's side of the gateway. Each call takes the lock. Streams are named by numbers
 * that are never used again, and a call on one that has closed does nothing.
 */
#pragma once

#include "gateway/door.h"
#include "gateway/gateway.h"

struct lg_block_log;

const struct lg_driver_options *lg_gateway_options(const struct lg_gateway *gateway);
struct lg_log *lg_gateway_log(const struct lg_gateway *gateway);

/* Blocks are served from `blocks` from now on. NULL detaches, and closes the door. */
void lg_gateway_attach(struct lg_gateway *gateway, const struct lg_block_log *blocks);
/* Copies the door. Streams that have had no status get one. */
void lg_gateway_publish(struct lg_gateway *gateway, const struct lg_door *door);

/* Items */

/* Fills an empty list with lg_item. */
void lg_gateway_begin_run(struct lg_gateway *gateway, struct lg_list *run);
/* Takes the item's token, and charges an overrun. True if it is to be handled. */
bool lg_gateway_admit(struct lg_gateway *gateway, const struct lg_item *item, bool is_copy,
		      uint64_t now_ms);
/* Frees the items, and lets streams that waited for their places go on. True if more wait. */
bool lg_gateway_end_run(struct lg_gateway *gateway, struct lg_list *run, uint64_t now_ms);

/* `cause` is for the log. A penalty closes every ledger stream of the peer. */
void lg_gateway_charge(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint32_t charge,
		       const char *cause, uint64_t now_ms);
void lg_gateway_reward(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint64_t now_ms);
/* For a malformed frame that only its handler could recognise. */
void lg_gateway_hang_up(struct lg_gateway *gateway, uint64_t stream, const char *reason);

/* Peers */

/* A peer id, and the one of its streams that gets gossip. */
struct lg_peer_view {
	struct lg_peer_id id;
	uint64_t stream;
	bool dialled;
	bool upstream_name;
	bool grants, packages;
};

/*
 * NULL if no stream has closed, and no peer changed, since *generation. Otherwise an array that the
 * caller frees.
 */
struct lg_peer_view *lg_gateway_peers(struct lg_gateway *gateway, uint64_t *generation,
				      size_t *count);
bool lg_gateway_is_open(struct lg_gateway *gateway, uint64_t stream);
/* For how long, in all, we have left the stream unread. */
uint64_t lg_gateway_unread_ms(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms);

/* Sending */

/* Shares the frames. False if the stream is gone or any was refused. */
bool lg_gateway_send(struct lg_gateway *gateway, uint64_t stream, struct lg_blob *const *frames,
		     size_t count);
/* Stops awaiting a batch. */
void lg_gateway_cancel(struct lg_gateway *gateway, uint64_t stream, uint64_t request_id);

#define LG_TX_ROOM_MAX 256

/*
 * How many transactions the stream can take now, up to LG_TX_ROOM_MAX. With none, *retry_ms is when
 * to ask again, or LG_NEVER if the gateway will wake the serial thread.
 */
size_t lg_gateway_tx_room(struct lg_gateway *gateway, uint64_t stream, uint64_t now_ms,
			  uint64_t *retry_ms);

/* How long until the configured peers without grants have been sent their waiting votes. */
uint64_t lg_gateway_backlog_ms(struct lg_gateway *gateway, uint64_t now_ms);
