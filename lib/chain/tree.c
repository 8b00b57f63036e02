#include "chain/tree.h"

#include "base/memory.h"

#define NOTHING_MOVED SIZE_MAX
#define NODES_PER_JOB 256

struct lg_hash *lg_tree_reset(struct lg_tree *tree, size_t count)
{
	for (size_t level = 0; level < LG_COUNT(tree->levels); level++)
		tree->levels[level].size = sizeof(struct lg_hash);
	lg_rows_resize(&tree->levels[0], count);
	tree->moved_from = 0;
	return lg_row(&tree->levels[0], 0);
}

void lg_tree_free(struct lg_tree *tree)
{
	for (size_t level = 0; level < LG_COUNT(tree->levels); level++)
		lg_rows_free(&tree->levels[level]);
	free(tree->changed);
}

void lg_tree_edit(struct lg_tree *tree, const struct lg_edits *edits)
{
	lg_rows_edit(&tree->levels[0], edits);
	for (size_t i = 0; i < edits->rows.count; i++) {
		const struct lg_edit *edit = &edits->list[i];

		if (edit->kind != LG_EDIT_SET) {
			/* If the last leaves went, the path of the new last one changes too. */
			size_t first = LG_MIN(edit->position, tree->levels[0].count - 1);

			tree->moved_from = LG_MIN(tree->moved_from, first);
			return;
		}
		LG_GROW(tree->changed, tree->changed_capacity, tree->changed_count + 1);
		tree->changed[tree->changed_count++] = edit->position;
	}
}

/* Turns the stale places of one level, which are in order, into those of the level above. */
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

static void hash_nodes(void *context, size_t job)
{
	const struct level_jobs *jobs = context;
	const struct lg_tree *tree = jobs->tree;
	size_t end = LG_MIN((job + 1) * NODES_PER_JOB, jobs->stale);
	struct lg_hasher hasher = { 0 };

	for (size_t i = job * NODES_PER_JOB; i < end; i++) {
		size_t node = i < tree->changed_count ? tree->changed[i]
						      : tree->moved_from + i - tree->changed_count;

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
