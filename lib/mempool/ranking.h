/* The waiting transfers as a heap, with the weakest on top. It does not own them. */
#pragma once

#include "mempool/waiting.h"

/* Zeroed, it is empty. */
struct lg_ranking {
	struct lg_waiting **heap;
	size_t count, capacity;
};

/* One behind a gap if there is any; of those the cheapest; of those the last. NULL if empty. */
static inline struct lg_waiting *lg_ranking_weakest(const struct lg_ranking *ranking)
{
	return ranking->count == 0 ? NULL : ranking->heap[0];
}

void lg_ranking_insert(struct lg_ranking *ranking, struct lg_waiting *waiting);
void lg_ranking_remove(struct lg_ranking *ranking, const struct lg_waiting *waiting);
/* Call it when the transfer's fee or readiness has changed. */
void lg_ranking_update(struct lg_ranking *ranking, struct lg_waiting *waiting);
void lg_ranking_free(struct lg_ranking *ranking);
