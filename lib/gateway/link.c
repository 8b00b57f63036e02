#include "gateway/link.h"

#include "base/memory.h"
#include "gateway/lanes.h"
#include "wire/packet.h"

#define PING_EVERY_MS 20000
#define SILENCE_MS 60000
#define UNREAD_MS 120000
#define UNFINISHED_MS 60000
#define UNFINISHED_BYTES_PER_SECOND (32 * LG_KIB)
/* How far ahead a tool grants. It reads at its own pace, so the stream's window is its limit. */
#define TOOL_WINDOW 4096
/* Enough for the most entries that we would use. A longer list is skipped. */
#define MAX_PEER_LIST_SIZE (128 * LG_KIB)
/* So that a peer that never reads cannot fill the control lane with answers. */
#define MAX_WAITING_ANSWERS 64

struct lg_link {
	struct lg_link_options options;
	bool knows_features;
	uint64_t features;

	struct lg_key peer_key;
	bool awaits_proof, owes_proof;
	struct lg_blob *early_status; /* the peer's first, if it came ahead of the proof */
	bool gave_early_status;

	struct lg_cutter cutter;
	uint64_t heard_ms;
	uint64_t frame_begun_ms;
	uint64_t awaited[LG_LINK_MAX_AWAITED];
	size_t awaited_count;
	uint64_t granted[LG_KINDS];
	uint64_t grants_unsent[LG_KINDS];

	struct lg_lanes lanes;
	uint64_t tokens[LG_KINDS]; /* that the peer granted us */
	bool sent_features;
	bool owes_status_token; /* for the one status that may go before the features are known */
	struct lg_rate pacing_rates[LG_KINDS];
	struct lg_pacing *pacing;
	struct lg_pacing own_pacing;

	uint64_t last_ping_id;
	uint64_t ping_id, ping_ms;
	uint64_t unanswered_since_ms; /* or LG_NEVER */
	uint64_t round_trip_ms;
	enum { UNCONFIRMED, CONFIRM_DUE, CONFIRM_SENT, CONFIRMED } confirmation;
	uint64_t confirm_id;
};

const char *const lg_protocol_names[LG_PROTOCOLS] = {
	"ledgerkit/1",	  "hedgehog-ledger/0.0.1", "hedgehog/0.0.9",
	"hedgehog/0.0.4", "gridspork/0.0.4",
};

struct lg_offered lg_protocols_offered(enum lg_protocol first, bool reads_sporks)
{
	struct lg_offered offered = { .count = 0 };

	for (enum lg_protocol protocol = first; protocol < LG_PROTOCOLS; protocol++)
		if (protocol != LG_PROTOCOL_RECENT || reads_sporks)
			offered.names[offered.count++] = lg_protocol_names[protocol];
	return offered;
}

enum lg_protocol lg_protocol_named(const char *name)
{
	enum lg_protocol protocol = 0;

	while (protocol < LG_PROTOCOLS && strcmp(name, lg_protocol_names[protocol]) != 0)
		protocol++;
	return protocol;
}

/* Whether the protocol carries frames of this type. The rule is the same both ways. */
static bool may_carry(const struct lg_link *link, uint16_t type)
{
	enum lg_frame_family family = lg_frame_spec(type).family;

	if (family == LG_FAMILY_LEDGER)
		return lg_protocol_has_ledger(link->options.protocol);
	if (lg_frame_is_extension(type))
		return link->options.protocol == LG_PROTOCOL_LEDGERKIT;
	return type < LG_FRAME_MARK;
}

/* Queues the frame in `buf`, which it frees. */
static void send_own(struct lg_link *link, struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);

	lg_lanes_push(&link->lanes, frame);
	lg_blob_release(frame);
}

struct lg_link *lg_link_new(const struct lg_link_options *options, uint64_t now_ms)
{
	struct lg_link *link = LG_NEW(struct lg_link);
	struct lg_rates theirs = lg_rates_for_network(LG_MAX(options->founders, 1));
	struct lg_buf frame = { 0 };

