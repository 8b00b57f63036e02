/* The simulator's command: plays a range of seeds on several cores. See ledgerkit-hacking(7). */
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "sim/simulate/story.h"

#define TRACE_LINES 120
#define REPEAT_EVERY 53
#define MAX_JOBS 256

static const char usage[] = "usage: simulate [OPTION]...\n"
			    "  -s SEEDS       how many to play; 1 by default\n"
			    "  -f FIRST       the first seed; 1 by default\n"
			    "  -v VALIDATORS  up to 103; by default the seed decides\n"
			    "  -j JOBS        how many processes; 1 by default\n"
			    "  -t             show each seed's whole story\n"
			    "  -k             go on after a failure, and show no story\n"
			    "  -F             check for forks only\n"
			    "  -H             make over a third of the keys hostile\n";

struct settings {
	uint64_t first, seeds, jobs;
	bool shows_whole_trace, keeps_going;
	struct run_options run;
};

/* Shared by all processes. */
struct tally {
	_Atomic uint64_t taken, failed, heights, simulated_ms, cpu_ms;
	_Atomic uint64_t seen[SITUATION_COUNT];
	_Atomic uint64_t playing[MAX_JOBS]; /* each job's seed */
};

static void show_trace(const struct settings *settings, uint64_t seed)
{
	struct run_options options = settings->run;

	options.is_traced = true;

	struct lg_buf trace = play(seed, options).trace;
	const char *text = lg_buf_text(&trace);
	size_t start = settings->shows_whole_trace ? 0 : trace.len;

	for (size_t lines = 0; start > 0 && (text[start - 1] != '\n' || ++lines <= TRACE_LINES);)
		start--;
	printf("%s%s", start > 0 ? "     ...  (-t shows all)\n" : "", text + start);
	lg_buf_free(&trace);
}

static void play_seed(const struct settings *settings, uint64_t seed, struct tally *tally)
{
	struct outcome outcome = play(seed, settings->run);

	if (seed % REPEAT_EVERY == 0 && play(seed, settings->run).digest != outcome.digest)
		strcpy(outcome.failure, "S7: the same seed gave another run");

	bool has_failed = outcome.failure[0] != '\0';
	bool is_first_failure = has_failed && tally->failed++ == 0;

	if (settings->shows_whole_trace || (is_first_failure && !settings->keeps_going))
		show_trace(settings, seed);
	if (is_first_failure || (has_failed && settings->keeps_going))
		printf("seed %" PRIu64 " failed: %s\n", seed, outcome.failure);
	fflush(stdout);
	tally->heights += outcome.heights;
	tally->simulated_ms += outcome.simulated_ms;
	for (size_t i = 0; i < SITUATION_COUNT; i++)
		tally->seen[i] += outcome.seen >> i & 1;
}

static void do_job(const struct settings *settings, size_t job, struct tally *tally)
{
	for (uint64_t taken; (tally->failed == 0 || settings->keeps_going) &&
			     (taken = tally->taken++) < settings->seeds;) {
		tally->playing[job] = settings->first + taken;
		play_seed(settings, settings->first + taken, tally);
	}
	tally->cpu_ms += (uint64_t)clock() / (CLOCKS_PER_SEC / 1000);
}

static void do_jobs(const struct settings *settings, struct tally *tally)
{
	pid_t children[MAX_JOBS];

	for (size_t job = 0; job < settings->jobs; job++) {
		children[job] = fork();
		if (children[job] == 0) {
			do_job(settings, job, tally);
			exit(0);
		}
	}
	for (size_t job = 0; job < settings->jobs; job++) {
		int status = 0;

		if (children[job] < 0 || waitpid(children[job], &status, 0) < 0 || status != 0) {
			printf("seed %" PRIu64 " failed: its process ended with status %d\n",
			       tally->playing[job], status);
			tally->failed++;
		}
	}
}

static void show_tally(const struct settings *settings, struct tally *tally)
{
#define SITUATION_TEXT(name, text) text,
	static const char *const texts[] = { SITUATIONS(SITUATION_TEXT) };

	printf("%" PRIu64 " seeds passed: %" PRIu64
	       " heights in %.1f simulated hours, %.1f ms of one core for each seed\n",
	       settings->seeds, tally->heights, (double)tally->simulated_ms / 3600e3,
	       (double)tally->cpu_ms / (double)settings->seeds);
	for (size_t i = 0; i < SITUATION_COUNT && settings->seeds > 1; i++)
		printf("%8" PRIu64 "  %s\n", tally->seen[i], texts[i]);
}

static bool read_settings(int argc, char **argv, struct settings *settings)
{
	for (int option; (option = getopt(argc, argv, "s:f:v:j:tkFH")) != -1;) {
		if (option == 's')
			settings->seeds = strtoull(optarg, NULL, 10);
		else if (option == 'f')
			settings->first = strtoull(optarg, NULL, 10);
		else if (option == 'v')
			settings->run.founders = strtoull(optarg, NULL, 10);
		else if (option == 'j')
			settings->jobs = strtoull(optarg, NULL, 10);
		else if (option == '?')
			return false;
		settings->shows_whole_trace |= option == 't';
		settings->keeps_going |= option == 'k';
		settings->run.checks_only_forks |= option == 'F';
		settings->run.has_hostile_third |= option == 'H';
	}
	settings->jobs = LG_MIN(settings->jobs, MAX_JOBS);
	return optind == argc && settings->seeds > 0 && settings->jobs > 0 &&
	       settings->run.founders < MAX_VALIDATORS &&
	       !(settings->run.has_hostile_third && settings->run.founders == 1);
}

int main(int argc, char **argv)
{
	struct settings settings = { .first = 1, .seeds = 1, .jobs = 1 };
	struct tally *tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (!read_settings(argc, argv, &settings)) {
		fputs(usage, stderr);
		return 2;
	}
	if (tally == MAP_FAILED || sodium_init() < 0)
		abort();
	if (settings.jobs == 1)
		do_job(&settings, 0, tally);
	else
		do_jobs(&settings, tally);
	if (tally->failed == 0)
		show_tally(&settings, tally);
	return tally->failed != 0;
}
