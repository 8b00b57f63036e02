/*
 * Mailboxes between the network thread and the thread that keeps the feeds, one pair for each
 * stream. Both directions are bounded, and the way out is paced by buckets of its own.
 */
#pragma once

#include "gateway/gateway.h"

struct lg_feed_post;

struct lg_feed_post *lg_feed_post_new(void);
/* After the gateway has been freed. */
void lg_feed_post_free(struct lg_feed_post *post);
/* The network thread's side. */
struct lg_feed_service *lg_feed_post_service(struct lg_feed_post *post);

/* From any thread: ends the present or next wait. */
void lg_feed_post_wake(struct lg_feed_post *post);

/* The rest is for the feeds' thread. A call on a stream that has closed does nothing. */

void lg_feed_post_wait(struct lg_feed_post *post, uint64_t deadline_ms);

struct lg_feed_stream {
	uint64_t number;
	bool dialled;
};

/* NULL if none has opened or closed since the last call. Else an array for the caller to free. */
struct lg_feed_stream *lg_feed_post_streams(struct lg_feed_post *post, size_t *count);

/* Replies are dropped unread, except on a stream where some are expected. */
void lg_feed_post_expect(struct lg_feed_post *post, uint64_t stream, bool expects);
/*
 * The next frame, which the caller releases, or NULL. *lost_replies is set, once, after the frames
 * that came before some were dropped for want of room; those that follow are dropped too.
 */
struct lg_blob *lg_feed_post_take(struct lg_feed_post *post, uint64_t stream, bool *lost_replies);

/* Whether another frame of an answer may be made for the stream now. */
bool lg_feed_post_has_room(struct lg_feed_post *post, uint64_t stream);
/* Queues whole frames, and frees the buffer. Nudge the gateway afterwards. */
void lg_feed_post_send(struct lg_feed_post *post, uint64_t stream, struct lg_buf *frames);
