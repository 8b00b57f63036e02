/*
 * Cuts a stream of bytes into frames, however the bytes arrive. Links, pipes and captures all use
 * it. Each frame is first shown by its head, so that the caller can skip it or ask for it in
 * pieces, and nothing that is unwanted is ever held.
 */
#pragma once

#include "wire/frame.h"

enum lg_cutter_step {
	LG_CUTTER_MORE,	  /* call again when more bytes have come */
	LG_CUTTER_HEAD,	  /* the next frame's header, and up to 8 bytes of its body */
	LG_CUTTER_PIECE,  /* a part of the frame, and more follow; the first has the header */
	LG_CUTTER_FRAME,  /* the whole frame with its header, or else its last piece */
	LG_CUTTER_BROKEN, /* a bad header: see `fault` */
};

/* Zeroed, it is at the start of a stream. */
struct lg_cutter {
	/* Set it if the caller keeps its unread input and adds to it, so nothing is copied. */
	bool caller_buffers;

	/* For the caller to read. */
	struct lg_frame_header header; /* of the present frame */
	enum lg_rule fault;	       /* LG_RULE_FRAME_MAGIC or LG_RULE_FRAME_SIZE */
	size_t to_skip;		       /* bytes still to come of a frame that is skipped */

	/* The rest is private. */
	struct lg_buf held;
	size_t to_give, piece_size;
	bool has_given; /* what is held has been handed out */
};

void lg_cutter_free(struct lg_cutter *cutter);

/* Takes bytes off the front of *in. *bytes points into *in or the cutter, until the next call. */
LG_MUST_USE enum lg_cutter_step lg_cutter_next(struct lg_cutter *cutter, struct lg_span *in,
					       struct lg_span *bytes);

/* After LG_CUTTER_HEAD, or a fault in the size: drops the frame. */
void lg_cutter_skip(struct lg_cutter *cutter);
/* After LG_CUTTER_HEAD: gives the body in pieces of `size` bytes, the last perhaps shorter. */
void lg_cutter_in_pieces(struct lg_cutter *cutter, size_t size);

/* After LG_CUTTER_BROKEN: sets LG_EINVALID with the rule, type and size. Always false. */
bool lg_cutter_fail(const struct lg_cutter *cutter, struct lg_error *error);

/* How many bytes of an unfinished frame it holds. */
size_t lg_cutter_held(const struct lg_cutter *cutter);
bool lg_cutter_is_inside_frame(const struct lg_cutter *cutter);
