/*
 * Feed frames between the network thread and the feeds' thread, in queues for each stream. Both
 * directions are bounded, and what goes out is paced, so that feeds never crowd out the ledger's
 * traffic. The network thread uses only the service; the other calls are for the feeds' thread, and
 * do nothing for a stream that has closed.
 */
#pragma once

#include "gateway/gateway.h"

struct lg_mailboxes;

/*
 * The lock is borrowed. The network thread calls `wake` when the feeds' thread has work. With only
 * one thread, all three may be NULL.
 */
struct lg_mailboxes *lg_mailboxes_new(struct lg_lock *lock, void (*wake)(void *context),
				      void *context);
/* After the gateway has been freed. */
void lg_mailboxes_free(struct lg_mailboxes *mailboxes);
struct lg_feed_service *lg_mailboxes_service(struct lg_mailboxes *mailboxes);

/* Gives an open stream that it has not given before. False if there is none. */
bool lg_mailboxes_accept(struct lg_mailboxes *mailboxes, uint64_t *stream, bool *dialled);
bool lg_mailboxes_is_open(struct lg_mailboxes *mailboxes, uint64_t stream);

/* Replies are dropped unread, except on a stream where some are expected. */
void lg_mailboxes_expect(struct lg_mailboxes *mailboxes, uint64_t stream, bool expects);
/*
 * The next frame, which the caller releases, or NULL. Once too many replies wait, all later ones
 * are dropped, until the caller has taken the rest and this call has set *lost_replies.
 */
struct lg_blob *lg_mailboxes_take(struct lg_mailboxes *mailboxes, uint64_t stream, uint64_t now_ms,
				  bool *lost_replies);

/* Whether another frame of an answer may be made for the stream now. */
bool lg_mailboxes_has_room(struct lg_mailboxes *mailboxes, uint64_t stream, uint64_t now_ms);
/* Queues whole frames, and frees the buffer. Nudge the gateway afterwards. */
void lg_mailboxes_send(struct lg_mailboxes *mailboxes, uint64_t stream, struct lg_buf *frames,
		       uint64_t now_ms);
