#include "threads.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

#include "os/thread.h"

#define GOODBYE_MS 200

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

static const struct network_task *task;
static uv_loop_t loop;
static uv_async_t job_finished, signalled;
static uv_sem_t job_offered;
static void (*_Atomic current_job)(void); /* NULL at the end */
static void (*when_done)(void);

static void (*output_guard)(int number);
static atomic_bool has_hung_up;

void threads_hand_over(void (*job)(void), void (*done)(void))
{
	current_job = job;
	when_done = done;
	uv_sem_post(&job_offered);
}

static void on_job_finished(uv_async_t *async)
{
	(void)async;
	when_done();
}

static void on_signalled(uv_async_t *async)
{
	(void)async;
	task->hang_up();
	has_hung_up = true;
	/* Nothing more may be offered or reported while the main thread ends the program. */
	for (;;)
		uv_sleep(GOODBYE_MS);
}

/* A connection that is not closed keeps one of the few places that a peer has for our address. */
static void on_signal(int number)
{
	int saved_errno = errno;

	if (!has_hung_up)
		uv_async_send(&signalled);
	for (int waited_ms = 0; !has_hung_up && waited_ms < GOODBYE_MS; waited_ms++)
		uv_sleep(1);
	output_guard(number);
	errno = saved_errno;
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

void threads_end(void)
{
	has_hung_up = true;
	uv_close((uv_handle_t *)&job_finished, NULL);
	uv_close((uv_handle_t *)&signalled, NULL);
	threads_hand_over(NULL, NULL);
}

static void run_network(void *unused)
{
	(void)unused;
	task->start(&loop);
	uv_run(&loop, UV_RUN_DEFAULT);
}

void threads_run(const struct network_task *network_task)
{
	uv_thread_t network;

	task = network_task;
	uv_loop_init(&loop);
	uv_async_init(&loop, &job_finished, on_job_finished);
	uv_async_init(&loop, &signalled, on_signalled);
	uv_sem_init(&job_offered, 0);
	intercept_signals();
	lg_thread_start(&network, "network", run_network, NULL);
	for (uv_sem_wait(&job_offered); current_job != NULL; uv_sem_wait(&job_offered)) {
		current_job();
		uv_async_send(&job_finished);
	}
	uv_thread_join(&network);
	uv_loop_close(&loop);
}
