/* A hash table from keys of one size to values of one size, both stored in the table. */
#pragma once

#include "base/common.h"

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

/* Walks the values in no useful order, from *cursor = 0 until NULL. No put or remove meanwhile. */
void *lg_map_next(const struct lg_map *map, size_t *cursor);
const void *lg_map_key_of(const struct lg_map *map, const void *value);
