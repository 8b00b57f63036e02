/* A block's transaction ids and their Merkle tree, hashed several at a time. */
#include "chain/txroot.h"

#include "base/memory.h"

void lg_block_tx_ids(const struct lg_block *block, struct lg_hash *ids)
{
	struct lg_hasher hasher = { 0 };
	struct lg_span run = block->txs;

	for (size_t i = 0; i < block->tx_count; i++)
		lg_hasher_add(&hasher, (struct lg_span){ 0 }, lg_tx_next(&run, NULL), &ids[i]);
	lg_hasher_flush(&hasher);
}

static struct lg_hash *leaves_of(const struct lg_block *block)
{
	struct lg_hash *hashes = lg_alloc(block->tx_count, sizeof *hashes);
	struct lg_hasher hasher = { 0 };

	lg_block_tx_ids(block, hashes);
	for (size_t i = 0; i < block->tx_count; i++)
		lg_merkle_add_leaf(&hasher, LG_SPAN_OF(hashes[i]), &hashes[i]);
	lg_hasher_flush(&hasher);
	return hashes;
}

struct lg_hash lg_block_tx_root(const struct lg_block *block)
{
	struct lg_hash *leaves = leaves_of(block);
	struct lg_hash root = lg_merkle_root(leaves, block->tx_count);

	free(leaves);
	return root;
}

bool lg_block_tx_root_holds(const struct lg_block *block)
{
	struct lg_hash root = lg_block_tx_root(block);

	return lg_hash_equal(&root, &block->header.tx_root);
}

void lg_block_tx_path(const struct lg_block *block, size_t index, struct lg_merkle_path *path)
{
	struct lg_hash *leaves = leaves_of(block);

	lg_merkle_path(leaves, block->tx_count, index, path);
	free(leaves);
}
