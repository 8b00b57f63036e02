/*
 * The Merkle tree whose root is the state root. It keeps every node, so that a new root costs one
 * path for each changed leaf. Leaves are placed by position: one that comes or goes changes every
 * node to its right. `workers` may be NULL.
 */
#pragma once

#include "chain/state.h"

struct lg_tree;

/* Hashes every leaf of the state. */
struct lg_tree *lg_tree_new(const struct lg_state *state, struct lg_workers *workers);
void lg_tree_free(struct lg_tree *tree);

/* What turns the state's leaves into those of the delta. The caller frees it. */
struct lg_edits lg_tree_edits(const struct lg_state *state, const struct lg_delta *delta);

/*
 * Makes the edits, after taking back those that were tried before. A copy of the tree for each
 * block would cost as much as the state is large.
 */
void lg_tree_try(struct lg_tree *tree, const struct lg_edits *edits);
/* The state has adopted the delta that was tried last, so its edits stay. */
void lg_tree_keep(struct lg_tree *tree);

struct lg_hash lg_tree_root(struct lg_tree *tree, struct lg_workers *workers);
