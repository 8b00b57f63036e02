/*
 * ledger-talk: joins standard input and output to one peer, and ends when that peer falls quiet.
 * It is one side of a link that judges nothing. Unlike a client it has no lanes and no checks, and
 * each of the few things that it does unasked can be turned off.
 */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/peer.h"
#include "os/clock.h"
#include "os/thread.h"

/* The input, the quiet time and the reader of the output are looked at this often. */
#define TICK_MS 20
/* GnuTLS takes no longer one. */
#define MAX_PROTOCOL_NAME 31

#define FEATURES (LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | LG_FEATURE_PACKAGES | LG_FEATURE_FEEDS)
/* We grant so many tokens of a kind whenever the peer has fewer left. */
#define GRANT 2048
#define PIECE_SIZE LG_MIB
/* So that a peer that never reads cannot make us hold answers without end. */
#define MAX_OWN_BYTES (64 * LG_KIB)

static bool listens, marks, raw, no_open, no_pings, no_grants;
static uint64_t quiet_ms = 1000;
static struct cli_words protocols;

static const struct cli_option options[] = {
	{ "listen", &cli_flag, &listens, .letter = 'l',
	  .help = "listen at PEER, and talk to the first that dials" },
	{ "alpn", &cli_texts, &protocols, .placeholder = "NAME",
	  .help = "offer this protocol name, in place of the usual ones" },
	{ "marks", &cli_flag, &marks, .help = "write a capture: both directions, with marks" },
	{ "raw", &cli_flag, &raw, .help = "send the input as bytes, whether frames or not" },
	{ "no-open", &cli_flag, &no_open,
	  .help = "send no features or first ping, and grant no tokens" },
	{ "no-pings", &cli_flag, &no_pings, .help = "leave pings unanswered" },
	{ "no-grants", &cli_flag, &no_grants, .help = "send without waiting for tokens" },
	{ "quiet-millis", &cli_u64, &quiet_ms, .max = UINT32_MAX,
	  .help = "after the input, end when the peer is quiet for so long (1000); 0 for never" },
	{ 0 },
};

/* A frame, a piece of a large one, or bytes that are no frame. */
struct part {
	struct lg_span bytes;
	bool begins_frame, is_unfinished;
};

static struct {
	struct lg_quic_conn *conn; /* NULL until it has opened */

	struct lg_buf unread; /* received, and not yet a frame or a piece of one */
	struct lg_cutter received;
	struct lg_cutter sent; /* finds where frames end in the input */
	struct lg_buf own;     /* whole frames of ours that wait to leave */
	/* Inside a frame that goes in pieces. The pieces of two frames never alternate. */
	bool is_unfinished[LG_SENT + 1];

	uint64_t features[LG_SENT + 1];
	bool is_settled, awaits_token;
	int64_t tokens[LG_KINDS], granted[LG_KINDS];
} talk = { .received.caller_buffers = true };

static struct lg_quic *quic;
static uint64_t timeout_ms;
static uv_timer_t ticker;
static struct lg_host_text peer_name;
static uint64_t opened_ms, heard_ms, all_sent_ms; /* each 0 until it has happened */
static uint64_t sent_count;			  /* frames of the input, or with --raw bytes */
static struct lg_error failure;

/* The input */

static struct lg_input *input;
static struct part pending; /* empty if nothing is */
static uint64_t pending_since_ms;
static bool has_input_ended;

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
	pending = (struct part){ .bytes = { buffer, (size_t)len } };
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
		pending = (struct part){ item.bytes, item.first, !item.last };
	if (result == LG_INPUT_FAILED)
		lg_error_set(&failure, error.code, "%s; --raw sends any bytes", error.text);
	return result;
}

static void read_input(void)
{
	if (pending.bytes.len > 0 || has_input_ended)
		return;
	enum lg_input_result result = raw ? read_bytes() : read_frame();

	pending_since_ms = lg_clock_ms();
	has_input_ended = result == LG_INPUT_END || result == LG_INPUT_FAILED;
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

static void write_part(enum lg_direction direction, struct part part)
{
	if (marks && part.begins_frame)
		put_mark(direction);
	lg_put_span(&cli_stdout()->buffer, part.bytes);
	cli_commit_part(!part.is_unfinished);
}

/* Receiving */

static bool has_grants(void)
{
	return (talk.features[LG_RECEIVED] & talk.features[LG_SENT] & LG_FEATURE_GRANTS) != 0;
}

static void grant_tokens(void)
{
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		if (talk.granted[kind] < GRANT && talk.own.len < MAX_OWN_BYTES) {
			talk.granted[kind] += GRANT;
			lg_put_grant_frame(&talk.own, (struct lg_grant){ (uint8_t)kind, GRANT });
		}
	}
}

