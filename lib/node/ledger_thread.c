#include "node/ledger_thread.h"

#include "base/memory.h"
#include "base/text.h"
#include "conf/policy_file.h"
#include "os/clock.h"

/* Health takes an old report for a stuck disk, so one is published however long a tick is. */
#define MAX_SLEEP_MS 5000
#define MIN_CLOCK_STEP_MS 5000
#define COMPLAINT_INTERVAL_MS 60000

struct clock_watch {
	struct lg_now last;
	bool tip_was_ahead;
	uint64_t complains_after_ms;
};

/* A long policy takes most of a second to read and prepare, so a thread is started for it. */
struct policy_reader {
	uv_thread_t thread;
	bool is_running;     /* until it is joined */
	atomic_bool is_done; /* the rest is the reader's own until then */
	bool has_rules;
	struct lg_local_rules rules;
};

struct lg_ledger_thread {
	struct lg_ledger_thread_setup setup;
	uv_thread_t thread;
	struct lg_list watchers;
	struct clock_watch clock;
	atomic_bool wants_policy;
	struct policy_reader reader;

	struct lg_mutex mutex; /* held to change the report, and by other threads to read it */
	struct lg_node_report report;
};

static void fill_report(struct lg_node_report *report, const struct lg_driver *driver,
			struct lg_now now)
{
	report->published_ms = now.ms;
	report->has_ledger = driver != NULL;
	if (driver == NULL)
		return;

	const struct lg_chain *chain = lg_driver_chain(driver);
	const struct lg_tip *tip = lg_chain_tip(chain);

	lg_driver_report(driver, now.ms, &report->driver);
	report->supply = tip->supply;
	report->voting_round =
		lg_genesis_round(lg_chain_genesis(chain), lg_chain_now(chain, now.wall_ms));
	report->minimum_fee = lg_chain_policy(chain)->minimum_fee;
	report->has_position = lg_driver_position(driver, &report->position);
	for (size_t i = 0; i < tip->validators->count; i++) {
		report->validators[i] = tip->validators->keys[i];
		report->heard_ms[i] = lg_driver_heard_ms(driver, &report->validators[i]);
	}
}

static void note_step(struct clock_watch *watch, struct lg_now now, struct lg_log *log)
{
	int64_t step_ms = now.wall_ms - watch->last.wall_ms - (int64_t)(now.ms - watch->last.ms);

	if (watch->last.ms != 0 && llabs(step_ms) >= MIN_CLOCK_STEP_MS)
		lg_log(log, LG_WARN, "the wall clock stepped %s by %lld s",
		       step_ms > 0 ? "forward" : "back", (llabs(step_ms) + 500) / 1000);
	watch->last = now;
}

/* Tells the log when the wall clock steps, and when it is why a height has to wait. */
static void watch_clock(struct clock_watch *watch, const struct lg_node_report *report,
			struct lg_now now, struct lg_log *log)
{
	bool tip_is_ahead = report->driver.tip_time > now.wall_ms + LG_BLOCK_MAX_AHEAD_MS;

	note_step(watch, now, log);
	if (tip_is_ahead && !watch->tip_was_ahead)
		lg_log(log, LG_WARN,
		       "the tip is dated %" PRId64 " s ahead of the wall clock, so this node can "
		       "vote for no block until its clock is set or has caught up",
		       (report->driver.tip_time - now.wall_ms) / 1000);
	watch->tip_was_ahead = tip_is_ahead;
	if (!tip_is_ahead && report->has_position &&
	    report->position.refusal == LG_RULE_BLOCK_FUTURE &&
	    now.ms >= watch->complains_after_ms) {
		lg_log(log, LG_WARN,
		       "validator %s dates its proposal in the future: its clock or ours is wrong",
		       LG_HEX_SHORT(report->position.proposer));
		watch->complains_after_ms = now.ms + COMPLAINT_INTERVAL_MS;
	}
}

