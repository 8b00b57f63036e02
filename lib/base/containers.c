#include "base/containers.h"

#include <sodium.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"

void lg_list_insert(struct lg_list *list, struct lg_list_node *node, struct lg_list_node *before)
{
	struct lg_list_node *after = before != NULL ? before->previous : list->last;

	*node = (struct lg_list_node){ .previous = after, .next = before };
	*(after != NULL ? &after->next : &list->first) = node;
	*(before != NULL ? &before->previous : &list->last) = node;
	list->count++;
}

void lg_list_append(struct lg_list *list, struct lg_list_node *node)
{
	lg_list_insert(list, node, NULL);
}

void lg_list_remove(struct lg_list *list, struct lg_list_node *node)
{
	*(node->previous != NULL ? &node->previous->next : &list->first) = node->next;
	*(node->next != NULL ? &node->next->previous : &list->last) = node->previous;
	*node = (struct lg_list_node){ 0 };
	list->count--;
}

struct lg_list_node *lg_list_pop(struct lg_list *list)
{
	struct lg_list_node *node = list->first;

	if (node != NULL)
		lg_list_remove(list, node);
	return node;
}

static uint8_t hash_secret[crypto_shorthash_KEYBYTES];

void lg_map_set_secret(const uint8_t secret[16])
{
	memcpy(hash_secret, secret, sizeof hash_secret);
}

static uint32_t hash_of(const struct lg_map *map, const void *key)
{
	uint8_t hash[crypto_shorthash_BYTES];

	crypto_shorthash(hash, key, map->key_size, hash_secret);
	return (uint32_t)lg_load_be(hash, 4) | 0x80000000u;
}

/* A slot is the value and then the key. */
static size_t slot_size(const struct lg_map *map)
{
	return (map->value_size + map->key_size + 7) & ~(size_t)7;
}

static uint8_t *slot_at(const struct lg_map *map, size_t index)
{
	return map->slots + index * slot_size(map);
}

/* The slot that holds the key, or the free one where it belongs. */
static size_t find(const struct lg_map *map, const void *key, uint32_t hash)
{
	size_t mask = map->capacity - 1;
	size_t index = hash & mask;

	while (map->hashes[index] != 0 &&
	       (map->hashes[index] != hash ||
		memcmp(slot_at(map, index) + map->value_size, key, map->key_size) != 0))
		index = (index + 1) & mask;
	return index;
}

static void grow(struct lg_map *map)
{
	struct lg_map old = *map;

	map->capacity = LG_MAX(2 * old.capacity, 8);
	map->hashes = lg_alloc(map->capacity, sizeof *map->hashes);
	map->slots = lg_realloc(NULL, map->capacity, slot_size(map));
	for (size_t from = 0; from < old.capacity; from++) {
		if (old.hashes[from] == 0)
			continue;
		size_t to = find(map, slot_at(&old, from) + old.value_size, old.hashes[from]);

		map->hashes[to] = old.hashes[from];
		memcpy(slot_at(map, to), slot_at(&old, from), slot_size(map));
	}
	lg_map_free(&old);
}

void lg_map_free(struct lg_map *map)
{
	free(map->hashes);
	free(map->slots);
	*map = (struct lg_map){ .key_size = map->key_size, .value_size = map->value_size };
}

void *lg_map_get(const struct lg_map *map, const void *key)
{
	if (map->count == 0)
		return NULL;
	size_t index = find(map, key, hash_of(map, key));

	return map->hashes[index] != 0 ? slot_at(map, index) : NULL;
}

void *lg_map_put(struct lg_map *map, const void *key)
{
	if (4 * map->count >= 3 * map->capacity)
		grow(map);
	uint32_t hash = hash_of(map, key);
	size_t index = find(map, key, hash);
	uint8_t *slot = slot_at(map, index);

	if (map->hashes[index] == 0) {
		map->hashes[index] = hash;
		map->count++;
		memset(slot, 0, map->value_size);
		memcpy(slot + map->value_size, key, map->key_size);
	}
	return slot;
}

bool lg_map_remove(struct lg_map *map, const void *key)
{
	if (map->count == 0)
		return false;
	size_t mask = map->capacity - 1;
	size_t hole = find(map, key, hash_of(map, key));

	if (map->hashes[hole] == 0)
		return false;
	/* Later entries move back into the hole, but never to before the slot that they hash to. */
	for (size_t at = (hole + 1) & mask; map->hashes[at] != 0; at = (at + 1) & mask) {
		if (((at - map->hashes[at]) & mask) < ((at - hole) & mask))
			continue;
		map->hashes[hole] = map->hashes[at];
		memcpy(slot_at(map, hole), slot_at(map, at), slot_size(map));
		hole = at;
	}
	map->hashes[hole] = 0;
	map->count--;
	return true;
}

