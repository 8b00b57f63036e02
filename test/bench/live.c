#include "live.h"

#include <uv.h>

#include "base/memory.h"

/* The first window is discarded. */
#define WINDOWS 6
#define WINDOW_SECONDS 5.0
/* Enough to fill every block. */
#define MOST_IN_FLIGHT 4000
#define STEADY_RATE 100
/* So many are signed beforehand. The benchmark fails if they are all used. */
#define MOST_PER_SECOND (25000.0 * uv_available_parallelism())
#define LAST_COMMIT_SECONDS 60

static struct load {
	const struct network *network;
	bool is_steady; /* or else as fast as they commit */
	uint64_t most, submitted, committed;
	double began, window_seconds;
	double *submitted_at; /* negative once it is committed */
	struct window {
		uint64_t committed, timed;
		double last_commit, *latencies;
	} windows[WINDOWS];
	uv_timer_t timer;
} load;

static struct window *window_at(double time)
{
	size_t index = (size_t)((time - load.began) / load.window_seconds);

	return index < WINDOWS ? &load.windows[index] : NULL;
}

void live_committed_some(uint64_t count)
{
	struct window *window = window_at(seconds_now());

	load.committed += count;
	if (window == NULL)
		return;
	window->committed += count;
	window->last_commit = seconds_now();
}

void live_committed(uint64_t index)
{
	if (index >= load.submitted || load.submitted_at[index] < 0)
		give_up("transaction %" PRIu64 " was committed twice, or never sent", index);
	struct window *window = window_at(load.submitted_at[index]);

	if (load.is_steady && window != NULL)
		window->latencies[window->timed++] =
			1000 * (seconds_now() - load.submitted_at[index]);
	load.submitted_at[index] = -1;
	live_committed_some(1);
}

static void submit_due(uv_timer_t *timer)
{
	double now = seconds_now(), elapsed = now - load.began;
	uint64_t due = load.is_steady ? (uint64_t)(elapsed * STEADY_RATE)
				      : load.committed + MOST_IN_FLIGHT;

	if (window_at(now) == NULL) {
		if (load.committed == load.submitted)
			uv_stop(timer->loop);
		if (elapsed > WINDOWS * load.window_seconds + LAST_COMMIT_SECONDS)
			give_up("%" PRIu64 " transactions were never committed",
				load.submitted - load.committed);
		return;
	}
	while (load.submitted < LG_MIN(due, load.most)) {
		load.submitted_at[load.submitted] = now;
		load.network->submit(load.submitted++);
	}
}

static void drive(const struct network *network, bool is_steady, double most_per_second)
{
	load = (struct load){ network, is_steady,
			      .window_seconds =
				      LG_MAX(WINDOW_SECONDS / (double)settings.shrink, 0.3) };
	load.most = (uint64_t)(most_per_second * WINDOWS * load.window_seconds) + MOST_IN_FLIGHT;
	load.submitted_at = lg_alloc(load.most, sizeof(double));
	for (size_t i = 0; is_steady && i < WINDOWS; i++)
		load.windows[i].latencies = lg_alloc(load.most, sizeof(double));
	network->start(load.most, is_steady);
	load.began = seconds_now();
	uv_update_time(uv_default_loop());
	uv_timer_init(uv_default_loop(), &load.timer);
	uv_timer_start(&load.timer, submit_due, 0, is_steady ? 1000 / STEADY_RATE : 5);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	uv_close((uv_handle_t *)&load.timer, NULL);
	network->stop();
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	if (load.submitted == load.most)
		give_up("the benchmark ran out of transactions");
	free(load.submitted_at);
}

struct figures {
	struct samples rate, median_ms, slow_ms;
};

/* From commit to commit, since a window may hold only a few blocks. */
static struct samples rates(void)
{
	double since = LG_MAX(load.began, load.windows[0].last_commit);
	struct samples samples = { 0 };

	for (struct window *window = load.windows + 1; window < load.windows + WINDOWS; window++) {
		add_sample(&samples, window->committed > 0 ? (double)window->committed /
								     (window->last_commit - since)
							   : 0);
		since = LG_MAX(since, window->last_commit);
	}
	return samples;
}

static struct figures measure(const struct network *network)
{
	struct figures figures = { 0 };

	drive(network, false, MOST_PER_SECOND);
	figures.rate = rates();
	drive(network, true, STEADY_RATE);
	for (struct window *window = load.windows + 1; window < load.windows + WINDOWS; window++) {
		if (window->timed == 0)
			continue;
		add_sample(&figures.median_ms, quantile(window->latencies, window->timed, 0.5));
		add_sample(&figures.slow_ms, quantile(window->latencies, window->timed, 0.99));
	}
	return figures;
}

static struct figures theirs; /* no samples without CometBFT */

static void report_figures(const char *name, struct figures figures)
{
	report(text("%s, four validators", name), "a second", figures.rate, NO_TARGET, 0);
	report("  time to commit at 100 a second, median", "ms", figures.median_ms, NO_TARGET, 0);
	report("  and its 99th percentile", "ms", figures.slow_ms, NO_TARGET, 0);
}

static void compare(const char *row, struct samples ours, struct samples cometbft, enum bound bound,
		    double target)
{
	if (cometbft.count == 0)
		report_not_run(on_path(row), "COMETBFT names no binary");
	else
		report(on_path(row), "of CometBFT's", divided(ours, median(cometbft)), bound,
		       target);
}

static void measure_ours(enum lg_cpu_path path)
{
	static const double targets[LG_CPU_PATHS] = { 1, 3, 3.5, 4 };
	struct figures ours = measure(&ledgerkit_network);
	struct samples submitted = ledgerkit_submit_rates();

	report_figures(on_path("ledgerkit"), ours);
	report("  ledger-ctl submit --wait", "a second", submitted, NO_TARGET, 0);
	compare("committed transfers", ours.rate, theirs.rate, AT_LEAST, targets[path]);
	compare("time to commit, median", ours.median_ms, theirs.median_ms, AT_MOST, 1.0 / 50);
	compare("time to commit, 99th percentile", ours.slow_ms, theirs.slow_ms, AT_MOST, 1.0 / 3);
	report(on_path("ledger-ctl submit --wait of 10,000"), "of the live rate",
	       divided(submitted, median(ours.rate)), AT_LEAST, 0.5);
}

void bench_live(void)
{
	if (getenv("COMETBFT") != NULL) {
		theirs = measure(&cometbft_network);
		report_figures("CometBFT", theirs);
	}
	for_each_path(measure_ours);
}
