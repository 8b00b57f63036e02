/*
 * A tool's connection to one peer: a link over QUIC, on the caller's libuv loop, with a node key
 * that is made for it alone. Events come only from the loop, and may call any function here.
 */
#pragma once

#include "gateway/link.h"
#include "quic/quic.h"
#include "wire/frame.h"

/* Leaves time to report a dead or silent peer within 5 s. */
#define LG_CLIENT_TIMEOUT_MS 4000

/* Any of them but `closed` may be NULL. */
struct lg_client_events {
	/* The peer has spoken, and its features and key are known. No `frame` comes before it. */
	void (*ready)(void *context);
	/* The frame lasts until this returns. The link has already acted on pings and grants. */
	void (*frame)(void *context, const struct lg_link_frame *frame);
	/*
	 * Frames have left or arrived, or the time of lg_client_alarm has come: the moment to look
	 * at lg_link_room or lg_link_is_confirmed, and to send more.
	 */
	void (*turn)(void *context);
	/* Every byte of the stream as it passes, skipped frames too. Sent frames come whole. */
	void (*tap)(void *context, enum lg_direction direction, struct lg_span bytes);
	/*
	 * The last event; the owner still frees the client. The error does not name the peer. It is
	 * LG_EINVALID if the peer broke the protocol, and otherwise LG_EUNREACHABLE.
	 */
	void (*closed)(void *context, enum lg_quic_cause cause, const struct lg_error *error);
};

struct lg_client_options {
	struct lg_host host;
	struct lg_key pin; /* the node key that the peer must prove, or zeros */
	const struct lg_client_events *events;
	void *context;

	bool no_extensions; /* offer only upstream's ledger name, and not ledgerkit/1 before it */
	bool takes_any_protocol;    /* also offer the names that carry no ledger */
	bool wants_no_transactions; /* see struct lg_link_options */
	uint64_t features;	    /* beside LG_FEATURE_GRANTS, which is always set */
	/* The wait for `ready`, and later the longest silence. 0 means LG_CLIENT_TIMEOUT_MS. */
	uint32_t timeout_ms;

	/*
	 * May be NULL. Called once if a node appears to run at the address from which we dialled:
	 * the peer itself, one on the default port, or one that the peer lists. The tool then
	 * spends that node's tokens, and a peer that proves no key may send it that node's gossip.
	 * It is never so on loopback, where the port counts too.
	 */
	void (*shares_address)(const struct lg_endpoint *ours);
};

/* Starts to dial. Every failure comes as the `closed` event. */
struct lg_client *lg_client_dial(uv_loop_t *loop, const struct lg_client_options *options);

/*
 * Closes the connection at once, with no further event: use lg_link_confirm first if all that was
 * sent must arrive. The memory goes when the loop has run again. Takes NULL too.
 */
void lg_client_free(struct lg_client *client);

/* These three need a client that has been `ready`, and work after `closed` too. */
enum lg_protocol lg_client_protocol(const struct lg_client *client);
struct lg_endpoint lg_client_peer(const struct lg_client *client);
/* Its times are those of uv_now. After queuing anything on it directly, call lg_client_wake. */
struct lg_link *lg_client_link(struct lg_client *client);
void lg_client_wake(struct lg_client *client);

/* Queues the one whole frame in `frame`, and frees the buffer. False as for lg_link_send. */
bool lg_client_send(struct lg_client *client, struct lg_buf *frame);

/* Asks for `count` blocks. The batch comes as a `frame` that repeats the id. */
void lg_client_request(struct lg_client *client, uint64_t id, int64_t from, int32_t count);

/* Asks for a `turn` at this time of uv_now, in place of any asked before. LG_NEVER cancels. */
void lg_client_alarm(struct lg_client *client, uint64_t at_ms);

/* Starts to wait for an answer, as dialling does. */
void lg_client_begin_wait(struct lg_client *client);
/*
 * When that wait began or last made progress, as client/progress.h judges it. Timeouts run from
 * this time. The bytes of a long batch, or of a spork ahead of the answer, count; no other frame
 * does.
 */
uint64_t lg_client_progress_ms(const struct lg_client *client);

/* While paused no frame is read, and the peer soon runs out of credit. */
void lg_client_pause(struct lg_client *client, bool paused);
