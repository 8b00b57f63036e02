/* Tokens handed out in advance, from the same buckets that would otherwise refuse and charge. */
#include "gateway/streams.h"

/* A vote can wait behind this many transactions in the stream, so the window stays small. */
#define WIDEST_WINDOW 512
#define NARROWEST_WINDOW 2
#define WINDOWS_PER_BUCKET 4
/* Smaller grants are not worth a frame. */
#define GRANTS_PER_WINDOW 8

static uint64_t window_of(const struct lg_stream *stream, enum lg_kind kind, struct lg_rate rate)
{
	uint64_t window = LG_MAX(rate.capacity / WINDOWS_PER_BUCKET, NARROWEST_WINDOW);

	if (kind == LG_KIND_PACKAGE && !lg_link_has(stream->link, LG_FEATURE_PACKAGES))
		return 0;
	if (kind == LG_KIND_BLOCK_REQUEST)
		return LG_MAX_PENDING_REQUESTS - stream->request_count;
	return LG_MIN(window, WIDEST_WINDOW);
}

static void top_up(struct lg_gateway *gateway, struct lg_stream *stream, enum lg_kind kind,
		   uint64_t now_ms)
{
	struct lg_rate rate = gateway->limiter.rates[LG_TIER_GRANTS].peer[kind];
	uint64_t window = window_of(stream, kind, rate);
	uint64_t granted = lg_link_granted(stream->link, kind);

	if (window == 0 || granted > window / 2)
		return;

	struct lg_bucket *bucket =
		lg_limiter_grant_bucket(&gateway->limiter, &stream->neighbour->id, kind);
	uint64_t least = LG_MAX(window / GRANTS_PER_WINDOW, 1);
	uint64_t at_hand = lg_bucket_level(bucket, rate, now_ms);
	uint64_t tokens = at_hand >= least ? LG_MIN(window - granted, at_hand) : 0;

	if (tokens > 0) {
		lg_bucket_take(bucket, rate, tokens, now_ms);
		lg_link_grant(stream->link, kind, (uint32_t)tokens);
		lg_stream_add_chore(gateway, stream);
	}
	if (granted + tokens <= window / 2)
		lg_stream_wake_at(gateway, stream, lg_bucket_ready_ms(bucket, rate, least, now_ms));
}

void lg_stream_grant(struct lg_gateway *gateway, struct lg_stream *stream, uint64_t now_ms)
{
	if (lg_stream_tier(stream) != LG_TIER_GRANTS || stream->close_reason != NULL)
		return;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		top_up(gateway, stream, kind, now_ms);
}

void lg_stream_refund(struct lg_gateway *gateway, struct lg_stream *stream)
{
	if (lg_stream_tier(stream) != LG_TIER_GRANTS)
		return;
	for (enum lg_kind kind = 0; kind < LG_KINDS; kind++)
		lg_bucket_return(
			lg_limiter_grant_bucket(&gateway->limiter, &stream->neighbour->id, kind),
			lg_link_granted(stream->link, kind));
}
