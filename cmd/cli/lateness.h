/*
 * Finds the validators that held a height up. A message is late by the time since the first one of
 * its kind in its view; a proposal, by the time since the first message of any kind in that view.
 * So those who only waited for a late one are not blamed for it.
 */
#pragma once

#include "base/containers.h"
#include "base/text.h"
#include "wire/message.h"

/* Less than this is put down to the network. */
#define CLI_LATE_MS 500

/* The messages of one height. Zeroed, it is empty. */
struct cli_lateness {
	struct lg_map firsts;
	struct cli_late *late; /* the latest first, and each validator once */
	size_t count, capacity;
};

/* Takes a ballot or proposal. A later copy of it changes nothing. */
void cli_lateness_note(struct cli_lateness *lateness, const struct lg_message *message,
		       int64_t time_ms);
/* Empties it, so that it can be used again. */
void cli_lateness_free(struct cli_lateness *lateness);

/* Each reports those found since the last report: a line for each, or the member "late". */
void cli_put_lateness(struct lg_buf *out, struct cli_lateness *lateness);
void cli_json_lateness(struct lg_json *json, struct cli_lateness *lateness);
