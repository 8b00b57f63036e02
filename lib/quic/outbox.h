/* What a stream has to send. ngtcp2 copies nothing, so bytes stay here until acknowledged. */
#pragma once

#include "base/blob.h"
#include "base/list.h"
#include "quic/compat.h"

/* Zeroed, it is empty. */
struct lg_quic_outbox {
	struct lg_list parts;
	size_t acknowledged;	      /* of the first part */
	struct lg_list_node *sending; /* the first part with unsent bytes */
	size_t sent;		      /* of that part */
	size_t unsent, held;	      /* bytes in all */
};

void lg_quic_outbox_free(struct lg_quic_outbox *outbox);

/* Takes over the caller's share. */
void lg_quic_outbox_add(struct lg_quic_outbox *outbox, struct lg_blob *blob);

/* Points at most `room` vectors at the unsent bytes, and returns how many. */
size_t lg_quic_outbox_peek(const struct lg_quic_outbox *outbox, ngtcp2_vec *vectors, size_t room);
void lg_quic_outbox_mark_sent(struct lg_quic_outbox *outbox, size_t len);
void lg_quic_outbox_mark_acknowledged(struct lg_quic_outbox *outbox, size_t len);