void *lg_map_pointer(const struct lg_map *map, const void *key)
{
	void **found = lg_map_get(map, key);

	return found != NULL ? *found : NULL;
}

void lg_map_set_pointer(struct lg_map *map, const void *key, void *pointer)
{
	*(void **)lg_map_put(map, key) = pointer;
}

void *lg_map_next(const struct lg_map *map, size_t *cursor)
{
	while (*cursor < map->capacity)
		if (map->hashes[(*cursor)++] != 0)
			return slot_at(map, *cursor - 1);
	return NULL;
}

const void *lg_map_key_of(const struct lg_map *map, const void *value)
{
	return (const uint8_t *)value + map->value_size;
}

struct entry {
	struct lg_list_node by_age;
	uint8_t value_then_key[];
};

void lg_lru_free(struct lg_lru *lru)
{
	LG_LIST_FOR_EACH (struct entry, entry, &lru->by_age, by_age)
		free(entry);
	lru->by_age = (struct lg_list){ 0 };
	lg_map_free(&lru->entries);
}

void *lg_lru_get(const struct lg_lru *lru, const void *key)
{
	struct entry *entry = lg_map_pointer(&lru->entries, key);

	return entry != NULL ? entry->value_then_key : NULL;
}

void *lg_lru_put(struct lg_lru *lru, const void *key)
{
	struct entry *entry = lg_map_pointer(&lru->entries, key);

	if (entry != NULL) {
		lg_list_remove(&lru->by_age, &entry->by_age);
	} else {
		entry = lg_alloc(1, sizeof *entry + lru->value_size + lru->entries.key_size);
		memcpy(entry->value_then_key + lru->value_size, key, lru->entries.key_size);
		lg_map_set_pointer(&lru->entries, key, entry);
	}
	lg_list_append(&lru->by_age, &entry->by_age);
	if (lru->by_age.count > lru->limit)
		lg_lru_remove(lru, lg_lru_key_of(lru, lg_lru_next(lru, NULL)));
	return entry->value_then_key;
}

void lg_lru_remove(struct lg_lru *lru, const void *key)
{
	struct entry *entry = lg_map_pointer(&lru->entries, key);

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

void lg_sorted_free(struct lg_sorted *sorted)
{
	free(sorted->memory);
	*sorted = (struct lg_sorted){ 0 };
}

size_t lg_sorted_below(const struct lg_sorted *sorted, int64_t key)
{
	const struct lg_sorted_slot *slots = sorted->slots;
	size_t low = 0, high = sorted->count;

	if (high == 0 || key <= slots[0].key)
		return 0;

	/* Keys such as nonces are mostly consecutive, and then no search is needed. */
	size_t guess = LG_MIN((uint64_t)key - (uint64_t)slots[0].key, high);

	if (slots[guess - 1].key < key && (guess == high || slots[guess].key >= key))
		return guess;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (slots[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *lg_sorted_get(const struct lg_sorted *sorted, int64_t key)
{
	size_t at = lg_sorted_below(sorted, key);

	return at < sorted->count && sorted->slots[at].key == key ? sorted->slots[at].item : NULL;
}

/* Moves the slots to the front, with so much room behind them that this is rare. */
static void make_room(struct lg_sorted *sorted)
{
	LG_GROW(sorted->memory, sorted->capacity, sorted->count + sorted->count / 2 + 1);
	sorted->slots = memmove(sorted->memory, sorted->memory + sorted->skipped,
				sorted->count * sizeof *sorted->slots);
	sorted->skipped = 0;
}

void lg_sorted_insert(struct lg_sorted *sorted, int64_t key, void *item)
{
	size_t at = key == INT64_MAX ? sorted->count : lg_sorted_below(sorted, key + 1);

	if (sorted->skipped + sorted->count == sorted->capacity)
		make_room(sorted);
	memmove(sorted->slots + at + 1, sorted->slots + at,
		(sorted->count++ - at) * sizeof *sorted->slots);
	sorted->slots[at] = (struct lg_sorted_slot){ key, item };
}

void lg_sorted_remove(struct lg_sorted *sorted, int64_t key, const void *item)
{
	size_t at = lg_sorted_below(sorted, key);

	while (sorted->slots[at].item != item)
		at++;
	sorted->count--;
	if (at == 0)
		sorted->slots = sorted->memory + ++sorted->skipped;
	else
		memmove(sorted->slots + at, sorted->slots + at + 1,
			(sorted->count - at) * sizeof *sorted->slots);
}
