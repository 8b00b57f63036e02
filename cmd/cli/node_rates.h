/*
 * The rates in the configs that ledger-genesis and ledger-testnet write. A node's own defaults are
 * upstream's, and would hold a network of our nodes to 100 transfers a second over each link.
 */
#pragma once

#define CLI_CONFIG_TX_RATE 20000
/* A peer's transfers are checked in batches only as far as they may wait in the queue together. */
#define CLI_CONFIG_QUEUED_PER_PEER 256
