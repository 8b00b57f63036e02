/* What a capture has recorded and not yet written. It belongs to the network thread. */
#pragma once

#include "os/output.h"
#include "recording.h"
#include "wire/mark.h"

/* `written` is called after each write, with NULL unless it failed. */
void backlog_start(struct lg_output *to, void (*written)(const struct lg_error *error));

/* Takes the whole frame out of the recording. */
void backlog_add(const struct lg_mark *mark, struct recording *recording);

/* Whether the peers should wait for the reader. */
bool backlog_is_full(void);
bool backlog_is_empty(void);
