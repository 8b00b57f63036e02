/* Reads a text file as editors save it, and creates a file durably. */
#include "conf/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/disk.h"

#define READ_SIZE (64 * LG_KIB)
#define UTF8_MARK "\xef\xbb\xbf"

static bool read_all(int fd, size_t max, struct lg_buf *bytes, struct lg_error *error)
{
	ssize_t got;

	do {
		got = read(fd, lg_buf_extend(bytes, READ_SIZE), READ_SIZE);
		bytes->len -= READ_SIZE - (size_t)LG_MAX(got, 0);
		if (got < 0 && errno != EINTR)
			return lg_fail(error, LG_ECONFIG, "%s", strerror(errno));
		if (bytes->len > max)
			return lg_fail(error, LG_ECONFIG, "is larger than the limit of %zu %s",
				       max / (max < LG_MIB ? LG_KIB : LG_MIB),
				       max < LG_MIB ? "KiB" : "MiB");
	} while (got != 0);
	return true;
}

static bool starts_with(const struct lg_buf *text, const char *mark)
{
	return text->len >= strlen(mark) && memcmp(text->p, mark, strlen(mark)) == 0;
}

static bool convert_utf16(struct lg_buf *text, struct lg_error *error)
{
	struct lg_buf utf16 = *text;
	size_t unread = utf16.len, room = 2 * utf16.len;

	*text = (struct lg_buf){ 0 };
	char *from = (char *)utf16.p, *to = (char *)lg_buf_extend(text, room);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool opened = (intptr_t)converter != -1;
	bool converted = opened && iconv(converter, &from, &unread, &to, &room) != SIZE_MAX;

	if (opened)
		iconv_close(converter);
	text->len -= room;
	lg_buf_free(&utf16);
	return converted ||
	       lg_fail(error, LG_ECONFIG, "cannot be read as UTF-16; save it as UTF-8");
}

static bool follow_byte_order_mark(struct lg_buf *text, struct lg_error *error)
{
	if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
		return convert_utf16(text, error);
	if (starts_with(text, UTF8_MARK))
		lg_buf_drop(text, strlen(UTF8_MARK));
	return true;
}

bool lg_text_file_read(const char *path, size_t max, struct lg_buf *text, struct lg_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return lg_fail_to_open(error, path);
	bool done = read_all(fd, max, text, error) && follow_byte_order_mark(text, error);

	if (!is_stdin)
		close(fd);
	if (done && memchr(text->p, 0, text->len) != NULL)
		done = lg_fail(error, LG_ECONFIG, "holds zero bytes; save it as UTF-8 text");
	return done || lg_fail_in(error, "%s", path);
}

json_t *lg_json_file_read(const char *path, size_t max_bytes, size_t max_values,
			  struct lg_error *error)
{
	struct lg_buf text = { 0 };
	json_t *object = NULL;

	if (lg_text_file_read(path, max_bytes, &text, error)) {
		object = lg_tree_parse(lg_buf_span(&text), max_values, error);
		if (object == NULL)
			lg_error_set(error, LG_ECONFIG, "%s: %s", path, error->text);
	}
	lg_buf_free(&text);
	if (object == NULL || json_is_object(object))
		return object;
	json_decref(object);
	lg_error_set(error, LG_ECONFIG, "%s: must be a JSON object, not an array", path);
	return NULL;
}

static bool write_and_sync(int fd, struct lg_span content)
{
	while (content.len > 0) {
		ssize_t written = write(fd, content.p, content.len);

		if (written < 0)
			return false;
		content = lg_span_after(content, (size_t)written);
	}
	return fsync(fd) == 0;
}

bool lg_file_create(const char *path, mode_t mode, struct lg_span content, struct lg_error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return lg_fail_to_open(error, path);
	bool stored = write_and_sync(fd, content) ? lg_disk_sync_name(lg_os_disk(), path, error)
						  : lg_fail_to_write(error, path);

	close(fd);
	if (!stored)
		unlink(path);
	return stored;
}

static bool replace(const char *path, struct lg_span content, struct lg_error *error)
{
	char *temporary = lg_format("%s.XXXXXX", path);
	int fd = mkostemp(temporary, O_CLOEXEC);
	struct stat old;
	bool renamed = fd >= 0 && stat(path, &old) == 0 && fchown(fd, old.st_uid, (gid_t)-1) == 0 &&
		       write_and_sync(fd, content) && rename(temporary, path) == 0;
	bool replaced = renamed ? lg_disk_sync_name(lg_os_disk(), path, error)
				: lg_fail_to_write(error, path);

	if (fd >= 0 && !renamed)
		unlink(temporary);
	if (fd >= 0)
		close(fd);
	free(temporary);
	return replaced;
}

bool lg_file_replace_privately(const char *path, struct lg_span content, struct lg_error *error)
{
	char *target = lg_os_disk()->resolve(lg_os_disk(), path, error);
	bool replaced = target != NULL && replace(target, content, error);

	free(target);
	return replaced;
}

bool lg_json_file_create(const char *path, json_t *object, struct lg_error *error)
{
	struct lg_buf text = { 0 };
	size_t len = json_dumpb(object, NULL, 0, JSON_INDENT(2));

	json_dumpb(object, (char *)lg_buf_extend(&text, len), len, JSON_INDENT(2));
	lg_put_u8(&text, '\n');
	bool created = lg_file_create(path, 0666, lg_buf_span(&text), error);

	lg_buf_free(&text);
	json_decref(object);
	return created;
}

char *lg_path_beside(const char *beside, const char *path)
{
	const char *slash = strrchr(beside, '/');

	if (path[0] == '/' || slash == NULL)
		return lg_strdup(path);
	if (strcmp(path, ".") == 0 && slash != beside)
		return lg_format("%.*s", (int)(slash - beside), beside);
	return lg_format("%.*s/%s", (int)(slash - beside), beside, path);
}
