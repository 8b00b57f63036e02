#include "mempool/arrivals.h"

#include "base/memory.h"

static size_t count_up_to(const struct lg_arrivals *arrivals, uint64_t number)
{
	size_t low = 0, high = arrivals->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (arrivals->items[middle].number <= number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void sweep(struct lg_arrivals *arrivals)
{
	size_t kept = 0;

	for (size_t i = 0; i < arrivals->count; i++)
		if (arrivals->items[i].waiting != NULL)
			arrivals->items[kept++] = arrivals->items[i];
	arrivals->count = kept;
	arrivals->gone = 0;
}

void lg_arrivals_add(struct lg_arrivals *arrivals, struct lg_waiting *waiting)
{
	waiting->entry.number = ++arrivals->last_number;
	LG_GROW(arrivals->items, arrivals->capacity, arrivals->count + 1);
	arrivals->items[arrivals->count++] = (struct lg_arrival){ waiting->entry.number, waiting };
}

void lg_arrivals_remove(struct lg_arrivals *arrivals, struct lg_waiting *waiting)
{
	if (waiting->entry.number == 0)
		return;
	arrivals->items[count_up_to(arrivals, waiting->entry.number) - 1].waiting = NULL;
	waiting->entry.number = 0;
	if (++arrivals->gone > arrivals->count / 2)
		sweep(arrivals);
}

struct lg_waiting *lg_arrivals_after(const struct lg_arrivals *arrivals, uint64_t number)
{
	for (size_t i = count_up_to(arrivals, number); i < arrivals->count; i++)
		if (arrivals->items[i].waiting != NULL)
			return arrivals->items[i].waiting;
	return NULL;
}

void lg_arrivals_free(struct lg_arrivals *arrivals)
{
	free(arrivals->items);
	*arrivals = (struct lg_arrivals){ 0 };
}
