/* The waiting transfers of one sender, by nonce. It does not own them. */
#pragma once

#include "mempool/waiting.h"

struct lg_queue {
	int64_t nonce;	  /* the sender's, in the committed state; no transfer here is below it */
	int64_t spending; /* all amounts and fees */
	struct lg_waiting **transfers;
	size_t count, capacity;
	size_t offered; /* scratch of lg_pool_oldest, and 0 outside it */
};

/* Amount and fee, of a transfer that was judged and so does not overflow. */
static inline int64_t lg_transfer_cost(const struct lg_transfer *transfer)
{
	return transfer->amount + transfer->fee;
}

/* The transfer with the lowest nonce that is `nonce` or more, or NULL. Takes a NULL queue too. */
struct lg_waiting *lg_queue_from(const struct lg_queue *queue, int64_t nonce);
/* The same for exactly that nonce. */
struct lg_waiting *lg_queue_at(const struct lg_queue *queue, int64_t nonce);
/* How many transfers stand before the first gap. */
size_t lg_queue_gapless(const struct lg_queue *queue);

void lg_queue_insert(struct lg_queue *queue, struct lg_waiting *waiting);
void lg_queue_remove(struct lg_queue *queue, const struct lg_waiting *waiting);