/* Of a large frame it gets only the first piece. */
static void act_on(struct lg_frame frame)
{
	enum lg_kind kind = lg_kind_of(frame.type);

	if (frame.type == LG_FRAME_PING) {
		struct lg_ping ping = lg_ping_decode(frame.body);

		if (!ping.answer && !no_pings && talk.own.len < MAX_OWN_BYTES)
			lg_put_ping_frame(&talk.own, (struct lg_ping){ ping.id, .answer = true });
	} else if (frame.type == LG_FRAME_GRANT) {
		struct lg_grant grant = lg_grant_decode(frame.body);

		if (grant.kind < LG_KINDS)
			talk.tokens[grant.kind] =
				LG_MIN(talk.tokens[grant.kind] + grant.tokens, UINT32_MAX);
	} else if (frame.type == LG_FRAME_FEATURES && !talk.is_settled) {
		talk.features[LG_RECEIVED] = lg_features_decode(frame.body);
	} else if (kind != LG_KINDS) {
		talk.granted[kind]--;
	}
	talk.is_settled |= frame.type == LG_FRAME_FEATURES || kind != LG_KINDS;
	if (has_grants() && !no_open)
		grant_tokens();
}

static void hear(struct part part)
{
	talk.is_unfinished[LG_RECEIVED] = part.is_unfinished;
	write_part(LG_RECEIVED, part);
	heard_ms = lg_clock_ms();
}

/* For bytes that will never be a frame: after a bad header, or at the end. */
static void hear_unread(void)
{
	if (talk.unread.len > 0)
		hear((struct part){ .bytes = lg_buf_span(&talk.unread) });
	talk.unread.len = 0;
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct lg_cutter *cutter = &talk.received;
	struct lg_buf *unread = &talk.unread;
	enum lg_cutter_step step = LG_CUTTER_HEAD;
	struct lg_span piece;
	(void)owner;

	if (talk.is_unfinished[LG_SENT])
		return 0;
	lg_put_span(unread, bytes);
	struct lg_span rest = lg_buf_span(unread);

	while (cutter->fault == LG_VALID && step != LG_CUTTER_MORE) {
		bool is_first = !talk.is_unfinished[LG_RECEIVED];

		step = lg_cutter_next(cutter, &rest, &piece);
		if (step == LG_CUTTER_HEAD && cutter->header.size > PIECE_SIZE)
			lg_cutter_in_pieces(cutter, PIECE_SIZE);
		if (step != LG_CUTTER_PIECE && step != LG_CUTTER_FRAME)
			continue;
		if (is_first)
			act_on(lg_frame_of(piece));
		hear((struct part){ piece, is_first, step == LG_CUTTER_PIECE });
	}
	lg_buf_drop(unread, unread->len - rest.len);
	if (cutter->fault != LG_VALID)
		hear_unread();
	lg_quic_wake(talk.conn);
	return bytes.len;
}

/* Sending */

static struct lg_blob *send_part(struct part part, bool is_recorded)
{
	if (talk.is_unfinished[LG_SENT] && !part.is_unfinished)
		lg_quic_resume(talk.conn);
	talk.is_unfinished[LG_SENT] = part.is_unfinished;
	if (is_recorded)
		write_part(LG_SENT, part);
	return lg_blob_new(part.bytes);
}

static struct lg_blob *send_own(void)
{
	size_t len = LG_FRAME_HEADER_SIZE + lg_load_be(talk.own.p + 4, 4);
	struct lg_blob *blob = send_part((struct part){ { talk.own.p, len }, true, false }, marks);

	lg_buf_drop(&talk.own, len);
	return blob;
}

/* False if the frame must wait. */
static bool take_token(struct lg_frame frame)
{
	enum lg_kind kind = lg_kind_of(frame.type);

	if (frame.type == LG_FRAME_FEATURES && talk.features[LG_SENT] == 0)
		talk.features[LG_SENT] = lg_features_decode(frame.body);
	if (kind == LG_KINDS || no_grants)
		return true;
	if (talk.features[LG_SENT] != 0 && !talk.is_settled)
		return false;
	if (has_grants() && talk.tokens[kind] == 0)
		return false;
	talk.tokens[kind] -= talk.tokens[kind] > 0;
	return true;
}

static void find_ends(struct lg_cutter *cutter, struct lg_span bytes)
{
	struct lg_span head;

	while (cutter->fault == LG_VALID && lg_cutter_next(cutter, &bytes, &head) == LG_CUTTER_HEAD)
		lg_cutter_skip(cutter);
}

static struct lg_blob *send_input(void)
{
	read_input();
	struct part next = pending;

	if (has_input_ended && all_sent_ms == 0)
		all_sent_ms = lg_clock_ms();
	talk.awaits_token = next.begins_frame && !take_token(lg_frame_of(next.bytes));
	if (next.bytes.len == 0 || talk.awaits_token)
		return NULL;
	pending = (struct part){ 0 };
	sent_count += raw ? next.bytes.len : next.begins_frame;
	find_ends(&talk.sent, next.bytes);
	return send_part(next, marks && !raw);
}

