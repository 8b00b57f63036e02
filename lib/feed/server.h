/* The serving side of replication, for one stream: requests in, and replies out one at a time. */
#pragma once

#include "feed/message.h"
#include "feed/store.h"

#define LG_FEED_MAX_WANTS 256

/* The feeds on offer. Stores may be added, and may grow, between calls. */
struct lg_feed_set {
	struct lg_feed_store **stores;
	size_t count;
	size_t max_inline; /* bytes of attachments in one frame, up to LG_FEED_MAX_INLINE */
};

/* NULL if no store is that author's. */
struct lg_feed_store *lg_feed_set_find(const struct lg_feed_set *served,
				       const struct lg_feed_key *author);

struct lg_feed_server;

/* The set is borrowed. */
struct lg_feed_server *lg_feed_server_new(const struct lg_feed_set *served);
void lg_feed_server_free(struct lg_feed_server *server);

/*
 * Takes a request, a cancel or a blob-want, and ignores the rest. It fails, with LG_EINVALID, if
 * the asker breaks the protocol; the stream must then end.
 */
LG_MUST_USE bool lg_feed_server_receive(struct lg_feed_server *server,
					const struct lg_feed_message *message,
					struct lg_error *error);

/* Appends one frame, giving the requests turns. False until a message comes or a store grows. */
bool lg_feed_server_next(struct lg_feed_server *server, struct lg_buf *out);

/* Appends an entry's frame with its content and up to `attachment_bytes`, as far as held. */
void lg_put_stored_entry(struct lg_buf *out, struct lg_feed_store *store, uint64_t request,
			 const struct lg_feed_entry *entry, size_t attachment_bytes);
