/*
 * Each stream has three queues: requests and replies that came in, and frames to send. One lock
 * guards them all, and under it frames are only copied.
 */
#include "feed/mailboxes.h"

#include "base/bucket.h"
#include "base/containers.h"
#include "base/memory.h"

/* A peer may have 16 requests open, so one with this many unread is flooding us. */
#define MAX_REQUESTS 256
#define MAX_REPLY_BYTES (8 * LG_MIB)
#define MAX_UNSENT_BYTES (128 * LG_KIB)
/* Past this a stream gets one frame at a time, so those that never read cannot stop the rest. */
#define MAX_UNSENT_BYTES_IN_ALL (16 * LG_MIB)
/* What a frame counts as beyond its bytes, so that small ones are bounded too. */
#define FRAME_COST 256

static const struct lg_rate bytes_per_stream = { 512 * LG_KIB, 8 * LG_MIB };
static const struct lg_rate bytes_in_all = { 2 * LG_MIB, 32 * LG_MIB };
static const struct lg_rate requests_per_stream = { 256, 2000 };

struct queued {
	struct lg_blob *frame;
	struct lg_list_node in_queue;
};

struct queue {
	struct lg_list frames;
	size_t cost;
};

struct mailbox {
	bool dialled, is_accepted;
	struct queue requests, replies, unsent;
	bool expects_replies, lost_replies;
	struct lg_bucket byte_bucket, request_bucket;
};

struct lg_mailboxes {
	struct lg_feed_service service;
	struct lg_lock *lock;
	void (*wake)(void *context);
	void *context;
	struct lg_map streams; /* of struct mailbox, by number */
	size_t unsent_cost;
	struct lg_bucket byte_bucket;
};

static void put(struct queue *queue, struct lg_blob *frame)
{
	struct queued *queued = LG_NEW(struct queued);

	queued->frame = frame;
	lg_list_append(&queue->frames, &queued->in_queue);
	queue->cost += frame->len + FRAME_COST;
}

static struct lg_blob *take(struct queue *queue)
{
	struct queued *queued = LG_LIST_ITEM(lg_list_pop(&queue->frames), struct queued, in_queue);

	if (queued == NULL)
		return NULL;
	struct lg_blob *frame = queued->frame;

	free(queued);
	queue->cost -= frame->len + FRAME_COST;
	return frame;
}

static void empty_all(struct mailbox *box)
{
	struct queue *queues[] = { &box->requests, &box->replies, &box->unsent };

	for (size_t i = 0; i < LG_COUNT(queues); i++)
		while (queues[i]->frames.count > 0)
			lg_blob_release(take(queues[i]));
}

/* Takes the lock until leave(), and returns the stream's mailbox, or NULL if it has closed. */
static struct mailbox *enter(struct lg_mailboxes *mailboxes, uint64_t stream)
{
	lg_lock_acquire(mailboxes->lock);
	return lg_map_get(&mailboxes->streams, &stream);
}

static void leave(struct lg_mailboxes *mailboxes, bool wakes)
{
	lg_lock_release(mailboxes->lock);
	if (wakes && mailboxes->wake != NULL)
		mailboxes->wake(mailboxes->context);
}

/* The network thread's side */

static struct lg_mailboxes *of_service(struct lg_feed_service *service)
{
	return LG_CONTAINER_OF(service, struct lg_mailboxes, service);
}

static void opened(struct lg_feed_service *service, uint64_t stream, bool dialled)
{
	struct lg_mailboxes *mailboxes = of_service(service);

	lg_lock_acquire(mailboxes->lock);
	struct mailbox *box = lg_map_put(&mailboxes->streams, &stream);

	box->dialled = dialled;
	leave(mailboxes, true);
}

static void closed(struct lg_feed_service *service, uint64_t stream)
{
	struct lg_mailboxes *mailboxes = of_service(service);
	struct mailbox *box = enter(mailboxes, stream);

	mailboxes->unsent_cost -= box->unsent.cost;
	empty_all(box);
	lg_map_remove(&mailboxes->streams, &stream);
	leave(mailboxes, true);
}

static struct lg_blob *copy_of(const struct lg_frame *frame)
{
	struct lg_buf bytes = { 0 };

	lg_put_frame(&bytes, frame);
	return lg_blob_take(&bytes);
}

static bool receive(struct lg_feed_service *service, uint64_t stream, const struct lg_frame *frame,
		    struct lg_error *error)
{
	struct lg_mailboxes *mailboxes = of_service(service);
	struct mailbox *box = enter(mailboxes, stream);
	bool is_reply = frame->type == LG_FRAME_FEED_ENTRY || frame->type == LG_FRAME_FEED_DONE ||
			frame->type == LG_FRAME_BLOB_DATA;
	bool floods = !is_reply && box->requests.frames.count == MAX_REQUESTS;

	if (is_reply && box->expects_replies) {
		/* The stream carries votes too, so it is neither paused nor closed for this. */
		box->lost_replies |= box->replies.cost > MAX_REPLY_BYTES;
		if (!box->lost_replies)
			put(&box->replies, copy_of(frame));
	} else if (!is_reply && !floods) {
		put(&box->requests, copy_of(frame));
	}
	leave(mailboxes, true);
	return !floods || lg_fail(error, LG_EINVALID, "it floods us with feed requests");
}

