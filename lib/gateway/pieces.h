/*
 * Large sporks in pieces, so that votes can pass between them. The bodies of a stream's spork-piece
 * frames, joined, are a second stream of frames, which holds only sporks.
 */
#pragma once

#include "wire/cutter.h"

/* Of those that we send. On a link of 1 Mbit/s one takes 33 ms. */
#define LG_PIECE_SIZE (4 * LG_KIB)

/* Zeroed, nothing is under way. */
struct lg_pieces {
	struct lg_blob *leaving; /* a whole frame, owned; the caller sets it while it is NULL */
	size_t sent;
	struct lg_cutter arriving;
};

void lg_pieces_free(struct lg_pieces *pieces);

/* The next piece of what is leaving, which the caller releases, or NULL. */
struct lg_blob *lg_pieces_pull(struct lg_pieces *pieces);

/*
 * Takes bytes off the front of a piece's body. *spork is a whole frame, which lasts until the next
 * call; call again until it is empty. Fails with LG_EINVALID if the bytes are no spork's frame.
 */
LG_MUST_USE bool lg_pieces_read(struct lg_pieces *pieces, struct lg_span *body,
				struct lg_span *spork, struct lg_error *error);
