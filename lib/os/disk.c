#include "os/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/histogram.h"

struct lg_file {
	int fd;
	char *path;
};

static bool is_full(int cause)
{
	return cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
}

static bool fail(struct lg_error *error, const char *path, const char *action)
{
	enum lg_err code = is_full(errno) ? LG_ENOSPACE : errno == ENOENT ? LG_EMISSING : LG_EIO;

	return lg_fail(error, code, "%s: cannot %s: %s", path, action, strerror(errno));
}

bool lg_refuse_dangling_link(const char *path, struct lg_error *error)
{
	char *copy = lg_strdup(path), *part = copy, target[PATH_MAX];
	struct stat status;
	ssize_t len = -1;

	while (stat(part, &status) != 0 && errno == ENOENT && strcmp(part, ".") != 0 &&
	       (len = readlink(part, target, sizeof target)) < 0)
		part = dirname(part);
	if (len >= 0)
		lg_error_set(
			error, LG_ECONFIG,
			"%s: is a symbolic link to %.*s, which is missing; mount or restore that, or remove the link",
			part, (int)len, target);
	free(copy);
	return len < 0;
}

static char *resolve(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	struct stat status;

	(void)disk;
	if (!lg_refuse_dangling_link(path, error))
		return NULL;
	if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode))
		return lg_strdup(path);
	char *target = realpath(path, NULL);

	if (target == NULL)
		fail(error, path, "follow the link");
	return target;
}

static struct lg_file *open_file(struct lg_disk *disk, const char *path, enum lg_open_mode mode,
				 struct lg_error *error)
{
	static const int flags[] = {
		[LG_OPEN_READ] = O_RDONLY,
		[LG_OPEN_UPDATE] = O_RDWR | O_CREAT,
		[LG_OPEN_EMPTY] = O_RDWR | O_CREAT | O_TRUNC,
	};

	(void)disk;
	if (!lg_refuse_dangling_link(path, error))
		return NULL;
	int fd = open(path, flags[mode] | O_CLOEXEC, 0644);

	if (fd < 0) {
		fail(error, path, "open it");
		return NULL;
	}
	struct lg_file *file = LG_NEW(struct lg_file);

	*file = (struct lg_file){ .fd = fd, .path = lg_strdup(path) };
	return file;
}

static void close_file(struct lg_file *file)
{
	close(file->fd);
	free(file->path);
	free(file);
}

