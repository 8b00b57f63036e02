/* Rows, edits, tables and overlays, in that order. Each builds on those before it. */
#include "chain/table.h"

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

/*
 * So that no row is overwritten before it has moved, runs that move down are taken first to last,
 * and runs that move up last to first. The edits' own rows are written after that.
 */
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

/* What an overlay knows of one key. */
struct change {
	size_t position; /* in the table, where the key is or would be */
	bool was_present, present;
	uint8_t value[];
};

/* Most keys differ in their first eight bytes, which are compared without a call or a branch. */
static inline bool is_before(const uint8_t *a, const uint8_t *b, size_t size)
{
	uint64_t first, second;

	if (size < sizeof first)
		return memcmp(a, b, size) < 0;
	first = lg_load_be(a, sizeof first);
	second = lg_load_be(b, sizeof second);
	return first != second ? first < second : memcmp(a, b, size) < 0;
}

static bool search(const struct lg_table *table, const void *key, size_t *position)
{
	const struct lg_rows *rows = &table->rows;
	size_t low = 0;

	for (size_t left = rows->count; left > 0; left /= 2) {
		size_t half = left / 2, upper = left - half;

		/* A large table is mostly out of the cache, so both next steps are fetched now. */
		__builtin_prefetch(lg_row(rows, low + half / 2));
		__builtin_prefetch(lg_row(rows, low + upper + half / 2));
		low += upper * is_before(lg_row(rows, low + half), key, table->key_size);
	}
	*position = low;
	return low < rows->count && memcmp(lg_row(rows, low), key, table->key_size) == 0;
}

static const uint8_t *value_at(const struct lg_table *table, size_t position)
{
	return (const uint8_t *)lg_row(&table->rows, position) + table->key_size;
}

static size_t value_size(const struct lg_table *table)
{
	return table->rows.size - table->key_size;
}

const uint8_t *lg_table_get(const struct lg_table *table, const void *key)
{
	size_t position;

	return search(table, key, &position) ? value_at(table, position) : NULL;
}

struct lg_overlay lg_overlay_on(const struct lg_table *table)
{
	return (struct lg_overlay){
		.table = table,
		.changes = { .key_size = table->key_size,
			     .value_size = sizeof(struct change) + value_size(table) },
	};
}

void lg_overlay_free(struct lg_overlay *overlay)
{
	lg_map_free(&overlay->changes);
}

const uint8_t *lg_overlay_get(const struct lg_overlay *overlay, const void *key)
{
	const struct change *change = lg_map_get(&overlay->changes, key);

	if (change != NULL)
		return change->present ? change->value : NULL;
	return overlay->cleared ? NULL : lg_table_get(overlay->table, key);
}

static struct change *change_of(struct lg_overlay *overlay, const void *key)
{
	const struct lg_table *table = overlay->table;
	size_t known = overlay->changes.count;
	struct change *change = lg_map_put(&overlay->changes, key);

	if (overlay->changes.count == known)
		return change;
	change->position = table->rows.count;
	change->was_present = !overlay->cleared && search(table, key, &change->position);
	change->present = change->was_present;
	if (change->present)
		memcpy(change->value, value_at(table, change->position), value_size(table));
	return change;
}

uint8_t *lg_overlay_put(struct lg_overlay *overlay, const void *key)
{
	struct change *change = change_of(overlay, key);

	change->present = true;
	return change->value;
}

void lg_overlay_remove(struct lg_overlay *overlay, const void *key)
{
	struct change *change = change_of(overlay, key);

	change->present = false;
	memset(change->value, 0, value_size(overlay->table));
}

void lg_overlay_clear(struct lg_overlay *overlay)
{
	lg_map_free(&overlay->changes);
	overlay->cleared = true;
}

static int compare_changes(const void *a, const void *b, void *context)
{
	const struct change *first = *(void *const *)a, *second = *(void *const *)b;
	const struct lg_map *changes = context;

	if (first->position != second->position)
		return first->position < second->position ? -1 : 1;
	return memcmp(lg_map_key_of(changes, first), lg_map_key_of(changes, second),
		      changes->key_size);
}

static void add_edit(struct lg_edits *edits, const struct lg_overlay *overlay,
		     const struct change *change)
{
	const struct lg_table *table = overlay->table;

	if (change->present) {
		uint8_t *row =
			lg_edits_add(edits, change->was_present ? LG_EDIT_SET : LG_EDIT_INSERT,
				     change->position);

		memcpy(row, lg_map_key_of(&overlay->changes, change), table->key_size);
		memcpy(row + table->key_size, change->value, value_size(table));
	} else if (change->was_present) {
		lg_edits_add(edits, LG_EDIT_REMOVE, change->position);
	}
}

struct lg_edits lg_overlay_edits(const struct lg_overlay *overlay)
{
	struct lg_edits edits = LG_EDITS(overlay->table->rows.size);
	struct lg_map changes = overlay->changes;

	for (size_t i = 0; overlay->cleared && i < overlay->table->rows.count; i++)
		lg_edits_add(&edits, LG_EDIT_REMOVE, i);
	if (changes.count == 0)
		return edits;

	const struct change **sorted = lg_alloc(changes.count, sizeof *sorted);

	for (size_t i = 0, cursor = 0; i < changes.count; i++)
		sorted[i] = lg_map_next(&changes, &cursor);
	qsort_r(sorted, changes.count, sizeof *sorted, compare_changes, &changes);
	for (size_t i = 0; i < changes.count; i++)
		add_edit(&edits, overlay, sorted[i]);
	free(sorted);
	return edits;
}
