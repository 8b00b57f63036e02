/*
 * What a connection keeps for its streams: a send queue for each, and a reader for the side stream.
 * That is upstream's second stream, for a service that we lack.
 */
#pragma once

#include "base/bytes.h"
#include "base/containers.h"
#include "quic/compat.h"
#include "wire/cutter.h"

/* ngtcp2 copies nothing, so bytes stay here until they are acknowledged. Zeroed, it is empty. */
struct lg_send_queue {
	struct lg_list parts;
	size_t acknowledged;	      /* of the first part */
	struct lg_list_node *sending; /* the first part with unsent bytes */
	size_t sent;		      /* of that part */
	size_t unsent, held;	      /* bytes in all; `held` counts the unacknowledged too */
};

void lg_send_queue_free(struct lg_send_queue *queue);

/* Takes over the caller's share. */
void lg_send_queue_add(struct lg_send_queue *queue, struct lg_blob *blob);

/* Points at most `room` vectors at the unsent bytes, and returns how many. */
size_t lg_send_queue_peek(const struct lg_send_queue *queue, ngtcp2_vec *vectors, size_t room);
void lg_send_queue_mark_sent(struct lg_send_queue *queue, size_t len);
void lg_send_queue_mark_acknowledged(struct lg_send_queue *queue, size_t len);

/* Consumes all of `bytes`: pings are answered, and every other frame is dropped. */
void lg_side_read(struct lg_cutter *cutter, struct lg_span bytes, struct lg_send_queue *answers);