static struct lg_blob *pull(struct lg_feed_service *service, uint64_t stream)
{
	struct lg_mailboxes *mailboxes = of_service(service);
	struct mailbox *box = enter(mailboxes, stream);
	struct lg_blob *frame = take(&box->unsent);

	if (frame != NULL)
		mailboxes->unsent_cost -= frame->len + FRAME_COST;
	leave(mailboxes, frame != NULL && box->unsent.cost == 0);
	return frame;
}

struct lg_mailboxes *lg_mailboxes_new(struct lg_lock *lock, void (*wake)(void *context),
				      void *context)
{
	struct lg_mailboxes *mailboxes = LG_NEW(struct lg_mailboxes);

	*mailboxes = (struct lg_mailboxes){ { opened, receive, pull, closed },
					    lock,
					    wake,
					    context,
					    .streams = LG_MAP(uint64_t, struct mailbox) };
	return mailboxes;
}

void lg_mailboxes_free(struct lg_mailboxes *mailboxes)
{
	struct mailbox *box;

	for (size_t cursor = 0; (box = lg_map_next(&mailboxes->streams, &cursor)) != NULL;)
		empty_all(box);
	lg_map_free(&mailboxes->streams);
	free(mailboxes);
}

struct lg_feed_service *lg_mailboxes_service(struct lg_mailboxes *mailboxes)
{
	return &mailboxes->service;
}

/* The feeds' thread's side */

bool lg_mailboxes_accept(struct lg_mailboxes *mailboxes, uint64_t *stream, bool *dialled)
{
	struct mailbox *box;
	size_t cursor = 0;

	lg_lock_acquire(mailboxes->lock);
	while ((box = lg_map_next(&mailboxes->streams, &cursor)) != NULL && box->is_accepted)
		continue;
	if (box != NULL) {
		box->is_accepted = true;
		*stream = *(const uint64_t *)lg_map_key_of(&mailboxes->streams, box);
		*dialled = box->dialled;
	}
	leave(mailboxes, false);
	return box != NULL;
}

bool lg_mailboxes_is_open(struct lg_mailboxes *mailboxes, uint64_t stream)
{
	bool is_open = enter(mailboxes, stream) != NULL;

	leave(mailboxes, false);
	return is_open;
}

void lg_mailboxes_expect(struct lg_mailboxes *mailboxes, uint64_t stream, bool expects)
{
	struct mailbox *box = enter(mailboxes, stream);

	if (box != NULL)
		box->expects_replies = expects;
	leave(mailboxes, false);
}

struct lg_blob *lg_mailboxes_take(struct lg_mailboxes *mailboxes, uint64_t stream, uint64_t now_ms,
				  bool *lost_replies)
{
	struct mailbox *box = enter(mailboxes, stream);
	struct lg_blob *frame = NULL;

	*lost_replies = false;
	if (box != NULL) {
		/* Requests go first: a fork proof counts as one, and must precede its reply. */
		if (box->requests.cost > 0 &&
		    lg_bucket_take(&box->request_bucket, requests_per_stream, 1, now_ms))
			frame = take(&box->requests);
		else
			frame = take(&box->replies);
		*lost_replies = frame == NULL && box->lost_replies;
		box->lost_replies &= frame != NULL;
	}
	leave(mailboxes, false);
	return frame;
}

/* A frame is paid for after it is made, so half of each bucket is kept as room for that. */
static bool can_pay(struct lg_bucket *bucket, struct lg_rate rate, uint64_t now_ms)
{
	return lg_bucket_level(bucket, rate, now_ms) >= rate.capacity / 2;
}

static void pay(struct lg_bucket *bucket, struct lg_rate rate, uint64_t cost, uint64_t now_ms)
{
	uint64_t level = lg_bucket_level(bucket, rate, now_ms);

	lg_bucket_take(bucket, rate, LG_MIN(cost, level), now_ms);
}

bool lg_mailboxes_has_room(struct lg_mailboxes *mailboxes, uint64_t stream, uint64_t now_ms)
{
	struct mailbox *box = enter(mailboxes, stream);
	bool has_room =
		box != NULL && box->unsent.cost < MAX_UNSENT_BYTES &&
		(mailboxes->unsent_cost < MAX_UNSENT_BYTES_IN_ALL || box->unsent.cost == 0) &&
		can_pay(&box->byte_bucket, bytes_per_stream, now_ms) &&
		can_pay(&mailboxes->byte_bucket, bytes_in_all, now_ms);

	leave(mailboxes, false);
	return has_room;
}

void lg_mailboxes_send(struct lg_mailboxes *mailboxes, uint64_t stream, struct lg_buf *frames,
		       uint64_t now_ms)
{
	struct mailbox *box = enter(mailboxes, stream);
	struct lg_span rest = lg_buf_span(frames);
	struct lg_frame frame;

	while (box != NULL && lg_frame_take(&rest, &frame) == LG_VALID) {
		struct lg_blob *copy = copy_of(&frame);
		size_t cost = copy->len + FRAME_COST;

		put(&box->unsent, copy);
		mailboxes->unsent_cost += cost;
		pay(&box->byte_bucket, bytes_per_stream, cost, now_ms);
		pay(&mailboxes->byte_bucket, bytes_in_all, cost, now_ms);
	}
	leave(mailboxes, false);
	lg_buf_free(frames);
}
