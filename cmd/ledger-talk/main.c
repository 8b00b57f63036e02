/* ledger-talk: joins standard input and output to one peer, and ends when that peer falls quiet. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/peer.h"
#include "client/talk.h"
#include "os/clock.h"

/* The input, the quiet time and the reader of the output are looked at this often. */
#define TICK_MS 20

static bool listens, marks, raw;
static uint64_t quiet_ms = 1000;
static struct cli_words protocols;
static struct lg_talk_options talk_options;

static const struct cli_option options[] = {
	{ "listen", &cli_flag, &listens, .letter = 'l',
	  .help = "listen at PEER, and talk to the first that dials" },
	{ "alpn", &cli_texts, &protocols, .placeholder = "NAME",
	  .help = "offer this protocol name, in place of the usual ones" },
	{ "marks", &cli_flag, &marks, .help = "write a capture: both directions, with marks" },
	{ "raw", &cli_flag, &raw, .help = "send the input as bytes, whether frames or not" },
	{ "no-open", &cli_flag, &talk_options.no_open,
	  .help = "send no features or first ping, and grant no tokens" },
	{ "no-pings", &cli_flag, &talk_options.no_pings, .help = "leave pings unanswered" },
	{ "no-grants", &cli_flag, &talk_options.no_grants,
	  .help = "send without waiting for tokens" },
	{ "quiet-millis", &cli_u64, &quiet_ms, .max = UINT32_MAX,
	  .help = "after the input, end when the peer is quiet for so long (1000); 0 for never" },
	{ 0 },
};

static struct lg_talk *talk;
static uv_timer_t ticker;
static struct lg_host_text peer_name;
static uint64_t opened_ms, heard_ms; /* each 0 until it has happened */
static uint64_t sent_count;	     /* frames of the input, or with --raw bytes */
static struct lg_error failure;

/* The input */

static struct lg_input *input;
static struct lg_talk_bytes pending; /* empty if nothing is */
static uint64_t pending_since_ms, input_ended_ms;

static enum lg_input_result read_bytes(void)
{
	static uint8_t buffer[64 * LG_KIB];
	struct pollfd readable = { .fd = lg_input_fd(input), .events = POLLIN };

	if (poll(&readable, 1, 0) <= 0)
		return LG_INPUT_AGAIN;
	ssize_t len = read(readable.fd, buffer, sizeof buffer);

	if (len < 0 && (errno == EAGAIN || errno == EINTR))
		return LG_INPUT_AGAIN;
	if (len < 0)
		lg_error_set(&failure, LG_EIO, "%s: %s", lg_input_name(input), strerror(errno));
	if (len <= 0)
		return LG_INPUT_END;
	pending = (struct lg_talk_bytes){ .bytes = { buffer, (size_t)len } };
	return LG_INPUT_ITEM;
}

/* Marks and the like exist only in files, so a capture can be sent as it is. */
static enum lg_input_result read_frame(void)
{
	struct lg_input_item item;
	struct lg_error error;
	enum lg_input_result result;

	do
		result = lg_input_try(input, &item, &error);
	while (result == LG_INPUT_ITEM && lg_frame_spec(item.frame.type).family == LG_FAMILY_MARK);
	if (result == LG_INPUT_ITEM)
		pending = (struct lg_talk_bytes){ item.bytes, item.first, !item.last };
	if (result == LG_INPUT_FAILED)
		lg_error_set(&failure, error.code, "%s; --raw sends any bytes", error.text);
	return result;
}

static bool on_peek(void *context, struct lg_talk_bytes *next)
{
	(void)context;
	if (pending.bytes.len == 0 && input_ended_ms == 0) {
		enum lg_input_result result = raw ? read_bytes() : read_frame();

		pending_since_ms = lg_clock_ms();
		if (result == LG_INPUT_END || result == LG_INPUT_FAILED)
			input_ended_ms = lg_clock_ms();
	}
	*next = pending;
	return pending.bytes.len > 0;
}

/* The output */

static void put_mark(enum lg_direction direction)
{
	const struct lg_mark mark = { lg_clock_wall_us(), (uint8_t)direction,
				      .peer = lg_span_text(peer_name.text) };

	lg_put_mark_frame(&cli_stdout()->buffer, &mark);
}

static void note_link(enum lg_direction direction, enum lg_link_event event, const char *detail)
{
	if (!marks)
		return;
	put_mark(direction);
	lg_put_link_frame(&cli_stdout()->buffer, event, detail);
	cli_commit();
}

static void write_bytes(enum lg_direction direction, const struct lg_talk_bytes *passed)
{
	if (marks && passed->begins_frame)
		put_mark(direction);
	lg_put_span(&cli_stdout()->buffer, passed->bytes);
	cli_commit_part(!passed->is_unfinished);
}

static void on_passed(void *context, enum lg_direction direction, bool is_own,
		      const struct lg_talk_bytes *passed)
{
	(void)context;
	if (direction == LG_RECEIVED || (marks && (is_own || !raw)))
		write_bytes(direction, passed);
	if (direction == LG_RECEIVED) {
		heard_ms = lg_clock_ms();
	} else if (!is_own) {
		sent_count += raw ? passed->bytes.len : passed->begins_frame;
		pending.bytes.len = 0;
	}
}

/* The conversation */

static void end(void)
{
	lg_talk_free(talk);
	uv_close((uv_handle_t *)&ticker, NULL);
}

static void hang_up(const char *why)
{
	end();
	note_link(LG_SENT, LG_LINK_CLOSED, why);
}

