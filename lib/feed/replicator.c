/*
 * Gives each stream a server, and each mirror a puller that moves on to the next peer when the
 * present one brings nothing new.
 */
#include "feed/replicator.h"

#include "base/memory.h"

#define FRAMES_PER_STEP 256
/* A peer that brings nothing new for this long may be behind or lying, so another gets a turn. */
#define PATIENCE_MS 3000
#define BETWEEN_PEERS_MS 250

struct peer {
	uint64_t stream;
	bool dialled;
	bool is_broken; /* it broke the protocol, and its stream is closing */
	struct lg_feed_server *server;
	uint64_t last_request;
	struct lg_list_node in_list;
};

static void send_frames(struct lg_replicator *replicator, uint64_t stream, struct lg_buf *frames)
{
	if (frames->len == 0)
		return;
	lg_mailboxes_send(replicator->mailboxes, stream, frames, replicator->now_ms);
	lg_gateway_nudge(replicator->gateway, stream);
}

static bool has_room(const struct lg_replicator *replicator, const struct peer *peer)
{
	return lg_mailboxes_has_room(replicator->mailboxes, peer->stream, replicator->now_ms);
}

/* Mirrors */

static void stop_pulling(struct lg_replicator *replicator, struct lg_feed_mirror *mirror)
{
	struct lg_buf cancels = { 0 };
	bool others_pull = false;

	lg_feed_puller_free(mirror->puller, &cancels);
	mirror->puller = NULL;
	mirror->moves_on_ms = replicator->now_ms + BETWEEN_PEERS_MS;
	send_frames(replicator, mirror->stream, &cancels);
	for (size_t i = 0; i < replicator->mirror_count; i++)
		others_pull |= replicator->mirrors[i].puller &&
			       replicator->mirrors[i].stream == mirror->stream;
	lg_mailboxes_expect(replicator->mailboxes, mirror->stream, others_pull);
}

static void stop_pulling_from(struct lg_replicator *replicator, uint64_t stream)
{
	for (size_t i = 0; i < replicator->mirror_count; i++)
		if (replicator->mirrors[i].puller != NULL &&
		    replicator->mirrors[i].stream == stream)
			stop_pulling(replicator, &replicator->mirrors[i]);
}

/* Peers that we dialled get every other turn, however many strangers come in. */
static struct peer *next_to_ask(const struct lg_replicator *replicator,
				struct lg_feed_mirror *mirror)
{
	bool dialled = mirror->turns++ % 2 == 0;
	uint64_t from = mirror->last_asked[dialled] + 1;
	struct peer *next = NULL;

	/* The lowest stream from `from` on. The subtraction wraps, so earlier streams come last. */
	LG_LIST_FOR_EACH (struct peer, peer, &replicator->peers, in_list)
		if (peer->dialled == dialled && !peer->is_broken && has_room(replicator, peer) &&
		    (next == NULL || peer->stream - from < next->stream - from))
			next = peer;
	if (next != NULL)
		mirror->last_asked[dialled] = next->stream;
	return next;
}

static void start_pulling(struct lg_replicator *replicator, struct lg_feed_mirror *mirror)
{
	struct peer *peer = next_to_ask(replicator, mirror);
	struct lg_feed_selection selection = { mirror->author,
					       .from = 1,
					       .live = true,
					       .with_attachments = true,
					       .max_blob = LG_FEED_MAX_BLOB,
					       .blobs_from = mirror->blobs_from };

	if (peer == NULL)
		return;
	mirror->stream = peer->stream;
	mirror->puller = lg_feed_puller_new(mirror->store, &selection, &peer->last_request);
	mirror->moves_on_ms = replicator->now_ms + PATIENCE_MS;
	lg_mailboxes_expect(replicator->mailboxes, mirror->stream, true);
}

static bool step_mirror(struct lg_replicator *replicator, struct lg_feed_mirror *mirror)
{
	struct lg_buf frame = { 0 };

	if (mirror->puller == NULL && replicator->now_ms >= mirror->moves_on_ms &&
	    !mirror->failure_told)
		start_pulling(replicator, mirror);
	if (mirror->puller == NULL)
		return false;
	enum lg_pull_state state = lg_feed_puller_step(mirror->puller, &frame);
	const struct lg_pull_result *result = lg_feed_puller_result(mirror->puller);

	send_frames(replicator, mirror->stream, &frame);
	if (lg_feed_puller_take_progress(mirror->puller))
		mirror->moves_on_ms = replicator->now_ms + PATIENCE_MS;
	if (state >= LG_PULL_FOLLOWING && result->peer_has_feed && result->missing_blobs == 0)
		mirror->blobs_from = lg_feed_store_first_missing(mirror->store, 1);
	if (state == LG_PULL_FINISHED || replicator->now_ms >= mirror->moves_on_ms) {
		bool has_all = state == LG_PULL_FINISHED && result->peer_has_feed;

		stop_pulling(replicator, mirror);
		mirror->moves_on_ms += has_all ? PATIENCE_MS : 0;
	}
	return state == LG_PULL_WORKING;
}