static struct lg_blob *on_next(void *owner)
{
	bool is_inside = talk.sent.fault == LG_VALID && lg_cutter_is_inside_frame(&talk.sent);
	(void)owner;

	if (talk.is_unfinished[LG_RECEIVED])
		return NULL;
	return talk.own.len > 0 && !is_inside ? send_own() : send_input();
}

/* The conversation */

static void end(void)
{
	hear_unread();
	lg_quic_free(quic);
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

/* The input is read ahead here, since a peer that has stopped reading asks for nothing. */
static bool is_stalled(uint64_t now_ms)
{
	read_input();
	bool is_unsent = pending.bytes.len > 0 || (has_input_ended && sent_count > 0);

	return is_unsent && now_ms >= pending_since_ms + CLI_STALL_FACTOR * timeout_ms;
}

static void on_tick(uv_timer_t *timer)
{
	uint64_t now_ms = lg_clock_ms();
	(void)timer;

	cli_flush();
	if (lg_output_has_lost_reader(cli_stdout())) {
		failure.code = LG_ECLOSED;
		end();
	} else if (talk.conn == NULL) {
		return;
	} else if (all_sent_ms == 0 && is_stalled(now_ms)) {
		give_up(talk.awaits_token ? "it has granted no token for the next frame"
					  : "it has read nothing more",
			CLI_STALL_FACTOR * timeout_ms);
	} else if (all_sent_ms == 0 || quiet_ms == 0) {
		lg_quic_wake(talk.conn);
	} else if (heard_ms == 0 && now_ms >= all_sent_ms + timeout_ms) {
		give_up("it took the connection, but said nothing", timeout_ms);
	} else if (heard_ms > 0 && now_ms >= LG_MAX(heard_ms, all_sent_ms) + quiet_ms) {
		hang_up("it fell quiet");
	}
}

static void open_link(bool is_ledgerkit)
{
	/* A listener learns of the stream only from bytes on it. */
	if (!no_open && is_ledgerkit) {
		talk.features[LG_SENT] = FEATURES;
		lg_put_features_frame(&talk.own, FEATURES);
	} else if (!no_open && !listens) {
		lg_put_ping_frame(&talk.own, (struct lg_ping){ 0 });
	}
	talk.is_settled = !is_ledgerkit;
}

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	const char *protocol = lg_quic_protocol(conn);
	(void)context;

	if (talk.conn != NULL) {
		lg_quic_close(conn, "ledger-talk takes one peer");
		return;
	}
	lg_quic_set_owner(conn, &talk);
	talk.conn = conn;
	opened_ms = lg_clock_ms();
	open_link(lg_protocol_named(protocol) == LG_PROTOCOL_LEDGERKIT);
	if (listens) {
		struct lg_endpoint peer = lg_quic_peer(conn);
		struct lg_host host = lg_host_of(&peer);

		peer_name = lg_host_text(&host);
		cli_say("%s has dialled, under %s", peer_name.text, protocol);
	}
	note_link(listens ? LG_RECEIVED : LG_SENT, LG_LINK_OPENED, protocol);
}

/* A peer that was turned away has no owner. */
static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	(void)cause;
	if (owner == NULL)
		return;
	hear_unread();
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
		if (strlen(protocols.items[i]) > MAX_PROTOCOL_NAME)
			cli_usage_error("--alpn: a name has at most %d bytes", MAX_PROTOCOL_NAME);
	cli_refuse_together("alpn", "no-extensions");
	if (protocols.count == 0)
		for (size_t i = no_extensions ? LG_PROTOCOL_LEDGER : 0; i < LG_PROTOCOLS; i++)
			cli_words_add(&protocols, lg_protocol_names[i]);
}

static void listen_at(const struct lg_host *host)
{
	struct lg_addresses local;

	if (lg_host_resolve_now(host, &local, &failure) && lg_quic_listen(quic, &local, &failure))
		cli_say("listening at %s", lg_endpoint_text(&local.items[0]).text);
	else
		end();
}

static int run(struct cli_words operands)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };
	struct lg_client_options peer = cli_client_options(operands.items[0]);
	static uv_loop_t loop;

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
	timeout_ms = peer.timeout_ms;
	lg_loop_init(&loop);
	quic = lg_quic_new(&loop, &(struct lg_quic_options){ .events = &events,
							     .protocols = protocols.items,
							     .protocol_count = protocols.count,
							     .handshake_ms = peer.timeout_ms });
	uv_timer_init(&loop, &ticker);
	uv_timer_start(&ticker, on_tick, TICK_MS, TICK_MS);
	if (listens)
		listen_at(&peer.host);
	else
		lg_quic_dial(quic, &peer.host, &talk);
	uv_run(&loop, UV_RUN_DEFAULT);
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
