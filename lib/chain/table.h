/* Rows of a key and a value, in key order, and changes that lie over them until adopted. */
#pragma once

#include "base/map.h"
#include "chain/rows.h"

struct lg_table {
	size_t key_size;
	struct lg_rows rows;
};

/* The key's value in place, or NULL. */
const uint8_t *lg_table_get(const struct lg_table *table, const void *key);

/* A table as it would be after some changes. The table must not change meanwhile. */
struct lg_overlay {
	const struct lg_table *table;
	bool cleared;	       /* all of the table's rows are gone */
	struct lg_map changes; /* by key */
};

/* Allocates nothing until something is changed. */
struct lg_overlay lg_overlay_on(const struct lg_table *table);
void lg_overlay_free(struct lg_overlay *overlay);

/* Pointers to values last until the next change. */
const uint8_t *lg_overlay_get(const struct lg_overlay *overlay, const void *key);
/* The key's value for the caller to change, added as zeros if it was absent. */
uint8_t *lg_overlay_put(struct lg_overlay *overlay, const void *key);
void lg_overlay_remove(struct lg_overlay *overlay, const void *key);
void lg_overlay_clear(struct lg_overlay *overlay);

/* What makes the table's rows those of the overlay. The caller frees it. */
struct lg_edits lg_overlay_edits(const struct lg_overlay *overlay);
