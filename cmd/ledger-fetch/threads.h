/*
 * The network has a thread of its own, and hands the main thread jobs: checking and writing. So a
 * reader that pauses holds up no ping, and the output stays on the thread that gets the signals.
 */
#pragma once

#include <uv.h>

#include "base/common.h"

/* Both run on the network thread. */
struct network_task {
	void (*start)(uv_loop_t *loop);
	/* A signal is about to end the program: say goodbye to the peers. */
	void (*hang_up)(void);
};

/* Does jobs until the task calls threads_end and closes its handles. Guard the output first. */
void threads_run(const struct network_task *task);

/* These are for the network thread. One job at a time: `done` is called when `job` has returned. */
void threads_hand_over(void (*job)(void), void (*done)(void));
/* No job may be under way. */
void threads_end(void);
