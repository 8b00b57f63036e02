/* Cuts a stream that arrives in pieces into frames, holding only those that are wanted. */
#pragma once

#include "wire/frame.h"

enum lg_split { LG_SPLIT_MORE, LG_SPLIT_HEAD, LG_SPLIT_FRAME, LG_SPLIT_BROKEN };

/* Zeroed, it is at the start of a stream. */
struct lg_splitter {
	struct lg_buf held;
	struct lg_frame_header header;
	size_t to_skip;
	bool wanted;
	bool delivered;
};

void lg_splitter_free(struct lg_splitter *splitter);

/*
 * Each frame is first shown as LG_SPLIT_HEAD: its header and up to 8 bytes of body. Unless the
 * caller then skips it, it is later given whole as LG_SPLIT_FRAME. *bytes points into *in or the
 * splitter, until the next call.
 */
LG_MUST_USE enum lg_split lg_splitter_next(struct lg_splitter *splitter, struct lg_span *in,
					   struct lg_span *bytes, struct lg_error *error);
void lg_splitter_skip(struct lg_splitter *splitter);

bool lg_splitter_is_inside_frame(const struct lg_splitter *splitter);