	link->options = *options;
	link->options.features &= ~(uint64_t)LG_FEATURE_NODE_KEY;
	if (options->node_key != NULL)
		link->options.features |= LG_FEATURE_NODE_KEY;
	link->knows_features = options->protocol != LG_PROTOCOL_LEDGERKIT;
	link->lanes.keep_height_order = options->protocol != LG_PROTOCOL_LEDGERKIT;
	link->heard_ms = now_ms;
	link->unanswered_since_ms = link->round_trip_ms = LG_NEVER;
	link->pacing = &link->own_pacing;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		link->pacing_rates[kind] = lg_pacing_rate(theirs.peer[kind]);

	if (options->hello_port != 0) {
		lg_put_hello_frame(&frame, options->hello_port);
		send_own(link, &frame);
	}
	lg_link_ping(link, now_ms);
	if (!link->knows_features) {
		lg_put_features_frame(&frame, link->options.features);
		send_own(link, &frame);
	}
	return link;
}

void lg_link_free(struct lg_link *link)
{
	if (link == NULL)
		return;
	lg_cutter_free(&link->cutter);
	lg_lanes_free(&link->lanes);
	lg_blob_release(link->early_status);
	free(link);
}

bool lg_link_is_settled(const struct lg_link *link)
{
	return link->knows_features && !link->awaits_proof;
}

const struct lg_key *lg_link_peer_key(const struct lg_link *link)
{
	return &link->peer_key;
}

bool lg_link_has(const struct lg_link *link, enum lg_feature feature)
{
	return (link->features & feature) != 0;
}

/* Receiving */

struct lg_cutter *lg_link_cutter(struct lg_link *link)
{
	return &link->cutter;
}

uint64_t lg_link_granted(const struct lg_link *link, enum lg_kind kind)
{
	return link->granted[kind];
}

void lg_link_grant(struct lg_link *link, enum lg_kind kind, uint32_t tokens)
{
	link->granted[kind] += tokens;
	link->grants_unsent[kind] += tokens;
}

static void grant_as_a_tool(struct lg_link *link)
{
	if (link->options.owner_grants || !lg_link_has(link, LG_FEATURE_GRANTS))
		return;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		if (link->granted[kind] <= TOOL_WINDOW / 2 &&
		    !(kind == LG_KIND_TRANSACTION && link->options.wants_no_transactions))
			lg_link_grant(link, kind, TOOL_WINDOW / 2 + 1);
}

/* False if the batch was not awaited. */
static bool stop_awaiting(struct lg_link *link, uint64_t request_id)
{
	for (size_t i = 0; i < link->awaited_count; i++) {
		if (link->awaited[i] == request_id) {
			link->awaited[i] = link->awaited[--link->awaited_count];
			return true;
		}
	}
	return false;
}

static void take_ping(struct lg_link *link, struct lg_ping ping, uint64_t now_ms)
{
	struct lg_buf answer = { 0 };

	if (ping.answer) {
		link->unanswered_since_ms = LG_NEVER;
		if (ping.id == link->ping_id)
			link->round_trip_ms = now_ms - link->ping_ms;
		if (link->confirmation == CONFIRM_SENT && ping.id == link->confirm_id)
			link->confirmation = CONFIRMED;
	} else if (link->lanes.frames[LG_LANE_CONTROL].count < MAX_WAITING_ANSWERS) {
		lg_put_ping_frame(&answer, (struct lg_ping){ ping.id, .answer = true });
		send_own(link, &answer);
	}
}

static void take_grant(struct lg_link *link, struct lg_grant grant)
{
	if (grant.kind >= LG_KINDS || grant.tokens == 0)
		return;
	if (grant.kind == LG_KIND_STATUS && link->owes_status_token) {
		link->owes_status_token = false;
		grant.tokens--;
	}
	link->tokens[grant.kind] = LG_MIN(link->tokens[grant.kind] + grant.tokens, UINT32_MAX);
}

