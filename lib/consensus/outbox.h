/* What an engine's event leaves for its caller: frames to send, and proof of a double signature. */
#pragma once

#include "store/evidence.h"

/* A message and the frame that it points into, of which it is an owner. Zeroed, it is empty. */
struct lg_framed {
	struct lg_message message;
	struct lg_blob *frame;
};

/* A new frame, which the caller owns. */
struct lg_blob *lg_message_frame(const struct lg_message *message);
/* A copy of `message`, which must be well formed, that points into a new frame. */
struct lg_framed lg_framed_copy(const struct lg_message *message);
/* The same without copying: `message` was decoded from `frame`. */
struct lg_framed lg_framed_share(const struct lg_message *message, struct lg_blob *frame);

enum lg_outgoing_kind {
	/* For every peer */
	LG_OUT_SIGNED,	  /* our ballot or proposal, for the first time */
	LG_OUT_RESENT,	  /* the same again */
	LG_OUT_ASSEMBLED, /* a decision that we put together from precommits */
	/* For a few peers, and never the sender of the message that caused it */
	LG_OUT_RELAYED,	 /* the ballot or proposal just kept, any certificate field emptied */
	LG_OUT_RECEIVED, /* the decision just committed */
};

struct lg_outgoing {
	enum lg_outgoing_kind kind;
	enum lg_message_kind message;
	int64_t height;
	struct lg_blob *frame; /* a whole consensus frame */
};

/* Zeroed, it is empty. It is an owner of each frame. */
struct lg_outbox {
	struct lg_outgoing *items; /* in the order in which they must leave */
	size_t count, capacity;
	/* Each slot's is reported once. It points into the engine, and into the event's message. */
	bool has_offence;
	struct lg_offence offence;
};

/* Both leave it empty, and fit for further use. The first keeps its memory. */
void lg_outbox_clear(struct lg_outbox *outbox);
void lg_outbox_free(struct lg_outbox *outbox);

/* `frame` must hold `message`, and gains an owner. With NULL, the message is encoded. */
void lg_outbox_add(struct lg_outbox *outbox, enum lg_outgoing_kind kind,
		   const struct lg_message *message, struct lg_blob *frame);
/* Withdraws what was added when `count` was `place`. */
void lg_outbox_withdraw(struct lg_outbox *outbox, size_t place);
