/*
 * The ledger thread starts the command, and reads and writes its pipes. A thread of this file only
 * watches them. The command gets a session of its own, so that it cannot ask at our terminal, and
 * so that all which it has started can be ended with it.
 */
#include "node/signer_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/shortage.h"
#include "conf/typed.h"

#define STREAMS 3
#define READ_SIZE (4 * LG_KIB)
#define PIPE_SIZE (64 * LG_KIB)
#define LAST_WORDS_SIZE 400

struct process {
	struct lg_signer_pipes pipes;
	const char *command;
	struct lg_task_queue *ledger_tasks;
	uv_thread_t watcher;
	int epoll, quit;

	pid_t pid;		  /* 0 once it has been reaped */
	int ends[STREAMS];	  /* ours, by the number of its descriptor; or -1 */
	struct lg_buf last_words; /* the end of its standard error */
};

static struct process *process_of(struct lg_signer_pipes *pipes)
{
	return LG_CONTAINER_OF(pipes, struct process, pipes);
}

static void watch(void *argument)
{
	struct process *process = argument;
	struct epoll_event event = { .data.fd = -1 };

	while (event.data.fd != process->quit)
		if (epoll_wait(process->epoll, &event, 1, -1) > 0)
			lg_task_queue_wake(process->ledger_tasks);
}

static bool add_watch(const struct process *process, int fd, uint32_t events)
{
	struct epoll_event event = { events | EPOLLET, .data.fd = fd };

	return epoll_ctl(process->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool make_pipe(struct process *process, int stream, int *theirs)
{
	bool we_write = stream == STDIN_FILENO;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	process->ends[stream] = ends[we_write];
	*theirs = ends[!we_write];
	return fcntl(ends[we_write], F_SETFL, O_NONBLOCK) == 0 &&
	       add_watch(process, ends[we_write], we_write ? EPOLLOUT : EPOLLIN);
}

/* Returns 0 or an errno. */
static int spawn(struct process *process, const int theirs[STREAMS])
{
	char *arguments[] = { "sh", "-c", (char *)process->command, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	for (int stream = 0; stream < STREAMS; stream++)
		posix_spawn_file_actions_adddup2(&actions, theirs[stream], stream);
	posix_spawn_file_actions_addclosefrom_np(&actions, STREAMS);

	int failure =
		posix_spawn(&process->pid, "/bin/sh", &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

static bool start(struct lg_signer_pipes *pipes, struct lg_error *error)
{
	struct process *process = process_of(pipes);
	int theirs[STREAMS] = { -1, -1, -1 }, failure = 0;

	/* A process that waits for a dead disk outlives even SIGKILL. */
	if (process->pid != 0 && waitpid(process->pid, NULL, WNOHANG) == 0)
		return lg_fail(error, LG_EUNREACHABLE, "its last process has not ended yet");
	process->pid = 0;
	process->last_words.len = 0;
	for (int stream = 0; stream < STREAMS && failure == 0; stream++)
		if (!make_pipe(process, stream, &theirs[stream]))
			failure = errno;
	if (failure == 0)
		failure = spawn(process, theirs);
	for (int stream = 0; stream < STREAMS; stream++)
		if (theirs[stream] >= 0)
			close(theirs[stream]);
	return failure == 0 ||
	       lg_fail(error, LG_EUNREACHABLE, "it cannot be started: %s", strerror(failure));
}

/* The process is reaped only at the next start, so until then its id cannot be another's. */
static void stop(struct lg_signer_pipes *pipes)
{
	struct process *process = process_of(pipes);

	if (process->pid != 0)
		kill(-process->pid, SIGKILL);
	for (int stream = 0; stream < STREAMS; stream++) {
		if (process->ends[stream] >= 0)
			close(process->ends[stream]);
		process->ends[stream] = -1;
	}
}

static ssize_t read_some(int fd, struct lg_buf *buf)
{
	ssize_t got = read(fd, lg_buf_extend(buf, READ_SIZE), READ_SIZE);

	buf->len -= READ_SIZE - (size_t)LG_MAX(got, 0);
	return got;
}

static void read_last_words(struct process *process)
{
	struct lg_buf *words = &process->last_words;

	for (size_t reads = 0; reads < PIPE_SIZE / READ_SIZE; reads++) {
		if (read_some(process->ends[STDERR_FILENO], words) <= 0)
			return;
		if (words->len > LAST_WORDS_SIZE)
			lg_buf_drop(words, words->len - LAST_WORDS_SIZE);
	}
}

static bool fail_as_ended(const struct process *process, struct lg_error *error)
{
	struct lg_span words = lg_trim(lg_buf_span(&process->last_words));
	const uint8_t *newline = memrchr(words.p, '\n', words.len);

	if (newline != NULL)
		words = lg_span_after(words, (size_t)(newline + 1 - words.p));
	return lg_fail(error, LG_EUNREACHABLE, "it has ended%s%.*s", words.len > 0 ? ": " : "",
		       (int)words.len, words.p);
}

static bool exchange(struct lg_signer_pipes *pipes, struct lg_buf *out, struct lg_buf *in,
		     struct lg_error *error)
{
	struct process *process = process_of(pipes);
	ssize_t put = out->len > 0 ? write(process->ends[STDIN_FILENO], out->p, out->len) : 0;
	bool is_open = put >= 0 || errno == EAGAIN;
	ssize_t got = read_some(process->ends[STDOUT_FILENO], in);

	is_open = is_open && (got > 0 || (got < 0 && errno == EAGAIN));
	if (put > 0)
		lg_buf_drop(out, (size_t)put);
	/* No further wake-up would come for these bytes, or for an end that lies behind them. */
	if (got > 0)
		lg_task_queue_wake(process->ledger_tasks);
	read_last_words(process);
	return is_open || fail_as_ended(process, error);
}

struct lg_signer_pipes *lg_signer_process_new(const char *command, uint64_t timeout_ms,
					      struct lg_task_queue *ledger_tasks)
{
	struct process *process = LG_NEW(struct process);

	*process = (struct process){ .pipes = { start, stop, exchange, timeout_ms },
				     .command = command,
				     .ledger_tasks = ledger_tasks,
				     .epoll = epoll_create1(EPOLL_CLOEXEC),
				     .quit = eventfd(0, EFD_CLOEXEC),
				     .ends = { -1, -1, -1 } };
	if (!add_watch(process, process->quit, EPOLLIN))
		lg_shortage("descriptors for the signer", strerror(errno));
	lg_thread_start(&process->watcher, "signer", watch, process);
	return &process->pipes;
}

void lg_signer_process_free(struct lg_signer_pipes *pipes)
{
	if (pipes == NULL)
		return;

	struct process *process = process_of(pipes);

	eventfd_write(process->quit, 1);
	uv_thread_join(&process->watcher);
	close(process->quit);
	close(process->epoll);
	lg_buf_free(&process->last_words);
	free(process);
}
