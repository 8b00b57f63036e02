#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/disk.h"

#define FLUSH_SIZE (64 * LG_KIB)
#define STOPPED_READER_MS 1000

/* What the signal handler needs to know. */
static struct lg_output *volatile guarded;
static pthread_t guarded_thread;
static volatile sig_atomic_t writing, deferred_signal;

struct lg_output *lg_output_of(int fd, const char *name)
{
	struct lg_output *output = LG_NEW(struct lg_output);
	struct stat status;

	output->fd = fd;
	output->name = lg_strdup(name);
	output->is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	return output;
}

static bool cut_at(int fd, off_t size)
{
	return ftruncate(fd, size) == 0 && lseek(fd, size, SEEK_SET) == size;
}

struct lg_output *lg_output_open(const char *path, uint64_t keep, struct lg_error *error)
{
	if (!lg_refuse_dangling_link(path, error))
		return NULL;
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	if (fd < 0) {
		lg_error_of_open(error, path);
		return NULL;
	}
	struct lg_output *output = lg_output_of(fd, path);

	output->owns_fd = true;
	if (!output->is_file || cut_at(fd, (off_t)keep))
		return output;
	lg_error_of_write(&output->failure, path);
	(void)!lg_output_close(output, error); /* which fails with that */
	return NULL;
}

bool lg_output_close(struct lg_output *output, struct lg_error *error)
{
	bool written = lg_output_flush(output, error);

	lg_output_abandon(output);
	if (guarded == output)
		guarded = NULL;
	if (output->owns_fd && close(output->fd) != 0 && written)
		written = lg_fail_to_write(error, output->name);
	lg_buf_free(&output->buffer);
	free(output->name);
	free(output);
	return written;
}

bool lg_output_takes_frames(const struct lg_output *output, struct lg_error *error)
{
	return !isatty(output->fd) ||
	       lg_fail(error, LG_ECONFIG,
		       "%s is a terminal, and frames are binary; redirect them to a file, or pipe them to ledger-decode",
		       output->name);
}

/* Safe in a signal handler. */
static void take_back_unfinished(struct lg_output *output)
{
	if (output->is_file && output->unfinished > 0)
		cut_at(output->fd, lseek(output->fd, 0, SEEK_CUR) - output->unfinished);
	output->unfinished = 0;
}

static void die_of(int number)
{
	if (guarded != NULL)
		take_back_unfinished(guarded);
	signal(number, SIG_DFL);
	raise(number);
}

static void on_signal(int number)
{
	if (guarded != NULL && !pthread_equal(pthread_self(), guarded_thread))
		pthread_kill(guarded_thread, number);
	else if (writing)
		deferred_signal = number;
	else
		die_of(number);
}

void lg_output_guard(struct lg_output *output)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	/* Without SA_RESTART, so that a write which blocks on a full pipe can time out. */
	const struct sigaction guard = { .sa_handler = on_signal };

	guarded_thread = pthread_self();
	guarded = output;
	for (size_t i = 0; i < LG_COUNT(numbers); i++) {
		struct sigaction present;

		if (sigaction(numbers[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
			sigaction(numbers[i], &guard, NULL);
	}
}

/* As write(2), but it also waits on a descriptor that does not block. */
static ssize_t write_some(const struct lg_output *output, struct lg_span bytes)
{
	struct pollfd room = { .fd = output->fd, .events = POLLOUT };

	if (deferred_signal != 0 && !output->is_file) {
		if (poll(&room, 1, STOPPED_READER_MS) != 1)
			die_of(deferred_signal);
		bytes.len = LG_MIN(bytes.len, PIPE_BUF); /* which is sure not to block */
	}
	ssize_t written = write(output->fd, bytes.p, bytes.len);

	if (written >= 0 || (errno != EAGAIN && errno != EINTR))
		return written;
	if (errno == EAGAIN)
		poll(&room, 1, STOPPED_READER_MS);
	return 0;
}

static void write_front(struct lg_output *output, size_t len)
{
	struct lg_span rest = { output->buffer.p, len };

	while (rest.len > 0) {
		ssize_t written = write_some(output, rest);

		if (written < 0) {
			lg_error_of_write(&output->failure, output->name);
			take_back_unfinished(output);
			return;
		}
		output->unfinished += written;
		rest = lg_span_after(rest, (size_t)written);
	}
	if (output->committed > 0)
		output->unfinished = (off_t)(len - output->committed);
}

static bool send_front(struct lg_output *output, size_t len, struct lg_error *error)
{
	if (output->failure.code == LG_OK && len > 0) {
		writing = output == guarded;
		write_front(output, len);
		writing = false;
		if (deferred_signal != 0)
			die_of(deferred_signal);
	}
	lg_buf_drop(&output->buffer, len);
	output->committed = 0;
	if (output->failure.code != LG_OK)
		*error = output->failure;
	return output->failure.code == LG_OK;
}

bool lg_output_commit(struct lg_output *output, struct lg_error *error)
{
	output->committed = output->buffer.len;
	if (output->committed == 0)
		output->unfinished = 0;
	return output->committed < FLUSH_SIZE || lg_output_flush(output, error);
}

bool lg_output_flush(struct lg_output *output, struct lg_error *error)
{
	return send_front(output, output->committed, error);
}

bool lg_output_spill(struct lg_output *output, struct lg_error *error)
{
	return send_front(output, output->buffer.len, error);
}

void lg_output_abandon(struct lg_output *output)
{
	output->buffer.len = output->committed;
	if (output->committed == 0)
		take_back_unfinished(output);
}

bool lg_output_has_lost_reader(const struct lg_output *output)
{
	struct pollfd broken = { .fd = output->fd };

	return poll(&broken, 1, 0) > 0 && (broken.revents & (POLLERR | POLLHUP)) != 0;
}
