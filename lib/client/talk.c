#include "client/talk.h"

#include "base/memory.h"
#include "gateway/link.h"
#include "wire/cutter.h"

#define FEATURES (LG_FEATURE_GRANTS | LG_FEATURE_PEER_LIST | LG_FEATURE_PACKAGES | LG_FEATURE_FEEDS)
/* We grant so many tokens of a kind whenever the peer has fewer left. */
#define GRANT 2048
#define PIECE_SIZE LG_MIB
/* So that a peer that never reads cannot make us hold answers without end. */
#define MAX_OWN_BYTES (64 * LG_KIB)

struct lg_talk {
	struct lg_talk_options options;
	struct lg_quic *quic;
	struct lg_quic_conn *conn; /* NULL unless it is open */
	bool has_opened;

	struct lg_buf unread; /* received, and not yet a frame or a piece of one */
	struct lg_cutter received;
	bool is_unfinished[LG_SENT + 1]; /* inside a frame that goes in pieces */
	struct lg_cutter sent;		 /* finds where frames end in the owner's bytes */
	struct lg_buf own;		 /* whole frames of ours that wait to leave */

	uint64_t features[LG_SENT + 1];
	bool is_settled;
	int64_t tokens[LG_KINDS], granted[LG_KINDS];
};

static bool has_grants(const struct lg_talk *talk)
{
	return (talk->features[LG_RECEIVED] & talk->features[LG_SENT] & LG_FEATURE_GRANTS) != 0;
}

void lg_talk_wake(struct lg_talk *talk)
{
	if (talk->conn != NULL)
		lg_quic_wake(talk->conn);
}

/* Receiving */

static void grant_tokens(struct lg_talk *talk)
{
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		if (talk->granted[kind] < GRANT && talk->own.len < MAX_OWN_BYTES) {
			talk->granted[kind] += GRANT;
			lg_put_grant_frame(&talk->own, (struct lg_grant){ (uint8_t)kind, GRANT });
		}
	}
}

/* Of a large frame it gets only the first piece. */
static void act_on(struct lg_talk *talk, struct lg_frame frame)
{
	enum lg_kind kind = lg_kind_of(frame.type);

	if (frame.type == LG_FRAME_PING) {
		struct lg_ping ping = lg_ping_decode(frame.body);

		if (!ping.answer && !talk->options.no_pings && talk->own.len < MAX_OWN_BYTES)
			lg_put_ping_frame(&talk->own, (struct lg_ping){ ping.id, .answer = true });
	} else if (frame.type == LG_FRAME_GRANT) {
		struct lg_grant grant = lg_grant_decode(frame.body);

		if (grant.kind < LG_KINDS)
			talk->tokens[grant.kind] =
				LG_MIN(talk->tokens[grant.kind] + grant.tokens, UINT32_MAX);
	} else if (frame.type == LG_FRAME_FEATURES && !talk->is_settled) {
		talk->features[LG_RECEIVED] = lg_features_decode(frame.body);
	} else if (kind != LG_KINDS) {
		talk->granted[kind]--;
	}
	talk->is_settled |= frame.type == LG_FRAME_FEATURES || kind != LG_KINDS;
	if (has_grants(talk) && !talk->options.no_open)
		grant_tokens(talk);
}

static void pass(struct lg_talk *talk, enum lg_direction direction, bool is_own,
		 struct lg_talk_bytes bytes)
{
	talk->is_unfinished[direction] = bytes.is_unfinished;
	talk->options.events->passed(talk->options.context, direction, is_own, &bytes);
}

/* For bytes that will never be a frame: after a bad header, or at the end. */
static void pass_unread(struct lg_talk *talk)
{
	if (talk->unread.len > 0)
		pass(talk, LG_RECEIVED, false,
		     (struct lg_talk_bytes){ .bytes = lg_buf_span(&talk->unread) });
	talk->unread.len = 0;
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct lg_talk *talk = owner;
	struct lg_cutter *cutter = &talk->received;
	struct lg_buf *unread = &talk->unread;
	enum lg_cutter_step step = LG_CUTTER_HEAD;
	struct lg_span part;

	if (talk->is_unfinished[LG_SENT])
		return 0;
	lg_put_span(unread, bytes);
	struct lg_span rest = lg_buf_span(unread);

	while (cutter->fault == LG_VALID && step != LG_CUTTER_MORE) {
		bool is_first = !talk->is_unfinished[LG_RECEIVED];

		step = lg_cutter_next(cutter, &rest, &part);
		if (step == LG_CUTTER_HEAD && cutter->header.size > PIECE_SIZE)
			lg_cutter_in_pieces(cutter, PIECE_SIZE);
		if (step != LG_CUTTER_PIECE && step != LG_CUTTER_FRAME)
			continue;
		if (is_first)
			act_on(talk, lg_frame_of(part));
		pass(talk, LG_RECEIVED, false,
		     (struct lg_talk_bytes){ part, is_first, step == LG_CUTTER_PIECE });
	}
	lg_buf_drop(unread, unread->len - rest.len);
	if (cutter->fault != LG_VALID)
		pass_unread(talk);
	lg_talk_wake(talk);
	return bytes.len;
}

