#include "wire/control.h"

#include "wire/decoder.h"

#define HELLO_RESERVED 14
#define PING_RESERVED 7
#define PING_IS_ANSWER 1

uint16_t lg_hello_decode(struct lg_span body)
{
	return (uint16_t)lg_load_be(body.p, 2);
}

void lg_put_hello_frame(struct lg_buf *buf, uint16_t listening_port)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_HELLO);

	lg_put_u16(buf, listening_port);
	lg_put_zeros(buf, HELLO_RESERVED);
	lg_length_end(buf, frame);
}

struct lg_ping lg_ping_decode(struct lg_span body)
{
	return (struct lg_ping){ lg_load_be(body.p, 8), (body.p[8] & PING_IS_ANSWER) != 0 };
}

void lg_put_ping_frame(struct lg_buf *buf, struct lg_ping ping)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_PING);

	lg_put_u64(buf, ping.id);
	lg_put_u8(buf, ping.answer ? PING_IS_ANSWER : 0);
	lg_put_zeros(buf, PING_RESERVED);
	lg_length_end(buf, frame);
}

uint64_t lg_features_decode(struct lg_span body)
{
	return lg_load_be(body.p, 8);
}

void lg_put_features_frame(struct lg_buf *buf, uint64_t features)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_FEATURES);

	lg_put_u64(buf, features);
	lg_length_end(buf, frame);
}

struct lg_policy_advice lg_policy_advice_decode(struct lg_span body)
{
	struct lg_reader reader = { .rest = body };
	struct lg_policy_advice advice;

	lg_read_into(&reader, &advice.digest, sizeof advice.digest);
	advice.minimum_fee = lg_read_i64(&reader);
	advice.minimum_fee = LG_MAX(advice.minimum_fee, 0);
	return advice;
}

void lg_put_policy_frame(struct lg_buf *buf, const struct lg_policy_advice *advice)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_POLICY);

	lg_put_span(buf, LG_SPAN_OF(advice->digest));
	lg_put_i64(buf, advice->minimum_fee);
	lg_length_end(buf, frame);
}

enum lg_wish lg_wish_decode(struct lg_span body)
{
	return body.p[0] <= LG_WISH_NOTHING ? (enum lg_wish)body.p[0] : LG_WISH_SOME;
}

void lg_put_wish_frame(struct lg_buf *buf, enum lg_wish wish)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_WISH);

	lg_put_u8(buf, (uint8_t)wish);
	lg_length_end(buf, frame);
}

enum lg_kind lg_kind_of(uint16_t frame_type)
{
	switch (frame_type) {
	case LG_FRAME_TRANSACTION:
		return LG_KIND_TRANSACTION;
	case LG_FRAME_HEARTBEAT:
		return LG_KIND_HEARTBEAT;
	case LG_FRAME_CONSENSUS:
		return LG_KIND_CONSENSUS;
	case LG_FRAME_STATUS:
		return LG_KIND_STATUS;
	case LG_FRAME_BLOCK_REQUEST:
		return LG_KIND_BLOCK_REQUEST;
	default:
		return lg_frame_spec(frame_type).family == LG_FAMILY_PACKAGE ? LG_KIND_PACKAGE
									     : LG_KINDS;
	}
}

struct lg_grant lg_grant_decode(struct lg_span body)
{
	return (struct lg_grant){ body.p[0], (uint32_t)lg_load_be(body.p + 1, 4) };
}

void lg_put_grant_frame(struct lg_buf *buf, struct lg_grant grant)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_GRANT);

	lg_put_u8(buf, grant.kind);
	lg_put_u32(buf, grant.tokens);
	lg_length_end(buf, frame);
}

#define RESERVED 6

enum lg_rule lg_peers_decode(struct lg_span body, struct lg_endpoint peers[LG_PEERS_MAX],
			     size_t *count)
{
	struct lg_decoder decoder = { .in.rest = body };
	uint16_t listed = lg_decode_count(&decoder, INT16_MAX);

	*count = 0;
	lg_read_span(&decoder.in, RESERVED);
	for (uint16_t i = 0; i < listed && !decoder.in.ran_out; i++) {
		struct lg_endpoint peer = { .port = lg_read_u16(&decoder.in) };

		lg_read_span(&decoder.in, RESERVED);
		struct lg_span address = lg_read_terminated(&decoder.in);

		if (i < LG_PEERS_MAX && lg_endpoint_parse_ip(address, &peer))
			peers[(*count)++] = peer;
	}
	return lg_expect_end(&decoder);
}

/* IPv6 goes out as eight groups, which is how upstream writes it. */
static void put_address(struct lg_buf *buf, const struct lg_endpoint *peer)
{
	if (lg_endpoint_is_ipv4(peer))
		lg_put_text(buf, lg_endpoint_ip_text(peer).text);
	else
		for (size_t i = 0; i < sizeof peer->ip; i += 2)
			lg_put_format(buf, "%s%" PRIx64, i > 0 ? ":" : "",
				      lg_load_be(peer->ip + i, 2));
	lg_put_u8(buf, 0);
}

void lg_put_peers_frame(struct lg_buf *buf, uint16_t type, const struct lg_endpoint *peers,
			size_t count)
{
	size_t frame = lg_frame_begin(buf, type);

	lg_put_u16(buf, (uint16_t)count);
	lg_put_zeros(buf, RESERVED);
	for (size_t i = 0; i < count; i++) {
		lg_put_u16(buf, peers[i].port);
		lg_put_zeros(buf, RESERVED);
		put_address(buf, &peers[i]);
	}
	lg_length_end(buf, frame);
}
