#include "process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_ARGUMENTS 48
#define POLL_MS 20

int create_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		give_up("cannot create %s", path);
	return fd;
}

/* By fork, since after vfork the child's peak memory would start at our own peak. */
struct process start(const char *const *argv, int input, int output)
{
	static unsigned started;
	struct process process = { .log = text("%u.log", started++ % 16) };
	int fds[] = { input, output, create_file(process.log) };

	process.began = seconds_now();
	process.pid = fork();
	if (process.pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (int i = 0; i < 3; i++)
			dup2(fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR), i);
		execvp(argv[0], (char *const *)argv);
		perror(argv[0]);
		_exit(1);
	}
	if (process.pid < 0)
		give_up("cannot start %s", argv[0]);
	for (int i = 0; i < 3; i++)
		if (fds[i] >= 0)
			close(fds[i]);
	return process;
}

static _Noreturn void give_up_on(struct process process)
{
	struct lg_span log = map_file(process.log);

	give_up("a program failed:\n%.*s", (int)log.len, log.p);
}

struct usage finish(struct process process)
{
	struct rusage usage;
	int status;

	if (wait4(process.pid, &status, 0, &usage) < 0 || status != 0)
		give_up_on(process);
	return (struct usage){ seconds_now() - process.began,
			       (double)usage.ru_maxrss * 1024 / 1e6 };
}

struct usage run_to(const char *path, const char *const *argv)
{
	return finish(start(argv, -1, path != NULL ? create_file(path) : -1));
}

void remove_tree(const char *path)
{
	run_to(NULL, ARGS("rm", "-rf", path));
}

void kill_process(struct process process)
{
	kill(process.pid, SIGKILL);
	waitpid(process.pid, NULL, 0);
}

size_t count_in_file(const char *path, const char *wanted)
{
	FILE *file = fopen(path, "re");
	char line[1024];
	size_t count = 0;

	if (file == NULL)
		give_up("%s is missing", path);
	while (fgets(line, sizeof line, file) != NULL)
		count += strstr(line, wanted) != NULL;
	fclose(file);
	return count;
}

void wait_a_little(struct process process)
{
	if (waitpid(process.pid, NULL, WNOHANG) != 0 ||
	    seconds_now() - process.began > PATIENCE_SECONDS)
		give_up_on(process);
	pause_ms(POLL_MS);
}

struct lg_http *api_of(unsigned port_offset, const char *data)
{
	return lg_http_new(&(struct lg_http_options){
		.url = text("https://127.0.0.1:%u", settings.port + port_offset), .data = data });
}

struct node start_node(unsigned number, const char *data, const char *genesis,
		       const char *const *more)
{
	const char *argv[MOST_ARGUMENTS] = { "ledger-node",
					     "--data",
					     data,
					     "--genesis",
					     genesis,
					     "-H",
					     "127.0.0.1",
					     "-R",
					     "127.0.0.1",
					     "-p",
					     text("%u", settings.port + number),
					     "-r",
					     text("%u", settings.port + 10 + number) };
	size_t count = 0;
	struct lg_status tip;
	struct lg_error error;

	while (argv[count] != NULL)
		count++;
	while (more != NULL && *more != NULL)
		argv[count++] = *more++;
	struct node node = { start(argv, -1, -1), text("127.0.0.1:%u", settings.port + number),
			     api_of(10 + number, data) };

	while (!lg_http_tip(node.http, &tip, &error))
		wait_a_little(node.process);
	return node;
}

double read_metric(struct lg_http *http, const char *name)
{
	struct lg_http_request request = { "GET", .path = "/metrics" };
	struct lg_http_answer answer = { 0 };
	struct lg_error error;
	char line[128];

	must(lg_http_call(http, &request, &answer, &error), &error);
	snprintf(line, sizeof line, "\nledger_%s ", name);

	const char *sample = strstr(lg_buf_text(&answer.body), line);

	if (sample == NULL)
		give_up("there is no metric %s", name);

	double value = strtod(sample + strlen(line), NULL);

	lg_buf_free(&answer.body);
	return value;
}

void await_tip(const struct node *node, int64_t height, const struct lg_hash *hash)
{
	struct lg_status tip;
	struct lg_error error;

	while (read_metric(node->http, "indexed_height") < (double)height)
		wait_a_little(node->process);
	must(lg_http_tip(node->http, &tip, &error), &error);
	if (!lg_hash_equal(&tip.tip_hash, hash))
		give_up("the node at %s has the wrong tip", node->address);
}

struct usage stop_node(struct node *node)
{
	lg_http_free(node->http);
	kill(node->process.pid, SIGTERM);
	return finish(node->process);
}
