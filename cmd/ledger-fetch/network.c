/*
 * The network has a thread of its own, and hands the main thread jobs: checking and writing. So a
 * reader that pauses holds up no ping, and the output stays on the thread that gets the signals.
 */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "fetch.h"
#include "os/clock.h"
#include "os/thread.h"

#define GOODBYE_MS 200
#define LOOK_FOR_READER_MS 250

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

static const struct network_mode *mode;
static uv_loop_t loop;
static uv_async_t signalled; /* a signal handler may not take a queue's lock */

/* One task goes to the main thread with a job, and comes back when the job is done. */
static struct lg_task_queue main_queue, network_queue;
static struct lg_task hand_over;
static void (*current_job)(void), (*when_done)(void);

static void (*output_guard)(int number);
static atomic_bool has_hung_up;

static void report_job(struct lg_task *task)
{
	(void)task;
	when_done();
}

static void do_job(struct lg_task *task)
{
	current_job();
	task->run = report_job;
	lg_task_queue_post(&network_queue, task);
}

void network_hand_over(void (*job)(void), void (*done)(void))
{
	current_job = job;
	when_done = done;
	hand_over.run = do_job;
	lg_task_queue_post(&main_queue, &hand_over);
}

static void on_signalled(uv_async_t *async)
{
	(void)async;
	mode->hang_up();
	has_hung_up = true;
	/* Nothing more may be offered or reported while the main thread ends the program. */
	for (;;)
		uv_sleep(GOODBYE_MS);
}

/* Closes the connections, since a peer takes only a few from one address at a time. */
static void say_goodbye(void)
{
	if (!has_hung_up)
		uv_async_send(&signalled);
	for (int waited_ms = 0; !has_hung_up && waited_ms < GOODBYE_MS; waited_ms++)
		uv_sleep(1);
}

static void on_signal(int number)
{
	int saved_errno = errno;

	say_goodbye();
	output_guard(number);
	errno = saved_errno;
}

/* On an idle chain nothing is written, so no failed write would tell us. */
static void end_if_unread(void)
{
	if (mode->endless_output == NULL || !lg_output_has_lost_reader(mode->endless_output))
		return;
	say_goodbye();
	_exit(CLI_CLOSED_PIPE);
}

static void intercept_signals(void)
{
	const struct sigaction ours = { .sa_handler = on_signal };

	for (size_t i = 0; i < LG_COUNT(stop_signals); i++) {
		struct sigaction present;

		sigaction(stop_signals[i], NULL, &present);
		if (present.sa_handler != SIG_IGN) {
			output_guard = present.sa_handler;
			sigaction(stop_signals[i], &ours, NULL);
		}
	}
}

void network_end(void)
{
	has_hung_up = true;
	uv_close((uv_handle_t *)&signalled, NULL);
	lg_task_queue_close(&network_queue);
	lg_task_queue_close(&main_queue);
}

static void run_network(void *unused)
{
	(void)unused;
	mode->start(&loop);
	uv_run(&loop, UV_RUN_DEFAULT);
}

void network_run(const struct network_mode *chosen)
{
	uv_thread_t network;

	mode = chosen;
	lg_loop_init(&loop);
	uv_async_init(&loop, &signalled, on_signalled);
	lg_task_queue_init(&main_queue, 1);
	lg_task_queue_init(&network_queue, 1);
	lg_task_queue_attach(&network_queue, &loop);
	intercept_signals();
	lg_thread_start(&network, "network", run_network, NULL);
	while (lg_task_queue_wait(&main_queue, lg_clock_ms() + LOOK_FOR_READER_MS)) {
		end_if_unread();
		lg_task_queue_run(&main_queue);
	}
	uv_thread_join(&network);
	uv_loop_close(&loop);
	lg_task_queue_free(&network_queue);
	lg_task_queue_free(&main_queue);
}
