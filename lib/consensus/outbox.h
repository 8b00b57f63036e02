/* The frames that events have produced, in the order in which they must leave. */
#pragma once

#include "consensus/outcome.h"

/* Zeroed, it is empty. It is an owner of each frame. */
struct lg_outbox {
	struct lg_outgoing *items;
	size_t taken, count, capacity;
};

/* Empties it. It can be used again. */
void lg_outbox_free(struct lg_outbox *outbox);

/* `frame` must hold `message`, and gains an owner. With NULL, the message is encoded. */
void lg_outbox_add(struct lg_outbox *outbox, enum lg_outgoing_kind kind,
		   const struct lg_message *message, struct lg_blob *frame);
/* Withdraws what was added when `count` was `place`. */
void lg_outbox_withdraw(struct lg_outbox *outbox, size_t place);
/* The caller releases out->frame. */
LG_MUST_USE bool lg_outbox_take(struct lg_outbox *outbox, struct lg_outgoing *out);
