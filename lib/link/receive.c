/* A link's way in. */
#include "link/state.h"
#include "wire/packet.h"

/* How far ahead a tool grants. It reads at its own pace, so the stream's window is its limit. */
#define TOOL_WINDOW 4096
/* More than the longest list that holds nothing beyond the entries we would use. */
#define LONGEST_PEER_LIST (128 * LG_KIB)
/* So that a peer that never reads cannot fill the control lane with answers. */
#define MOST_WAITING_ANSWERS 64

size_t lg_link_buffered(const struct lg_link *link)
{
	return link->splitter.delivered ? 0 : link->splitter.held.len;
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

bool lg_link_forget(struct lg_link *link, uint64_t request_id)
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
		if (ping.token == link->ping_token)
			link->round_trip_ms = now_ms - link->ping_ms;
		if (link->confirmation == LG_CONFIRM_SENT && ping.token == link->confirm_token)
			link->confirmation = LG_CONFIRMED;
	} else if (link->lanes.frames[LG_LANE_CONTROL].count < MOST_WAITING_ANSWERS) {
		lg_put_ping_frame(&answer, (struct lg_ping){ ping.token, .answer = true });
		lg_link_send_own(link, &answer);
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

static void act_on(struct lg_link *link, struct lg_link_frame *in, uint64_t now_ms)
{
	enum lg_kind kind = lg_kind_of(in->frame.type);

	if (in->frame.type == LG_FRAME_PING)
		take_ping(link, lg_ping_decode(in->frame.body), now_ms);
	else if (in->frame.type == LG_FRAME_GRANT)
		take_grant(link, lg_grant_decode(in->frame.body));
	else if (in->frame.type == LG_FRAME_FEATURES && !link->settled)
		link->features = link->options.features & lg_features_decode(in->frame.body);

	/* A peer that gets down to business without a features frame has none. */
	link->settled |= in->frame.type == LG_FRAME_FEATURES || kind != LG_KINDS;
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
		return size <= LONGEST_PEER_LIST;
	case LG_FAMILY_LEDGER:
		return head->type != LG_FRAME_BLOCK_BATCH ||
		       lg_link_forget(link, lg_batch_frame_id(head));
	case LG_FAMILY_CONTROL:
		return head->type != LG_FRAME_PEER_LIST || lg_link_has(link, LG_FEATURE_PEER_LIST);
	case LG_FAMILY_PACKAGE:
		return lg_link_has(link, LG_FEATURE_PACKAGES);
	case LG_FAMILY_FEED:
		return lg_link_has(link, LG_FEATURE_FEEDS);
	default:
		return false;
	}
}

static bool judge_head(struct lg_link *link, struct lg_span bytes, struct lg_error *error)
{
	struct lg_frame head = lg_frame_of(bytes);
	uint32_t size = link->splitter.header.size;
	bool carried = lg_link_may_carry(link, head.type);

	/* Under another name our own types are unknown ones, which may not have a body. */
	if (!carried && size > 0)
		return lg_fail(
			error, LG_EINVALID,
			"%s frame (type %u): the protocol of this connection does not carry it",
			lg_frame_spec(head.type).name, head.type);
	if (!carried || !is_wanted(link, &head, size))
		lg_splitter_skip(&link->splitter);
	return true;
}

enum lg_link_read lg_link_read(struct lg_link *link, struct lg_span *in, uint64_t now_ms,
			       struct lg_link_frame *out, struct lg_error *error)
{
	if (in->len > 0)
		link->heard_ms = now_ms;
	for (;;) {
		if (!lg_splitter_is_inside_frame(&link->splitter) ||
		    (link->splitter.to_skip > 0 && link->splitter.to_skip <= in->len))
			link->frame_begun_ms = now_ms;

		switch (lg_splitter_next(&link->splitter, in, &out->bytes, error)) {
		case LG_SPLIT_MORE:
			return LG_LINK_MORE;
		case LG_SPLIT_BROKEN:
			return LG_LINK_BROKEN;
		case LG_SPLIT_HEAD:
			if (!judge_head(link, out->bytes, error))
				return LG_LINK_BROKEN;
			break;
		case LG_SPLIT_FRAME:
			out->frame = lg_frame_of(out->bytes);
			act_on(link, out, now_ms);
			return LG_LINK_FRAME;
		}
	}
}
