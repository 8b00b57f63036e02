#include "os/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/disk.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct lg_lines {
	int fd;
	char *name;
	void (*before_wait)(void);
	size_t max_length, length;
	uint64_t number;
	bool is_in_line, is_after_cr, has_ended;
	size_t used, filled;
	uint8_t buffer[64 * LG_KIB];
};

struct lg_lines *lg_lines_open(const char *path, size_t max_length, void (*before_wait)(void),
			       struct lg_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		lg_error_of_open(error, path);
		return NULL;
	}
	struct lg_lines *lines = LG_NEW(struct lg_lines);

	lines->fd = fd;
	lines->name = lg_strdup(is_stdin ? "standard input" : path);
	lines->before_wait = before_wait;
	lines->max_length = max_length;
	return lines;
}

void lg_lines_free(struct lg_lines *lines)
{
	close(lines->fd);
	free(lines->name);
	free(lines);
}

/* Reads until `wanted` bytes are buffered, or the input has ended. */
static bool fill(struct lg_lines *lines, size_t wanted, struct lg_error *error)
{
	struct pollfd readable = { .fd = lines->fd, .events = POLLIN };

	while (lines->filled - lines->used < wanted && !lines->has_ended) {
		lines->filled -= lines->used;
		memmove(lines->buffer, lines->buffer + lines->used, lines->filled);
		lines->used = 0;
		if (poll(&readable, 1, 0) <= 0) {
			lines->before_wait();
			poll(&readable, 1, -1);
		}
		ssize_t got = read(lines->fd, lines->buffer + lines->filled,
				   sizeof lines->buffer - lines->filled);

		if (got < 0 && errno != EINTR && errno != EAGAIN)
			return lg_fail(error, LG_EIO, "cannot read: %s", strerror(errno));
		lines->filled += (size_t)LG_MAX(got, 0);
		lines->has_ended = got == 0;
	}
	return true;
}

static bool begins_with(const struct lg_lines *lines, const char *text)
{
	return lines->filled - lines->used >= strlen(text) &&
	       memcmp(lines->buffer + lines->used, text, strlen(text)) == 0;
}

bool lg_lines_begin(struct lg_lines *lines, struct lg_error *error)
{
	struct lg_span rest;

	while (lines->is_in_line)
		if (!lg_lines_part(lines, SIZE_MAX, &rest, error))
			return false;
	lines->number++;
	lines->length = 0;
	if (!fill(lines, 1, error))
		return false;
	if (lines->is_after_cr && begins_with(lines, "\n"))
		lines->used++;
	if (!fill(lines, 1, error) || lines->used == lines->filled)
		return false;
	if (lines->buffer[lines->used] >= 0x80 && !fill(lines, strlen(BYTE_ORDER_MARK), error))
		return false;
	if (begins_with(lines, "\xff\xfe") || begins_with(lines, "\xfe\xff"))
		return lg_fail(error, LG_EINVALID, "the text is UTF-16; save it as UTF-8");
	if (begins_with(lines, BYTE_ORDER_MARK))
		lines->used += strlen(BYTE_ORDER_MARK);
	lines->is_in_line = true;
	return true;
}

bool lg_lines_part(struct lg_lines *lines, size_t max, struct lg_span *part, struct lg_error *error)
{
	*part = (struct lg_span){ lines->buffer, 0 };
	if (!lines->is_in_line)
		return true;
	if (!fill(lines, 1, error))
		return false;
	*part = (struct lg_span){ lines->buffer + lines->used,
				  LG_MIN(max, lines->filled - lines->used) };
	const uint8_t *lf = memchr(part->p, '\n', part->len);
	const uint8_t *cr = memchr(part->p, '\r', lf != NULL ? (size_t)(lf - part->p) : part->len);
	const uint8_t *end = cr != NULL ? cr : lf;

	lines->is_after_cr = cr != NULL;
	lines->is_in_line = end == NULL && part->len > 0;
	if (end != NULL)
		part->len = (size_t)(end - part->p);
	lines->used += part->len + (end != NULL);
	lines->length += part->len;
	return lines->length <= lines->max_length ||
	       lg_fail(error, LG_EINVALID, "it is longer than %zu bytes", lines->max_length);
}

void lg_lines_locate(const struct lg_lines *lines, struct lg_error *error)
{
	lg_error_locate(error, "%s: line %" PRIu64, lines->name, lines->number);
}
