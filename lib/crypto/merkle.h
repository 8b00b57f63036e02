/* Merkle trees in the shape of RFC 6962, over SHA-512. For a block's, see chain/txroot.h. */
#pragma once

#include "crypto/hash.h"

#define LG_MERKLE_LEAF_PREFIX 0
#define LG_MERKLE_NODE_PREFIX 1
#define LG_MERKLE_PATH_MAX 64

struct lg_hash lg_merkle_leaf(struct lg_span leaf);
/* The same through a hasher. */
void lg_merkle_add_leaf(struct lg_hasher *hasher, struct lg_span leaf, struct lg_hash *out);
/* Node `index` of the level above the `count` hashes `below`. One with no sibling just moves up. */
void lg_merkle_add_node(struct lg_hasher *hasher, const struct lg_hash *below, size_t count,
			size_t index, struct lg_hash *out);

/* `leaves` are hashes from lg_merkle_leaf. `count` may be 0. */
struct lg_hash lg_merkle_root(const struct lg_hash *leaves, size_t count);

/* Proves that a leaf is number `index`, from 0, of `count`. */
struct lg_merkle_path {
	uint64_t index, count;
	size_t length;
	struct lg_hash siblings[LG_MERKLE_PATH_MAX]; /* from the leaf upward */
};

void lg_merkle_path(const struct lg_hash *leaves, size_t count, size_t index,
		    struct lg_merkle_path *path);

/* Takes a path from anyone: one whose numbers do not fit together is false. */
LG_MUST_USE bool lg_merkle_path_holds(const struct lg_merkle_path *path, const struct lg_hash *leaf,
				      const struct lg_hash *root);