/* A record lock, because a Java process on the same directory does not see flock(2). */
static bool lock_file(struct lg_file *file, struct lg_error *error)
{
	bool only_reads = (fcntl(file->fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
	struct flock whole = { .l_type = only_reads ? F_RDLCK : F_WRLCK, .l_whence = SEEK_SET };

	if (fcntl(file->fd, F_OFD_SETLK, &whole) == 0)
		return true;
	if (errno == EAGAIN || errno == EACCES)
		return lg_fail(error, LG_ELOCKED, "%s: locked by another process", file->path);
	return fail(error, file->path, "lock it");
}

static bool file_size(struct lg_file *file, uint64_t *size, struct lg_error *error)
{
	struct stat status;

	if (fstat(file->fd, &status) != 0)
		return fail(error, file->path, "find its size");
	*size = (uint64_t)status.st_size;
	return true;
}

static bool read_file(struct lg_file *file, uint64_t offset, void *out, size_t len,
		      struct lg_error *error)
{
	for (size_t done = 0; done < len;) {
		ssize_t got =
			pread(file->fd, (uint8_t *)out + done, len - done, (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (got == 0)
			return lg_fail(error, LG_EIO, "%s: ends unexpectedly at byte %" PRIu64,
				       file->path, offset + done);
		else if (errno != EINTR)
			return fail(error, file->path, "read");
	}
	return true;
}

static bool write_file(struct lg_file *file, uint64_t offset, struct lg_span bytes,
		       struct lg_error *error)
{
	for (size_t done = 0; done < bytes.len;) {
		ssize_t put =
			pwrite(file->fd, bytes.p + done, bytes.len - done, (off_t)(offset + done));

		if (put >= 0)
			done += (size_t)put;
		else if (errno != EINTR)
			return fail(error, file->path, "write");
	}
	return true;
}

static bool truncate_file(struct lg_file *file, uint64_t size, struct lg_error *error)
{
	return ftruncate(file->fd, (off_t)size) == 0 || fail(error, file->path, "truncate it");
}

static bool check_name(struct lg_file *file, struct lg_error *error)
{
	struct stat opened, named;

	if (fstat(file->fd, &opened) != 0 || stat(file->path, &named) != 0)
		return errno == ENOENT || errno == ENOTDIR
			       ? lg_fail(error, LG_EMISSING,
					 "%s: was deleted or moved while in use", file->path)
			       : fail(error, file->path, "find it");
	return (opened.st_dev == named.st_dev && opened.st_ino == named.st_ino) ||
	       lg_fail(error, LG_EMISSING, "%s: was replaced by another file while in use",
		       file->path);
}

static struct lg_histogram syncs;

const struct lg_histogram *lg_os_disk_syncs(void)
{
	return &syncs;
}

static bool sync_file(struct lg_file *file, struct lg_error *error)
{
	uint64_t began_ns = lg_clock_ns();
	bool synced = fdatasync(file->fd) == 0 || fail(error, file->path, "sync it");

	lg_histogram_add_since(&syncs, began_ns);
	return synced;
}

static bool rename_file(struct lg_disk *disk, const char *from, const char *to,
			struct lg_error *error)
{
	(void)disk;
	return rename(from, to) == 0 || fail(error, from, "rename it");
}

static bool remove_file(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	(void)disk;
	return unlink(path) == 0 || errno == ENOENT || fail(error, path, "remove it");
}

static bool sync_directory(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	(void)disk;
	if (fd < 0)
		return fail(error, path, "open the directory");
	bool synced = fsync(fd) == 0 || fail(error, path, "sync the directory");

	close(fd);
	return synced;
}

static bool make_directory(struct lg_disk *disk, const char *path, struct lg_error *error)
{
	struct stat status;

	if (stat(path, &status) == 0)
		return S_ISDIR(status.st_mode) ||
		       lg_fail(error, LG_EIO, "%s: is not a directory", path);
	if (!lg_refuse_dangling_link(path, error))
		return false;

	char *copy = lg_strdup(path);
	const char *parent = dirname(copy);
	bool made = (strcmp(parent, path) == 0 || make_directory(disk, parent, error)) &&
		    (mkdir(path, 0755) == 0 || errno == EEXIST ||
		     fail(error, path, "make the directory")) &&
		    sync_directory(disk, parent, error);

	free(copy);
	return made;
}

struct lg_disk *lg_os_disk(void)
{
	static struct lg_disk disk = {
		.open = open_file,
		.close = close_file,
		.lock = lock_file,
		.size = file_size,
		.read = read_file,
		.write = write_file,
		.truncate = truncate_file,
		.check_name = check_name,
		.sync = sync_file,
		.resolve = resolve,
		.rename = rename_file,
		.remove = remove_file,
		.make_directory = make_directory,
		.sync_directory = sync_directory,
	};

	return &disk;
}

void lg_error_of_open(struct lg_error *error, const char *path)
{
	if (errno == ENOENT)
		lg_error_set(error, LG_EMISSING, "%s: no such file or directory; check the path",
			     path);
	else if (errno == EEXIST)
		lg_error_set(error, LG_EEXISTS,
			     "%s: already exists, and is never replaced; choose another name",
			     path);
	else if (is_full(errno))
		lg_error_of_write(error, path);
	else
		lg_error_set(error, LG_ECONFIG, "%s: cannot open: %s", path, strerror(errno));
}

void lg_error_of_write(struct lg_error *error, const char *path)
{
	if (is_full(errno))
		lg_error_set(error, LG_ENOSPACE, "%s: cannot write: %s; make room and try again",
			     path, strerror(errno));
	else
		lg_error_set(error, errno == EPIPE ? LG_ECLOSED : LG_EIO, "%s: cannot write: %s",
			     path, strerror(errno));
}
