#include "ledger-testnet/nodes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "client/http.h"
#include "conf/file.h"
#include "os/failure.h"
#include "os/signals.h"

#define READY_POLL_MS 50
#define WATCH_POLL_MS 500
#define LAST_WORDS_MAX 512

static pid_t pids[MOST_NODES + 1]; /* by number; 0 for one that is not running */
static bool pids_are_written;

/* The one beside this program, so that two releases do not mix. */
static const char *node_program(void)
{
	char *self = realpath("/proc/self/exe", NULL);

	return self != NULL ? cli_keep(lg_path_beside(cli_keep(self), "ledger-node"))
			    : "ledger-node";
}

/* Until its exec a child would have our handler, and so live through the SIGTERM meant for it. */
static pid_t fork_without_handler(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	pid_t child = fork();

	if (child == 0) {
		signal(SIGTERM, SIG_DFL);
		signal(SIGINT, SIG_DFL);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return child;
}

static _Noreturn void become_node(const char *config, int log, pid_t parent)
{
	const char *program = node_program();

	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
		execlp(program, "ledger-node", "--config", config, NULL);
	dprintf(log, "cannot run %s: %s\n", program, strerror(errno));
	_exit(CLI_USAGE);
}

static bool start_node(const struct layout *layout, size_t number, struct lg_error *error)
{
	const char *log_path = node_path(layout, number, "node.log");
	int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	pid_t parent = getpid();

	if (log < 0)
		return lg_fail_to_open(error, log_path);

	pid_t child = fork_without_handler();

	if (child == 0)
		become_node(node_path(layout, number, "node.json"), log, parent);
	close(log);
	pids[number] = LG_MAX(child, 0);
	return child > 0 ||
	       lg_fail(error, LG_EIO, "cannot start node %zu: %s", number, strerror(errno));
}

bool nodes_start(const struct layout *layout, struct lg_error *error)
{
	for (size_t number = 1; number <= layout->validators; number++)
		if (!start_node(layout, number, error))
			return false;
	return true;
}

static bool has_ended(size_t number)
{
	if (pids[number] != 0 && waitpid(pids[number], NULL, WNOHANG) > 0)
		pids[number] = 0;
	return pids[number] == 0;
}

static bool fail_with_last_words(const struct layout *layout, size_t number, struct lg_error *error)
{
	int log = open(node_path(layout, number, "node.log"), O_RDONLY | O_CLOEXEC);
	char tail[LAST_WORDS_MAX + 1] = "";
	off_t size = lseek(log, 0, SEEK_END);
	ssize_t len = pread(log, tail, LAST_WORDS_MAX, LG_MAX(size - LAST_WORDS_MAX, 0));

	close(log);
	if (len > 0)
		tail[len - 1] = '\0';

	const char *newline = strrchr(tail, '\n');

	return lg_fail(error, LG_ECONFIG, "node %zu has ended: %s", number,
		       newline != NULL ? newline + 1 : tail);
}

/* False if a signal has come. */
static bool pause_for(int ms)
{
	struct pollfd signalled = { .fd = lg_signals_catch(), .events = POLLIN };

	poll(&signalled, 1, ms);
	return lg_signals_caught() == 0;
}

static bool is_ready(struct lg_http *http)
{
	static const struct lg_http_request request = { .method = "GET", .path = "/health" };
	struct lg_http_answer answer = { 0 };
	struct lg_error not_yet;
	const char *role = "";
	json_int_t height = 0;
	bool answered = lg_http_call(http, &request, &answer, &not_yet);
	json_t *health =
		answered ? lg_tree_parse(lg_buf_span(&answer.body), LG_TREE_SMALL, &not_yet) : NULL;
	bool ready = json_unpack(health, "{ss sI}", "role", &role, "height", &height) == 0 &&
		     height > 0 &&
		     (strcmp(role, "voting") == 0 || strcmp(role, "no-validator") == 0);

	json_decref(health);
	lg_buf_free(&answer.body);
	return ready;
}

static bool all_run(const struct layout *layout, struct lg_error *error)
{
	for (size_t number = 1; number <= layout->validators; number++)
		if (has_ended(number))
			return fail_with_last_words(layout, number, error);
	return true;
}

static bool write_pid(const struct layout *layout, size_t number, struct lg_error *error)
{
	const char *path = node_path(layout, number, "node.pid");

	unlink(path);
	return lg_file_create(path, 0644, lg_span_text(cli_keep(lg_format("%d\n", pids[number]))),
			      error);
}

static bool wait_for_node(const struct layout *layout, size_t number, struct lg_error *error)
{
	char *url = lg_rest_url("127.0.0.1",
				(uint16_t)(layout->base_port + HTTP_PORT_OFFSET + number - 1));
	struct lg_http_options options = { .data = node_path(layout, number, "."),
					   .fallback_url = cli_keep(url) };
	struct lg_http *http = lg_http_new(&options);
	bool goes_on;

	do
		goes_on = (pause_for(READY_POLL_MS) || lg_fail(error, LG_ECUT, "interrupted")) &&
			  all_run(layout, error);
	while (goes_on && !is_ready(http));
	lg_http_free(http);
	return goes_on;
}

bool nodes_wait_until_ready(const struct layout *layout, struct lg_error *error)
{
	for (size_t number = 1; number <= layout->validators; number++)
		if (!wait_for_node(layout, number, error))
			return false;
	/* Another run on this directory answers too, while ours are about to be refused. */
	if (!all_run(layout, error))
		return false;
	for (size_t number = 1; number <= layout->validators; number++)
		if (!write_pid(layout, number, error))
			return false;
	pids_are_written = true;
	return true;
}

bool nodes_watch(const struct layout *layout)
{
	size_t running = layout->validators;

	while (running > 0 && pause_for(WATCH_POLL_MS)) {
		for (size_t number = 1; number <= layout->validators; number++) {
			if (pids[number] == 0 || !has_ended(number))
				continue;
			running--;
			unlink(node_path(layout, number, "node.pid"));
			cli_say("node %zu has ended; to start it again: ledger-node --config %s",
				number, node_path(layout, number, "node.json"));
		}
	}
	return running > 0;
}

void nodes_stop(const struct layout *layout)
{
	for (size_t number = 1; number <= layout->validators; number++)
		if (pids[number] != 0)
			kill(pids[number], SIGTERM);
	for (size_t number = 1; number <= layout->validators; number++) {
		while (pids[number] != 0 && waitpid(pids[number], NULL, 0) < 0 && errno == EINTR)
			continue;
		if (pids_are_written)
			unlink(node_path(layout, number, "node.pid"));
	}
}
