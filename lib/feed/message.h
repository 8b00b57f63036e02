/* The ten frames of LG_FAMILY_FEED. A decoded message points into its frame. */
#pragma once

#include "feed/entry.h"
#include "wire/frame.h"

#define LG_FEED_MAX_REQUESTS 16 /* open on one stream, each way */
#define LG_FEED_MAX_LISTED 64	/* in a blob-want or blob-have */
#define LG_FEED_MAX_CHUNK 65536 /* in a blob-data */

enum lg_feed_flag {
	LG_FEED_NO_CONTENT = 1,
	LG_FEED_WITH_ATTACHMENTS = 2,
	LG_FEED_WITH_POOLS = 4,
	LG_FEED_LIVE = 8, /* only for a range that runs to the head */
};

enum lg_feed_done_code {
	LG_FEED_COMPLETE,
	LG_FEED_NOT_HELD,
	LG_FEED_CUT_SHORT,
	LG_FEED_REFUSED,
	LG_FEED_FORKED,
	LG_FEED_CANCELLED,
};

struct lg_feed_range {
	struct lg_feed_key author;
	uint64_t from, to; /* `to` is 0 for the head */
	uint64_t flags;
};

struct lg_feed_message {
	uint16_t type;
	uint64_t request; /* 0 in files, and for a fork, blob-want or blob-have */
	union {
		struct {
			struct lg_feed_entry entry;
			struct lg_feed_payload payload;
		};
		struct lg_feed_range range;
		struct {
			struct lg_digest id;
			uint64_t flags;
		} by_id;
		struct {
			enum lg_feed_done_code code;
			uint64_t head;
		} done;
		struct lg_feed_entry fork[2];
		struct {
			size_t count;
			struct lg_feed_blob blobs[LG_FEED_MAX_LISTED]; /* a want has no sizes */
		} list;
		struct {
			struct lg_digest digest;
			uint64_t offset, max_size;
		} get;
		struct {
			uint64_t offset;
			struct lg_span bytes;
		} data;
	};
};

/* Fails with LG_EINVALID, which ends the stream. It checks no hash or signature. */
LG_MUST_USE bool lg_feed_message_decode(const struct lg_frame *frame,
					struct lg_feed_message *message, struct lg_error *error);

/* Each appends one whole frame. */
void lg_put_feed_frame(struct lg_buf *buf, const struct lg_feed_message *message);
/* `payload` may be NULL. */
void lg_put_entry_frame(struct lg_buf *buf, uint64_t request, const struct lg_feed_entry *entry,
			const struct lg_feed_payload *payload);
void lg_put_fork_frame(struct lg_buf *buf, const struct lg_feed_entry proof[2]);
