#include "chain/leaves.h"

#define LEAVES_PER_JOB 1024
#define TOTALS 4

/* Leaves of one kind, each its letter and then a row. */
struct group {
	char letter;
	bool addressed; /* a row starts with an address, whose padding is left out */
	struct lg_rows rows;
	const struct lg_edits *edits; /* of a table, in the delta at hand */
};

enum { GROUPS = TOTALS + LG_ROOTED_TABLES + 2 };

struct layout {
	uint8_t numbers[TOTALS][sizeof(int64_t)];
	struct group groups[GROUPS];
};

static struct group plain_group(char letter, void *rows, size_t size, size_t count)
{
	return (struct group){ .letter = letter,
			       .rows = { .size = size, .count = count, .bytes = rows } };
}

static struct group list_group(char letter, const struct lg_validators *validators)
{
	return plain_group(letter, validators->keys, sizeof *validators->keys, validators->count);
}

static struct group table_group(char letter, const struct lg_state *state,
				const struct lg_delta *delta, enum lg_table_name name)
{
	return (struct group){ .letter = letter,
			       .addressed = name == LG_ACCOUNTS || name == LG_REDIRECTS,
			       .rows = state->tables[name].rows,
			       .edits = delta != NULL ? &delta->tables[name] : NULL };
}

/* The state's groups in their order, or those of a delta: its totals, and its edits to the rest. */
static void lay_out(struct layout *layout, const struct lg_state *state,
		    const struct lg_delta *delta)
{
	const struct lg_totals *totals = delta != NULL ? &delta->totals : &state->totals;
	int64_t numbers[TOTALS] = { totals->height, totals->supply, totals->unclaimed,
				    totals->fees };
	struct group *next = layout->groups;

	for (size_t i = 0; i < TOTALS; i++) {
		lg_store_be(layout->numbers[i], sizeof(int64_t), (uint64_t)numbers[i]);
		*next++ = plain_group("HSUP"[i], layout -> numbers[i], sizeof(int64_t), 1);
	}
	*next++ = table_group('A', state, delta, LG_ACCOUNTS);
	*next++ = table_group('R', state, delta, LG_REDIRECTS);
	*next++ = table_group('M', state, delta, LG_REFERENCES);
	*next++ = list_group('V', totals->validators);
	*next++ = list_group('Q', totals->previous);
	*next = table_group('T', state, delta, LG_VOTES);
}

static void hash_leaf(struct lg_hasher *hasher, const struct group *group, const void *row,
		      struct lg_hash *out)
{
	uint8_t bytes[LG_HASHER_MAX_INPUT];
	struct lg_buf leaf = { .p = bytes, .capacity = sizeof bytes };
	struct lg_span rest = { row, group->rows.size };

	lg_put_u8(&leaf, (uint8_t)group->letter);
	if (group->addressed) {
		lg_put_span(&leaf, lg_address_span(row));
		rest = lg_span_after(rest, sizeof(struct lg_address));
	}
	lg_put_span(&leaf, rest);
	lg_merkle_add_leaf(hasher, lg_buf_span(&leaf), out);
}

struct planting {
	const struct group *group;
	struct lg_hash *out;
};

static void plant_some(void *context, size_t job)
{
	const struct planting *planting = context;
	const struct lg_rows *rows = &planting->group->rows;
	struct lg_hasher hasher = { 0 };

	for (size_t i = job * LEAVES_PER_JOB; i < LG_MIN((job + 1) * LEAVES_PER_JOB, rows->count);
	     i++)
		hash_leaf(&hasher, planting->group, lg_row(rows, i), &planting->out[i]);
	lg_hasher_flush(&hasher);
}

void lg_leaves_plant(struct lg_tree *tree, const struct lg_state *state, struct lg_workers *workers)
{
	struct layout layout;
	size_t count = 0;

	lay_out(&layout, state, NULL);
	for (size_t i = 0; i < GROUPS; i++)
		count += layout.groups[i].rows.count;

	struct planting planting = { layout.groups, lg_tree_reset(tree, count) };

	for (; planting.group < layout.groups + GROUPS; planting.group++) {
		count = planting.group->rows.count;
		lg_for_each(workers, (count + LEAVES_PER_JOB - 1) / LEAVES_PER_JOB, plant_some,
			    &planting);
		planting.out += count;
	}
}

/* The edits that turn one short list of rows into another. */
static struct lg_edits compare(const struct lg_rows *old, const struct lg_rows *new)
{
	struct lg_edits edits = LG_EDITS(old->size);

	for (size_t i = 0; i < LG_MAX(old->count, new->count); i++) {
		if (i >= new->count)
			lg_edits_add(&edits, LG_EDIT_REMOVE, i);
		else if (i >= old->count)
			memcpy(lg_edits_add(&edits, LG_EDIT_INSERT, old->count), lg_row(new, i),
			       new->size);
		else if (memcmp(lg_row(old, i), lg_row(new, i), new->size) != 0)
			memcpy(lg_edits_add(&edits, LG_EDIT_SET, i), lg_row(new, i), new->size);
	}
	return edits;
}

/* Adds the edits to a group's rows as edits to its leaves, which start at position `first`. */
static void add_hashed(struct lg_edits *out, const struct group *group, size_t first,
		       const struct lg_edits *edits)
{
	size_t start = out->rows.count;

	if (edits->rows.count == 0)
		return;

	struct lg_hasher hasher = { 0 };

	/* All rows are added first, since the hasher needs them to stay in place. */
	for (size_t i = 0; i < edits->rows.count; i++)
		lg_edits_add(out, edits->list[i].kind, first + edits->list[i].position);
	for (size_t i = 0; i < edits->rows.count; i++)
		if (edits->list[i].kind != LG_EDIT_REMOVE)
			hash_leaf(&hasher, group, lg_row(&edits->rows, i),
				  lg_row(&out->rows, start + i));
	lg_hasher_flush(&hasher);
}

struct lg_edits lg_leaves_edits(const struct lg_state *state, const struct lg_delta *delta)
{
	struct lg_edits out = LG_EDITS(sizeof(struct lg_hash));
	struct layout before, after;
	size_t first = 0;

	lay_out(&before, state, NULL);
	lay_out(&after, state, delta);
	for (size_t i = 0; i < GROUPS; i++) {
		const struct group *group = &after.groups[i];

		if (group->edits != NULL) {
			add_hashed(&out, group, first, group->edits);
		} else {
			struct lg_edits edits = compare(&before.groups[i].rows, &group->rows);

			add_hashed(&out, group, first, &edits);
			lg_edits_free(&edits);
		}
		first += before.groups[i].rows.count;
	}
	return out;
}
