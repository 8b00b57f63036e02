/*
 * The containers: a linked list, a hash table, a bounded table that is made of those two, and a
 * sorted array. None has a lock. A growing array is a plain pointer and LG_GROW, of base/memory.h.
 */
#pragma once

#include "base/common.h"

/* A doubly linked list whose nodes lie inside the items. It owns nothing; zeroed, it is empty. */

struct lg_list_node {
	struct lg_list_node *previous, *next;
};

struct lg_list {
	struct lg_list_node *first, *last;
	size_t count;
};

/* Puts `node` ahead of `before`, or last if that is NULL. */
void lg_list_insert(struct lg_list *list, struct lg_list_node *node, struct lg_list_node *before);
void lg_list_append(struct lg_list *list, struct lg_list_node *node);
void lg_list_remove(struct lg_list *list, struct lg_list_node *node);
/* Removes and returns the first node, or NULL. */
struct lg_list_node *lg_list_pop(struct lg_list *list);

static inline void *lg_list_item(struct lg_list_node *node, size_t offset)
{
	return node == NULL ? NULL : (char *)node - offset;
}

/* The item that holds `node` as `member`, or NULL for NULL. */
#define LG_LIST_ITEM(node, type, member) ((type *)lg_list_item((node), offsetof(type, member)))

/* Declares `item`. The body may remove and free it, but no other item. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define LG_LIST_FOR_EACH(type, item, list, member)                                                 \
	for (type *item = LG_LIST_ITEM((list)->first, type, member), *item##_next = NULL;          \
	     item != NULL && (item##_next = LG_LIST_ITEM(item->member.next, type, member), true);  \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A hash table from keys of one size to values of one size, both stored in the table. */

/* Start one as LG_MAP(key type, value type). Keys are compared as bytes, padding included. */
struct lg_map {
	size_t key_size, value_size;
	size_t count, capacity;
	uint32_t *hashes; /* 0 marks a free slot */
	uint8_t *slots;
};

#define LG_MAP(key_type, value_type)                                                               \
	((struct lg_map){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

/*
 * Keys every table's hash, so that a peer cannot choose keys that collide. A program calls it once,
 * with random bytes, before it makes a table; the simulator does not, and so repeats exactly.
 */
void lg_map_set_secret(const uint8_t secret[16]);

/* Empties the table, which can be used again. */
void lg_map_free(struct lg_map *map);

/* Pointers to values are aligned to 8 bytes, and last until the next put or remove. */
void *lg_map_get(const struct lg_map *map, const void *key);
/* The key's value, added as zeros if it was absent. */
void *lg_map_put(struct lg_map *map, const void *key);
bool lg_map_remove(struct lg_map *map, const void *key);

/* For a table of pointers: the key's, or NULL if it is absent. */
void *lg_map_pointer(const struct lg_map *map, const void *key);
void lg_map_set_pointer(struct lg_map *map, const void *key, void *pointer);

/* Walks the values in no useful order, from *cursor = 0 until NULL. No put or remove meanwhile. */
void *lg_map_next(const struct lg_map *map, size_t *cursor);
const void *lg_map_key_of(const struct lg_map *map, const void *value);

/* A table of bounded size that forgets the entry which was put longest ago. */

/* Start one as LG_LRU(key type, value type, limit). Values must own nothing. */
struct lg_lru {
	struct lg_map entries;
	struct lg_list by_age;
	size_t value_size, limit;
};

#define LG_LRU(key_type, value_type, max)                                                          \
	((struct lg_lru){ .entries = LG_MAP(key_type, void *),                                     \
			  .value_size = sizeof(value_type),                                        \
			  .limit = (max) })

/* Empties the table, which can be used again. */
void lg_lru_free(struct lg_lru *lru);

/* A value stays in place until its entry is forgotten. Getting does not count as use. */
void *lg_lru_get(const struct lg_lru *lru, const void *key);
/* The key's value, added as zeros if it was absent, and now the newest. */
void *lg_lru_put(struct lg_lru *lru, const void *key);
void lg_lru_remove(struct lg_lru *lru, const void *key);

/* Walks the values from the oldest, starting and ending with NULL. */
void *lg_lru_next(const struct lg_lru *lru, const void *value);
const void *lg_lru_key_of(const struct lg_lru *lru, const void *value);

/* Pointers in the order of their keys, cheapest when they come last and go first. */

struct lg_sorted_slot {
	int64_t key;
	void *item;
};

/* Zeroed, it is empty. It owns no item. */
struct lg_sorted {
	struct lg_sorted_slot *slots;
	size_t count;
	/* The slots lie in `memory`, behind the `skipped` ones that were removed from the front. */
	struct lg_sorted_slot *memory;
	size_t skipped, capacity;
};

void lg_sorted_free(struct lg_sorted *sorted);

/* How many keys are lower, which is also the index of the first that is not. */
size_t lg_sorted_below(const struct lg_sorted *sorted, int64_t key);
/* The first item of that key, or NULL. */
void *lg_sorted_get(const struct lg_sorted *sorted, int64_t key);
/* Puts it behind any others of that key. */
void lg_sorted_insert(struct lg_sorted *sorted, int64_t key, void *item);
/* The item must be there, under that key. */
void lg_sorted_remove(struct lg_sorted *sorted, int64_t key, const void *item);
