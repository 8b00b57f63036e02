/* The serial thread: it steps the driver, runs queries between steps, and publishes a snapshot. */
#pragma once

#include "node/clock_watch.h"
#include "node/mailbox.h"
#include "node/snapshot.h"

/* Start one zeroed, with lg_serial_init. It must not move. */
struct lg_serial {
	/* Set these before the start. */
	struct lg_driver *driver; /* NULL for a node without a ledger */
	struct lg_list watchers;
	const char *policy_path; /* may be NULL */
	struct lg_log *log;

	struct lg_mailbox queries;
	struct lg_clock_watch clock;
	uv_thread_t thread;

	struct lg_mutex bell; /* guards the three wishes */
	uv_cond_t rung;
	bool wants_step, wants_policy, wants_stop;

	struct lg_mutex publication;
	struct lg_node_snapshot snapshot;
};

void lg_serial_init(struct lg_serial *serial);
void lg_serial_free(struct lg_serial *serial);

void lg_serial_start(struct lg_serial *serial);
/* Waits for the step in progress. */
void lg_serial_stop(struct lg_serial *serial);

/* These are for any thread. The first two only signal. */
void lg_serial_wake(struct lg_serial *serial);
void lg_serial_reload_policy(struct lg_serial *serial);
enum lg_query_result lg_serial_query(struct lg_serial *serial, lg_query *query, void *context,
				     uint64_t timeout_ms);
void lg_serial_snapshot(struct lg_serial *serial, struct lg_node_snapshot *snapshot);
