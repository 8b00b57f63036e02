/* An array of rows of one size, and lists of edits that change it in a single pass. */
#pragma once

#include "base/bytes.h"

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

enum lg_edit_kind { LG_EDIT_SET, LG_EDIT_INSERT, LG_EDIT_REMOVE };

struct lg_edit {
	enum lg_edit_kind kind;
	size_t position; /* before any edit of its list; an insertion goes ahead of that row */
};

/* By ascending position, and at one position the insertions first. Start one as LG_EDITS(size). */
struct lg_edits {
	struct lg_edit *list;
	size_t capacity;
	struct lg_rows rows; /* one for each edit; that of a removal means nothing */
};

#define LG_EDITS(row_size) ((struct lg_edits){ .rows.size = (row_size) })

/* Returns the edit's row for the caller to fill, which stays in place until the next addition. */
void *lg_edits_add(struct lg_edits *edits, enum lg_edit_kind kind, size_t position);
/* Empties the list, which can be used again. */
void lg_edits_free(struct lg_edits *edits);

void lg_rows_edit(struct lg_rows *rows, const struct lg_edits *edits);
/* The edits that will take back `edits`, which have not been made yet. */
struct lg_edits lg_rows_inverse(const struct lg_rows *rows, const struct lg_edits *edits);
