#include "os/workers.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/thread.h"
#include "support/unit.h"

struct tally {
	struct lg_workers *workers;
	size_t count;
	uint32_t *runs;
};

enum { ROUNDS = 50 };

static void count_run(void *context, size_t index)
{
	((struct tally *)context)->runs[index]++;
}

static void run_rounds(void *context)
{
	struct tally *tally = context;

	for (int round = 0; round < ROUNDS; round++)
		lg_for_each(tally->workers, tally->count, count_run, tally);
}

static struct tally new_tally(struct lg_workers *workers, size_t count)
{
	return (struct tally){ workers, count, lg_alloc(count, sizeof(uint32_t)) };
}

static void check_and_free(struct tally *tally)
{
	for (size_t i = 0; i < tally->count; i++)
		assert_int_equal(tally->runs[i], ROUNDS);
	free(tally->runs);
}

TEST(every_job_runs_once_whatever_the_count_and_cores)
{
	for (size_t cores = 0; cores <= 4; cores++) {
		struct lg_workers *workers = lg_workers_new(cores);

		for (size_t count = 0; count < 5000; count = 3 * count + 1) {
			struct tally tally = new_tally(workers, count);

			run_rounds(&tally);
			check_and_free(&tally);
		}
		lg_workers_free(workers);
	}
}

static void run_rounds_of(void *tallies, size_t index)
{
	run_rounds((struct tally *)tallies + index);
}

TEST(several_threads_may_call_at_once_even_from_a_job)
{
	struct lg_workers *workers = lg_workers_new(3);
	struct tally tallies[6];
	uv_thread_t other;

	for (size_t i = 0; i < LG_COUNT(tallies); i++)
		tallies[i] = new_tally(workers, 100 * i + 2);
	lg_thread_start(&other, "caller", run_rounds, &tallies[5]);
	lg_for_each(workers, 5, run_rounds_of, tallies);
	uv_thread_join(&other);
	for (size_t i = 0; i < LG_COUNT(tallies); i++)
		check_and_free(&tallies[i]);
	lg_workers_free(workers);
}

struct meeting {
	atomic_int arrived, met;
};

static void wait_for_the_other(void *context, size_t index)
{
	struct meeting *meeting = context;
	uint64_t deadline_ms = lg_clock_ms() + 30000;

	(void)index;
	meeting->arrived++;
	while (meeting->arrived < 2 && lg_clock_ms() < deadline_ms)
		uv_sleep(1);
	meeting->met += meeting->arrived == 2;
}

TEST(jobs_really_run_side_by_side)
{
	struct lg_workers *workers = lg_workers_new(2);
	struct meeting meeting = { 0 };

	lg_for_each(workers, 2, wait_for_the_other, &meeting);
	assert_int_equal(meeting.met, 2);
	lg_workers_free(workers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_job_runs_once_whatever_the_count_and_cores),
		cmocka_unit_test(several_threads_may_call_at_once_even_from_a_job),
		cmocka_unit_test(jobs_really_run_side_by_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
