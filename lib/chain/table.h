/*
 * The tables of the state. A table is an array of rows in key order. Changes are gathered in an
 * overlay, which leaves the table as it is, and are then made in one pass as a list of edits.
 */
#pragma once

#include "base/bytes.h"
#include "base/containers.h"

/* Rows of one size */

/* Start one as { .size }. */
struct lg_rows {
	size_t size;
	size_t count, capacity;
	uint8_t *bytes;
};

static inline void *lg_row(const struct lg_rows *rows, size_t position)
{
	return rows->bytes + position * rows->size;
}

/* Rows that it adds are not yet written. */
void lg_rows_resize(struct lg_rows *rows, size_t count);
void lg_rows_free(struct lg_rows *rows);

/* Edits */

enum lg_edit_kind { LG_EDIT_SET, LG_EDIT_INSERT, LG_EDIT_REMOVE };

struct lg_edit {
	enum lg_edit_kind kind;
	size_t position; /* before any edit of its list; an insertion goes ahead of that row */
};

/* By ascending position, and at one position the insertions first. Start one as LG_EDITS(size). */
struct lg_edits {
	struct lg_edit *list;
	size_t capacity;
	struct lg_rows rows; /* one for each edit; a removal's row is unused */
};

#define LG_EDITS(row_size) ((struct lg_edits){ .rows.size = (row_size) })

/* Returns the edit's row for the caller to fill, which stays in place until the next addition. */
void *lg_edits_add(struct lg_edits *edits, enum lg_edit_kind kind, size_t position);
/* Empties the list, which can be used again. */
void lg_edits_free(struct lg_edits *edits);

void lg_rows_edit(struct lg_rows *rows, const struct lg_edits *edits);
/* The edits that will take back `edits`, which have not been made yet. */
struct lg_edits lg_rows_inverse(const struct lg_rows *rows, const struct lg_edits *edits);

/* Tables, whose rows are a key and a value */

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
