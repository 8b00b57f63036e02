/* The entries of a pool by their numbers of admission. It does not own them. */
#pragma once

#include "mempool/waiting.h"

struct lg_arrival {
	uint64_t number;
	struct lg_waiting *waiting; /* NULL once it has left */
};

/* Zeroed, it is empty. */
struct lg_arrivals {
	struct lg_arrival *items;
	size_t count, capacity;
	size_t gone; /* of `count`; swept out when they are half */
	uint64_t last_number;
};

/* Gives the entry the next number. */
void lg_arrivals_add(struct lg_arrivals *arrivals, struct lg_waiting *waiting);
/* Takes its number back, if it has one. */
void lg_arrivals_remove(struct lg_arrivals *arrivals, struct lg_waiting *waiting);
/* The entry with the lowest number above `number`, or NULL. */
struct lg_waiting *lg_arrivals_after(const struct lg_arrivals *arrivals, uint64_t number);
void lg_arrivals_free(struct lg_arrivals *arrivals);
