#include "wire/mark.h"

struct lg_mark lg_mark_decode(struct lg_span body)
{
	struct lg_reader reader = { .rest = body };
	struct lg_mark mark;

	mark.time_us = lg_read_i64(&reader);
	mark.direction = lg_read_u8(&reader);
	mark.dropped = lg_read_u32(&reader);
	mark.peer = reader.rest;
	return mark;
}

void lg_put_mark_frame(struct lg_buf *buf, const struct lg_mark *mark)
{
	size_t frame = lg_frame_begin(buf, LG_FRAME_MARK);

	lg_put_i64(buf, mark->time_us);
	lg_put_u8(buf, mark->direction);
	lg_put_u32(buf, mark->dropped);
	lg_put(buf, mark->peer.p, LG_MIN(mark->peer.len, LG_MARK_PEER_MAX));
	lg_length_end(buf, frame);
}