static void take_features(struct lg_link *link, uint64_t theirs)
{
	link->features = link->options.features & theirs;
	link->awaits_proof = link->owes_proof = lg_link_has(link, LG_FEATURE_NODE_KEY);
}

/* Only frames that were sent before the peer had read our features may come ahead of its proof. */
static bool take_before_proof(struct lg_link *link, const struct lg_link_frame *in,
			      struct lg_error *error)
{
	uint16_t type = in->frame.type;

	if (type == LG_FRAME_NODE_KEY) {
		link->awaits_proof = !lg_node_key_verify(in->frame.body, &link->options.binding,
							 !link->options.dialled, &link->peer_key);
		return !link->awaits_proof ||
		       lg_fail(error, LG_EINVALID,
			       "the proof of its node key does not hold for this connection");
	}
	if (type == LG_FRAME_STATUS && link->early_status == NULL) {
		link->early_status = lg_blob_new(in->bytes);
		return true;
	}
	return type == LG_FRAME_PING || type == LG_FRAME_GRANT ||
	       lg_fail(error, LG_EINVALID, "%s frame: it came before the proof of the node key",
		       lg_frame_spec(type).name);
}

static void act_on(struct lg_link *link, struct lg_link_frame *in, uint64_t now_ms)
{
	enum lg_kind kind = lg_kind_of(in->frame.type);

	if (in->frame.type == LG_FRAME_PING)
		take_ping(link, lg_ping_decode(in->frame.body), now_ms);
	else if (in->frame.type == LG_FRAME_GRANT)
		take_grant(link, lg_grant_decode(in->frame.body));
	else if (in->frame.type == LG_FRAME_FEATURES && !link->knows_features)
		take_features(link, lg_features_decode(in->frame.body));

	/* A peer that sends a ledger frame before any features frame has no features. */
	link->knows_features |= in->frame.type == LG_FRAME_FEATURES || kind != LG_KINDS;
	in->was_granted = kind != LG_KINDS && link->granted[kind] > 0;
	if (in->was_granted)
		link->granted[kind]--;
	grant_as_a_tool(link);
}

/* `head` has only the start of the body. */
static bool is_wanted(struct lg_link *link, const struct lg_frame *head, uint32_t size)
{
	switch (lg_frame_spec(head->type).family) {
	case LG_FAMILY_COMMON:
		return size <= MAX_PEER_LIST_SIZE;
	case LG_FAMILY_LEDGER:
		return head->type != LG_FRAME_BLOCK_BATCH ||
		       stop_awaiting(link, lg_batch_frame_id(head));
	case LG_FAMILY_CONTROL:
		if (head->type == LG_FRAME_SPORK_PIECE)
			return lg_link_has(link, LG_FEATURE_SPORK_PIECES);
		return head->type != LG_FRAME_PEER_LIST || lg_link_has(link, LG_FEATURE_PEER_LIST);
	case LG_FAMILY_PACKAGE:
		return lg_link_has(link, LG_FEATURE_PACKAGES);
	case LG_FAMILY_OPAQUE:
		return head->type == LG_FRAME_PUBLISH_SPORK && link->options.reads_sporks;
	case LG_FAMILY_FEED:
		return lg_link_has(link, LG_FEATURE_FEEDS);
	default:
		return false;
	}
}

static bool judge_head(struct lg_link *link, struct lg_span bytes, struct lg_error *error)
{
	struct lg_frame head = lg_frame_of(bytes);
	uint32_t size = link->cutter.header.size;
	bool carried = may_carry(link, head.type);

	/* Under another name our own types are unknown ones, which may not have a body. */
	if (!carried && size > 0)
		return lg_fail(
			error, LG_EINVALID,
			"%s frame (type %u): the protocol of this connection does not carry it",
			lg_frame_spec(head.type).name, head.type);
	if (carried && is_wanted(link, &head, size))
		return true;
	if (link->options.skipped != NULL)
		link->options.skipped(link->options.context, head.type,
				      head.type == LG_FRAME_BLOCK_BATCH
					      ? "it answers no open request"
					      : "this link has no use for it");
	lg_cutter_skip(&link->cutter);
	return true;
}

