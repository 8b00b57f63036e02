/*
 * The thread that speaks for a node while it starts. A quick start says nothing. After a second it
 * shows the progress in the log, through /health and to systemd, which it asks for more time
 * whenever the start has moved on.
 */
#pragma once

#include "api/api.h"

struct lg_startup;

/* Borrows all three. `data` must be locked, and the API is this thread's until the end. */
struct lg_startup *lg_startup_begin(struct lg_api *api, const char *data, struct lg_log *log);
/* `step` is a constant such as "opening the feeds". */
void lg_startup_step(struct lg_startup *startup, const char *step);
/* For a struct lg_replay_watcher with the startup as context. A signal stops the replay. */
bool lg_startup_replayed(void *context, int64_t height, int64_t last_height);
/* Frees it. */
void lg_startup_end(struct lg_startup *startup);
