/* Merkle roots and paths, built one level at a time. */
#include "crypto/merkle.h"

#include "base/memory.h"

static const uint8_t leaf_prefix = LG_MERKLE_LEAF_PREFIX, node_prefix = LG_MERKLE_NODE_PREFIX;

struct lg_hash lg_merkle_leaf(struct lg_span leaf)
{
	struct lg_span parts[] = { LG_SPAN_OF(leaf_prefix), leaf };

	return lg_hash_of_parts(parts, LG_COUNT(parts));
}

static struct lg_hash node_of(const struct lg_hash *left, const struct lg_hash *right)
{
	struct lg_span parts[] = { LG_SPAN_OF(node_prefix), LG_SPAN_OF(*left), LG_SPAN_OF(*right) };

	return lg_hash_of_parts(parts, LG_COUNT(parts));
}

void lg_merkle_add_leaf(struct lg_hasher *hasher, struct lg_span leaf, struct lg_hash *out)
{
	lg_hasher_add(hasher, LG_SPAN_OF(leaf_prefix), leaf, out);
}

void lg_merkle_add_node(struct lg_hasher *hasher, const struct lg_hash *below, size_t count,
			size_t index, struct lg_hash *out)
{
	const struct lg_hash *left = &below[2 * index];

	if (2 * index + 1 < count)
		lg_hasher_add(hasher, LG_SPAN_OF(node_prefix),
			      (struct lg_span){ (const uint8_t *)left, 2 * sizeof *left }, out);
	else
		*out = *left;
}

/* Replaces a level by the one above it, and returns that one's length. */
static size_t climb(struct lg_hash *level, size_t count)
{
	struct lg_hasher hasher = { 0 };
	size_t above = (count + 1) / 2;

	for (size_t i = 0; i < above; i++)
		lg_merkle_add_node(&hasher, level, count, i, &level[i]);
	lg_hasher_flush(&hasher);
	return above;
}

struct lg_hash lg_merkle_root(const struct lg_hash *leaves, size_t count)
{
	if (count == 0)
		return lg_hash_of_parts(NULL, 0);

	struct lg_hash *level = lg_memdup(leaves, count * sizeof *leaves);

	while (count > 1)
		count = climb(level, count);

	struct lg_hash root = level[0];

	free(level);
	return root;
}

void lg_merkle_path(const struct lg_hash *leaves, size_t count, size_t index,
		    struct lg_merkle_path *path)
{
	struct lg_hash *level = lg_memdup(leaves, count * sizeof *leaves);

	*path = (struct lg_merkle_path){ .index = index, .count = count };
	for (; count > 1; count = climb(level, count), index /= 2)
		if ((index ^ 1) < count)
			path->siblings[path->length++] = level[index ^ 1];
	free(level);
}

bool lg_merkle_path_holds(const struct lg_merkle_path *path, const struct lg_hash *leaf,
			  const struct lg_hash *root)
{
	struct lg_hash hash = *leaf;
	size_t used = 0;

	if (path->index >= path->count)
		return false;
	for (uint64_t at = path->index, last = path->count - 1; last > 0; at /= 2, last /= 2) {
		if ((at ^ 1) > last)
			continue;
		if (used == path->length)
			return false;

		const struct lg_hash *sibling = &path->siblings[used++];

		hash = at % 2 == 0 ? node_of(&hash, sibling) : node_of(sibling, &hash);
	}
	return used == path->length && lg_hash_equal(&hash, root);
}
