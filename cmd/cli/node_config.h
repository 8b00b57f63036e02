/* The config of a validator in a network that ledger-genesis or ledger-testnet lays out. */
#pragma once

#include <jansson.h>

#include "spork/rules.h"

/*
 * For DIR/nodeN/node.json; the caller adds to it, and releases it. It takes over `peers`.
 * `snapshot` is NULL or a path in UTF-8. Without keys in `board`, the node follows the policy file.
 */
json_t *cli_node_config(uint16_t port, json_t *peers, const char *snapshot,
			const struct lg_board_keys *board);
