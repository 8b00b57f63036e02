/*
 * For the gateway's own files: its state, and what they call in each other. Unless it says
 * otherwise a function here is called with the lock held.
 */
#pragma once

#include "gateway/exchange.h"
#include "gateway/inbox.h"
#include "gateway/link.h"

/* All the open streams of one peer id. */
struct lg_neighbour {
	struct lg_peer_id id;
	struct lg_list streams; /* oldest first */
	struct lg_stream *gossip;
	struct lg_pacing pacing;
	struct lg_list_node in_gateway;
};

#define LG_MAX_PENDING_REQUESTS 32

struct lg_pending_request {
	uint64_t id;
	struct lg_block_request wanted;
	uint64_t arrived_ms;
};

struct lg_stream {
	uint64_t number;
	struct lg_stream_setup setup;
	struct lg_link *link;
	struct lg_neighbour *neighbour;
	uint64_t opened_ms;

	bool had_hello, had_status, was_greeted, shown_to_host;
	bool was_announced;
	bool is_ledger_peer;
	uint64_t challenged_ms; /* when a newer stream of its id made us ping it; or LG_NEVER */
	struct lg_bucket peer_lists;
	size_t buffered;

	struct lg_item *held; /* it found no place, so we have stopped reading */
	uint64_t paused_ms, unread_ms;
	bool driver_wants_room;

	struct lg_pending_request requests[LG_MAX_PENDING_REQUESTS];
	size_t request_count;

	uint64_t wake_ms;
	uint64_t nudge_ms;
	bool has_chore, must_resume;
	char *close_reason;
	uint64_t dropped_inbound, refused_inbound;

	struct lg_list_node in_gateway, in_neighbour, in_incoming_peers, in_chores, in_paused;
};

/* A batch that a stream has pulled. It is unsent for as long as anyone else owns the frame. */
struct lg_served {
	struct lg_blob *frame;
	struct lg_peer_id peer;
};

struct lg_gateway {
	struct lg_gateway_setup setup;
	struct lg_gateway_host *host;
	struct lg_door door;
	struct lg_inbox inbox;
	struct lg_limiter limiter;
	struct lg_gateway_counts counts;

	uint64_t last_number;
	struct lg_map by_number, by_id;
	struct lg_list streams, neighbours;
	struct lg_list incoming_peers; /* oldest first */
	struct lg_list chores, paused;
	struct lg_lru past_mirrors;
	uint64_t generation;
	size_t buffered;

	uint64_t wake_ms;
	uint64_t network_ran_ms;
	uint64_t blameless_until_ms;

	const struct lg_block_log *blocks;
	struct lg_served *served;
	size_t served_count, served_capacity;
	struct lg_bucket served_bytes;
	uint64_t quiet_until_ms; /* about having no ledger */
};

/* gateway.c */

/* The network thread's way to take the lock. It notices that the thread has been stalled. */
void lg_gateway_enter(struct lg_gateway *gateway, uint64_t now_ms);
void lg_gateway_leave(struct lg_gateway *gateway);
struct lg_stream *lg_gateway_stream(const struct lg_gateway *gateway, uint64_t number);
void lg_stream_greet(struct lg_gateway *gateway, struct lg_stream *stream);
void lg_stream_announce(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);
enum lg_tier lg_stream_tier(const struct lg_stream *stream);

/* chores.c */

void lg_stream_add_chore(struct lg_gateway *gateway, struct lg_stream *stream);
void lg_stream_hang_up(struct lg_gateway *gateway, struct lg_stream *stream, const char *reason);
void lg_stream_wake_at(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t when_ms);
/* After a read or a pull: grants what is due, sets the timer, and tells the driver of room. */
void lg_stream_tend(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);

/* neighbours.c */

/* Files the stream under the id of its remote address. */
void lg_neighbour_add(struct lg_gateway *gateway, struct lg_stream *stream);
void lg_neighbour_remove(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);
/* Makes it a ledger peer, if there is a place or `may_displace` lets it take the oldest's. */
void lg_neighbour_enrol(struct lg_gateway *gateway, struct lg_stream *stream, bool may_displace,
			uint64_t now_ms);
/* Ends a challenge that was answered, or passes the stream over, or at last hangs up on it. */
void lg_neighbour_review(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);

/* intake.c */

/* Takes the item, and queues, holds or drops it. */
void lg_stream_offer(struct lg_gateway *gateway, struct lg_stream *stream, struct lg_item *item,
		     uint64_t now_ms);
void lg_gateway_resume_paused(struct lg_gateway *gateway, uint64_t now_ms);
bool lg_gateway_take_token(struct lg_gateway *gateway, const struct lg_item *item, bool is_copy,
			   uint64_t now_ms);
void lg_gateway_score(struct lg_gateway *gateway, const struct lg_peer_id *peer, uint32_t charge,
		      const char *cause, uint64_t now_ms);

/* grants.c */

void lg_stream_grant(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms);
void lg_stream_refund(struct lg_gateway *gateway, struct lg_stream *stream);

/* serve.c */

void lg_stream_take_request(struct lg_gateway *gateway, struct lg_stream *stream,
			    const struct lg_item *item, uint64_t now_ms);
/* The next batch that is due, or NULL. It lets go of the lock while it reads the disk. */
struct lg_blob *lg_stream_serve(struct lg_gateway *gateway, struct lg_stream *stream,
				uint64_t now_ms);
void lg_gateway_sweep_served(struct lg_gateway *gateway);
void lg_gateway_free_served(struct lg_gateway *gateway);
