#include "recording.h"

#include "os/failure.h"
#include "os/input.h"

#define SPOOL_NAME "a temporary file for a large frame"

static struct lg_span take(struct lg_span *in, size_t most)
{
	struct lg_span front = { in->p, LG_MIN(in->len, most) };

	*in = lg_span_after(*in, front.len);
	return front;
}

static bool begin_body(struct recording *recording, struct lg_error *error)
{
	struct lg_frame_header header;

	recording->is_broken = lg_frame_header_decode(recording->held.p, &header) != LG_VALID;
	recording->missing = header.size;
	if (recording->is_broken || header.size <= LG_INPUT_PIECE_SIZE)
		return true;
	recording->spool = tmpfile();
	return recording->spool != NULL || lg_fail_to_write(error, SPOOL_NAME);
}

static bool add_body(struct recording *recording, struct lg_span body, struct lg_error *error)
{
	recording->missing -= body.len;
	if (recording->spool == NULL) {
		lg_put_span(&recording->held, body);
		return true;
	}
	return (fwrite(body.p, 1, body.len, recording->spool) == body.len &&
		fflush(recording->spool) == 0) ||
	       lg_fail_to_write(error, SPOOL_NAME);
}

enum recorded recording_add(struct recording *recording, struct lg_span *in, struct lg_error *error)
{
	if (recording->held.len < LG_FRAME_HEADER_SIZE) {
		lg_put_span(&recording->held, take(in, LG_FRAME_HEADER_SIZE - recording->held.len));
		if (recording->held.len < LG_FRAME_HEADER_SIZE)
			return RECORDED_PART;
		if (!begin_body(recording, error))
			return RECORDED_NOTHING;
	}
	if (recording->is_broken) {
		take(in, SIZE_MAX);
		return RECORDED_PART;
	}
	if (!add_body(recording, take(in, recording->missing), error))
		return RECORDED_NOTHING;
	return recording->missing == 0 ? RECORDED_FRAME : RECORDED_PART;
}

void recording_free(struct recording *recording)
{
	lg_buf_free(&recording->held);
	if (recording->spool != NULL)
		fclose(recording->spool);
	recording->spool = NULL;
}
