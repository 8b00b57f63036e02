#include "wire/details.h"

#include <ctype.h>

#include "wire/decoder.h"

static void read_link(struct lg_reader *reader, struct lg_listed_link *link)
{
	lg_read_into(reader, &link->node_key, sizeof link->node_key);
	link->dialled = lg_read_u8(reader) == LG_SENT;
	link->address.port = lg_read_u16(reader);
	struct lg_span address = lg_read_sized(reader);

	if (!lg_endpoint_parse_ip(address, &link->address))
		link->address = (struct lg_endpoint){ 0 };
}

enum lg_rule lg_details_decode(struct lg_span body, struct lg_details *details)
{
	struct lg_decoder decoder = { .in.rest = body };
	struct lg_span release = lg_read_sized(&decoder.in);
	int64_t stuck_ms = lg_read_i64(&decoder.in);

	*details = (struct lg_details){ .stuck_ms = LG_MAX(stuck_ms, 0) };
	for (size_t i = 0; i < LG_MIN(release.len, LG_DETAILS_MAX_RELEASE); i++) {
		bool is_plain = isalnum(release.p[i]) ||
				(release.p[i] != 0 && strchr(".+-~", release.p[i]) != NULL);

		details->release[i] = (char)(is_plain ? release.p[i] : '?');
	}
	uint16_t count = lg_decode_count(&decoder, LG_DETAILS_MAX_LINKS);

	while (details->link_count < LG_MIN(count, LG_DETAILS_MAX_LINKS))
		read_link(&decoder.in, &details->links[details->link_count++]);
	return lg_expect_end(&decoder);
}

void lg_put_details_frame(struct lg_buf *buf, const struct lg_details *details)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_DETAILS);

	lg_put_sized(buf, lg_span_text(details->release));
	lg_put_i64(buf, details->stuck_ms);
	lg_put_u16(buf, (uint16_t)details->link_count);
	for (size_t i = 0; i < details->link_count; i++) {
		const struct lg_listed_link *link = &details->links[i];
		struct lg_endpoint_text ip = lg_endpoint_ip_text(&link->address);

		lg_put_span(buf, LG_SPAN_OF(link->node_key));
		lg_put_u8(buf, link->dialled ? LG_SENT : LG_RECEIVED);
		lg_put_u16(buf, link->address.port);
		lg_put_sized(buf, lg_span_text(link->address.port != 0 ? ip.text : ""));
	}
	lg_length_end(buf, frame);
}
