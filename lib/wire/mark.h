/*
 * A mark tells when the next frame of a capture crossed which link. Its body is an i64 time, a u8
 * direction, a u32 count of dropped frames, and the peer's name to the end.
 */
#pragma once

#include "wire/frame.h"

#define LG_MARK_PEER_MAX 255

enum lg_direction { LG_RECEIVED, LG_SENT };

struct lg_mark {
	int64_t time_us; /* since the Unix epoch */
	uint8_t direction;
	uint32_t dropped;    /* frames that the recorder lost just before this one */
	struct lg_span peer; /* foreign text: escape it */
};

/* Takes a body whose size the header check has passed. `peer` points into it. */
struct lg_mark lg_mark_decode(struct lg_span body);
/* A longer name than LG_MARK_PEER_MAX is cut. */
void lg_put_mark_frame(struct lg_buf *buf, const struct lg_mark *mark);
