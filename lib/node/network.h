/*
 * The network thread's loop: it keeps QUIC connections to the peers of the table, learns of others,
 * and carries bytes between those connections and the gateway. Other threads must not call it, but
 * post a task to `tasks`.
 */
#pragma once

#include "gateway/gateway.h"
#include "node/capture.h"
#include "node/peer_table.h"
#include "quic/quic.h"

struct lg_network {
	/* The owner sets these before the loop runs. */
	struct lg_gateway_host host; /* its log and wake_ledger alone */
	struct lg_gateway *gateway;
	struct lg_capture *capture; /* may be NULL */
	struct lg_published_report *published;
	bool discovers; /* it dials the peers that configured ones publish */

	uv_loop_t loop; /* the owner runs it, and may add handles */
	struct lg_task_queue tasks;
	struct lg_mutex gateway_lock;
	atomic_bool is_stopping;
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

/* Listens on `local`. `options` lacks events and context. Call lg_network_close in any case. */
LG_MUST_USE bool lg_network_listen(struct lg_network *network, struct lg_quic_options options,
				   struct lg_error *error);
/* For any thread: makes the loop's run return. */
void lg_network_stop(struct lg_network *network);
/*
 * Hangs up on everyone, and frees the gateway and the capture. The owner's handles must be closing,
 * and no other thread may use the gateway.
 */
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
