/*
 * Answers requests for blocks, on the network thread and straight from the block log. An answer is
 * read only when its stream can take it, and the answers that are still on their way are bounded.
 */
#pragma once

#include "gateway/handover.h"
#include "gateway/options.h"

#define LG_MAX_PENDING_REQUESTS 32

/* One stream's requests, oldest first. Zeroed, there are none. */
struct lg_requests {
	struct lg_pending_request {
		uint64_t id;
		struct lg_block_request wanted;
		uint64_t arrived_ms;
	} pending[LG_MAX_PENDING_REQUESTS];
	size_t count;
	/* Of the stream, as its last request showed. */
	struct lg_peer_id peer;
	bool has_grants;
};

/* False if the stream has too many pending. */
LG_MUST_USE bool lg_requests_add(struct lg_requests *requests, const struct lg_item *item,
				 uint64_t now_ms);

/* Start one with its first two members, which it borrows. */
struct lg_server {
	const struct lg_driver_options *options;
	struct lg_log *log;
	struct lg_served *served;
	size_t count, capacity;
	struct lg_bucket bytes; /* for all streams with grants */
	uint64_t next_notice_ms;
};

void lg_server_free(struct lg_server *server);

struct lg_answer {
	struct lg_blob *batch; /* the caller's to release, or NULL */
	uint64_t block_count;
	uint64_t again_ms; /* without a batch, when to try again, or LG_NEVER */
};

/* Answers the oldest request, if its turn has come. With NULL for `blocks` the batch is empty. */
struct lg_answer lg_server_answer(struct lg_server *server, struct lg_requests *requests,
				  const struct lg_block_log *blocks, uint64_t now_ms);

/* Frees the batches that their streams have finished with. */
void lg_server_sweep(struct lg_server *server);
