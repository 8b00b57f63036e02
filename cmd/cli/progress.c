#include <stdatomic.h>
#include <unistd.h>

#include "cli/report.h"
#include "os/clock.h"

#define QUIET_START_MS 500
#define REDRAW_MS 200
#define WIPE_LINE "\r\033[K"

static atomic_bool shown;

static struct {
	bool started, on_terminal;
	uint64_t start_ms, next_ms;
	uint64_t done_at_start, done;
} progress;

static void draw(const char *unit, uint64_t total, uint64_t elapsed_ms)
{
	double rate = (double)(progress.done - progress.done_at_start) * 1000 / (double)elapsed_ms;
	char of_total[32] = "", time_left[48] = "";

	if (total > 0)
		snprintf(of_total, sizeof of_total, " of %" PRIu64, total);
	if (total > progress.done && rate > 0) {
		uint64_t seconds = (uint64_t)LG_MIN((double)(total - progress.done) / rate, 1e9);

		snprintf(time_left, sizeof time_left, ", %" PRIu64 ":%02" PRIu64 " left",
			 seconds / 60, seconds % 60);
	}
	fprintf(stderr, WIPE_LINE "%" PRIu64 "%s %s, %.0f a second%s", progress.done, of_total,
		unit, rate, time_left);
	shown = true;
}

void cli_progress(const char *unit, uint64_t done, uint64_t total)
{
	if (!progress.started || done < progress.done) {
		progress.started = true;
		progress.on_terminal = isatty(STDERR_FILENO);
		progress.start_ms = lg_clock_ms();
		progress.next_ms = progress.start_ms + QUIET_START_MS;
		progress.done_at_start = done;
	}
	progress.done = done;
	if (!progress.on_terminal)
		return;

	uint64_t now_ms = lg_clock_ms();

	if (now_ms >= progress.next_ms) {
		progress.next_ms = now_ms + REDRAW_MS;
		draw(unit, total, now_ms - progress.start_ms);
	}
}

void cli_progress_end(void)
{
	if (atomic_exchange(&shown, false))
		fputs(WIPE_LINE, stderr);
}
