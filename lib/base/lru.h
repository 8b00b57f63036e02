/* A table of bounded size that forgets the entry which was put longest ago. */
#pragma once

#include "base/list.h"
#include "base/map.h"

/* Start one as LG_LRU(key type, value type, limit). Values must own nothing. */
struct lg_lru {
	struct lg_map entries;
	struct lg_list by_age;
	size_t value_size, limit;
};

#define LG_LRU(key_type, value_type, most)                                                         \
	((struct lg_lru){ .entries = LG_MAP(key_type, void *),                                     \
			  .value_size = sizeof(value_type),                                        \
			  .limit = (most) })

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
