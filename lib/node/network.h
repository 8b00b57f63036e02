/*
 * The network thread's loop: it keeps QUIC connections to the peers of the table, learns of others,
 * and carries bytes between those connections and the gateway. Other threads must not call it, but
 * post a task to this thread's queue.
 */
#pragma once

#include "gateway/gateway.h"
#include "node/capture.h"
#include "node/peer_table.h"
#include "quic/quic.h"

struct lg_network {
	struct lg_gateway_host host; /* the owner sets lock, log and wake_ledger */
	struct lg_gateway *gateway;  /* the owner's, and set before the loop runs */
	struct lg_capture *capture;  /* likewise, or NULL */
	bool discovers;		     /* it dials the peers that configured ones publish */
	/* The owner's. It answers as lg_health_stalled_ms does. */
	uint64_t (*stalled_ms)(struct lg_network *network);

	struct lg_quic *quic;
	struct lg_addresses local;
	struct lg_peer_table table;
	struct lg_lru own_addresses; /* others, at which a dial has come back to this node */
	struct lg_list connections;
	size_t spare_dials; /* each dialled connection has a socket of its own */
	uv_async_t wake_up;
	uv_prepare_t before_sleep;
	uv_timer_t alarm;
	uint64_t dial_ms, publish_ms, mute_ms;
};

/* `options` lacks events and context. Call lg_network_close whatever the result. */
LG_MUST_USE bool lg_network_listen(struct lg_network *network, uv_loop_t *loop,
				   struct lg_quic_options options, struct lg_error *error);
/* Hangs up on everyone. The loop must run once more, and no other thread may use the gateway. */
void lg_network_close(struct lg_network *network);

/* Configures a peer until the node stops, and dials it at once. The gateway must be set. */
enum lg_peer_added lg_network_add_peer(struct lg_network *network,
				       const struct lg_pinned_host *named);
/* Forgets it and hangs up on it. False if it is not in the table. */
bool lg_network_remove_peer(struct lg_network *network, const struct lg_host *host);
/* Removes and adds the peers in which the lists differ, and logs each. Others stay as they are. */
void lg_network_change_peers(struct lg_network *network, struct lg_peer_list before,
			     struct lg_peer_list after);
/* An array that the caller frees. */
struct lg_known_peer *lg_network_peers(const struct lg_network *network, size_t *count);
