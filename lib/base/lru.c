#include "base/lru.h"

#include <string.h>

#include "base/memory.h"

struct entry {
	struct lg_list_node by_age;
	uint8_t value_then_key[];
};

static struct entry *find(const struct lg_lru *lru, const void *key)
{
	struct entry **found = lg_map_get(&lru->entries, key);

	return found != NULL ? *found : NULL;
}

void lg_lru_free(struct lg_lru *lru)
{
	while (lru->by_age.count > 0)
		free(LG_LIST_ITEM(lg_list_pop(&lru->by_age), struct entry, by_age));
	lg_map_free(&lru->entries);
}

void *lg_lru_get(const struct lg_lru *lru, const void *key)
{
	struct entry *entry = find(lru, key);

	return entry != NULL ? entry->value_then_key : NULL;
}

void *lg_lru_put(struct lg_lru *lru, const void *key)
{
	struct entry *entry = find(lru, key);

	if (entry != NULL) {
		lg_list_remove(&lru->by_age, &entry->by_age);
	} else {
		entry = lg_alloc(1, sizeof *entry + lru->value_size + lru->entries.key_size);
		memcpy(entry->value_then_key + lru->value_size, key, lru->entries.key_size);
		*(struct entry **)lg_map_put(&lru->entries, key) = entry;
	}
	lg_list_append(&lru->by_age, &entry->by_age);
	if (lru->by_age.count > lru->limit)
		lg_lru_remove(lru, lg_lru_key_of(lru, lg_lru_next(lru, NULL)));
	return entry->value_then_key;
}

void lg_lru_remove(struct lg_lru *lru, const void *key)
{
	struct entry *entry = find(lru, key);

	if (entry == NULL)
		return;
	lg_map_remove(&lru->entries, key);
	lg_list_remove(&lru->by_age, &entry->by_age);
	free(entry);
}

void *lg_lru_next(const struct lg_lru *lru, const void *value)
{
	struct lg_list_node *next =
		value == NULL ? lru->by_age.first
			      : LG_CONTAINER_OF(value, struct entry, value_then_key)->by_age.next;

	return next != NULL ? LG_LIST_ITEM(next, struct entry, by_age)->value_then_key : NULL;
}

const void *lg_lru_key_of(const struct lg_lru *lru, const void *value)
{
	return (const uint8_t *)value + lru->value_size;
}
