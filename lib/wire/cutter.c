#include "wire/cutter.h"

#define PEEK_SIZE 8
/* A larger buffer is freed after its frame, so that an idle link costs little. */
#define KEPT_CAPACITY (4 * LG_KIB)

void lg_cutter_free(struct lg_cutter *cutter)
{
	lg_buf_free(&cutter->held);
}

static size_t frame_size(const struct lg_cutter *cutter)
{
	return LG_FRAME_HEADER_SIZE + (size_t)cutter->header.size;
}

static void drop_held(struct lg_cutter *cutter)
{
	if (cutter->held.capacity > KEPT_CAPACITY && cutter->to_give == 0)
		lg_buf_free(&cutter->held);
	cutter->held.len = 0;
	cutter->has_given = false;
}

/* Shows the next `len` bytes: in place if they came together, and otherwise from a copy. */
static bool gather(struct lg_cutter *cutter, struct lg_span *in, size_t len, struct lg_span *bytes)
{
	struct lg_buf *held = &cutter->held;

	if (held->len == 0 && (in->len >= len || cutter->caller_buffers)) {
		*bytes = (struct lg_span){ in->p, len };
		return in->len >= len;
	}
	size_t taken = held->len < len ? LG_MIN(len - held->len, in->len) : 0;

	lg_put(held, in->p, taken);
	*in = lg_span_after(*in, taken);
	*bytes = (struct lg_span){ held->p, len };
	return held->len >= len;
}

static enum lg_cutter_step next_head(struct lg_cutter *cutter, struct lg_span *in,
				     struct lg_span *bytes)
{
	if (!gather(cutter, in, LG_FRAME_HEADER_SIZE, bytes))
		return LG_CUTTER_MORE;
	cutter->fault = lg_frame_header_decode(bytes->p, &cutter->header);
	if (cutter->fault != LG_VALID)
		return LG_CUTTER_BROKEN;
	if (!gather(cutter, in, LG_FRAME_HEADER_SIZE + LG_MIN(cutter->header.size, PEEK_SIZE),
		    bytes))
		return LG_CUTTER_MORE;
	cutter->to_give = frame_size(cutter);
	cutter->piece_size = cutter->header.size;
	return LG_CUTTER_HEAD;
}

static enum lg_cutter_step next_piece(struct lg_cutter *cutter, struct lg_span *in,
				      struct lg_span *bytes)
{
	size_t header_size = cutter->to_give == frame_size(cutter) ? LG_FRAME_HEADER_SIZE : 0;

	if (!gather(cutter, in, LG_MIN(cutter->to_give, header_size + cutter->piece_size), bytes))
		return LG_CUTTER_MORE;
	if (cutter->held.len == 0)
		*in = lg_span_after(*in, bytes->len);
	cutter->to_give -= bytes->len;
	cutter->has_given = true;
	return cutter->to_give > 0 ? LG_CUTTER_PIECE : LG_CUTTER_FRAME;
}

enum lg_cutter_step lg_cutter_next(struct lg_cutter *cutter, struct lg_span *in,
				   struct lg_span *bytes)
{
	size_t skipped = LG_MIN(cutter->to_skip, in->len);

	if (cutter->has_given)
		drop_held(cutter);
	cutter->to_skip -= skipped;
	*in = lg_span_after(*in, skipped);
	if (cutter->to_skip > 0)
		return LG_CUTTER_MORE;
	return cutter->to_give == 0 ? next_head(cutter, in, bytes) : next_piece(cutter, in, bytes);
}

void lg_cutter_skip(struct lg_cutter *cutter)
{
	cutter->to_skip = frame_size(cutter) - cutter->held.len;
	cutter->to_give = 0;
	drop_held(cutter);
}

void lg_cutter_in_pieces(struct lg_cutter *cutter, size_t size)
{
	/* The first piece must take all that was held for the head. */
	cutter->piece_size = LG_MAX(size, PEEK_SIZE);
}

bool lg_cutter_fail(const struct lg_cutter *cutter, struct lg_error *error)
{
	lg_rule_holds(cutter->fault, error);
	return lg_fail_in(error, "frame of type %u and %u bytes", cutter->header.type,
			  cutter->header.size);
}

size_t lg_cutter_held(const struct lg_cutter *cutter)
{
	return cutter->has_given ? 0 : cutter->held.len;
}

bool lg_cutter_is_inside_frame(const struct lg_cutter *cutter)
{
	return cutter->to_skip > 0 || cutter->to_give > 0 || lg_cutter_held(cutter) > 0;
}
