#include "live.h"

#include <uv.h>

#include "base/memory.h"

/* The first window is discarded. */
#define WINDOWS 6
#define WINDOW_SECONDS 10.0
/* Enough to fill every block. */
#define MOST_IN_FLIGHT 4000
#define STEADY_RATE 100
#define PATIENCE_SECONDS 60

static struct load {
	const struct network *network;
	bool is_steady; /* or else as fast as they commit */
	uint64_t most, submitted, committed;
	double began, window_seconds;
	double *submitted_at; /* negative once it is committed */
	struct window {
		uint64_t committed, timed;
		double *latencies;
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
	if (window != NULL)
		window->committed += count;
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
		if (elapsed > WINDOWS * load.window_seconds + PATIENCE_SECONDS)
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
}

struct figures {
	struct samples rate, median_ms, slow_ms;
};

static struct figures measure(const struct network *network, double v)
{
	struct figures figures = { 0 };

	drive(network, false, v);
	for (size_t i = 1; i < WINDOWS; i++)
		add_sample(&figures.rate, (double)load.windows[i].committed / load.window_seconds);
	drive(network, true, STEADY_RATE);
	for (struct window *window = load.windows + 1; window < load.windows + WINDOWS; window++) {
		if (window->timed == 0)
			continue;
		add_sample(&figures.median_ms, quantile(window->latencies, window->timed, 0.5));
		add_sample(&figures.slow_ms, quantile(window->latencies, window->timed, 0.99));
	}
	return figures;
}

void bench_live(void)
{
	static const char *const rows[] = { "four validators, against CometBFT",
					    "latency at 100 a second, median",
					    "latency at 100 a second, 99th percentile" };
	static const double targets[LG_CPU_PATHS] = { 1, 3, 3.5, 4 };
	double v = measure_v();
	struct figures ours = measure(&ledgerkit_network, v);

	report("four validators, committed transfers", "V/4", divided(ours.rate, v / 4), AT_LEAST,
	       0.5);
	report("  ledgerkit", "a second", ours.rate, NO_TARGET, 0);
	report("  ledgerkit at 100 a second, median", "ms", ours.median_ms, NO_TARGET, 0);
	report("  ledgerkit at 100 a second, 99th percentile", "ms", ours.slow_ms, NO_TARGET, 0);
	if (getenv("COMETBFT") == NULL) {
		for (size_t i = 0; i < LG_COUNT(rows); i++)
			report_not_run(rows[i], "COMETBFT names no binary");
		return;
	}
	struct figures theirs = measure(&cometbft_network, v);

	report("  CometBFT", "a second", theirs.rate, NO_TARGET, 0);
	report("  CometBFT at 100 a second, median", "ms", theirs.median_ms, NO_TARGET, 0);
	report("  CometBFT at 100 a second, 99th percentile", "ms", theirs.slow_ms, NO_TARGET, 0);
	report(on_path(rows[0]), "times", divided(ours.rate, median(theirs.rate)), AT_LEAST,
	       targets[lg_cpu_path()]);
	report(rows[1], "of CometBFT's", divided(ours.median_ms, median(theirs.median_ms)), AT_MOST,
	       1.0 / 50);
	report(rows[2], "of CometBFT's", divided(ours.slow_ms, median(theirs.slow_ms)), AT_MOST,
	       1.0 / 3);
}
