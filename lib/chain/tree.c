/*
 * The first half turns a state, or a delta, into the hashes of leaves. The second keeps the nodes
 * above them, and hashes again only those over a leaf that changed or moved.
 */
#include "chain/tree.h"

#include "base/memory.h"
#include "crypto/merkle.h"

#define TOTALS 4
#define LEAVES_PER_JOB 1024
#define NODES_PER_JOB 256
#define NOTHING_MOVED SIZE_MAX

struct lg_tree {
	struct lg_rows levels[LG_MERKLE_PATH_MAX]; /* of hashes, from the leaves up */
	struct lg_edits undo;			   /* takes back the edits that are being tried */
	/* What the nodes do not reflect yet: these leaves, and all from `moved_from` on. */
	size_t *changed;
	size_t changed_count, changed_capacity;
	size_t moved_from;
};

/* Leaves */

/* The leaves of one kind. Each is the letter, followed by a row. */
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

/* Lists the state's groups in their order. With a delta, they have its totals and its edits. */
static void lay_out(struct layout *layout, const struct lg_state *state,
		    const struct lg_delta *delta)
{
	const struct lg_totals *totals = delta != NULL ? &delta->totals : &state->totals;
	const char letters[TOTALS] = { 'H', 'S', 'U', 'P' };
	int64_t numbers[TOTALS] = { totals->height, totals->supply, totals->unclaimed,
				    totals->fees };
	struct group *next = layout->groups;

	for (size_t i = 0; i < TOTALS; i++) {
		lg_store_be(layout->numbers[i], sizeof(int64_t), (uint64_t)numbers[i]);
		*next++ = plain_group(letters[i], layout->numbers[i], sizeof(int64_t), 1);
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

struct leaf_jobs {
	const struct group *group;
	struct lg_hash *out;
};

static void hash_leaves(void *context, size_t job)
{
	const struct leaf_jobs *jobs = context;
	const struct lg_rows *rows = &jobs->group->rows;
	struct lg_hasher hasher = { 0 };

	for (size_t i = job * LEAVES_PER_JOB; i < LG_MIN((job + 1) * LEAVES_PER_JOB, rows->count);
	     i++)
		hash_leaf(&hasher, jobs->group, lg_row(rows, i), &jobs->out[i]);
	lg_hasher_flush(&hasher);
}

struct lg_tree *lg_tree_new(const struct lg_state *state, struct lg_workers *workers)
{
	struct lg_tree *tree = LG_NEW(struct lg_tree);
	struct layout layout;
	size_t count = 0;

	lay_out(&layout, state, NULL);
	for (size_t i = 0; i < GROUPS; i++)
		count += layout.groups[i].rows.count;
	for (size_t level = 0; level < LG_COUNT(tree->levels); level++)
		tree->levels[level].size = sizeof(struct lg_hash);
	lg_rows_resize(&tree->levels[0], count);

	struct leaf_jobs jobs = { layout.groups, lg_row(&tree->levels[0], 0) };

	for (; jobs.group < layout.groups + GROUPS; jobs.group++) {
		count = jobs.group->rows.count;
		lg_for_each(workers, (count + LEAVES_PER_JOB - 1) / LEAVES_PER_JOB, hash_leaves,
			    &jobs);
		jobs.out += count;
	}
	return tree;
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

struct lg_edits lg_tree_edits(const struct lg_state *state, const struct lg_delta *delta)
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

/* Nodes */

void lg_tree_free(struct lg_tree *tree)
{
	for (size_t level = 0; level < LG_COUNT(tree->levels); level++)
		lg_rows_free(&tree->levels[level]);
	lg_edits_free(&tree->undo);
	free(tree->changed);
	free(tree);
}

/* Nothing is hashed until the root is asked for. */
static void edit_leaves(struct lg_tree *tree, const struct lg_edits *edits)
{
	lg_rows_edit(&tree->levels[0], edits);
	for (size_t i = 0; i < edits->rows.count; i++) {
		const struct lg_edit *edit = &edits->list[i];

		if (edit->kind != LG_EDIT_SET) {
			/* Removing the last leaves changes the path of the one before them. */
			size_t first = LG_MIN(edit->position, tree->levels[0].count - 1);

			tree->moved_from = LG_MIN(tree->moved_from, first);
			return;
		}
		LG_GROW(tree->changed, tree->changed_capacity, tree->changed_count + 1);
		tree->changed[tree->changed_count++] = edit->position;
	}
}

void lg_tree_try(struct lg_tree *tree, const struct lg_edits *edits)
{
	edit_leaves(tree, &tree->undo);
	lg_edits_free(&tree->undo);
	tree->undo = lg_rows_inverse(&tree->levels[0], edits);
	edit_leaves(tree, edits);
}

void lg_tree_keep(struct lg_tree *tree)
{
	lg_edits_free(&tree->undo);
}

/* Given the stale positions of one level, in order, finds those of the level above. */
static void climb(struct lg_tree *tree)
{
	size_t kept = 0;

	if (tree->moved_from != NOTHING_MOVED)
		tree->moved_from /= 2;
	for (size_t i = 0; i < tree->changed_count; i++) {
		size_t parent = tree->changed[i] / 2;

		if (parent < tree->moved_from && (kept == 0 || tree->changed[kept - 1] != parent))
			tree->changed[kept++] = parent;
	}
	tree->changed_count = kept;
}

struct level_jobs {
	const struct lg_tree *tree;
	const struct lg_rows *below, *above;
	size_t stale; /* the changed nodes, then the moved ones */
};

static size_t stale_node(const struct lg_tree *tree, size_t index)
{
	return index < tree->changed_count ? tree->changed[index]
					   : tree->moved_from + index - tree->changed_count;
}

static void hash_nodes(void *context, size_t job)
{
	const struct level_jobs *jobs = context;
	size_t end = LG_MIN((job + 1) * NODES_PER_JOB, jobs->stale);
	struct lg_hasher hasher = { 0 };

	for (size_t i = job * NODES_PER_JOB; i < end; i++) {
		size_t node = stale_node(jobs->tree, i);
		size_t later = stale_node(jobs->tree, LG_MIN(i + LG_HASHER_LANES, end - 1));
		const struct lg_hash *children = lg_row(jobs->below, 2 * later);

		/* A large tree is mostly out of the cache. Two hashes lie on up to three lines. */
		__builtin_prefetch(children);
		__builtin_prefetch(children + 1);
		__builtin_prefetch((const uint8_t *)(children + 1) + sizeof *children - 1);
		__builtin_prefetch(lg_row(jobs->above, later), 1);
		lg_merkle_add_node(&hasher, lg_row(jobs->below, 0), jobs->below->count, node,
				   lg_row(jobs->above, node));
	}
	lg_hasher_flush(&hasher);
}

static int compare_positions(const void *a, const void *b)
{
	size_t first = *(const size_t *)a, second = *(const size_t *)b;

	return (first > second) - (first < second);
}

struct lg_hash lg_tree_root(struct lg_tree *tree, struct lg_workers *workers)
{
	struct lg_rows *level = tree->levels;

	if (tree->changed_count > 0)
		qsort(tree->changed, tree->changed_count, sizeof *tree->changed, compare_positions);
	for (; level->count > 1; level++) {
		size_t count = (level->count + 1) / 2;

		lg_rows_resize(level + 1, count);
		climb(tree);

		size_t stale = tree->changed_count + count - LG_MIN(tree->moved_from, count);

		lg_for_each(workers, (stale + NODES_PER_JOB - 1) / NODES_PER_JOB, hash_nodes,
			    &(struct level_jobs){ tree, level, level + 1, stale });
	}
	tree->changed_count = 0;
	tree->moved_from = NOTHING_MOVED;
	return *(struct lg_hash *)lg_row(level, 0);
}