/* Sending */

static struct lg_blob *send_bytes(struct lg_talk *talk, bool is_own, struct lg_talk_bytes next)
{
	struct lg_blob *blob = lg_blob_new(next.bytes);

	next.bytes = lg_blob_span(blob);
	if (talk->is_unfinished[LG_SENT] && !next.is_unfinished)
		lg_quic_resume(talk->conn);
	pass(talk, LG_SENT, is_own, next);
	return blob;
}

static struct lg_blob *send_own(struct lg_talk *talk)
{
	size_t len = LG_FRAME_HEADER_SIZE + lg_load_be(talk->own.p + 4, 4);
	struct lg_blob *blob =
		send_bytes(talk, true, (struct lg_talk_bytes){ { talk->own.p, len }, true, false });

	lg_buf_drop(&talk->own, len);
	return blob;
}

/* False if the frame must wait. */
static bool take_token(struct lg_talk *talk, struct lg_frame frame)
{
	enum lg_kind kind = lg_kind_of(frame.type);

	if (frame.type == LG_FRAME_FEATURES && talk->features[LG_SENT] == 0)
		talk->features[LG_SENT] = lg_features_decode(frame.body);
	if (kind == LG_KINDS || talk->options.no_grants)
		return true;
	if (talk->features[LG_SENT] != 0 && !talk->is_settled)
		return false;
	if (has_grants(talk) && talk->tokens[kind] == 0)
		return false;
	talk->tokens[kind] -= talk->tokens[kind] > 0;
	return true;
}

static void find_ends(struct lg_cutter *cutter, struct lg_span bytes)
{
	struct lg_span head;

	while (cutter->fault == LG_VALID && lg_cutter_next(cutter, &bytes, &head) == LG_CUTTER_HEAD)
		lg_cutter_skip(cutter);
}

static struct lg_blob *on_next(void *owner)
{
	struct lg_talk *talk = owner;
	bool is_inside = talk->sent.fault == LG_VALID && lg_cutter_is_inside_frame(&talk->sent);
	struct lg_talk_bytes next;

	if (talk->is_unfinished[LG_RECEIVED])
		return NULL;
	if (talk->own.len > 0 && !is_inside)
		return send_own(talk);
	if (!talk->options.events->peek(talk->options.context, &next) ||
	    (next.begins_frame && !take_token(talk, lg_frame_of(next.bytes))))
		return NULL;
	find_ends(&talk->sent, next.bytes);
	return send_bytes(talk, false, next);
}

/* The connection */

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	struct lg_talk *talk = context;
	struct lg_endpoint peer = lg_quic_peer(conn);
	bool is_ledgerkit = lg_protocol_named(lg_quic_protocol(conn)) == LG_PROTOCOL_LEDGERKIT;

	lg_quic_set_owner(conn, talk->has_opened ? NULL : talk);
	if (talk->has_opened) {
		lg_quic_close(conn, "ledger-talk takes one peer");
		return;
	}
	talk->has_opened = true;
	talk->conn = conn;
	/* A listener learns of the stream only from bytes on it. */
	if (!talk->options.no_open && is_ledgerkit) {
		talk->features[LG_SENT] = FEATURES;
		lg_put_features_frame(&talk->own, FEATURES);
	} else if (!talk->options.no_open && !lg_quic_is_incoming(conn)) {
		lg_put_ping_frame(&talk->own, (struct lg_ping){ 0 });
	}
	talk->is_settled = !is_ledgerkit;
	talk->options.events->opened(talk->options.context, &peer, lg_quic_protocol(conn));
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct lg_talk *talk = owner;

	if (talk == NULL)
		return;
	talk->conn = NULL;
	pass_unread(talk);
	talk->options.events->closed(talk->options.context, cause, why);
}

struct lg_talk *lg_talk_new(uv_loop_t *loop, const struct lg_talk_options *options)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };
	struct lg_talk *talk = LG_NEW(struct lg_talk);

	talk->options = *options;
	talk->received.caller_buffers = true;
	talk->quic = lg_quic_new(loop, &(struct lg_quic_options){
					       .events = &events,
					       .context = talk,
					       .protocols = options->protocols,
					       .protocol_count = options->protocol_count,
					       .handshake_ms = options->timeout_ms,
				       });
	return talk;
}

void lg_talk_dial(struct lg_talk *talk, const struct lg_host *host)
{
	lg_quic_dial(talk->quic, host, talk);
}

bool lg_talk_listen(struct lg_talk *talk, struct lg_addresses *local, struct lg_error *error)
{
	return lg_quic_listen(talk->quic, local, error);
}

void lg_talk_free(struct lg_talk *talk)
{
	pass_unread(talk);
	lg_quic_free(talk->quic);
	lg_cutter_free(&talk->received);
	lg_cutter_free(&talk->sent);
	lg_buf_free(&talk->unread);
	lg_buf_free(&talk->own);
	free(talk);
}
