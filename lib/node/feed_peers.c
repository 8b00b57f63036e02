#include "node/feed_peers.h"

#include "base/memory.h"
#include "gateway/gateway.h"

#define FRAMES_PER_STEP 256
/* A peer that brings nothing new for this long may be behind or lying, so another gets a turn. */
#define PATIENCE_MS 3000
#define BETWEEN_PEERS_MS 250

struct lg_feed_peer {
	struct lg_feed_stream stream;
	struct lg_feed_server *server;
	uint64_t *last_request; /* on the heap, since pullers borrow it and peers move */
	bool is_broken;
};

static void post(struct lg_feed_peers *peers, uint64_t stream, struct lg_buf *frames)
{
	if (frames->len == 0)
		return;
	lg_feed_post_send(peers->post, stream, frames);
	lg_gateway_nudge(peers->gateway, stream);
}

/* Mirrors */

static void stop_pulling(struct lg_feed_peers *peers, struct lg_feed_mirror *mirror,
			 uint64_t now_ms)
{
	struct lg_buf cancels = { 0 };
	bool others_pull = false;

	lg_feed_puller_free(mirror->puller, &cancels);
	mirror->puller = NULL;
	mirror->moves_on_ms = now_ms + BETWEEN_PEERS_MS;
	post(peers, mirror->stream, &cancels);
	for (size_t i = 0; i < peers->mirror_count; i++)
		others_pull |=
			peers->mirrors[i].puller && peers->mirrors[i].stream == mirror->stream;
	lg_feed_post_expect(peers->post, mirror->stream, others_pull);
}

static void stop_pulling_from(struct lg_feed_peers *peers, uint64_t stream, uint64_t now_ms)
{
	for (size_t i = 0; i < peers->mirror_count; i++)
		if (peers->mirrors[i].puller != NULL && peers->mirrors[i].stream == stream)
			stop_pulling(peers, &peers->mirrors[i], now_ms);
}

/* Peers that we dialled get every other turn, however many strangers come in. */
static struct lg_feed_peer *next_to_ask(const struct lg_feed_peers *peers,
					struct lg_feed_mirror *mirror)
{
	bool dialled = mirror->turns++ % 2 == 0;
	struct lg_feed_peer *next = NULL;

	for (size_t i = 0; i < peers->count; i++) {
		struct lg_feed_peer *peer = &peers->items[i];
		uint64_t last = mirror->last_asked[dialled];

		if (peer->stream.dialled == dialled && !peer->is_broken &&
		    lg_feed_post_has_room(peers->post, peer->stream.number) &&
		    (next == NULL || (next->stream.number <= last && peer->stream.number > last)))
			next = peer;
	}
	if (next != NULL)
		mirror->last_asked[dialled] = next->stream.number;
	return next;
}

static void start_pulling(struct lg_feed_peers *peers, struct lg_feed_mirror *mirror,
			  uint64_t now_ms)
{
	struct lg_feed_peer *peer = next_to_ask(peers, mirror);
	struct lg_feed_selection selection = { mirror->author,
					       .from = 1,
					       .live = true,
					       .with_attachments = true,
					       .max_blob = LG_FEED_MAX_BLOB,
					       .blobs_from = mirror->blobs_from };

	if (peer == NULL)
		return;
	mirror->stream = peer->stream.number;
	mirror->puller = lg_feed_puller_new(mirror->store, &selection, peer->last_request);
	mirror->moves_on_ms = now_ms + PATIENCE_MS;
	lg_feed_post_expect(peers->post, mirror->stream, true);
}

static bool step_mirror(struct lg_feed_peers *peers, struct lg_feed_mirror *mirror, uint64_t now_ms)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(mirror->store);
	struct lg_buf frame = { 0 };

	if (mirror->puller == NULL && now_ms >= mirror->moves_on_ms && !mirror->failure_told)
		start_pulling(peers, mirror, now_ms);
	if (mirror->puller == NULL)
		return false;
	enum lg_pull_state state = lg_feed_puller_step(mirror->puller, &frame);
	const struct lg_pull_result *result = lg_feed_puller_result(mirror->puller);

	post(peers, mirror->stream, &frame);
	if (feed->revision != mirror->revision ||
	    (state == LG_PULL_WORKING && !result->has_searched_again))
		mirror->moves_on_ms = now_ms + PATIENCE_MS;
	mirror->revision = feed->revision;
	if (state >= LG_PULL_FOLLOWING && result->peer_has_feed && result->missing_blobs == 0)
		mirror->blobs_from = lg_feed_store_first_missing(mirror->store, 1);
	if (state == LG_PULL_FINISHED || now_ms >= mirror->moves_on_ms) {
		bool has_all = state == LG_PULL_FINISHED && result->peer_has_feed;

		stop_pulling(peers, mirror, now_ms);
		mirror->moves_on_ms += has_all ? PATIENCE_MS : 0;
	}
	return state == LG_PULL_WORKING;
}

void lg_feed_peers_sync(struct lg_feed_peers *peers)
{
	struct lg_error error;

	for (size_t i = 0; i < peers->mirror_count; i++) {
		struct lg_feed_mirror *mirror = &peers->mirrors[i];
		uint64_t fork = lg_feed_store_summary(mirror->store)->fork;

		if (!mirror->failure_told && !lg_feed_store_sync(mirror->store, &error)) {
			mirror->failure_told = true;
			lg_log(peers->log, LG_ERROR, "a mirror stops until a restart: %s",
			       error.text);
		}
		if (fork != mirror->fork_told)
			lg_log(peers->log, LG_WARN,
			       "the feed of %s forks at entry %" PRIu64 "; the proof is kept",
			       lg_feed_key_text(&mirror->author).text, fork);
		mirror->fork_told = fork;
	}
}