enum lg_link_read lg_link_read(struct lg_link *link, struct lg_span *in, uint64_t now_ms,
			       struct lg_link_frame *out, struct lg_error *error)
{
	if (in->len > 0)
		link->heard_ms = now_ms;
	if (link->early_status != NULL && !link->awaits_proof && !link->gave_early_status) {
		link->gave_early_status = true;
		out->bytes = lg_blob_span(link->early_status);
		out->frame = lg_frame_of(out->bytes);
		act_on(link, out, now_ms);
		return LG_LINK_FRAME;
	}
	for (;;) {
		if (!lg_cutter_is_inside_frame(&link->cutter) ||
		    (link->cutter.to_skip > 0 && link->cutter.to_skip <= in->len))
			link->frame_begun_ms = now_ms;

		switch (lg_cutter_next(&link->cutter, in, &out->bytes)) {
		case LG_CUTTER_MORE:
		case LG_CUTTER_PIECE: /* never asked for */
			return LG_LINK_MORE;
		case LG_CUTTER_BROKEN:
			lg_cutter_fail(&link->cutter, error);
			return LG_LINK_BROKEN;
		case LG_CUTTER_HEAD:
			if (!judge_head(link, out->bytes, error))
				return LG_LINK_BROKEN;
			break;
		case LG_CUTTER_FRAME:
			out->frame = lg_frame_of(out->bytes);
			if (link->awaits_proof && !take_before_proof(link, out, error))
				return LG_LINK_BROKEN;
			if (link->awaits_proof && out->frame.type == LG_FRAME_STATUS)
				break;
			act_on(link, out, now_ms);
			return LG_LINK_FRAME;
		}
	}
}

/* Sending */

bool lg_link_send(struct lg_link *link, struct lg_blob *frame)
{
	struct lg_frame parts = lg_frame_of(lg_blob_span(frame));
	bool is_request = parts.type == LG_FRAME_BLOCK_REQUEST;

	if (!may_carry(link, parts.type) ||
	    (is_request && link->awaited_count == LG_LINK_MAX_AWAITED) ||
	    !lg_lanes_push(&link->lanes, frame))
		return false;
	if (is_request)
		link->awaited[link->awaited_count++] = lg_batch_frame_id(&parts);
	return true;
}

void lg_link_cancel(struct lg_link *link, uint64_t request_id)
{
	if (stop_awaiting(link, request_id))
		lg_lanes_withdraw_request(&link->lanes, request_id);
}

void lg_link_peer_holds(struct lg_link *link, int64_t height)
{
	lg_lanes_peer_holds(&link->lanes, height);
}

void lg_link_use_pacing(struct lg_link *link, struct lg_pacing *pacing)
{
	link->pacing = pacing;
}

static bool is_paced(const struct lg_link *link)
{
	return link->knows_features && !lg_link_has(link, LG_FEATURE_GRANTS);
}

/* When pacing will have a token of the kind, or LG_NEVER if only a grant can bring one. */
static uint64_t token_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	if (!is_paced(link))
		return LG_NEVER;
	return lg_bucket_ready_ms(&link->pacing->buckets[kind], link->pacing_rates[kind], 1,
				  now_ms);
}

static uint64_t tokens_at_hand(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	/* One status may leave before any grant, so that even a silent dialler gets ours. */
	if (!link->knows_features)
		return kind == LG_KIND_STATUS && !link->owes_status_token;
	if (lg_link_has(link, LG_FEATURE_GRANTS))
		return link->tokens[kind];
	return lg_bucket_level(&link->pacing->buckets[kind], link->pacing_rates[kind], now_ms);
}

