#include "recording.h"

#include "os/failure.h"
#include "os/input.h"

#define SPOOL_NAME "a temporary file for a large frame"
#define SPOOL_PIECE_SIZE (64 * LG_KIB)

static bool spool_piece(struct recording *recording, struct lg_span piece, struct lg_error *error)
{
	if (recording->spool == NULL)
		recording->spool = tmpfile();
	return (recording->spool != NULL &&
		fwrite(piece.p, 1, piece.len, recording->spool) == piece.len &&
		fflush(recording->spool) == 0) ||
	       lg_fail_to_write(error, SPOOL_NAME);
}

enum recorded recording_add(struct recording *recording, struct lg_span *in, struct lg_error *error)
{
	struct lg_cutter *cutter = &recording->cutter;
	enum lg_cutter_step step;
	struct lg_span bytes;

	while (cutter->fault == LG_VALID &&
	       (step = lg_cutter_next(cutter, in, &bytes)) != LG_CUTTER_MORE) {
		bool is_large = cutter->header.size > LG_INPUT_PIECE_SIZE;

		if (step == LG_CUTTER_HEAD && is_large)
			lg_cutter_in_pieces(cutter, SPOOL_PIECE_SIZE);
		if (step == LG_CUTTER_HEAD || step == LG_CUTTER_BROKEN)
			continue;
		if (!is_large)
			lg_put_span(&recording->held, bytes);
		else if (!spool_piece(recording, bytes, error))
			return RECORDED_NOTHING;
		if (step == LG_CUTTER_FRAME)
			return RECORDED_FRAME;
	}
	/* After a bad header no later frame can be found. */
	in->len = 0;
	return RECORDED_PART;
}

void recording_free(struct recording *recording)
{
	lg_cutter_free(&recording->cutter);
	lg_buf_free(&recording->held);
	if (recording->spool != NULL)
		fclose(recording->spool);
	recording->spool = NULL;
}