void lg_replicator_sync(struct lg_replicator *replicator)
{
	struct lg_error error;

	for (size_t i = 0; i < replicator->mirror_count; i++) {
		struct lg_feed_mirror *mirror = &replicator->mirrors[i];
		uint64_t fork = lg_feed_store_summary(mirror->store)->fork;

		if (!mirror->failure_told && !lg_feed_store_sync(mirror->store, &error)) {
			mirror->failure_told = true;
			lg_log(replicator->log, LG_ERROR, "a mirror stops until a restart: %s",
			       error.text);
		}
		if (fork != mirror->fork_told)
			lg_log(replicator->log, LG_WARN,
			       "the feed of %s forks at entry %" PRIu64 "; the proof is kept",
			       lg_feed_key_text(&mirror->author).text, fork);
		mirror->fork_told = fork;
	}
}

/* Streams */

static void drop_peer(struct lg_replicator *replicator, struct peer *peer)
{
	stop_pulling_from(replicator, peer->stream);
	lg_list_remove(&replicator->peers, &peer->in_list);
	lg_feed_server_free(peer->server);
	free(peer);
}

static void accept_peers(struct lg_replicator *replicator)
{
	uint64_t stream;
	bool dialled;

	while (lg_mailboxes_accept(replicator->mailboxes, &stream, &dialled)) {
		struct peer *peer = LG_NEW(struct peer);

		*peer = (struct peer){ stream, dialled,
				       .server = lg_feed_server_new(replicator->served) };
		lg_list_append(&replicator->peers, &peer->in_list);
	}
}

static bool handle(struct lg_replicator *replicator, struct peer *peer, const struct lg_blob *bytes,
		   struct lg_error *error)
{
	struct lg_frame frame = lg_frame_of(lg_blob_span(bytes));
	struct lg_feed_message message;

	if (!lg_feed_message_decode(&frame, &message, error) ||
	    !lg_feed_server_receive(peer->server, &message, error))
		return false;
	if (message.type == LG_FRAME_FEED_FORK) {
		struct lg_feed_store *store =
			lg_feed_set_find(replicator->served, &message.fork[0].author);

		if (store != NULL && !lg_feed_store_take_proof(store, message.fork, error))
			return false;
	}
	for (size_t i = 0; i < replicator->mirror_count; i++) {
		struct lg_feed_mirror *mirror = &replicator->mirrors[i];

		if (mirror->puller == NULL || mirror->stream != peer->stream)
			continue;
		/* Our own disk's failure is not the peer's fault. */
		if (!lg_feed_puller_receive(mirror->puller, &message, error) &&
		    lg_feed_store_check(mirror->store, error))
			return false;
	}
	return true;
}

static bool read_frames(struct lg_replicator *replicator, struct peer *peer)
{
	struct lg_error error;
	bool lost_replies = false;
	size_t count = 0;

	for (; count < FRAMES_PER_STEP; count++) {
		struct lg_blob *frame = lg_mailboxes_take(replicator->mailboxes, peer->stream,
							  replicator->now_ms, &lost_replies);

		if (frame == NULL)
			break;
		if (!peer->is_broken && !handle(replicator, peer, frame, &error)) {
			peer->is_broken = true;
			lg_gateway_hang_up(replicator->gateway, peer->stream, error.text);
		}
		lg_blob_release(frame);
	}
	if (lost_replies || peer->is_broken)
		stop_pulling_from(replicator, peer->stream);
	return count > 0;
}

static bool answer(struct lg_replicator *replicator, struct peer *peer)
{
	struct lg_buf frame = { 0 };
	size_t count = 0;

	for (; count < FRAMES_PER_STEP && has_room(replicator, peer) &&
	       lg_feed_server_next(peer->server, &frame);
	     count++)
		lg_mailboxes_send(replicator->mailboxes, peer->stream, &frame, replicator->now_ms);
	if (count > 0)
		lg_gateway_nudge(replicator->gateway, peer->stream);
	return count > 0;
}

bool lg_replicator_step(struct lg_replicator *replicator, uint64_t now_ms)
{
	bool worked = false;

	replicator->now_ms = now_ms;
	accept_peers(replicator);
	if (replicator->peers.count > 1)
		lg_list_append(&replicator->peers, lg_list_pop(&replicator->peers));
	LG_LIST_FOR_EACH (struct peer, peer, &replicator->peers, in_list) {
		if (lg_mailboxes_is_open(replicator->mailboxes, peer->stream)) {
			worked |= read_frames(replicator, peer);
			worked |= answer(replicator, peer);
		} else {
			drop_peer(replicator, peer);
		}
	}
	for (size_t i = 0; i < replicator->mirror_count; i++)
		worked |= step_mirror(replicator, &replicator->mirrors[i]);
	return worked;
}

void lg_replicator_free(struct lg_replicator *replicator)
{
	LG_LIST_FOR_EACH (struct peer, peer, &replicator->peers, in_list)
		drop_peer(replicator, peer);
}
