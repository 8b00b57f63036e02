/* Upstream's second stream, for a service that we lack: pings are answered, the rest is dropped. */
#pragma once

#include "quic/outbox.h"
#include "wire/frame.h"

#define LG_SIDE_PING_SIZE 16

/* Zeroed, it is at the start of the stream. */
struct lg_side_reader {
	uint8_t start[LG_FRAME_HEADER_SIZE + LG_SIDE_PING_SIZE]; /* of the current frame */
	size_t have;
	uint64_t to_skip;
};

/* Consumes all of `bytes`. */
void lg_side_read(struct lg_side_reader *reader, struct lg_span bytes,
		  struct lg_quic_outbox *answers);
