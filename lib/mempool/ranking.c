#include "mempool/ranking.h"

#include "base/memory.h"

static bool is_weaker(const struct lg_waiting *a, const struct lg_waiting *b)
{
	if (a->entry.ready != b->entry.ready)
		return b->entry.ready;
	if (a->worth != b->worth)
		return a->worth < b->worth;
	return a->place > b->place;
}

static void seat(struct lg_ranking *ranking, struct lg_waiting *waiting, size_t rank)
{
	ranking->heap[rank] = waiting;
	waiting->rank = rank;
}

static void swap(struct lg_ranking *ranking, struct lg_waiting *a, struct lg_waiting *b)
{
	size_t rank = a->rank;

	seat(ranking, a, b->rank);
	seat(ranking, b, rank);
}

static struct lg_waiting *parent_of(const struct lg_ranking *ranking, size_t rank)
{
	return rank == 0 ? NULL : ranking->heap[(rank - 1) / 2];
}

static struct lg_waiting *weaker_child_of(const struct lg_ranking *ranking, size_t rank)
{
	size_t left = 2 * rank + 1, right = left + 1;

	if (right < ranking->count && is_weaker(ranking->heap[right], ranking->heap[left]))
		return ranking->heap[right];
	return left < ranking->count ? ranking->heap[left] : NULL;
}

void lg_ranking_update(struct lg_ranking *ranking, struct lg_waiting *waiting)
{
	struct lg_waiting *other;

	while ((other = parent_of(ranking, waiting->rank)) != NULL && is_weaker(waiting, other))
		swap(ranking, waiting, other);
	while ((other = weaker_child_of(ranking, waiting->rank)) != NULL &&
	       is_weaker(other, waiting))
		swap(ranking, waiting, other);
}

void lg_ranking_insert(struct lg_ranking *ranking, struct lg_waiting *waiting)
{
	LG_GROW(ranking->heap, ranking->capacity, ranking->count + 1);
	seat(ranking, waiting, ranking->count++);
	lg_ranking_update(ranking, waiting);
}

void lg_ranking_remove(struct lg_ranking *ranking, const struct lg_waiting *waiting)
{
	struct lg_waiting *last = ranking->heap[--ranking->count];

	if (last == waiting)
		return;
	seat(ranking, last, waiting->rank);
	lg_ranking_update(ranking, last);
}

void lg_ranking_free(struct lg_ranking *ranking)
{
	free(ranking->heap);
	*ranking = (struct lg_ranking){ 0 };
}