static void spend_token(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	if (!link->knows_features)
		link->owes_status_token = true;
	else if (lg_link_has(link, LG_FEATURE_GRANTS))
		link->tokens[kind]--;
	else
		lg_bucket_take(&link->pacing->buckets[kind], link->pacing_rates[kind], 1, now_ms);
}

static struct lg_blob *pull_proof(struct lg_link *link)
{
	const struct lg_link_options *options = &link->options;
	struct lg_buf frame = { 0 };

	link->owes_proof = false;
	lg_put_node_key_frame(&frame, options->node_key, &options->binding, options->dialled);
	return lg_blob_take(&frame);
}

/* Grants are kept as counts and not in a lane, since a lost one would never be made good. */
static struct lg_blob *pull_grant(struct lg_link *link)
{
	struct lg_buf frame = { 0 };

	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		uint32_t tokens = (uint32_t)LG_MIN(link->grants_unsent[kind], UINT32_MAX);

		if (tokens > 0) {
			link->grants_unsent[kind] -= tokens;
			lg_put_grant_frame(&frame, (struct lg_grant){ (uint8_t)kind, tokens });
			return lg_blob_take(&frame);
		}
	}
	return NULL;
}

static struct lg_blob *pull_from_lanes(struct lg_link *link, enum lg_lane last, uint64_t now_ms)
{
	uint32_t allowed = link->lanes.waiting[LG_KINDS] > 0 ? 1u << LG_KINDS : 0;
	enum lg_kind kind;

	for (kind = 0; kind < LG_KINDS; kind++)
		if (link->lanes.waiting[kind] > 0 && tokens_at_hand(link, kind, now_ms) > 0)
			allowed |= 1u << kind;

	struct lg_blob *frame =
		allowed != 0 ? lg_lanes_pop(&link->lanes, last, allowed, &kind) : NULL;

	if (frame != NULL && kind != LG_KINDS)
		spend_token(link, kind, now_ms);
	else if (frame != NULL && lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_FEATURES)
		link->sent_features = true;
	return frame;
}

static struct lg_blob *pull_confirming_ping(struct lg_link *link)
{
	struct lg_buf frame = { 0 };

	if (link->confirmation != CONFIRM_DUE || lg_link_waiting(link, LG_KINDS) > 0)
		return NULL;
	link->confirmation = CONFIRM_SENT;
	link->confirm_id = ++link->last_ping_id;
	lg_put_ping_frame(&frame, (struct lg_ping){ .id = link->confirm_id });
	return lg_blob_take(&frame);
}

static struct lg_blob *pull_up_to(struct lg_link *link, enum lg_lane last, uint64_t now_ms)
{
	struct lg_blob *frame = NULL;

	if (link->sent_features)
		frame = link->owes_proof ? pull_proof(link) : pull_grant(link);
	if (frame == NULL)
		frame = pull_from_lanes(link, last, now_ms);
	return frame != NULL ? frame : pull_confirming_ping(link);
}

struct lg_blob *lg_link_pull(struct lg_link *link, uint64_t now_ms)
{
	return pull_up_to(link, LG_LANE_BULK, now_ms);
}

struct lg_blob *lg_link_pull_urgent(struct lg_link *link, uint64_t now_ms)
{
	return pull_up_to(link, LG_LANE_VOTES, now_ms);
}

uint64_t lg_link_room(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	uint64_t tokens = tokens_at_hand(link, kind, now_ms);

	return tokens - LG_MIN(tokens, link->lanes.waiting[kind]);
}

uint64_t lg_link_room_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	if (lg_link_room(link, kind, now_ms) > 0)
		return now_ms;
	return link->lanes.waiting[kind] > 0 ? LG_NEVER : token_ms(link, kind, now_ms);
}

uint64_t lg_link_backlog_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	struct lg_rate rate = link->pacing_rates[kind];
	uint64_t tokens = tokens_at_hand(link, kind, now_ms);
	uint64_t waiting = link->lanes.waiting[kind];
	bool is_unread = tokens == rate.capacity && waiting > 4 * rate.capacity;

	if (!is_paced(link) || waiting <= tokens || is_unread)
		return 0;
	return (waiting - tokens) * 1000 / rate.per_second;
}

