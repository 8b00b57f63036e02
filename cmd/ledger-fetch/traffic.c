/* Becomes a peer of each node, and records every frame of those links behind a mark. */
#include "backlog.h"
#include "base/memory.h"
#include "fetch.h"
#include "os/clock.h"
#include "threads.h"
#include "wire/packet.h"

struct tapped {
	struct lg_host_text name;
	struct lg_client *client; /* NULL once it has closed */
	struct recording recordings[LG_SENT + 1];
	bool has_joined;
};

static struct sources sources;
static struct tapped *peers;
static size_t open_count;
static uint64_t duration_ms;
static uv_timer_t time_up;
static bool has_ended;
static struct lg_error failure;

static void close_peer(struct tapped *peer)
{
	open_count -= peer->client != NULL;
	lg_client_free(peer->client);
	peer->client = NULL;
}

static void hang_up(void)
{
	for (size_t i = 0; i < sources.count; i++)
		close_peer(&peers[i]);
}

static void end_if_done(void)
{
	if (open_count > 0 || !backlog_is_empty() || has_ended)
		return;
	has_ended = true;
	uv_close((uv_handle_t *)&time_up, NULL);
	threads_end();
}

static void stop(const struct lg_error *error)
{
	if (error != NULL)
		failure = *error;
	hang_up();
	end_if_done();
}

static void pause_while_full(void)
{
	for (size_t i = 0; i < sources.count; i++)
		if (peers[i].client != NULL)
			lg_client_pause(peers[i].client, backlog_is_full());
}

static void on_written(const struct lg_error *error)
{
	if (error != NULL)
		stop(error);
	pause_while_full();
	end_if_done();
}

static void on_tap(void *context, enum lg_direction direction, struct lg_span bytes)
{
	struct tapped *peer = context;
	struct recording *recording = &peer->recordings[direction];
	const struct lg_mark mark = { .time_us = lg_clock_wall_us(),
				      .direction = (uint8_t)direction,
				      .peer = lg_span_text(peer->name.text) };
	struct lg_error error;

	while (bytes.len > 0) {
		enum recorded result = recording_add(recording, &bytes, &error);

		if (result == RECORDED_NOTHING) {
			stop(&error);
			return;
		}
		if (result == RECORDED_FRAME)
			backlog_add(&mark, recording);
	}
	pause_while_full();
}

/* A node gossips only to those who have sent a ledger frame. Height 0 promises it nothing. */
static void join(struct tapped *peer, const struct lg_status *theirs)
{
	const struct lg_status ours = { theirs->chain_id, 0, theirs->chain_id };
	struct lg_buf frame = { 0 };

	peer->has_joined = true;
	lg_put_status_frame(&frame, &ours);
	lg_client_send(peer->client, &frame);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct tapped *peer = context;
	struct lg_endpoint ours = lg_client_local(peer->client);
	struct lg_status status;
	struct lg_buf answer = { 0 };

	if (lg_client_shares_address(peer->client, &in->frame))
		warn_of_shared_address(&ours);
	if (in->frame.type == LG_FRAME_STATUS && !peer->has_joined &&
	    lg_status_decode(in->frame.body, &status) == LG_VALID)
		join(peer, &status);
	if (in->frame.type == LG_FRAME_BLOCK_REQUEST) {
		lg_batch_frame_begin(&answer, lg_batch_frame_id(&in->frame));
		lg_client_send(peer->client, &answer);
	}
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct tapped *peer = context;
	struct lg_error named = *error;
	(void)cause;

	lg_error_locate(&named, "%s", peer->name.text);
	close_peer(peer);
	if (open_count > 0)
		cli_warn("%s; the capture goes on without it", named.text);
	else
		stop(&named);
}

static void on_time_up(uv_timer_t *timer)
{
	(void)timer;
	stop(NULL);
}

static void start(uv_loop_t *loop)
{
	static const struct lg_client_events events = { .frame = on_frame,
							.tap = on_tap,
							.closed = on_closed };

	for (; open_count < sources.count; open_count++) {
		struct lg_client_options options = sources.items[open_count].client;
		struct tapped *peer = &peers[open_count];

		options.events = &events;
		options.context = peer;
		options.features = LG_FEATURE_PEER_LIST;
		peer->name = lg_host_text(&options.host);
		peer->client = lg_client_dial(loop, &options);
	}
	uv_timer_init(loop, &time_up);
	if (duration_ms > 0)
		uv_timer_start(&time_up, on_time_up, duration_ms, 0);
}

static bool check_resumed(const struct lg_input_item *item, struct lg_error *error)
{
	return item->offset > 0 || item->frame.type == LG_FRAME_MARK ||
	       lg_fail(error, LG_EEXISTS, "it is there, and is no capture; name another file");
}

int fetch_traffic(struct sources named, const char *path, uint64_t for_ms)
{
	for (size_t i = 0; i < named.count; i++)
		if (named.items[i].kind != LG_SOURCE_PEER)
			cli_usage_error("%s: --traffic takes only peers", named.items[i].name);
	struct lg_output *output = resume_output(path, check_resumed);

	sources = named;
	duration_ms = for_ms;
	peers = lg_alloc(sources.count, sizeof *peers);
	backlog_start(output, on_written);
	threads_run(&(struct network_task){ start, hang_up });
	for (size_t i = 0; i < sources.count; i++) {
		recording_free(&peers[i].recordings[LG_RECEIVED]);
		recording_free(&peers[i].recordings[LG_SENT]);
	}
	free(peers);
	return finish_output(output, &failure);
}
