/*
 * The network thread: QUIC connections joined to the gateway (network.c), and the peers behind them
 * (dialler.c, discovery.c). Other threads get here through its task queue.
 */
#pragma once

#include "gateway/gateway.h"
#include "node/capture.h"
#include "node/peer_table.h"
#include "quic/quic.h"

struct lg_connection {
	struct lg_network *network;
	struct lg_quic_conn *quic;
	struct lg_stream *stream; /* NULL until it opens, or if incoming until its first bytes */
	struct lg_peer *peer;	  /* NULL for a tool, which sends no hello */
	bool dialled, is_open, takes_peer_list;
	uint64_t opened_ms;
	struct lg_list_node in_network;
};

struct lg_network {
	struct lg_gateway_host host; /* the owner sets lock, log and wake_ledger */
	struct lg_gateway *gateway;  /* the owner's, and set before the loop runs */
	struct lg_capture *capture;  /* likewise, or NULL */
	bool discovers;		     /* it dials the peers that configured ones publish */

	struct lg_quic *quic;
	struct lg_endpoint local;
	struct lg_peer_table table;
	struct lg_list connections;
	size_t spare_dials; /* each dialled connection has a socket of its own */
	uv_async_t chores_wait;
	uv_prepare_t before_sleep;
	uv_timer_t alarm;
	uint64_t dial_ms, publish_ms, mute_ms;
};

/* `options` lacks events and context. Call lg_network_close whatever the result. */
LG_MUST_USE bool lg_network_listen(struct lg_network *network, uv_loop_t *loop,
				   struct lg_quic_options options, struct lg_error *error);
/* Hangs up on everyone. The loop must run once more, and no other thread may use the gateway. */
void lg_network_close(struct lg_network *network);

void lg_network_dial(struct lg_network *network, struct lg_peer *peer);

/* dialler.c */

void lg_dial_due_peers(struct lg_network *network, uint64_t now_ms);
/* False if it leads to this very node, and has been closed. */
bool lg_dial_opened(struct lg_connection *connection);
void lg_dial_closed(struct lg_connection *connection, const char *why, uint64_t now_ms);
bool lg_network_is_self(const struct lg_network *network, const struct lg_host *host);

/* Configures a peer until the node stops, and dials it at once. */
enum lg_peer_added lg_network_add_peer(struct lg_network *network, const struct lg_host *host);
/* Forgets it and hangs up on it. False if it is not in the table. */
bool lg_network_remove_peer(struct lg_network *network, const struct lg_host *host);
/* An array that the caller frees. */
struct lg_known_peer *lg_network_peers(const struct lg_network *network, size_t *count);

/* discovery.c: three callbacks of the gateway, and the list that goes out every few minutes */

void lg_discover_hello(struct lg_gateway_host *host, void *owner, uint16_t port);
void lg_discover_peers(struct lg_gateway_host *host, void *owner, const struct lg_endpoint *peers,
		       size_t count);
void lg_discover_wants_peers(struct lg_gateway_host *host, void *owner);
void lg_publish_peers(struct lg_network *network);
