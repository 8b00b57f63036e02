/* The Merkle tree over the ids of a block's transactions. Any thread may call these. */
#pragma once

#include "crypto/merkle.h"
#include "wire/block.h"

/* Writes `tx_count` ids, several times faster than lg_tx_id would. */
void lg_block_tx_ids(const struct lg_block *block, struct lg_hash *ids);

struct lg_hash lg_block_tx_root(const struct lg_block *block);
/* Whether the transactions are those that the header, and so the block's hash, stands for. */
LG_MUST_USE bool lg_block_tx_root_holds(const struct lg_block *block);

/* The path from transaction `index` to the root. Its leaf is lg_merkle_leaf of the id. */
void lg_block_tx_path(const struct lg_block *block, size_t index, struct lg_merkle_path *path);
