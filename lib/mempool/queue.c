#include "mempool/queue.h"

#include "base/memory.h"

static int64_t nonce_at(const struct lg_queue *queue, size_t index)
{
	return queue->transfers[index]->entry.tx.transfer.nonce;
}

static size_t count_below(const struct lg_queue *queue, int64_t nonce)
{
	size_t low = 0, high = queue->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (nonce_at(queue, middle) < nonce)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct lg_waiting *lg_queue_from(const struct lg_queue *queue, int64_t nonce)
{
	if (queue == NULL)
		return NULL;

	size_t index = count_below(queue, nonce);
	return index < queue->count ? queue->transfers[index] : NULL;
}

struct lg_waiting *lg_queue_at(const struct lg_queue *queue, int64_t nonce)
{
	struct lg_waiting *found = lg_queue_from(queue, nonce);

	return found != NULL && found->entry.tx.transfer.nonce == nonce ? found : NULL;
}

size_t lg_queue_gapless(const struct lg_queue *queue)
{
	size_t low = 0, high = queue->count;

	/* The last is tried first, since most queues have no gap. */
	for (size_t probe = high - 1; low < high; probe = low + (high - low) / 2) {
		if (nonce_at(queue, probe) - queue->nonce == (int64_t)probe)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

void lg_queue_insert(struct lg_queue *queue, struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	size_t index = count_below(queue, transfer->nonce);

	LG_GROW(queue->transfers, queue->capacity, queue->count + 1);
	memmove(queue->transfers + index + 1, queue->transfers + index,
		(queue->count++ - index) * sizeof *queue->transfers);
	queue->transfers[index] = waiting;
	queue->spending += lg_transfer_cost(transfer);
}

void lg_queue_remove(struct lg_queue *queue, const struct lg_waiting *waiting)
{
	const struct lg_transfer *transfer = &waiting->entry.tx.transfer;
	size_t index = count_below(queue, transfer->nonce);

	memmove(queue->transfers + index, queue->transfers + index + 1,
		(--queue->count - index) * sizeof *queue->transfers);
	queue->spending -= lg_transfer_cost(transfer);
}
