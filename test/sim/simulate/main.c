/* simulate [-s SEEDS] [-f FIRST] [-v VALIDATORS] [-t]: see ledgerkit-hacking(7). */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "sim/simulate/run.h"

#define TRACE_LINES 120
#define REPEAT_EVERY 20
#define LARGEST_STORMY_SET 20

struct settings {
	uint64_t first, seeds, validators;
	bool shows_whole_trace;
};

static struct run *played(const struct settings *settings, uint64_t seed, bool is_traced)
{
	struct run *run = run_new(seed, settings->validators, is_traced);

	if (settings->validators > LARGEST_STORMY_SET)
		play_fair(run);
	else
		play(run);
	return run;
}

static void show_trace(const struct settings *settings, uint64_t seed)
{
	struct run *run = played(settings, seed, true);
	const char *text = lg_buf_text(&run->trace);
	size_t start = settings->shows_whole_trace ? 0 : run->trace.len;

	for (size_t lines = 0; start > 0 && (text[start - 1] != '\n' || ++lines <= TRACE_LINES);)
		start--;
	printf("%s%s", start > 0 ? "     ...  (-t shows all)\n" : "", text + start);
	run_free(run);
}

static void check_repeats(const struct settings *settings, struct run *run)
{
	struct run *again = played(settings, run->seed, false);

	if (again->digest != run->digest)
		fail(run, "S7: the same seed gave another run");
	run_free(again);
}

static struct settings read_settings(int argc, char **argv)
{
	struct settings settings = { .first = 1, .seeds = 1 };

	for (int option; (option = getopt(argc, argv, "s:f:v:t")) != -1;) {
		if (option == 's')
			settings.seeds = strtoull(optarg, NULL, 10);
		else if (option == 'f')
			settings.first = strtoull(optarg, NULL, 10);
		else if (option == 'v')
			settings.validators = strtoull(optarg, NULL, 10);
		else if (option == 't')
			settings.shows_whole_trace = true;
		else
			settings.seeds = 0;
	}
	return settings;
}

int main(int argc, char **argv)
{
	struct settings settings = read_settings(argc, argv);
	uint64_t simulated_ms = 0, heights = 0;

	if (settings.seeds == 0 || settings.validators >= MOST_SEATS || sodium_init() < 0) {
		fprintf(stderr, "usage: %s [-s SEEDS] [-f FIRST] [-v VALIDATORS, below %d] [-t]\n",
			argv[0], MOST_SEATS);
		return 2;
	}
	for (uint64_t seed = settings.first; seed - settings.first < settings.seeds; seed++) {
		struct run *run = played(&settings, seed, false);

		if (seed % REPEAT_EVERY == 0)
			check_repeats(&settings, run);

		bool has_failed = run->failure[0] != '\0';

		if (has_failed || settings.shows_whole_trace)
			show_trace(&settings, seed);
		if (has_failed)
			printf("seed %" PRIu64 " failed: %s\n", seed, run->failure);
		simulated_ms += run->world->now_ms;
		heights += (uint64_t)referee_tip(run)->height;
		run_free(run);
		if (has_failed)
			return 1;
	}

	double hours = (double)simulated_ms / 3600e3;

	printf("%" PRIu64 " seeds passed: %" PRIu64 " heights in %.2f simulated hours, "
	       "%.1f for each minute of one core\n",
	       settings.seeds, heights, hours, hours * 60 * CLOCKS_PER_SEC / (double)clock());
	return 0;
}
