/* A link's way out: the lanes, and the tokens that let a frame leave them. */
#include "link/state.h"
#include "wire/packet.h"

void lg_link_send_own(struct lg_link *link, struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);

	lg_lanes_push(&link->lanes, frame);
	lg_blob_release(frame);
}

bool lg_link_send(struct lg_link *link, struct lg_blob *frame)
{
	struct lg_frame parts = lg_frame_of(lg_blob_span(frame));
	bool is_request = parts.type == LG_FRAME_BLOCK_REQUEST;

	if (!lg_link_may_carry(link, parts.type) ||
	    (is_request && link->awaited_count == LG_LINK_MAX_AWAITED) ||
	    !lg_lanes_push(&link->lanes, frame))
		return false;
	if (is_request)
		link->awaited[link->awaited_count++] = lg_batch_frame_id(&parts);
	return true;
}

void lg_link_cancel(struct lg_link *link, uint64_t request_id)
{
	if (lg_link_forget(link, request_id))
		lg_lanes_withdraw_request(&link->lanes, request_id);
}

void lg_link_peer_holds(struct lg_link *link, int64_t height)
{
	lg_lanes_peer_holds(&link->lanes, height);
}

void lg_link_use_mirror(struct lg_link *link, struct lg_mirror *mirror)
{
	link->mirror = mirror;
}

static uint64_t tokens_at_hand(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	/* One status may go on credit, so that even a dialler that says no more is greeted. */
	if (!link->settled)
		return kind == LG_KIND_STATUS && !link->owes_status_token;
	if (lg_link_has(link, LG_FEATURE_GRANTS))
		return link->tokens[kind];
	return lg_bucket_level(&link->mirror->buckets[kind], link->mirror_rates[kind], now_ms);
}

static void spend_token(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	if (!link->settled)
		link->owes_status_token = true;
	else if (lg_link_has(link, LG_FEATURE_GRANTS))
		link->tokens[kind]--;
	else
		lg_bucket_take(&link->mirror->buckets[kind], link->mirror_rates[kind], 1, now_ms);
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

static struct lg_blob *pull_from_lanes(struct lg_link *link, uint64_t now_ms)
{
	uint32_t allowed = link->lanes.waiting[LG_KINDS] > 0 ? 1u << LG_KINDS : 0;
	enum lg_kind kind;

	for (kind = 0; kind < LG_KINDS; kind++)
		if (link->lanes.waiting[kind] > 0 && tokens_at_hand(link, kind, now_ms) > 0)
			allowed |= 1u << kind;

	struct lg_blob *frame = allowed != 0 ? lg_lanes_pop(&link->lanes, allowed, &kind) : NULL;

	if (frame != NULL && kind != LG_KINDS)
		spend_token(link, kind, now_ms);
	else if (frame != NULL && lg_frame_of(lg_blob_span(frame)).type == LG_FRAME_FEATURES)
		link->sent_features = true;
	return frame;
}

static struct lg_blob *pull_confirming_ping(struct lg_link *link)
{
	struct lg_buf frame = { 0 };

	if (link->confirmation != LG_CONFIRM_DUE || lg_link_waiting(link, LG_KINDS) > 0)
		return NULL;
	link->confirmation = LG_CONFIRM_SENT;
	link->confirm_token = ++link->last_token;
	lg_put_ping_frame(&frame, (struct lg_ping){ .token = link->confirm_token });
	return lg_blob_take(&frame);
}

struct lg_blob *lg_link_pull(struct lg_link *link, uint64_t now_ms)
{
	struct lg_blob *frame = link->sent_features ? pull_grant(link) : NULL;

	if (frame == NULL)
		frame = pull_from_lanes(link, now_ms);
	return frame != NULL ? frame : pull_confirming_ping(link);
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
	if (!link->settled || lg_link_has(link, LG_FEATURE_GRANTS) || link->lanes.waiting[kind] > 0)
		return LG_NEVER;
	return lg_bucket_ready_ms(&link->mirror->buckets[kind], link->mirror_rates[kind], 1,
				  now_ms);
}

uint64_t lg_link_backlog_ms(struct lg_link *link, enum lg_kind kind, uint64_t now_ms)
{
	struct lg_rate rate = link->mirror_rates[kind];
	uint64_t tokens = tokens_at_hand(link, kind, now_ms);
	uint64_t waiting = link->lanes.waiting[kind];
	bool is_unread = tokens == rate.capacity && waiting > 4 * rate.capacity;

	if (!link->settled || lg_link_has(link, LG_FEATURE_GRANTS) || waiting <= tokens ||
	    is_unread)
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
	link->confirmation = LG_CONFIRM_DUE;
}

bool lg_link_is_confirmed(const struct lg_link *link)
{
	return link->confirmation == LG_CONFIRMED;
}