/* Streams */

static int compare_streams(const void *left, const void *right)
{
	const struct lg_feed_stream *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static void drop_peer(struct lg_feed_peers *peers, struct lg_feed_peer *peer, uint64_t now_ms)
{
	stop_pulling_from(peers, peer->stream.number, now_ms);
	lg_feed_server_free(peer->server);
	free(peer->last_request);
}

static void follow_streams(struct lg_feed_peers *peers, uint64_t now_ms)
{
	size_t count, old = 0;
	struct lg_feed_stream *streams = lg_feed_post_streams(peers->post, &count);

	if (streams == NULL)
		return;
	struct lg_feed_peer *items = lg_alloc(count + 1, sizeof *items);

	qsort(streams, count, sizeof *streams, compare_streams);
	for (size_t i = 0; i < count; i++) {
		while (old < peers->count && peers->items[old].stream.number < streams[i].number)
			drop_peer(peers, &peers->items[old++], now_ms);
		if (old < peers->count && peers->items[old].stream.number == streams[i].number)
			items[i] = peers->items[old++];
		else
			items[i] = (struct lg_feed_peer){ streams[i],
							  lg_feed_server_new(peers->served),
							  .last_request = LG_NEW(uint64_t) };
	}
	while (old < peers->count)
		drop_peer(peers, &peers->items[old++], now_ms);
	free(streams);
	free(peers->items);
	peers->items = items;
	peers->count = count;
}

static bool handle(struct lg_feed_peers *peers, struct lg_feed_peer *peer,
		   const struct lg_blob *bytes, uint64_t now_ms, struct lg_error *error)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(bytes));
	struct lg_feed_message message;

	if (!lg_feed_message_decode(&frame, &message, error) ||
	    !lg_feed_server_receive(peer->server, &message, error))
		return false;
	if (message.type == LG_FRAME_FEED_FORK) {
		struct lg_feed_store *store =
			lg_feed_set_find(peers->served, &message.fork[0].author);

		if (store != NULL && !lg_feed_store_take_proof(store, message.fork, error))
			return false;
	}
	for (size_t i = 0; i < peers->mirror_count; i++) {
		struct lg_feed_mirror *mirror = &peers->mirrors[i];

		if (mirror->puller == NULL || mirror->stream != peer->stream.number)
			continue;
		/* A large blob changes the store only at its end. */
		if (message.type == LG_FRAME_BLOB_DATA &&
		    message.data.bytes.len == LG_FEED_MAX_CHUNK &&
		    message.request == *peer->last_request &&
		    !lg_feed_puller_result(mirror->puller)->has_searched_again)
			mirror->moves_on_ms = now_ms + PATIENCE_MS;
		/* Our own disk's failure is not the peer's fault. */
		if (!lg_feed_puller_receive(mirror->puller, &message, error) &&
		    lg_feed_store_check(mirror->store, error))
			return false;
	}
	return true;
}

static bool read_mail(struct lg_feed_peers *peers, struct lg_feed_peer *peer, uint64_t now_ms)
{
	struct lg_error error;
	struct lg_blob *frame;
	bool lost_replies = false;
	size_t count = 0;

	while (count < FRAMES_PER_STEP &&
	       (frame = lg_feed_post_take(peers->post, peer->stream.number, &lost_replies)) !=
		       NULL) {
		count++;
		if (!peer->is_broken && !handle(peers, peer, frame, now_ms, &error)) {
			peer->is_broken = true;
			lg_gateway_hang_up(peers->gateway, peer->stream.number, error.text);
		}
		lg_blob_release(frame);
	}
	if (lost_replies || peer->is_broken)
		stop_pulling_from(peers, peer->stream.number, now_ms);
	return count > 0;
}

static bool answer(struct lg_feed_peers *peers, struct lg_feed_peer *peer)
{
	struct lg_buf frame = { 0 };
	size_t count = 0;

	for (; count < FRAMES_PER_STEP && lg_feed_post_has_room(peers->post, peer->stream.number) &&
	       lg_feed_server_next(peer->server, &frame);
	     count++)
		lg_feed_post_send(peers->post, peer->stream.number, &frame);
	if (count > 0)
		lg_gateway_nudge(peers->gateway, peer->stream.number);
	return count > 0;
}

bool lg_feed_peers_step(struct lg_feed_peers *peers, uint64_t now_ms)
{
	bool worked = false;

	follow_streams(peers, now_ms);
	peers->first_served++;
	for (size_t i = 0; i < peers->count; i++) {
		struct lg_feed_peer *peer = &peers->items[(peers->first_served + i) % peers->count];

		worked |= read_mail(peers, peer, now_ms);
		worked |= answer(peers, peer);
	}
	for (size_t i = 0; i < peers->mirror_count; i++)
		worked |= step_mirror(peers, &peers->mirrors[i], now_ms);
	return worked;
}

void lg_feed_peers_free(struct lg_feed_peers *peers)
{
	for (size_t i = 0; i < peers->count; i++)
		drop_peer(peers, &peers->items[i], 0);
	free(peers->items);
}
