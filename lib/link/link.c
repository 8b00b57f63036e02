/* A link's life: its opening frames, the gate, and watching that the peer is still there. */
#include "base/memory.h"
#include "link/state.h"

#define PING_EVERY_MS 20000
#define SILENCE_MS 60000
#define UNREAD_MS 120000
#define UNFINISHED_MS 60000
#define UNFINISHED_BYTES_PER_SECOND (32 * LG_KIB)

struct lg_link *lg_link_new(const struct lg_link_options *options, uint64_t now_ms)
{
	struct lg_link *link = LG_NEW(struct lg_link);
	struct lg_rates theirs = lg_rates_for_network(LG_MAX(options->founders, 1));
	struct lg_buf frame = { 0 };

	link->options = *options;
	link->settled = options->protocol != LG_PROTOCOL_LEDGERKIT;
	link->lanes.keep_height_order = options->protocol != LG_PROTOCOL_LEDGERKIT;
	link->heard_ms = now_ms;
	link->unanswered_since_ms = link->round_trip_ms = LG_NEVER;
	link->mirror = &link->own_mirror;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		link->mirror_rates[kind] = lg_mirror_rate(theirs.peer[kind]);

	if (options->hello_port != 0) {
		lg_put_hello_frame(&frame, options->hello_port);
		lg_link_send_own(link, &frame);
	}
	lg_link_ping(link, now_ms);
	if (!link->settled) {
		lg_put_features_frame(&frame, options->features);
		lg_link_send_own(link, &frame);
	}
	return link;
}

void lg_link_free(struct lg_link *link)
{
	if (link == NULL)
		return;
	lg_splitter_free(&link->splitter);
	lg_lanes_free(&link->lanes);
	free(link);
}

bool lg_link_is_settled(const struct lg_link *link)
{
	return link->settled;
}

bool lg_link_has(const struct lg_link *link, enum lg_feature feature)
{
	return (link->features & feature) != 0;
}

bool lg_link_may_carry(const struct lg_link *link, uint16_t type)
{
	enum lg_frame_family family = lg_frame_spec(type).family;

	if (family == LG_FAMILY_LEDGER)
		return lg_protocol_has_ledger(link->options.protocol);
	if (lg_frame_is_extension(type))
		return link->options.protocol == LG_PROTOCOL_LEDGERKIT;
	return type < LG_FRAME_MARK;
}

void lg_link_ping(struct lg_link *link, uint64_t now_ms)
{
	struct lg_buf frame = { 0 };

	link->ping_token = ++link->last_token;
	link->ping_ms = now_ms;
	link->unanswered_since_ms = LG_MIN(link->unanswered_since_ms, now_ms);
	lg_put_ping_frame(&frame, (struct lg_ping){ .token = link->ping_token });
	lg_link_send_own(link, &frame);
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
	if (!lg_splitter_is_inside_frame(&link->splitter))
		return LG_NEVER;
	return link->frame_begun_ms + UNFINISHED_MS +
	       link->splitter.header.size / UNFINISHED_BYTES_PER_SECOND * 1000;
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

/* When a frame that waits for the mirror can leave. One that could now waits for the stream. */
static uint64_t next_token_ms(struct lg_link *link, uint64_t now_ms)
{
	uint64_t soonest = LG_NEVER;

	if (!link->settled || lg_link_has(link, LG_FEATURE_GRANTS))
		return LG_NEVER;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++) {
		uint64_t ready_ms = lg_bucket_ready_ms(&link->mirror->buckets[kind],
						       link->mirror_rates[kind], 1, now_ms);

		if (link->lanes.waiting[kind] > 0 && ready_ms > now_ms)
			soonest = LG_MIN(soonest, ready_ms);
	}
	return soonest;
}

uint64_t lg_link_wake_ms(struct lg_link *link, uint64_t now_ms)
{
	uint64_t deadlines[] = { link->ping_ms + PING_EVERY_MS, link->heard_ms + SILENCE_MS,
				 answer_deadline_ms(link), frame_deadline_ms(link),
				 next_token_ms(link, now_ms) };
	uint64_t soonest = LG_NEVER;

	for (size_t i = 0; i < LG_COUNT(deadlines); i++)
		soonest = LG_MIN(soonest, deadlines[i]);
	return LG_MAX(soonest, now_ms + 1);
}