static void give_up(const char *what, uint64_t ms)
{
	lg_error_set(&failure, LG_EUNREACHABLE, "%s: %s in %g s", peer_name.text, what,
		     (double)ms / 1000);
	hang_up(what);
}

static void on_tick(uv_timer_t *timer)
{
	uint64_t now_ms = lg_clock_ms(), timeout_ms = talk_options.timeout_ms;
	(void)timer;

	cli_flush();
	if (lg_output_has_lost_reader(cli_stdout())) {
		failure.code = LG_ECLOSED;
		end();
	} else if (pending.bytes.len > 0 &&
		   now_ms >= pending_since_ms + CLI_STALL_FACTOR * timeout_ms) {
		give_up("it has granted no token for the next frame",
			CLI_STALL_FACTOR * timeout_ms);
	} else if (input_ended_ms == 0 || quiet_ms == 0) {
		lg_talk_wake(talk);
	} else if (heard_ms == 0 && now_ms >= input_ended_ms + timeout_ms) {
		give_up("it took the connection, but said nothing", timeout_ms);
	} else if (heard_ms > 0 && now_ms >= LG_MAX(heard_ms, input_ended_ms) + quiet_ms) {
		hang_up("it fell quiet");
	}
}

static void on_opened(void *context, const struct lg_endpoint *peer, const char *protocol)
{
	(void)context;
	opened_ms = lg_clock_ms();
	if (listens) {
		struct lg_host host = lg_host_of(peer);

		peer_name = lg_host_text(&host);
		cli_say("%s has dialled, under %s", peer_name.text, protocol);
	}
	note_link(listens ? LG_RECEIVED : LG_SENT, LG_LINK_OPENED, protocol);
}

static void on_closed(void *context, enum lg_quic_cause cause, const char *why)
{
	(void)context, (void)cause;
	if (opened_ms == 0) {
		lg_error_set(&failure, LG_EUNREACHABLE, "%s: %s", peer_name.text, why);
	} else {
		lg_error_set(&failure, LG_EUNREACHABLE,
			     "%s hung up after %.3f s and %" PRIu64 " %s%s of the input: %s",
			     peer_name.text, (double)(lg_clock_ms() - opened_ms) / 1000, sent_count,
			     raw ? "byte" : "frame", cli_plural(sent_count), why);
		note_link(LG_RECEIVED, LG_LINK_CLOSED, why);
	}
	end();
}

static void choose_protocols(bool no_extensions)
{
	if (protocols.count > LG_QUIC_MAX_PROTOCOLS)
		cli_usage_error("--alpn: at most %d names can be offered", LG_QUIC_MAX_PROTOCOLS);
	for (size_t i = 0; i < protocols.count; i++)
		if (strlen(protocols.items[i]) > LG_TALK_MAX_PROTOCOL_NAME)
			cli_usage_error("--alpn: a name has at most %d bytes",
					LG_TALK_MAX_PROTOCOL_NAME);
	cli_refuse_together("alpn", "no-extensions");
	if (protocols.count == 0)
		for (size_t i = no_extensions ? LG_PROTOCOL_LEDGER : 0; i < LG_PROTOCOLS; i++)
			cli_words_add(&protocols, lg_protocol_names[i]);
	talk_options.protocols = protocols.items;
	talk_options.protocol_count = protocols.count;
}

static void listen_at(const struct lg_host *host)
{
	struct lg_addresses local;

	if (lg_host_resolve_now(host, &local, &failure) && lg_talk_listen(talk, &local, &failure))
		cli_say("listening at %s", lg_endpoint_text(&local.items[0]).text);
	else
		end();
}

static int run(struct cli_words operands)
{
	static const struct lg_talk_events events = { on_opened, on_peek, on_passed, on_closed };
	struct lg_client_options peer = cli_client_options(operands.items[0]);
	uv_loop_t *loop = uv_default_loop();

	if (lg_is_node_key(&peer.pin))
		cli_usage_error(
			"ledger-talk checks no node key; leave out KEY@, and check it with ledger-probe");
	choose_protocols(peer.no_extensions);
	cli_stdout_for_frames();
	/* Nobody types frames, so from a terminal there is nothing to send. */
	input = cli_open_input(operands.count > 1     ? operands.items[1]
			       : isatty(STDIN_FILENO) ? "/dev/null"
						      : "-");
	peer_name = lg_host_text(&peer.host);
	talk_options.events = &events;
	talk_options.timeout_ms = peer.timeout_ms;
	talk = lg_talk_new(loop, &talk_options);
	uv_timer_init(loop, &ticker);
	uv_timer_start(&ticker, on_tick, TICK_MS, TICK_MS);
	if (listens)
		listen_at(&peer.host);
	else
		lg_talk_dial(talk, &peer.host);
	uv_run(loop, UV_RUN_DEFAULT);
	lg_input_free(input);
	cli_flush();
	return failure.code == LG_OK ? CLI_DONE : cli_fail(&failure);
}

static const struct cli_command program = {
	.name = "ledger-talk",
	.summary = "Sends frames to a peer exactly as they are, and writes what comes back.",
	.example = "ledger-encode ping.jsonl | ledger-talk 127.0.0.1:53001 | ledger-decode\n"
		   "ledger-talk --listen --marks 127.0.0.1:53009 script.frames >heard.frames",
	.operands = "PEER [FILE]",
	.min_operands = 1,
	.max_operands = 2,
	.groups = CLI_GROUPS(options, cli_timeout_options, cli_protocol_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
