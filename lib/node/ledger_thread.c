#include "node/ledger_thread.h"

#include "base/memory.h"
#include "base/text.h"
#include "conf/policy_file.h"
#include "os/clock.h"

#define MAX_WAITING_TASKS 64
/* Health takes an old report for a stuck disk, so one is published however long a tick is. */
#define MAX_SLEEP_MS 5000
#define MIN_CLOCK_STEP_MS 5000
#define COMPLAINT_INTERVAL_MS 60000

/* The policy */

static void free_rules(struct lg_local_rules *rules)
{
	if (rules != NULL)
		lg_local_rules_free(rules);
	free(rules);
}

void lg_ledger_thread_offer_policy(struct lg_ledger_thread *ledger, const struct lg_policy *policy)
{
	struct lg_local_rules rules =
		lg_chain_prepare_rules(lg_driver_chain(ledger->driver), policy);

	free_rules(atomic_exchange(&ledger->new_rules, lg_memdup(&rules, sizeof rules)));
	lg_task_queue_wake(&ledger->thread.queue);
}

static void adopt_policy(struct lg_ledger_thread *ledger)
{
	struct lg_local_rules *rules = atomic_exchange(&ledger->new_rules, NULL);

	if (rules == NULL)
		return;
	lg_driver_adopt_rules(ledger->driver, *rules);
	free(rules);
	if (ledger->policy_path != NULL)
		lg_log(ledger->log, LG_INFO, "read the policy again from %s", ledger->policy_path);
}

static void read_policy_when_woken(void *argument)
{
	struct lg_ledger_thread *ledger = argument;
	struct lg_policy policy;
	struct lg_error error;

	while (lg_task_queue_wait(&ledger->policy_reader.queue, LG_NEVER)) {
		if (lg_policy_file_read(ledger->policy_path, &policy, &error)) {
			lg_ledger_thread_offer_policy(ledger, &policy);
			lg_policy_free(&policy);
		} else {
			lg_log(ledger->log, LG_ERROR, "keeping the old policy: %s", error.text);
		}
	}
}

/* A long policy takes most of a second, so the first reload starts a thread for it. */
void lg_ledger_thread_reload_policy(struct lg_ledger_thread *ledger)
{
	lg_task_thread_start(&ledger->policy_reader, "policy", read_policy_when_woken, ledger);
	lg_task_queue_wake(&ledger->policy_reader.queue);
}

/* Turns */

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

void lg_ledger_thread_publish(struct lg_ledger_thread *ledger, struct lg_now now)
{
	lg_mutex_lock(&ledger->published.mutex);
	fill_report(&ledger->published.report, ledger->driver, now);
	lg_mutex_unlock(&ledger->published.mutex);
}

/* Tells the log when the wall clock steps, and when it is why a height has to wait. */
static void watch_clock(struct lg_ledger_thread *ledger, struct lg_now now)
{
	const struct lg_node_report *report = &ledger->published.report;
	struct lg_now last = ledger->last_turn;
	int64_t step_ms = now.wall_ms - last.wall_ms - (int64_t)(now.ms - last.ms);
	bool tip_is_ahead = report->driver.tip_time > now.wall_ms + LG_BLOCK_MAX_AHEAD_MS;

	if (last.ms != 0 && llabs(step_ms) >= MIN_CLOCK_STEP_MS)
		lg_log(ledger->log, LG_WARN, "the wall clock stepped %s by %lld s",
		       step_ms > 0 ? "forward" : "back", (llabs(step_ms) + 500) / 1000);
	ledger->last_turn = now;
	if (tip_is_ahead && !ledger->tip_was_ahead)
		lg_log(ledger->log, LG_WARN,
		       "the tip is dated %" PRId64 " s ahead of the wall clock, so this node can "
		       "vote for no block until its clock is set or has caught up",
		       (report->driver.tip_time - now.wall_ms) / 1000);
	ledger->tip_was_ahead = tip_is_ahead;
	if (!tip_is_ahead && report->has_position &&
	    report->position.refusal == LG_RULE_BLOCK_FUTURE &&
	    now.ms >= ledger->complains_after_ms) {
		lg_log(ledger->log, LG_WARN,
		       "validator %s dates its proposal in the future: its clock or ours is wrong",
		       LG_HEX_SHORT(report->position.proposer));
		ledger->complains_after_ms = now.ms + COMPLAINT_INTERVAL_MS;
	}
}

static void end_turn(struct lg_ledger_thread *ledger)
{
	struct lg_now now = lg_clock_now();

	lg_ledger_thread_publish(ledger, now);
	watch_clock(ledger, now);
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &ledger->watchers, in_node)
		watcher->stepped(watcher, ledger->driver, now);
}

static void run(void *argument)
{
	struct lg_ledger_thread *ledger = argument;
	uint64_t due_ms = 0;

	while (lg_task_queue_wait(&ledger->thread.queue, due_ms)) {
		adopt_policy(ledger);
		lg_task_queue_run(&ledger->thread.queue);

		struct lg_now now = lg_clock_now();

		due_ms = ledger->driver != NULL ? lg_driver_step(ledger->driver, now) : LG_NEVER;
		due_ms = LG_MIN(due_ms, now.ms + MAX_SLEEP_MS);
		end_turn(ledger);
	}
	LG_LIST_FOR_EACH (struct lg_node_watcher, watcher, &ledger->watchers, in_node)
		if (watcher->stopping != NULL)
			watcher->stopping(watcher, ledger->driver);
}

void lg_ledger_thread_init(struct lg_ledger_thread *ledger)
{
	lg_task_thread_init(&ledger->thread, MAX_WAITING_TASKS);
	lg_task_thread_init(&ledger->policy_reader, 0);
	lg_mutex_init(&ledger->published.mutex);
}

void lg_ledger_thread_free(struct lg_ledger_thread *ledger)
{
	lg_task_thread_free(&ledger->policy_reader);
	lg_task_thread_free(&ledger->thread);
	lg_mutex_free(&ledger->published.mutex);
	free_rules(ledger->new_rules);
}

void lg_ledger_thread_start(struct lg_ledger_thread *ledger)
{
	end_turn(ledger);
	lg_task_thread_start(&ledger->thread, "ledger", run, ledger);
}

void lg_ledger_thread_stop(struct lg_ledger_thread *ledger)
{
	lg_task_thread_stop(&ledger->thread);
	lg_task_thread_stop(&ledger->policy_reader);
}
