/* The part of a pull that walks the wished entries, and fetches by hash the blobs they lack. */
#pragma once

#include "feed/puller.h"

/* The puller sets the first five members, which are its own, and frees `bytes`. */
struct lg_feed_fetch {
	struct lg_feed_store *store;
	const struct lg_feed_wish *wish;
	struct lg_feed_haul *haul;
	uint64_t *last_request;
	uint64_t seqno; /* the entry that the walk has reached */
	size_t part;	/* of that entry: 0 is its content, and the attachments follow */

	uint64_t request; /* the open blob-get, or 0 */
	struct lg_feed_blob blob;
	bool is_content;
	struct lg_buf bytes;

	bool owes_want;	      /* a live pull asks to be told when a missing blob arrives */
	uint64_t wanted_from; /* the lowest entry that waits for one, or 0 */
	bool must_walk_again;
};

/* As the puller's calls. LG_PULL_FINISHED holds until more entries or a blob-have arrive. */
enum lg_pull_state lg_feed_fetch_step(struct lg_feed_fetch *fetch, struct lg_buf *out);
LG_MUST_USE bool lg_feed_fetch_receive(struct lg_feed_fetch *fetch,
				       const struct lg_feed_message *message,
				       struct lg_error *error);
