/* A list of validators keeps a second order, by key, so that finding one is a binary search. */
#include "chain/validators.h"

#include "base/memory.h"

static int compare_places(const void *a, const void *b, void *context)
{
	const struct lg_key *keys = context;

	return lg_key_compare(&keys[*(const uint16_t *)a], &keys[*(const uint16_t *)b]);
}

struct lg_validators *lg_validators_new(const struct lg_key *keys, size_t count)
{
	struct lg_validators *validators = LG_NEW(struct lg_validators);

	validators->count = count;
	validators->keys = lg_memdup(keys, count * sizeof *keys);
	validators->by_key = lg_alloc(count, sizeof *validators->by_key);
	for (size_t i = 0; i < count; i++)
		validators->by_key[i] = (uint16_t)i;
	qsort_r(validators->by_key, count, sizeof *validators->by_key, compare_places,
		validators->keys);
	return validators;
}

void lg_validators_free(struct lg_validators *validators)
{
	if (validators == NULL)
		return;
	free(validators->keys);
	free(validators->by_key);
	free(validators);
}

int lg_validators_index(const struct lg_validators *validators, const struct lg_key *key)
{
	size_t low = 0, high = validators->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint16_t index = validators->by_key[middle];
		int order = lg_key_compare(&validators->keys[index], key);

		if (order == 0)
			return index;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return -1;
}
