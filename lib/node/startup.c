#include "node/startup.h"

#include <stdio.h>

#include "base/memory.h"
#include "node/systemd.h"
#include "os/clock.h"
#include "os/signals.h"

#define SHOW_INTERVAL_MS 1000
#define LOG_INTERVAL_MS 10000
#define MORE_TIME "EXTEND_TIMEOUT_USEC=300000000"

struct position {
	const char *step;
	int64_t height, last_height; /* as the replay's watcher is told; 0 in other steps */
	/* The first that the watcher was told of this `last_height`, for the rate. */
	int64_t first_height;
	uint64_t first_ms;
};

struct lg_startup {
	struct lg_api *api;
	const char *data;
	struct lg_log *log;
	struct lg_task_thread thread; /* its mutex guards the position */
	struct position position;
};

static struct lg_api_progress describe(const struct position *at, uint64_t now_ms)
{
	struct lg_api_progress progress = { .height = at->height,
					    .stored_height = at->last_height };
	char time_left[48] = "";

	if (at->height > at->first_height)
		snprintf(time_left, sizeof time_left, ", about %.0f s left",
			 (double)(at->last_height - at->height) * (double)(now_ms - at->first_ms) /
				 (double)(at->height - at->first_height) / 1000);
	if (at->last_height > 0)
		snprintf(progress.text, sizeof progress.text,
			 "replaying the block log, at height %" PRId64 " of %" PRId64 "%s",
			 at->height, at->last_height, time_left);
	else if (at->height > 0)
		snprintf(progress.text, sizeof progress.text,
			 "reading the block log, at height %" PRId64, at->height);
	else
		snprintf(progress.text, sizeof progress.text, "%s", at->step);
	return progress;
}

static void run(void *argument)
{
	struct lg_startup *startup = argument;
	struct position at = { 0 };
	uint64_t log_ms = 0;

	while (lg_task_queue_wait(&startup->thread.queue, lg_clock_ms() + SHOW_INTERVAL_MS)) {
		struct position before = at;

		lg_mutex_lock(&startup->thread.mutex);
		at = startup->position;
		lg_mutex_unlock(&startup->thread.mutex);

		uint64_t now_ms = lg_clock_ms();
		struct lg_api_progress progress = describe(&at, now_ms);
		char *line = lg_format("starting: %s", progress.text);

		lg_api_show_progress(startup->api, startup->data, &progress);
		if (at.step != before.step || at.height != before.height)
			lg_systemd_tell(MORE_TIME);
		lg_systemd_status(line);
		if (now_ms >= log_ms || at.step != before.step ||
		    at.last_height != before.last_height) {
			lg_log(startup->log, LG_INFO, "%s", line);
			log_ms = now_ms + LOG_INTERVAL_MS;
		}
		free(line);
	}
}

struct lg_startup *lg_startup_begin(struct lg_api *api, const char *data, struct lg_log *log)
{
	struct lg_startup *startup = LG_NEW(struct lg_startup);

	*startup = (struct lg_startup){ api, data, log, .position.step = "opening the ledger" };
	lg_task_thread_init(&startup->thread, 0);
	lg_task_thread_start(&startup->thread, "startup", run, startup);
	return startup;
}

void lg_startup_step(struct lg_startup *startup, const char *step)
{
	lg_mutex_lock(&startup->thread.mutex);
	startup->position = (struct position){ .step = step };
	lg_mutex_unlock(&startup->thread.mutex);
}

bool lg_startup_replayed(void *context, int64_t height, int64_t last_height)
{
	struct lg_startup *startup = context;
	struct position *at = &startup->position;

	lg_mutex_lock(&startup->thread.mutex);
	if (last_height != at->last_height)
		*at = (struct position){ at->step, height, last_height, height, lg_clock_ms() };
	at->height = height;
	lg_mutex_unlock(&startup->thread.mutex);
	return lg_signals_caught() == 0;
}

void lg_startup_end(struct lg_startup *startup)
{
	lg_task_thread_free(&startup->thread);
	free(startup);
}
