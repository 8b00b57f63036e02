/*
 * Chooses the peers that get each consensus message.
 *
 * Plain gossip brings a message about nine times. So a node with many peers asks a few of them, its
 * *sources*, to relay everything, and the others to relay nothing. That is only a delay: once a
 * height has been open for half a tick, what was held back is sent, and gossip is plain again.
 */
#pragma once

#include "consensus/outbox.h"
#include "driver/roster.h"

#define LG_RELAY_SOURCES 3

struct lg_held_back;

/* Start one with its first two members, of which it borrows the roster. */
struct lg_relay {
	struct lg_roster *roster;
	uint64_t tick_ms;

	int64_t height; /* of the last message */
	uint64_t since_ms;
	bool is_slow;
	struct lg_held_back *held;
	size_t held_count, held_capacity;
};

void lg_relay_free(struct lg_relay *relay);

/* Shares the frame. `sender` is the tag of the peer that brought the message, or 0. */
void lg_relay_send(struct lg_relay *relay, const struct lg_outgoing *out, uint64_t sender,
		   uint64_t now_ms);
void lg_relay_tick(struct lg_relay *relay, int64_t tip, uint64_t now_ms);
/* Tells each peer what we want of it, if that has changed since it was last told. */
void lg_relay_choose_sources(struct lg_relay *relay);
