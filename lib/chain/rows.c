#include "chain/rows.h"

#include "base/memory.h"

void lg_rows_resize(struct lg_rows *rows, size_t count)
{
	if (count > rows->capacity)
		rows->bytes = lg_grow(rows->bytes, &rows->capacity, count, rows->size);
	rows->count = count;
}

void lg_rows_free(struct lg_rows *rows)
{
	free(rows->bytes);
	*rows = (struct lg_rows){ .size = rows->size };
}

void *lg_edits_add(struct lg_edits *edits, enum lg_edit_kind kind, size_t position)
{
	size_t index = edits->rows.count;

	LG_GROW(edits->list, edits->capacity, index + 1);
	edits->list[index] = (struct lg_edit){ kind, position };
	lg_rows_resize(&edits->rows, index + 1);
	return lg_row(&edits->rows, index);
}

void lg_edits_free(struct lg_edits *edits)
{
	free(edits->list);
	lg_rows_free(&edits->rows);
	*edits = LG_EDITS(edits->rows.size);
}

/* How far the edit moves the rows behind it. */
static ptrdiff_t shift_of(const struct lg_edit *edit)
{
	return (edit->kind == LG_EDIT_INSERT) - (edit->kind == LG_EDIT_REMOVE);
}

static size_t shifted(size_t position, ptrdiff_t shift)
{
	return (size_t)((ptrdiff_t)position + shift);
}

/* Moves the untouched rows between edit `index` and the next, or the array's old end. */
static void move_run(struct lg_rows *rows, const struct lg_edits *edits, size_t index,
		     size_t old_count, ptrdiff_t shift)
{
	const struct lg_edit *edit = &edits->list[index];
	size_t start = edit->position + (edit->kind != LG_EDIT_INSERT);
	size_t end = index + 1 < edits->rows.count ? edit[1].position : old_count;

	memmove(lg_row(rows, shifted(start, shift)), lg_row(rows, start),
		(end - start) * rows->size);
}

/* Runs that go down move first to last, and those that go up last to first: none is overwritten. */
void lg_rows_edit(struct lg_rows *rows, const struct lg_edits *edits)
{
	size_t old_count = rows->count;
	ptrdiff_t shift = 0;

	for (size_t i = 0; i < edits->rows.count; i++) {
		shift += shift_of(&edits->list[i]);
		if (shift < 0)
			move_run(rows, edits, i, old_count, shift);
	}
	lg_rows_resize(rows, shifted(old_count, shift));
	for (size_t i = edits->rows.count; i-- > 0; shift -= shift_of(&edits->list[i]))
		if (shift > 0)
			move_run(rows, edits, i, old_count, shift);
	for (size_t i = 0; i < edits->rows.count; shift += shift_of(&edits->list[i++]))
		if (edits->list[i].kind != LG_EDIT_REMOVE)
			memcpy(lg_row(rows, shifted(edits->list[i].position, shift)),
			       lg_row(&edits->rows, i), rows->size);
}

struct lg_edits lg_rows_inverse(const struct lg_rows *rows, const struct lg_edits *edits)
{
	static const enum lg_edit_kind opposite[] = { [LG_EDIT_SET] = LG_EDIT_SET,
						      [LG_EDIT_INSERT] = LG_EDIT_REMOVE,
						      [LG_EDIT_REMOVE] = LG_EDIT_INSERT };
	struct lg_edits inverse = LG_EDITS(rows->size);
	ptrdiff_t shift = 0;

	for (size_t i = 0; i < edits->rows.count; i++) {
		const struct lg_edit *edit = &edits->list[i];
		void *row = lg_edits_add(&inverse, opposite[edit->kind],
					 shifted(edit->position, shift));

		if (edit->kind != LG_EDIT_INSERT)
			memcpy(row, lg_row(rows, edit->position), rows->size);
		shift += shift_of(edit);
	}
	return inverse;
}
