#include "node/feed_post.h"

#include "base/bucket.h"
#include "base/containers.h"
#include "base/memory.h"
#include "os/clock.h"
#include "os/thread.h"

/* An asker has 16 requests open at most, so one that piles up this many is not waiting for us. */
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

struct letter {
	struct lg_blob *frame;
	struct lg_list_node in_box;
};

struct box {
	struct lg_list letters;
	size_t cost;
};

struct mailboxes {
	struct lg_feed_stream stream;
	struct box requests, replies, unsent;
	bool expects_replies, lost_replies;
	struct lg_bucket byte_bucket, request_bucket;
};

struct lg_feed_post {
	struct lg_feed_service service;
	struct lg_mutex mutex;
	uv_cond_t wake;
	bool is_woken, streams_changed;
	struct lg_map streams; /* of struct mailboxes, by number */
	size_t unsent_cost;
	struct lg_bucket byte_bucket;
};

static void put(struct box *box, struct lg_blob *frame)
{
	struct letter *letter = LG_NEW(struct letter);

	letter->frame = frame;
	lg_list_append(&box->letters, &letter->in_box);
	box->cost += frame->len + FRAME_COST;
}

static struct lg_blob *take(struct box *box)
{
	struct letter *letter = LG_LIST_ITEM(lg_list_pop(&box->letters), struct letter, in_box);

	if (letter == NULL)
		return NULL;
	struct lg_blob *frame = letter->frame;

	free(letter);
	box->cost -= frame->len + FRAME_COST;
	return frame;
}

static void empty(struct box *box)
{
	while (box->letters.count > 0)
		lg_blob_release(take(box));
}

static void empty_all(struct mailboxes *boxes)
{
	empty(&boxes->requests);
	empty(&boxes->replies);
	empty(&boxes->unsent);
}

/* Takes the lock, whatever it returns. */
static struct mailboxes *enter(struct lg_feed_post *post, uint64_t stream)
{
	lg_mutex_lock(&post->mutex);
	return lg_map_get(&post->streams, &stream);
}

static void leave(struct lg_feed_post *post, bool wakes)
{
	post->is_woken |= wakes;
	if (wakes)
		uv_cond_signal(&post->wake);
	lg_mutex_unlock(&post->mutex);
}

/* The network thread's side */

static struct lg_feed_post *post_of(struct lg_feed_service *service)
{
	return LG_CONTAINER_OF(service, struct lg_feed_post, service);
}

static void opened(struct lg_feed_service *service, uint64_t stream, const struct lg_peer_id *peer,
		   bool dialled, uint64_t now_ms)
{
	struct lg_feed_post *post = post_of(service);

	(void)peer, (void)now_ms;
	lg_mutex_lock(&post->mutex);
	struct mailboxes *boxes = lg_map_put(&post->streams, &stream);

	boxes->stream = (struct lg_feed_stream){ stream, dialled };
	post->streams_changed = true;
	leave(post, true);
}

static void closed(struct lg_feed_service *service, uint64_t stream)
{
	struct lg_feed_post *post = post_of(service);
	struct mailboxes *boxes = enter(post, stream);

	post->unsent_cost -= boxes->unsent.cost;
	empty_all(boxes);
	lg_map_remove(&post->streams, &stream);
	post->streams_changed = true;
	leave(post, true);
}

static struct lg_blob *copy_of(const struct lg_frame *frame)
{
	struct lg_buf bytes = { 0 };

	lg_put_frame(&bytes, frame);
	return lg_blob_take(&bytes);
}

static bool receive(struct lg_feed_service *service, uint64_t stream, const struct lg_frame *frame,
		    uint64_t now_ms, struct lg_error *error)
{
	struct lg_feed_post *post = post_of(service);
	struct mailboxes *boxes = enter(post, stream);
	bool is_reply = frame->type == LG_FRAME_FEED_ENTRY || frame->type == LG_FRAME_FEED_DONE ||
			frame->type == LG_FRAME_BLOB_DATA;
	bool floods = !is_reply && boxes->requests.letters.count == MAX_REQUESTS;

	(void)now_ms;
	if (is_reply && boxes->expects_replies) {
		/* The stream carries votes too, so it is neither paused nor closed for this. */
		boxes->lost_replies |= boxes->replies.cost > MAX_REPLY_BYTES;
		if (!boxes->lost_replies)
			put(&boxes->replies, copy_of(frame));
	} else if (!is_reply && !floods) {
		put(&boxes->requests, copy_of(frame));
	}
	leave(post, true);
	return !floods || lg_fail(error, LG_EINVALID, "it floods us with feed requests");
}

static struct lg_blob *pull(struct lg_feed_service *service, uint64_t stream, uint64_t now_ms)
{
	struct lg_feed_post *post = post_of(service);
	struct mailboxes *boxes = enter(post, stream);
	struct lg_blob *frame = take(&boxes->unsent);

