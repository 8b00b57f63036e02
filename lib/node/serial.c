#include "node/serial.h"

#include "conf/policy_file.h"
#include "os/clock.h"

/* Health takes an old snapshot for a stuck disk, so one is published however long a tick is. */
#define LONGEST_SLEEP_MS 5000

static void wish(struct lg_serial *serial, bool *wanted)
{
	lg_mutex_lock(&serial->bell);
	*wanted = true;
	lg_mutex_unlock(&serial->bell);
	uv_cond_signal(&serial->rung);
}

void lg_serial_wake(struct lg_serial *serial)
{
	wish(serial, &serial->wants_step);
}

void lg_serial_reload_policy(struct lg_serial *serial)
{
	wish(serial, &serial->wants_policy);
}

static void ring_for_query(struct lg_mailbox *queries)
{
	lg_serial_wake(LG_CONTAINER_OF(queries, struct lg_serial, queries));
}

void lg_serial_init(struct lg_serial *serial)
{
	lg_mailbox_init(&serial->queries, ring_for_query);
	lg_mutex_init(&serial->bell);
	lg_condition_init(&serial->rung);
	lg_mutex_init(&serial->publication);
}

void lg_serial_free(struct lg_serial *serial)
{
	lg_mailbox_free(&serial->queries);
	lg_mutex_free(&serial->bell);
	uv_cond_destroy(&serial->rung);
	lg_mutex_free(&serial->publication);
}

static void reload_policy(struct lg_serial *serial)
{
	struct lg_policy policy;
	struct lg_error error;

	if (serial->driver == NULL || serial->policy_path == NULL) {
		lg_log(serial->log, LG_WARN, "there is no policy file to read again");
	} else if (!lg_policy_file_read(serial->policy_path, &policy, &error)) {
		lg_log(serial->log, LG_ERROR, "keeping the old policy: %s", error.text);
	} else {
		lg_driver_set_policy(serial->driver, &policy);
		lg_policy_free(&policy);
		lg_log(serial->log, LG_INFO, "read the policy again from %s", serial->policy_path);
	}
}

static void publish(struct lg_serial *serial)
{
	struct lg_now now = lg_clock_now();

	lg_mutex_lock(&serial->publication);
	lg_node_snapshot_take(&serial->snapshot, serial->driver, now);
	lg_mutex_unlock(&serial->publication);
	lg_clock_watch(&serial->clock, &serial->snapshot, now, serial->log);
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &serial->watchers, in_node)
		watcher->stepped(watcher, serial->driver, now);
}

/* False when it is time to stop. */
static bool sleep_until(struct lg_serial *serial, uint64_t due_ms)
{
	lg_mutex_lock(&serial->bell);
	while (!serial->wants_step && !serial->wants_policy && !serial->wants_stop &&
	       lg_condition_wait(&serial->rung, &serial->bell, due_ms))
		continue;

	bool goes_on = !serial->wants_stop, reloads = serial->wants_policy;

	serial->wants_step = serial->wants_policy = false;
	lg_mutex_unlock(&serial->bell);
	if (reloads)
		reload_policy(serial);
	return goes_on;
}

static void run(void *argument)
{
	struct lg_serial *serial = argument;
	uint64_t due_ms = 0;

	while (sleep_until(serial, due_ms)) {
		lg_mailbox_serve(&serial->queries);

		struct lg_now now = lg_clock_now();

		due_ms = serial->driver != NULL ? lg_driver_step(serial->driver, now) : LG_NEVER;
		due_ms = LG_MIN(due_ms, now.ms + LONGEST_SLEEP_MS);
		publish(serial);
	}
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &serial->watchers, in_node)
		if (watcher->stopping != NULL)
			watcher->stopping(watcher, serial->driver);
}

void lg_serial_start(struct lg_serial *serial)
{
	publish(serial);
	lg_thread_start(&serial->thread, "serial", run, serial);
}

void lg_serial_stop(struct lg_serial *serial)
{
	wish(serial, &serial->wants_stop);
	uv_thread_join(&serial->thread);
}

struct query_call {
	struct lg_serial *serial;
	lg_query *query;
	void *context;
};

static void run_query(void *context)
{
	struct query_call *call = context;

	call->query(call->serial->driver, lg_clock_now(), call->context);
}

enum lg_query_result lg_serial_query(struct lg_serial *serial, lg_query *query, void *context,
				     uint64_t timeout_ms)
{
	struct query_call call = { serial, query, context };

	return lg_mailbox_call(&serial->queries, run_query, &call, lg_clock_ms() + timeout_ms);
}

void lg_serial_snapshot(struct lg_serial *serial, struct lg_node_snapshot *snapshot)
{
	lg_mutex_lock(&serial->publication);
	*snapshot = serial->snapshot;
	lg_mutex_unlock(&serial->publication);
}