static void read_policy(void *argument)
{
	struct lg_ledger_thread *thread = argument;
	const struct lg_ledger_thread_setup *setup = &thread->setup;
	struct policy_reader *reader = &thread->reader;
	struct lg_policy policy;
	struct lg_error error;

	reader->has_rules = lg_policy_file_read(setup->policy_path, &policy, &error);
	if (reader->has_rules) {
		reader->rules = lg_chain_prepare_rules(lg_driver_chain(setup->driver), &policy);
		lg_policy_free(&policy);
	} else {
		lg_log(setup->log, LG_ERROR, "keeping the old policy: %s", error.text);
	}
	reader->is_done = true;
	lg_task_queue_wake(setup->tasks);
}

static void finish_reading(struct policy_reader *reader, const struct lg_ledger_thread_setup *setup)
{
	uv_thread_join(&reader->thread);
	reader->is_running = false;
	reader->is_done = false;
	if (reader->has_rules) {
		lg_driver_adopt_rules(setup->driver, reader->rules);
		lg_log(setup->log, LG_INFO, "read the policy again from %s", setup->policy_path);
	}
}

/* A request that comes during a reading waits for its end, since the file may have changed. */
static void reload_policy(struct lg_ledger_thread *thread)
{
	const struct lg_ledger_thread_setup *setup = &thread->setup;
	struct policy_reader *reader = &thread->reader;

	if (reader->is_done)
		finish_reading(reader, setup);
	if (reader->is_running || !atomic_exchange(&thread->wants_policy, false))
		return;
	reader->is_running = true;
	lg_thread_start(&reader->thread, "policy", read_policy, thread);
}

static void publish(struct lg_ledger_thread *thread)
{
	struct lg_now now = lg_clock_now();

	lg_mutex_lock(&thread->mutex);
	fill_report(&thread->report, thread->setup.driver, now);
	lg_mutex_unlock(&thread->mutex);
	watch_clock(&thread->clock, &thread->report, now, thread->setup.log);
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &thread->watchers, in_node)
		watcher->stepped(watcher, thread->setup.driver, now);
}

static void run(void *argument)
{
	struct lg_ledger_thread *thread = argument;
	struct lg_driver *driver = thread->setup.driver;
	uint64_t due_ms = 0;

	while (lg_task_queue_wait(thread->setup.tasks, due_ms)) {
		reload_policy(thread);
		lg_task_queue_run(thread->setup.tasks);

		struct lg_now now = lg_clock_now();

		due_ms = driver != NULL ? lg_driver_step(driver, now) : LG_NEVER;
		due_ms = LG_MIN(due_ms, now.ms + MAX_SLEEP_MS);
		publish(thread);
	}
	if (thread->reader.is_running)
		finish_reading(&thread->reader, &thread->setup);
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &thread->watchers, in_node)
		if (watcher->stopping != NULL)
			watcher->stopping(watcher, driver);
}

struct lg_ledger_thread *lg_ledger_thread_new(const struct lg_ledger_thread_setup *setup)
{
	struct lg_ledger_thread *thread = LG_NEW(struct lg_ledger_thread);

	thread->setup = *setup;
	lg_mutex_init(&thread->mutex);
	fill_report(&thread->report, setup->driver, lg_clock_now());
	return thread;
}

void lg_ledger_thread_free(struct lg_ledger_thread *thread)
{
	if (thread != NULL)
		lg_mutex_free(&thread->mutex);
	free(thread);
}

void lg_ledger_thread_watch(struct lg_ledger_thread *thread, struct lg_node_watcher *watcher)
{
	lg_list_append(&thread->watchers, &watcher->in_node);
}

void lg_ledger_thread_start(struct lg_ledger_thread *thread)
{
	publish(thread);
	lg_thread_start(&thread->thread, "ledger", run, thread);
}

void lg_ledger_thread_stop(struct lg_ledger_thread *thread)
{
	lg_task_queue_close(thread->setup.tasks);
	uv_thread_join(&thread->thread);
}

void lg_ledger_thread_reload_policy(struct lg_ledger_thread *thread)
{
	thread->wants_policy = true;
	lg_task_queue_wake(thread->setup.tasks);
}

void lg_ledger_thread_copy_report(struct lg_ledger_thread *thread, struct lg_node_report *report)
{
	lg_mutex_lock(&thread->mutex);
	*report = thread->report;
	lg_mutex_unlock(&thread->mutex);
}
