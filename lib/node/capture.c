#include "node/capture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "node/spool.h"
#include "os/clock.h"
#include "os/output.h"

#define MOST_PENDING (16 * LG_MIB)
#define RETRY_MS 10000

struct lg_capture {
	struct lg_capture_options options;
	struct lg_log *log;
	struct lg_spool spool;
	_Atomic uint64_t dropped;
	uint64_t dropped_and_marked; /* under the spool's mutex */

	/* The spool's thread has the rest. */
	struct lg_output *output; /* NULL after a failure */
	uint64_t written;
	uint64_t retry_ms;
	bool rotates; /* a pipe or a device does not */
};

static char *older_path(const char *path, uint64_t age)
{
	return age == 0 ? lg_strdup(path) : lg_format("%s.%" PRIu64, path, age);
}

static void shift_files(const struct lg_capture_options *options)
{
	for (uint64_t age = options->files - 1; age > 0; age--) {
		char *from = older_path(options->path, age - 1);
		char *to = older_path(options->path, age);

		(void)rename(from, to); /* the older ones need not exist yet */
		free(from);
		free(to);
	}
}

static bool close_file(struct lg_capture *capture, struct lg_error *error)
{
	bool closed = capture->output == NULL || lg_output_close(capture->output, error);

	capture->output = NULL;
	return closed;
}

static bool open_next_file(struct lg_capture *capture, struct lg_error *error)
{
	struct stat present;
	bool exists = stat(capture->options.path, &present) == 0;

	capture->rotates = !exists || S_ISREG(present.st_mode);
	if (exists && capture->rotates && present.st_size > 0)
		shift_files(&capture->options);
	capture->written = 0;
	capture->output = lg_output_open(capture->options.path, 0, error);
	return capture->output != NULL;
}

static bool write_unit(struct lg_capture *capture, struct lg_span unit, struct lg_error *error)
{
	bool is_full = capture->rotates && capture->written > 0 &&
		       capture->written + unit.len > capture->options.file_bytes;

	if ((is_full || capture->output == NULL) &&
	    !(close_file(capture, error) && open_next_file(capture, error)))
		return false;
	capture->written += unit.len;
	lg_put_span(&capture->output->buffer, unit);
	return lg_output_commit(capture->output, error);
}

static void pause_after(struct lg_capture *capture, const struct lg_error *error)
{
	struct lg_error same;

	lg_log(capture->log, LG_WARN, "the capture loses frames: %s", error->text);
	(void)close_file(capture, &same);
	capture->retry_ms = lg_clock_ms() + RETRY_MS;
}

static size_t size_of_frame_at(const uint8_t *frame)
{
	return LG_FRAME_HEADER_SIZE + lg_load_be(frame + LG_FRAME_HEADER_SIZE - 4, 4);
}

/* A unit is a mark and its frame, which no rotation may part. */
static void write_units(struct lg_spool *spool, struct lg_span units)
{
	struct lg_capture *capture = LG_CONTAINER_OF(spool, struct lg_capture, spool);
	struct lg_error error;

	while (units.len > 0) {
		size_t mark_size = size_of_frame_at(units.p);
		struct lg_span unit = { units.p,
					mark_size + size_of_frame_at(units.p + mark_size) };

		if (capture->output == NULL && lg_clock_ms() < capture->retry_ms) {
			capture->dropped++;
		} else if (!write_unit(capture, unit, &error)) {
			capture->dropped++;
			pause_after(capture, &error);
		}
		units = lg_span_after(units, unit.len);
	}
	if (capture->output != NULL && !lg_output_flush(capture->output, &error))
		pause_after(capture, &error);
}

struct lg_capture *lg_capture_start(const struct lg_capture_options *options, struct lg_log *log,
				    struct lg_error *error)
{
	struct lg_capture *capture = LG_NEW(struct lg_capture);

	capture->options = *options;
	capture->log = log;
	if (!open_next_file(capture, error)) {
		free(capture);
		return NULL;
	}
	capture->spool.write = write_units;
	lg_spool_start(&capture->spool, "capture");
	return capture;
}

void lg_capture_stop(struct lg_capture *capture)
{
	struct lg_error error;

	if (capture == NULL)
		return;
	lg_spool_stop(&capture->spool);
	if (!close_file(capture, &error))
		pause_after(capture, &error);
	if (capture->dropped > 0)
		lg_log(capture->log, LG_WARN, "the capture lacks %" PRIu64 " frames",
		       lg_capture_dropped(capture));
	free(capture);
}

void lg_capture_frame(struct lg_capture *capture, const struct lg_endpoint *peer,
		      enum lg_direction direction, struct lg_span frame)
{
	struct lg_endpoint_text name = lg_endpoint_text(peer);
	struct lg_mark mark = { .time_us = lg_clock_wall_us(),
				.direction = (uint8_t)direction,
				.peer = lg_span_text(name.text) };

	lg_mutex_lock(&capture->spool.mutex);
	if (capture->spool.pending.len + frame.len > MOST_PENDING) {
		capture->dropped++;
	} else {
		uint64_t unmarked = capture->dropped - capture->dropped_and_marked;

		mark.dropped = (uint32_t)LG_MIN(unmarked, UINT32_MAX);
		capture->dropped_and_marked += unmarked;
		lg_put_mark_frame(&capture->spool.pending, &mark);
		lg_put_span(&capture->spool.pending, frame);
	}
	lg_spool_unlock(&capture->spool);
}

uint64_t lg_capture_dropped(const struct lg_capture *capture)
{
	return capture != NULL ? capture->dropped : 0;
}
