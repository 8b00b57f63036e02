#include "node/logger.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "node/spool.h"
#include "os/clock.h"
#include "os/date.h"

#define MAX_PENDING (256 * LG_KIB)
#define FOLD_MS 10000
#define FOLDED_TEXTS 32

/* A line that was written lately, and its repeats since. */
struct recent {
	struct lg_fold fold;
	enum lg_level level;
};

struct logger {
	struct lg_log log;
	struct lg_spool spool;
	bool as_json;
	/* Under the spool's mutex. */
	struct recent recent[FOLDED_TEXTS];
	size_t oldest;
	uint64_t lost;
};

static void put_line(struct logger *logger, enum lg_level level, const char *text, uint64_t repeats)
{
	struct lg_buf *out = &logger->spool.pending;
	struct lg_json json = { .out = out };
	struct lg_date now = lg_date(lg_clock_now().wall_ms, 3);

	if (lg_spool_backlog(&logger->spool) >= MAX_PENDING) {
		logger->lost++;
	} else if (logger->as_json) {
		lg_json_object(&json, NULL);
		lg_json_string(&json, "time", now.text);
		lg_json_string(&json, "level", lg_level_name(level));
		lg_json_string(&json, "message", text);
		if (repeats > 0)
			lg_json_uint(&json, "repeats", repeats);
		lg_json_object_end(&json);
		lg_json_newline(&json);
	} else {
		lg_put_format(out, "%s %-5s ", now.text, lg_level_name(level));
		lg_put_escaped(out, lg_span_text(text));
		if (repeats > 0)
			lg_put_format(out, " (%" PRIu64 " more)", repeats);
		lg_put_text(out, "\n");
	}
}

static void forget(struct logger *logger, struct recent *recent)
{
	if (recent->fold.held > 0)
		put_line(logger, recent->level, recent->fold.last, recent->fold.held);
	lg_fold_free(&recent->fold);
}

/* A text that is not being folded takes the place of the oldest that is. */
static struct recent *place_for(struct logger *logger, const char *text, uint64_t now_ms)
{
	for (struct recent *seen = logger->recent; seen < logger->recent + FOLDED_TEXTS; seen++)
		if (now_ms < seen->fold.quiet_until_ms && strcmp(seen->fold.last, text) == 0)
			return seen;

	struct recent *oldest = &logger->recent[logger->oldest++ % FOLDED_TEXTS];

	forget(logger, oldest);
	return oldest;
}

static void take_event(struct lg_log *log, enum lg_level level, const char *text)
{
	struct logger *logger = LG_CONTAINER_OF(log, struct logger, log);
	uint64_t now_ms = lg_clock_ms();

	lg_mutex_lock(&logger->spool.thread.mutex);

	struct recent *recent = place_for(logger, text, now_ms);

	if (lg_fold_add(&recent->fold, text, now_ms)) {
		lg_fold_take(&recent->fold, now_ms + FOLD_MS);
		recent->level = level;
		put_line(logger, level, text, 0);
	}
	lg_spool_unlock(&logger->spool);
}

static uint64_t report_folded_and_lost(struct lg_spool *spool)
{
	struct logger *logger = LG_CONTAINER_OF(spool, struct logger, spool);
	uint64_t now_ms = lg_clock_ms(), wake_ms = LG_NEVER;

	for (struct recent *seen = logger->recent; seen < logger->recent + FOLDED_TEXTS; seen++) {
		if (spool->thread.queue.is_closed || now_ms >= seen->fold.quiet_until_ms)
			forget(logger, seen);
		if (seen->fold.last != NULL)
			wake_ms = LG_MIN(wake_ms, seen->fold.quiet_until_ms);
	}
	if (logger->lost > 0 && lg_spool_backlog(spool) < MAX_PENDING) {
		char *text = lg_format("%" PRIu64 " lines were lost, as the log was not being read",
				       logger->lost);

		logger->lost = 0;
		put_line(logger, LG_WARN, text, 0);
		free(text);
	}
	return wake_ms;
}

static void write_lines(struct lg_spool *spool, struct lg_span lines)
{
	lg_spool_write(spool, STDERR_FILENO, lines);
}

struct lg_log *lg_logger_start(enum lg_level max_level, bool as_json)
{
	struct logger *logger = LG_NEW(struct logger);

	logger->log = (struct lg_log){ take_event, max_level };
	logger->as_json = as_json;
	logger->spool.write = write_lines;
	logger->spool.refill = report_folded_and_lost;
	lg_spool_start(&logger->spool, "log");
	return &logger->log;
}

void lg_logger_stop(struct lg_log *log)
{
	struct logger *logger = LG_CONTAINER_OF(log, struct logger, log);

	lg_spool_stop(&logger->spool);
	free(logger);
}
