#include "link/splitter.h"

#define PEEK_SIZE 8
/* A larger buffer is given back after its frame, so an idle link costs little. */
#define KEPT_CAPACITY (4 * LG_KIB)

void lg_splitter_free(struct lg_splitter *splitter)
{
	lg_buf_free(&splitter->held);
}

static void start_next_frame(struct lg_splitter *splitter)
{
	if (splitter->held.capacity > KEPT_CAPACITY)
		lg_buf_free(&splitter->held);
	splitter->held.len = 0;
	splitter->wanted = splitter->delivered = false;
}

/* Shows the frame's first `len` bytes: in place if they came in one piece, else from a copy. */
static bool gather(struct lg_splitter *splitter, struct lg_span *in, size_t len,
		   struct lg_span *bytes)
{
	struct lg_buf *held = &splitter->held;

	if (held->len == 0 && in->len >= len) {
		*bytes = (struct lg_span){ in->p, len };
		return true;
	}
	size_t taken = held->len < len ? LG_MIN(len - held->len, in->len) : 0;

	lg_put(held, in->p, taken);
	*in = lg_span_after(*in, taken);
	*bytes = (struct lg_span){ held->p, len };
	return held->len >= len;
}

static enum lg_split next_head(struct lg_splitter *splitter, struct lg_span *in,
			       struct lg_span *bytes, struct lg_error *error)
{
	struct lg_frame_header *header = &splitter->header;

	if (!gather(splitter, in, LG_FRAME_HEADER_SIZE, bytes))
		return LG_SPLIT_MORE;
	if (!lg_rule_holds(lg_frame_header_decode(bytes->p, header), error)) {
		lg_error_locate(error, "frame of type %u and %u bytes", header->type, header->size);
		return LG_SPLIT_BROKEN;
	}
	if (!gather(splitter, in, LG_FRAME_HEADER_SIZE + LG_MIN(header->size, PEEK_SIZE), bytes))
		return LG_SPLIT_MORE;
	splitter->wanted = true;
	return LG_SPLIT_HEAD;
}

enum lg_split lg_splitter_next(struct lg_splitter *splitter, struct lg_span *in,
			       struct lg_span *bytes, struct lg_error *error)
{
	size_t skipped = LG_MIN(splitter->to_skip, in->len);

	if (splitter->delivered)
		start_next_frame(splitter);
	splitter->to_skip -= skipped;
	*in = lg_span_after(*in, skipped);
	if (splitter->to_skip > 0)
		return LG_SPLIT_MORE;
	if (!splitter->wanted)
		return next_head(splitter, in, bytes, error);

	if (!gather(splitter, in, LG_FRAME_HEADER_SIZE + splitter->header.size, bytes))
		return LG_SPLIT_MORE;
	if (splitter->held.len == 0)
		*in = lg_span_after(*in, bytes->len);
	splitter->delivered = true;
	return LG_SPLIT_FRAME;
}

void lg_splitter_skip(struct lg_splitter *splitter)
{
	splitter->to_skip = LG_FRAME_HEADER_SIZE + splitter->header.size - splitter->held.len;
	start_next_frame(splitter);
}

bool lg_splitter_is_inside_frame(const struct lg_splitter *splitter)
{
	return splitter->to_skip > 0 || (splitter->held.len > 0 && !splitter->delivered);
}
