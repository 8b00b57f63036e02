/* A QUIC endpoint for tests, which sends a known pattern and checks the one that it receives. */
#pragma once

#include "quic/quic.h"

struct talker {
	struct lg_quic_options options; /* set any before it starts; the rest is filled in */
	struct lg_quic *quic;
	struct lg_endpoint address; /* where it listens */

	struct lg_quic_conn *conn; /* the last that opened, until one closes */
	size_t opened, closed;
	enum lg_quic_cause cause;
	char why[200];

	size_t to_send, sent;
	size_t appetite; /* it consumes no more than this in all */
	size_t received, most_offered;
};

/* All on the default loop. `address` is an IP literal, with a port or without. */
void talker_listen(struct talker *talker, const char *address);
void talker_dial(struct talker *talker, const struct lg_endpoint *peer);
void talker_dial_name(struct talker *talker, const char *name, uint16_t port);
void talker_send(struct talker *talker, size_t len);
void talker_expect_end(const struct talker *talker, enum lg_quic_cause cause, const char *why);
/* Also lets the loop free it. */
void talker_stop(struct talker *talker);

/* Dials, and runs until the listener has the dialler's first byte. */
void talkers_connect(struct talker *dialler, struct talker *listener,
		     const struct lg_endpoint *via);
/* Sends `len` more bytes each way, and runs until they have arrived. */
void talkers_exchange(struct talker *one, struct talker *other, size_t len);

/* `full` under SOAK=1, and otherwise `brief`. */
size_t trial_length(size_t brief, size_t full);

struct lg_endpoint endpoint_at(const char *ip, uint16_t port);

/* Runs the loop once; false if two minutes have passed since `started_ms`. */
bool loop_goes_on(uint64_t started_ms);
/* For showing that something does not happen. Returns how often the loop woke. */
size_t run_for(uint64_t ms);

#define RUN_UNTIL(condition)                                                                       \
	for (uint64_t started_ms = uv_now(uv_default_loop()); !(condition);)                       \
	assert_true(loop_goes_on(started_ms))
