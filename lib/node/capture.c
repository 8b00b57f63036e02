#include "node/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "node/spool.h"
#include "os/clock.h"
#include "os/disk.h"

#define MAX_PENDING (16 * LG_MIB)
#define RETRY_MS 10000
#define OPEN_FLAGS (O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC)

struct lg_capture {
	struct lg_capture_options options;
	struct lg_log *log;
	struct lg_spool spool;
	_Atomic uint64_t dropped;
	uint64_t dropped_and_marked; /* under the spool's mutex */

	/* The spool's thread has the rest. */
	int fd; /* -1 between two files, and after a failure */
	uint64_t written;
	uint64_t retry_ms;
	bool rotates; /* a pipe or a device does not */
};

static char *older_path(const char *path, uint64_t age)
{
	return age == 0 ? lg_strdup(path) : lg_format("%s.%" PRIu64, path, age);
}

static void shift_files(const char *path, uint64_t files)
{
	for (uint64_t age = files - 1; age > 0; age--) {
		char *from = older_path(path, age - 1);
		char *to = older_path(path, age);

		(void)rename(from, to); /* the older ones need not exist yet */
		free(from);
		free(to);
	}
}

static bool close_file(struct lg_capture *capture, struct lg_error *error)
{
	bool closed = capture->fd < 0 || close(capture->fd) == 0 ||
		      lg_fail_to_write(error, capture->options.path);

	capture->fd = -1;
	return closed;
}

/* Only the start may wait for a named pipe to get a reader: later that would hold up the stop. */
static bool open_next_file(struct lg_capture *capture, bool may_wait, struct lg_error *error)
{
	const char *name = capture->options.path;
	struct stat present;
	bool exists = stat(name, &present) == 0;

	capture->rotates = !exists || S_ISREG(present.st_mode);
	/* A link stays, and the files rotate beside its target. */
	char *path = capture->rotates ? lg_os_disk()->resolve(lg_os_disk(), name, error)
				      : lg_strdup(name);

	if (path == NULL)
		return false;
	if (exists && capture->rotates && present.st_size > 0)
		shift_files(path, capture->options.files);
	capture->written = 0;
	capture->fd = open(path, OPEN_FLAGS | (may_wait ? 0 : O_NONBLOCK), 0666);
	free(path);
	if (capture->fd < 0)
		return lg_fail_to_open(error, name);
	fcntl(capture->fd, F_SETFL, O_NONBLOCK);
	return true;
}

static size_t size_of_frame_at(const uint8_t *frame)
{
	return LG_FRAME_HEADER_SIZE + lg_load_be(frame + LG_FRAME_HEADER_SIZE - 4, 4);
}

/* A unit is a mark and its frame, which no rotation may part. */
static size_t size_of_unit_at(const uint8_t *unit)
{
	return size_of_frame_at(unit) + size_of_frame_at(unit + size_of_frame_at(unit));
}

/* The size of the whole units at the front that fit into `room`. */
static size_t whole_units(struct lg_span units, uint64_t room)
{
	size_t size = 0;

	while (size < units.len && size + size_of_unit_at(units.p + size) <= room)
		size += size_of_unit_at(units.p + size);
	return size;
}

/* An empty file takes its first unit, whatever the size. */
static uint64_t room_for(const struct lg_capture *capture, struct lg_span units)
{
	uint64_t max = capture->options.file_bytes;

	if (!capture->rotates)
		return UINT64_MAX;
	return capture->written == 0 ? LG_MAX(max, size_of_unit_at(units.p))
				     : max - LG_MIN(max, capture->written);
}

/* Takes the units that it has written whole off the front, and closes a file that is full. */
static bool fill_file(struct lg_capture *capture, struct lg_span *units, struct lg_error *error)
{
	const char *path = capture->options.path;
	struct lg_span fitting = { units->p, whole_units(*units, room_for(capture, *units)) };
	size_t written = lg_spool_write(&capture->spool, capture->fd, fitting);
	size_t whole = whole_units(fitting, written);

	capture->written += whole;
	*units = lg_span_after(*units, whole);
	if (written == fitting.len)
		return units->len == 0 || close_file(capture, error);
	if (errno == ETIMEDOUT)
		return lg_fail(error, LG_EIO, "%s is not being read", path);
	lg_error_of_write(error, path);
	if (capture->rotates && ftruncate(capture->fd, (off_t)capture->written) != 0)
		lg_error_locate(error, "its last frame is cut short");
	return false;
}

static void pause_after(struct lg_capture *capture, const struct lg_error *error)
{
	struct lg_error same;

	lg_log(capture->log, LG_WARN, "the capture loses frames: %s", error->text);
	(void)close_file(capture, &same);
	capture->retry_ms = lg_clock_ms() + RETRY_MS;
}

static void write_units(struct lg_spool *spool, struct lg_span units)
{
	struct lg_capture *capture = LG_CONTAINER_OF(spool, struct lg_capture, spool);
	struct lg_error error;

	while (units.len > 0 && lg_clock_ms() >= capture->retry_ms)
		if ((capture->fd < 0 && !open_next_file(capture, false, &error)) ||
		    !fill_file(capture, &units, &error))
			pause_after(capture, &error);
	for (; units.len > 0; units = lg_span_after(units, size_of_unit_at(units.p)))
		capture->dropped++;
}

struct lg_capture *lg_capture_start(const struct lg_capture_options *options, struct lg_log *log,
				    struct lg_error *error)
{
	struct lg_capture *capture = LG_NEW(struct lg_capture);

	capture->options = *options;
	capture->log = log;
	if (!open_next_file(capture, true, error)) {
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

	lg_mutex_lock(&capture->spool.thread.mutex);
	if (lg_spool_backlog(&capture->spool) + frame.len > MAX_PENDING) {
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
