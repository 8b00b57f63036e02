/*
 * The open streams of a gateway, and all that keeps each of them going: its timer, the tokens that
 * it is granted, and the tasks that it gives the host. It knows nothing of items or of the ledger.
 * It is for gateway.c alone, which decides what becomes of the frames.
 */
#pragma once

#include "gateway/gateway.h"
#include "gateway/neighbours.h"
#include "gateway/pieces.h"
#include "gateway/server.h"

struct lg_stream {
	uint64_t number;
	struct lg_stream_setup setup;
	struct lg_link *link;
	struct lg_member member;
	struct lg_log *log;
	uint64_t opened_ms;

	uint16_t hello_port; /* 0 before a hello */
	bool had_features, had_status;
	bool is_admitted; /* its link is settled, and its key, or the lack of one, will do */
	bool sent_status, was_asked_details;
	bool has_joined; /* the driver has been told of it */
	struct lg_bucket peer_lists;
	struct lg_policy_advice policy; /* the peer's */
	struct lg_hash told_policy;	/* the digest of ours, as we last sent it */
	size_t buffered;
	struct lg_requests requests;
	struct lg_pieces pieces;
	size_t bytes_before_batch; /* that other frames may still send ahead of the next batch */
	enum lg_wish wish;	   /* the peer's */

	struct lg_item *held; /* it found no place in the queue, so we have stopped reading */
	uint64_t paused_since_ms, unread_ms;
	uint64_t tx_allowance, allowance_number; /* the driver has not used these yet */

	uint64_t wake_ms;
	uint64_t asked_ms; /* when a status was last asked for on its behalf, or when it opened */
	bool has_task, must_resume, must_ask;
	char *close_reason;
	uint64_t dropped_inbound, refused_inbound, dropped_outbound;

	struct lg_list_node in_all, in_tasks, in_paused;
};

struct lg_streams {
	const struct lg_gateway_setup *setup;
	struct lg_limiter *limiter;
	struct lg_neighbours neighbours;
	struct lg_gateway_counts counts;

	struct lg_map by_number;
	struct lg_list all, tasks;
	uint64_t last_number, last_allowance_number;
	size_t buffered;
	bool peers_changed; /* since lg_streams_list_peers */

	uint64_t wake_ms, ran_ms;
	uint64_t excused_until_ms; /* overruns are not charged after a stall of our own */
};

static inline const struct lg_peer_id *lg_stream_peer(const struct lg_stream *stream)
{
	return &stream->member.neighbour->id;
}

static inline bool lg_stream_gets_gossip(const struct lg_stream *stream)
{
	return stream->member.gets_gossip;
}

static inline bool lg_stream_has_key(const struct lg_stream *stream)
{
	return lg_is_node_key(lg_link_peer_key(stream->link));
}

static inline bool lg_stream_has_grants(const struct lg_stream *stream)
{
	return lg_link_has(stream->link, LG_FEATURE_GRANTS);
}

/* Whether it may neither be told nor tell anything, since it has yet to prove its key. */
static inline bool lg_stream_is_on_hold(const struct lg_streams *streams,
					const struct lg_stream *stream)
{
	return !stream->is_admitted &&
	       lg_access_needs_key(&streams->setup->access, &stream->setup.pin);
}

/* It must be zeroed, and borrows both. Every stream must be removed before it is freed. */
void lg_streams_init(struct lg_streams *streams, const struct lg_gateway_setup *setup,
		     struct lg_limiter *limiter);
void lg_streams_free(struct lg_streams *streams);

struct lg_stream *lg_streams_add(struct lg_streams *streams, const struct lg_stream_setup *setup,
				 uint64_t now_ms);
/* Frees the stream, and returns the tokens that it had not used to its peer's buckets. */
void lg_streams_remove(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms);
/* NULL if it has closed. */
struct lg_stream *lg_streams_find(const struct lg_streams *streams, uint64_t number);

/* At the debug level, for a frame that has not become an item. */
void lg_stream_log_ignored(const struct lg_stream *stream, uint16_t type, const char *why);

/* Makes the stream a ledger peer, if it is not one and can have a place. */
void lg_streams_enrol(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms);
/* As lg_link_send. A transaction counts against the driver's allowance. */
bool lg_streams_send(struct lg_streams *streams, struct lg_stream *stream, struct lg_blob *frame);
void lg_streams_hang_up(struct lg_streams *streams, struct lg_stream *stream, const char *reason);
/* A charge that brings a penalty closes every ledger stream of the peer. */
void lg_streams_charge(struct lg_streams *streams, const struct lg_peer_id *peer, uint32_t amount,
		       const char *cause, uint64_t now_ms);

/* Call it before all else in a turn, to excuse the peers if this thread has been stalled. */
void lg_streams_notice_stall(struct lg_streams *streams, uint64_t now_ms);
/* Follows each read, and each pull that empties the link: does what is due, and sets the timer. */
void lg_streams_update(struct lg_streams *streams, struct lg_stream *stream, uint64_t now_ms);
/* Follows each read. It may drop the unfinished spork of any incoming stream, or hang up on one. */
void lg_streams_bound_buffers(struct lg_streams *streams, struct lg_stream *grown);

void lg_streams_add_task(struct lg_streams *streams, struct lg_stream *stream);
void lg_streams_wake_at(struct lg_streams *streams, struct lg_stream *stream, uint64_t when_ms);
/* Runs the timers that are due, and then gives the next task. */
bool lg_streams_next_task(struct lg_streams *streams, uint64_t now_ms, struct lg_stream_task *task);

/* For anything that changes a peer's view, so that the driver gets a new list. */
void lg_streams_note_change(struct lg_streams *streams);
/* Both give an array that the caller frees. */
struct lg_peer_view *lg_streams_list_peers(struct lg_streams *streams, uint64_t now_ms,
					   size_t *count);
struct lg_stream_report *lg_streams_report(const struct lg_streams *streams, uint64_t now_ms,
					   size_t *count);