size_t lg_link_waiting(const struct lg_link *link, enum lg_kind kind)
{
	size_t all = 0;

	for (enum lg_lane lane = 0; lane < LG_LANES; lane++)
		all += link->lanes.frames[lane].count;
	return kind == LG_KINDS ? all : link->lanes.waiting[kind];
}

bool lg_link_has_bulk(const struct lg_link *link)
{
	return link->lanes.frames[LG_LANE_BULK].count > link->lanes.waiting[LG_KIND_TRANSACTION];
}

uint64_t lg_link_dropped(const struct lg_link *link)
{
	return link->lanes.dropped;
}

void lg_link_confirm(struct lg_link *link)
{
	link->confirmation = CONFIRM_DUE;
}

bool lg_link_is_confirmed(const struct lg_link *link)
{
	return link->confirmation == CONFIRMED;
}

/* Time */

void lg_link_ping(struct lg_link *link, uint64_t now_ms)
{
	struct lg_buf frame = { 0 };

	link->ping_id = ++link->last_ping_id;
	link->ping_ms = now_ms;
	link->unanswered_since_ms = LG_MIN(link->unanswered_since_ms, now_ms);
	lg_put_ping_frame(&frame, (struct lg_ping){ .id = link->ping_id });
	send_own(link, &frame);
}

uint64_t lg_link_round_trip_ms(const struct lg_link *link)
{
	return link->round_trip_ms;
}

uint64_t lg_link_heard_ms(const struct lg_link *link)
{
	return link->heard_ms;
}

void lg_link_excuse(struct lg_link *link, uint64_t now_ms)
{
	link->heard_ms = link->frame_begun_ms = now_ms;
	link->unanswered_since_ms = LG_NEVER;
}

static uint64_t frame_deadline_ms(const struct lg_link *link)
{
	if (!lg_cutter_is_inside_frame(&link->cutter))
		return LG_NEVER;
	return link->frame_begun_ms + UNFINISHED_MS +
	       link->cutter.header.size / UNFINISHED_BYTES_PER_SECOND * 1000;
}

static uint64_t answer_deadline_ms(const struct lg_link *link)
{
	return link->unanswered_since_ms == LG_NEVER ? LG_NEVER
						     : link->unanswered_since_ms + UNREAD_MS;
}

bool lg_link_tick(struct lg_link *link, uint64_t now_ms, struct lg_error *error)
{
	if (now_ms >= link->heard_ms + SILENCE_MS)
		return lg_fail(error, LG_EUNREACHABLE, "it has been silent for %d s",
			       SILENCE_MS / 1000);
	if (now_ms >= answer_deadline_ms(link))
		return lg_fail(error, LG_EUNREACHABLE, "it has answered no ping for %d s",
			       UNREAD_MS / 1000);
	if (now_ms >= frame_deadline_ms(link))
		return lg_fail(error, LG_EUNREACHABLE,
			       "it left a frame unfinished for %" PRIu64 " s",
			       (now_ms - link->frame_begun_ms) / 1000);
	if (now_ms >= link->ping_ms + PING_EVERY_MS)
		lg_link_ping(link, now_ms);
	return true;
}

uint64_t lg_link_wake_ms(struct lg_link *link, uint64_t now_ms)
{
	uint64_t soonest = LG_MIN(link->ping_ms + PING_EVERY_MS, link->heard_ms + SILENCE_MS);

	soonest = LG_MIN(soonest, answer_deadline_ms(link));
	soonest = LG_MIN(soonest, frame_deadline_ms(link));
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		uint64_t ready_ms = token_ms(link, kind, now_ms);

		/* Frames that pacing allows already need no timer. */
		if (link->lanes.waiting[kind] > 0 && ready_ms > now_ms)
			soonest = LG_MIN(soonest, ready_ms);
	}
	return LG_MAX(soonest, now_ms + 1);
}