	(void)now_ms;
	if (frame != NULL)
		post->unsent_cost -= frame->len + FRAME_COST;
	leave(post, frame != NULL && boxes->unsent.cost == 0);
	return frame;
}

struct lg_feed_post *lg_feed_post_new(void)
{
	struct lg_feed_post *post = LG_NEW(struct lg_feed_post);

	post->service = (struct lg_feed_service){ opened, receive, pull, closed };
	post->streams = LG_MAP(uint64_t, struct mailboxes);
	lg_mutex_init(&post->mutex);
	lg_condition_init(&post->wake);
	return post;
}

void lg_feed_post_free(struct lg_feed_post *post)
{
	struct mailboxes *boxes;

	for (size_t cursor = 0; (boxes = lg_map_next(&post->streams, &cursor)) != NULL;)
		empty_all(boxes);
	lg_map_free(&post->streams);
	uv_cond_destroy(&post->wake);
	lg_mutex_free(&post->mutex);
	free(post);
}

struct lg_feed_service *lg_feed_post_service(struct lg_feed_post *post)
{
	return &post->service;
}

/* The other side */

void lg_feed_post_wake(struct lg_feed_post *post)
{
	lg_mutex_lock(&post->mutex);
	leave(post, true);
}

void lg_feed_post_wait(struct lg_feed_post *post, uint64_t deadline_ms)
{
	lg_mutex_lock(&post->mutex);
	while (!post->is_woken && lg_condition_wait(&post->wake, &post->mutex, deadline_ms))
		continue;
	post->is_woken = false;
	leave(post, false);
}

struct lg_feed_stream *lg_feed_post_streams(struct lg_feed_post *post, size_t *count)
{
	struct lg_feed_stream *streams = NULL;
	const struct mailboxes *boxes;

	*count = 0;
	lg_mutex_lock(&post->mutex);
	if (post->streams_changed) {
		streams = lg_alloc(post->streams.count + 1, sizeof *streams);
		for (size_t cursor = 0; (boxes = lg_map_next(&post->streams, &cursor)) != NULL;)
			streams[(*count)++] = boxes->stream;
	}
	post->streams_changed = false;
	leave(post, false);
	return streams;
}

void lg_feed_post_expect(struct lg_feed_post *post, uint64_t stream, bool expects)
{
	struct mailboxes *boxes = enter(post, stream);

	if (boxes != NULL)
		boxes->expects_replies = expects;
	leave(post, false);
}

struct lg_blob *lg_feed_post_take(struct lg_feed_post *post, uint64_t stream, bool *lost_replies)
{
	struct mailboxes *boxes = enter(post, stream);
	struct lg_blob *frame = NULL;

	*lost_replies = false;
	if (boxes != NULL) {
		/* Requests first, since a proof of a fork is among them and precedes its reply. */
		if (boxes->requests.cost > 0 &&
		    lg_bucket_take(&boxes->request_bucket, requests_per_stream, 1, lg_clock_ms()))
			frame = take(&boxes->requests);
		else
			frame = take(&boxes->replies);
		*lost_replies = frame == NULL && boxes->lost_replies;
		boxes->lost_replies &= frame != NULL;
	}
	leave(post, false);
	return frame;
}

/* A frame is paid for after it is made, so half of each bucket is kept as room for that. */
static bool can_pay(struct lg_bucket *bucket, struct lg_rate rate)
{
	return lg_bucket_level(bucket, rate, lg_clock_ms()) >= rate.capacity / 2;
}

static void pay(struct lg_bucket *bucket, struct lg_rate rate, uint64_t cost)
{
	uint64_t now_ms = lg_clock_ms(), level = lg_bucket_level(bucket, rate, now_ms);

	lg_bucket_take(bucket, rate, LG_MIN(cost, level), now_ms);
}

bool lg_feed_post_has_room(struct lg_feed_post *post, uint64_t stream)
{
	struct mailboxes *boxes = enter(post, stream);
	bool has_room = boxes != NULL && boxes->unsent.cost < MAX_UNSENT_BYTES &&
			(post->unsent_cost < MAX_UNSENT_BYTES_IN_ALL || boxes->unsent.cost == 0) &&
			can_pay(&boxes->byte_bucket, bytes_per_stream) &&
			can_pay(&post->byte_bucket, bytes_in_all);

	leave(post, false);
	return has_room;
}

void lg_feed_post_send(struct lg_feed_post *post, uint64_t stream, struct lg_buf *frames)
{
	struct mailboxes *boxes = enter(post, stream);
	struct lg_span rest = lg_buf_span(frames);
	struct lg_frame frame;

	while (boxes != NULL && lg_frame_take(&rest, &frame) == LG_VALID) {
		struct lg_blob *copy = copy_of(&frame);
		size_t cost = copy->len + FRAME_COST;

		put(&boxes->unsent, copy);
		post->unsent_cost += cost;
		pay(&boxes->byte_bucket, bytes_per_stream, cost);
		pay(&post->byte_bucket, bytes_in_all, cost);
	}
	leave(post, false);
	lg_buf_free(frames);
}
