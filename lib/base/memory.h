/*
 * Allocation that does not return failure. Every size that comes from outside is checked against a
 * limit first, so running out means that the machine has; the process then says so and aborts, and
 * the store recovers as from any crash. Release with free().
 */
#pragma once

#include <stdlib.h>

#include "base/common.h"

#define LG_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed. */
LG_ALLOCATES void *lg_alloc(size_t count, size_t size);
/* What is added is not zeroed. */
LG_ALLOCATES void *lg_realloc(void *old, size_t count, size_t size);
LG_ALLOCATES void *lg_memdup(const void *bytes, size_t size);
LG_ALLOCATES char *lg_strdup(const char *text);
LG_ALLOCATES char *lg_format(const char *format, ...) LG_PRINTF(1);

#define LG_NEW(type) ((type *)lg_alloc(1, sizeof(type)))

LG_ALLOCATES void *lg_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `needed` items in a heap array, doubling its size_t `capacity` as it must. */
#define LG_GROW(items, capacity, needed)                                                           \
	((items) = lg_grow((items), &(capacity), (needed), sizeof *(items)))
