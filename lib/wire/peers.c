#include "wire/peers.h"

#include "wire/decoder.h"

#define RESERVED 6

/* The text up to a zero byte, which is taken too. */
static struct lg_span read_terminated(struct lg_reader *reader)
{
	struct lg_span text =
		lg_read_span(reader, strnlen((const char *)reader->rest.p, reader->rest.len));

	lg_read_u8(reader);
	return text;
}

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
		struct lg_span address = read_terminated(&decoder.in);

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
