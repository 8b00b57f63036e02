#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "bench.h"
#include "cli/cli.h"
#include "os/disk.h"

struct settings settings = { .runs = 3, .shrink = 1, .port = 9301 };
static const char *dir;

static const struct part {
	const char *name;
	void (*run)(void);
} parts[] = {
	{ "batch", bench_batch },     { "replay", bench_replay },   { "million", bench_million },
	{ "sync", bench_sync },	      { "streams", bench_streams }, { "scaling", bench_scaling },
	{ "books", bench_books },     { "live", bench_live },	    { "signer", bench_signer },
	{ "traffic", bench_traffic },
};

static bool is_named(const char *name, struct cli_words names)
{
	for (size_t i = 0; i < names.count; i++)
		if (strcmp(names.items[i], name) == 0)
			return true;
	return false;
}

static bool run_part(const struct part *part)
{
	int status = 1;

	fflush(stdout);
	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		part->run();
		fflush(stdout);
		_exit(0);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static int run(struct cli_words names)
{
	struct lg_error error;
	size_t known = 0;
	bool sound = true;

	for (size_t i = 0; i < LG_COUNT(parts); i++)
		known += is_named(parts[i].name, names);
	if (known < names.count)
		cli_usage_error(
			"the parts are batch, replay, million, sync, streams, scaling, books, "
			"live, signer and traffic");
	must(lg_os_disk()->make_directory(lg_os_disk(), dir, &error), &error);
	if (chdir(dir) != 0)
		give_up("cannot enter %s", dir);
	printf("%u cores, path %s, V = %.0f a second%s\n\n", uv_available_parallelism(),
	       lg_cpu_path_name(lg_cpu_path()), measure_v(),
	       settings.shrink > 1 ? "; shrunk, so the targets do not apply" : "");
	printf("%-52s %9s %-19s %s\n", "", "median", " least, most", "target");
	for (size_t i = 0; i < LG_COUNT(parts); i++)
		if (names.count == 0 || is_named(parts[i].name, names))
			sound &= run_part(&parts[i]);
	return sound ? CLI_DONE : CLI_REFUSED;
}

static const struct cli_option options[] = {
	{ "dir", &cli_dir, &dir, .help = "for chains, which are kept, and nodes",
	  .flags = CLI_REQUIRED },
	{ "runs", &cli_u64, &settings.runs, .help = "samples for each row (3)", .min = 1,
	  .max = MOST_SAMPLES },
	{ "shrink", &cli_u64, &settings.shrink, .help = "divide sizes and durations by this",
	  .min = 1, .max = 100 },
	{ "base-port", &cli_port, &settings.port,
	  .help = "the first of 140 loopback ports (9301)" },
	{ 0 },
};

static const struct cli_command program = {
	.name = "ledger-bench",
	.summary =
		"Measures the programs on the PATH against their targets. It fails for a wrong result.",
	.example = "make bench BENCH='--runs 5 replay sync'",
	.manual = "ledgerkit-speed(7)",
	.operands = "[PART...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
