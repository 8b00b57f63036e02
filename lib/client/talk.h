/*
 * One side of a link that judges nothing, for looking into a peer. It sends its owner's bytes in
 * their order, and hands over every byte that comes back. Unlike a client it has no lanes and no
 * checks, and each of the few things that it does unasked can be turned off.
 */
#pragma once

#include "quic/quic.h"
#include "wire/frame.h"

/* GnuTLS takes no longer one. */
#define LG_TALK_MAX_PROTOCOL_NAME 31

/* A frame, a piece of a large one, or bytes that are no frame. */
struct lg_talk_bytes {
	struct lg_span bytes;
	bool begins_frame, is_unfinished;
};

/* Events come only from the loop. */
struct lg_talk_events {
	void (*opened)(void *context, const struct lg_endpoint *peer, const char *protocol);
	/*
	 * Shows what to send next, or returns false until lg_talk_wake. It must show the same
	 * again, until `passed` reports it with `is_own` false.
	 */
	bool (*peek)(void *context, struct lg_talk_bytes *next);
	/* Everything that is sent or received. The pieces of two frames never alternate. */
	void (*passed)(void *context, enum lg_direction direction, bool is_own,
		       const struct lg_talk_bytes *bytes);
	/* The last event; the owner still frees the talk. `why` may hold a peer's text. */
	void (*closed)(void *context, enum lg_quic_cause cause, const char *why);
};

struct lg_talk_options {
	const struct lg_talk_events *events; /* borrowed, as are the names */
	void *context;
	const char *const *protocols;
	size_t protocol_count;
	uint32_t timeout_ms; /* for the handshake */

	bool no_open;	/* send no first ping or features, and grant no tokens */
	bool no_pings;	/* answer none */
	bool no_grants; /* send without waiting for a token */
};

struct lg_talk *lg_talk_new(uv_loop_t *loop, const struct lg_talk_options *options);
/* Passes on any unfinished frame, and closes the connection at once. Not from `peek` or `passed`.
 */
void lg_talk_free(struct lg_talk *talk);

/* Use one of these two, once. Every failure of a dial comes as the `closed` event. */
void lg_talk_dial(struct lg_talk *talk, const struct lg_host *host);
/* As lg_quic_listen. It talks to the first peer that dials, and turns away any other. */
LG_MUST_USE bool lg_talk_listen(struct lg_talk *talk, struct lg_addresses *local,
				struct lg_error *error);

/* `peek` has something new to show. */
void lg_talk_wake(struct lg_talk *talk);
