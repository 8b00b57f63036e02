/*
 * Loaded into a program with LD_PRELOAD, this appends a line to $DISK_CALLS for each call that
 * changes or syncs a file, or by which a thread can be heard: "THREAD CALL PATH". While the file
 * $DISK_CALLS.hold holds the end of a path, a sync of that path waits before it begins. While it
 * holds "statvfs", that call waits.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

struct path {
	char text[PATH_MAX];
};

static struct path path_of(int fd)
{
	struct path link, path = { "" };

	snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
	(void)!readlink(link.text, path.text, sizeof path.text - 1);
	return path;
}

static void note(const char *call, const char *path)
{
	const char *calls = getenv("DISK_CALLS");
	int fd = calls != NULL ? open(calls, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;

	if (fd < 0)
		return;
	dprintf(fd, "%ld %s %s\n", syscall(SYS_gettid), call, path);
	close(fd);
}

static bool is_held(const char *path)
{
	struct path hold, end = { "" };

	snprintf(hold.text, sizeof hold.text, "%s.hold", getenv("DISK_CALLS"));
	int fd = open(hold.text, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	(void)!read(fd, end.text, sizeof end.text - 1);
	close(fd);
	size_t len = strlen(end.text);

	return len > 0 && len <= strlen(path) && strcmp(path + strlen(path) - len, end.text) == 0;
}

static int sync_with(int (*real)(int), int fd)
{
	struct path path = path_of(fd);

	if (is_held(path.text))
		note("held", path.text);
	while (is_held(path.text))
		usleep(1000);
	note("sync", path.text);
	return real(fd);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int fsync(int fd)
{
	return sync_with(REAL(fsync), fd);
}

int fdatasync(int fd)
{
	return sync_with(REAL(fdatasync), fd);
}

int statvfs(const char *path, struct statvfs *disk)
{
	while (is_held("statvfs"))
		usleep(1000);
	return REAL(statvfs)(path, disk);
}

ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset)
{
	note("write", path_of(fd).text);
	return REAL(pwrite)(fd, bytes, len, offset);
}

int ftruncate(int fd, off_t size)
{
	note("cut", path_of(fd).text);
	return REAL(ftruncate)(fd, size);
}

int rename(const char *from, const char *to)
{
	note("rename", to);
	return REAL(rename)(from, to);
}

int unlink(const char *path)
{
	note("remove", path);
	return REAL(unlink)(path);
}

int mkdir(const char *path, mode_t mode)
{
	note("mkdir", path);
	return REAL(mkdir)(path, mode);
}

/* To a pipe, to standard output, or to the descriptor that wakes another thread. */
ssize_t write(int fd, const void *bytes, size_t len)
{
	note("tell", "-");
	return REAL(write)(fd, bytes, len);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	note("tell", "-");
	return REAL(sendmsg)(fd, message, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
