/*
 * A Merkle tree that keeps every node, so that a new root costs one path for each changed leaf.
 * Leaves are placed by position: one that comes or goes changes every node to its right.
 */
#pragma once

#include "base/workers.h"
#include "chain/rows.h"
#include "crypto/merkle.h"

/* Start one with lg_tree_reset on zeros. */
struct lg_tree {
	struct lg_rows levels[LG_MERKLE_PATH_MAX]; /* of hashes, from the leaves up */
	/* What the nodes do not reflect yet: these leaves, and all from `moved_from` on. */
	size_t *changed;
	size_t changed_count, changed_capacity;
	size_t moved_from;
};

/* Makes it a tree of `count` leaves, and returns their hashes for the caller to write. */
struct lg_hash *lg_tree_reset(struct lg_tree *tree, size_t count);
void lg_tree_free(struct lg_tree *tree);

/* The edits' rows are leaf hashes. Nothing is hashed until the root is asked for. */
void lg_tree_edit(struct lg_tree *tree, const struct lg_edits *edits);

/* There must be a leaf. `workers` may be NULL. */
struct lg_hash lg_tree_root(struct lg_tree *tree, struct lg_workers *workers);
