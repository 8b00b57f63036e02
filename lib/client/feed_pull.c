#include "client/feed_pull.h"

#include "feed/server.h"
#include "wire/control.h"

#define SYNC_MS 250
/* Feeds come last on a node's stream, so an answer is given longer than a silent peer. */
#define STALL_FACTOR 8

struct run {
	struct lg_feed_pull *pull;
	uv_loop_t loop;
	uv_poll_t stop;
	struct lg_client *client; /* NULL once it is over */
	struct lg_feed_puller *puller;
	uint64_t last_request;
	/* A mirror asks every peer for its feed, and must hear that we offer none. */
	struct lg_feed_set no_feeds;
	struct lg_feed_server *server;
	uint64_t heard_ms, synced_ms;
	bool is_ready, awaits_confirmation;
	struct lg_error failure;
};

static void end_unless(struct run *run, bool sound)
{
	if (sound || run->client == NULL)
		return;
	lg_client_free(run->client);
	run->client = NULL;
	uv_close((uv_handle_t *)&run->stop, NULL);
}

static void on_stop(uv_poll_t *poll, int status, int events)
{
	(void)status, (void)events;
	end_unless(poll->data, false);
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct run *run = context;

	(void)cause;
	run->failure = *error;
	end_unless(run, false);
}

static void on_ready(void *context)
{
	struct run *run = context;

	run->is_ready = true;
	run->heard_ms = uv_now(&run->loop);
	lg_client_wake(run->client);
	end_unless(run,
		   lg_link_has(lg_client_link(run->client), LG_FEATURE_FEEDS) ||
			   lg_fail(&run->failure, LG_EUNREACHABLE,
				   "it serves no feeds; a node does under --journal or --mirror"));
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct run *run = context;
	struct lg_feed_message message;
	struct lg_error error;

	if (lg_frame_spec(in->frame.type).family != LG_FAMILY_FEED)
		return;
	if (!lg_feed_message_decode(&in->frame, &message, &error) ||
	    !lg_feed_server_receive(run->server, &message, &error) ||
	    !lg_feed_puller_receive(run->puller, &message, &error))
		on_closed(run, 0, &error);
	else if (message.type != LG_FRAME_FEED_REQUEST_RANGE)
		run->heard_ms = uv_now(&run->loop);
}

static bool keep_up(struct run *run, enum lg_pull_state state)
{
	uint32_t timeout_ms =
		run->pull->peer.timeout_ms ? run->pull->peer.timeout_ms : LG_CLIENT_TIMEOUT_MS;
	uint64_t now_ms = uv_now(&run->loop), patience_ms = (uint64_t)STALL_FACTOR * timeout_ms;

	if (state != LG_PULL_WAITING)
		run->heard_ms = now_ms;
	if (now_ms - run->heard_ms > patience_ms)
		return lg_fail(&run->failure, LG_EUNREACHABLE, "it has not answered for %g s",
			       (double)patience_ms / 1000);
	lg_client_alarm(run->client, state == LG_PULL_WORKING ? now_ms : now_ms + SYNC_MS);
	if (now_ms - run->synced_ms < SYNC_MS)
		return true;
	run->synced_ms = now_ms;
	return lg_feed_store_sync(run->pull->store, &run->failure);
}

static void on_turn(void *context)
{
	struct run *run = context;
	struct lg_buf frame = { 0 };

	if (!run->is_ready)
		return;
	while (lg_feed_server_next(run->server, &frame))
		lg_client_send(run->client, &frame);
	enum lg_pull_state state = lg_feed_puller_step(run->puller, &frame);
	struct lg_link *link = lg_client_link(run->client);

	if (frame.len > 0) {
		/* Our proof of a fork must have arrived before we hang up. */
		bool is_proof = lg_frame_of(lg_buf_span(&frame)).type == LG_FRAME_FEED_FORK;

		lg_client_send(run->client, &frame);
		run->awaits_confirmation |= is_proof;
		if (is_proof)
			lg_link_confirm(link);
	}
	if (state == LG_PULL_FINISHED && run->awaits_confirmation && !lg_link_is_confirmed(link))
		state = LG_PULL_WAITING;
	run->pull->progress(lg_feed_puller_result(run->puller));
	end_unless(run, state != LG_PULL_FINISHED && keep_up(run, state));
}

bool lg_feed_pull_run(struct lg_feed_pull *pull, struct lg_error *error)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct run run = { .pull = pull };

	if (uv_loop_init(&run.loop) != 0 || uv_poll_init(&run.loop, &run.stop, pull->stop_fd) != 0)
		return lg_fail(error, LG_EIO, "cannot start an event loop");
	run.stop.data = &run;
	uv_poll_start(&run.stop, UV_READABLE, on_stop);
	run.puller = lg_feed_puller_new(pull->store, pull->selection, &run.last_request);
	run.server = lg_feed_server_new(&run.no_feeds);
	pull->peer.events = &events;
	pull->peer.context = &run;
	pull->peer.features = LG_FEATURE_FEEDS;
	pull->peer.wants_no_transactions = true;
	run.client = lg_client_dial(&run.loop, &pull->peer);
	uv_run(&run.loop, UV_RUN_DEFAULT);
	uv_loop_close(&run.loop);

	pull->result = *lg_feed_puller_result(run.puller);
	pull->peer.context = NULL;
	lg_feed_puller_free(run.puller, NULL);
	lg_feed_server_free(run.server);
	*error = run.failure;
	return run.failure.code == LG_OK;
}
