#include "gateway/pieces.h"

void lg_pieces_free(struct lg_pieces *pieces)
{
	lg_blob_release(pieces->leaving);
	lg_cutter_free(&pieces->arriving);
}

struct lg_blob *lg_pieces_pull(struct lg_pieces *pieces)
{
	struct lg_buf piece = { 0 };

	if (pieces->leaving == NULL)
		return NULL;

	struct lg_span body = lg_span_after(lg_blob_span(pieces->leaving), pieces->sent);

	body.len = LG_MIN(body.len, LG_PIECE_SIZE);
	lg_put_frame(&piece, &(struct lg_frame){ LG_FRAME_SPORK_PIECE, body });
	pieces->sent += body.len;
	if (pieces->sent == pieces->leaving->len) {
		lg_blob_release(pieces->leaving);
		pieces->leaving = NULL;
		pieces->sent = 0;
	}
	return lg_blob_take(&piece);
}

bool lg_pieces_read(struct lg_pieces *pieces, struct lg_span *body, struct lg_span *spork,
		    struct lg_error *error)
{
	struct lg_cutter *cutter = &pieces->arriving;
	enum lg_cutter_step step;

	while ((step = lg_cutter_next(cutter, body, spork)) == LG_CUTTER_HEAD)
		if (cutter->header.type != LG_FRAME_PUBLISH_SPORK)
			return lg_fail(error, LG_EINVALID,
				       "spork-piece frame: it holds a frame of type %u",
				       cutter->header.type);
	if (step == LG_CUTTER_BROKEN)
		return lg_cutter_fail(cutter, error) || lg_fail_in(error, "spork-piece frame");
	if (step != LG_CUTTER_FRAME)
		spork->len = 0;
	return true;
}
