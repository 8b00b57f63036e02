#include "peer.h"

#include <fcntl.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "cli/peer.h"
#include "peer_script.h"

/* A node that is busy holds frames back for a while, so it is given longer than a silent one. */
#define STALL_FACTOR 8

static const char *peer_name;
static bool fast;
static struct peer_script script = { .speed = 1, .longest_gap_ms = 10000 };

const struct cli_option replay_peer_options[] = {
	{ "peer", &cli_text, &peer_name, .placeholder = "HOST:PORT",
	  .help = "send the frames to this node, and end once it has them all" },
	{ "speed", &cli_real, &script.speed, .placeholder = "X",
	  .help = "send a capture X times as fast as it was recorded" },
	{ "fast", &cli_flag, &fast, .help = "send a capture as fast as the peer allows" },
	{ "max-gap-millis", &cli_u64, &script.longest_gap_ms,
	  .help = "shorten any longer pause in a capture to this" },
	{ 0 },
};

static struct {
	struct lg_client *client;
	uint32_t timeout_ms;
	enum { AWAITING_STATUS, SENDING, CONFIRMING } phase;
	uint64_t deadline_ms; /* for the status, or for the peer to take what waits */
	uv_poll_t *input_poll;

	struct lg_buf frame; /* the next to send, or empty */
	uint64_t due_ms, sent;
	struct lg_error input_failure, peer_failure;
} run;

static uint64_t now_ms(void)
{
	return uv_now(uv_default_loop());
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

static void stop_polling(void)
{
	if (run.input_poll != NULL)
		uv_close((uv_handle_t *)run.input_poll, free_handle);
	run.input_poll = NULL;
}

static void on_input(uv_poll_t *poll, int status, int events)
{
	(void)poll, (void)status, (void)events;
	stop_polling();
	lg_client_wake(run.client);
}

/* libuv makes the descriptor non-blocking, which others who share it do not expect. */
static void await_input(void)
{
	int fd = lg_input_fd(script.input);
	int flags = fcntl(fd, F_GETFL);

	run.input_poll = LG_NEW(uv_poll_t);
	if (uv_poll_init(uv_default_loop(), run.input_poll, fd) != 0) {
		free(run.input_poll);
		run.input_poll = NULL;
		lg_client_alarm(run.client, now_ms());
		return;
	}
	fcntl(fd, F_SETFL, flags);
	uv_poll_start(run.input_poll, UV_READABLE, on_input);
}

static void finish(void)
{
	stop_polling();
	lg_client_free(run.client);
}

static void expect_progress(void)
{
	run.deadline_ms = now_ms() + (uint64_t)STALL_FACTOR * run.timeout_ms;
	lg_client_alarm(run.client, run.deadline_ms);
}

/* What came before a bad frame is delivered all the same. */
static void send_next(void)
{
	enum lg_input_result result =
		script_next(&script, now_ms(), &run.frame, &run.due_ms, &run.input_failure);

	if (result == LG_INPUT_AGAIN) {
		await_input();
	} else if (result != LG_INPUT_ITEM) {
		run.phase = CONFIRMING;
		lg_link_confirm(lg_client_link(run.client));
		lg_client_wake(run.client);
		expect_progress();
	} else if (run.due_ms > now_ms()) {
		lg_client_alarm(run.client, run.due_ms);
	} else {
		lg_client_send(run.client, &run.frame);
		cli_progress("frames", ++run.sent, 0);
		expect_progress();
	}
}

/* One frame is queued at a time, so that the link's lanes cannot change the order. */
static void on_turn(void *context)
{
	struct lg_link *link = lg_client_link(run.client);
	(void)context;

	if (run.phase == AWAITING_STATUS) {
		if (!script.filter.has_status && now_ms() < run.deadline_ms)
			return;
		if (!script.filter.has_status)
			cli_warn("%s: it sent no status; its ledger may not be running", peer_name);
		run.phase = SENDING;
		expect_progress();
	}
	if (run.phase == SENDING && lg_link_waiting(link, LG_KINDS) == 0) {
		expect_progress();
		if (run.input_poll == NULL)
			send_next();
	} else if (lg_link_is_confirmed(link)) {
		finish();
	} else if (now_ms() >= run.deadline_ms) {
		lg_error_set(&run.peer_failure, LG_EUNREACHABLE, "it has taken nothing for %g s",
			     STALL_FACTOR * run.timeout_ms / 1000.0);
		finish();
	}
}

static void on_ready(void *context)
{
	(void)context;
	run.deadline_ms = now_ms() + run.timeout_ms / 2;
	lg_client_alarm(run.client, run.deadline_ms);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct lg_status status;
	(void)context;

	if (in->frame.type == LG_FRAME_STATUS &&
	    lg_status_decode(in->frame.body, &status) == LG_VALID) {
		script.filter.status = status;
		script.filter.has_status = true;
	}
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	(void)context, (void)cause;
	run.peer_failure = *error;
	finish();
}

static int report(void)
{
	filter_report(&script.filter);
	if (script.capped_gaps > 0)
		cli_say("shortened %" PRIu64 " pause%s to %" PRIu64 " ms", script.capped_gaps,
			script.capped_gaps == 1 ? "" : "s", script.longest_gap_ms);
	if (run.peer_failure.code != LG_OK) {
		cli_say("%s: %s%s", peer_name, run.peer_failure.text,
			run.sent > 0 ? "; not all that was sent may have arrived" : "");
		return CLI_REFUSED;
	}
	cli_say("%s has received %" PRIu64 " frame%s", peer_name, run.sent,
		run.sent == 1 ? "" : "s");
	if (run.input_failure.code != LG_OK)
		return cli_fail(&run.input_failure);
	return run.sent == 0 && script.filter.omitted[OMIT_OTHER_CHAIN] > 0 ? CLI_REFUSED
									    : CLI_DONE;
}

int replay_to_peer(struct cli_words paths)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct lg_client_options options = cli_client_options(peer_name);

	cli_refuse_together("speed", "fast");
	if (fast)
		script.speed = 0;
	script.paths = cli_input_paths(paths);
	script.input = cli_open_input(script.paths.items[script.opened++]);
	options.events = &events;
	run.timeout_ms = options.timeout_ms;
	run.client = lg_client_dial(uv_default_loop(), &options);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	lg_input_free(script.input);
	lg_buf_free(&run.frame);
	return report();
}
