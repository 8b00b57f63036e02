/* The commands of ledger-tx, and what they share. */
#pragma once

#include "cli/cli.h"
#include "cli/signing.h"

extern const struct cli_command tx_transfer, tx_batch, tx_vote, tx_claim;

/* Writes the transaction as a frame on standard output. */
void tx_write(const struct lg_tx *tx);

/* --key, --nonce, --fee and --policy. */
extern const struct cli_option tx_payer_options[];
/* The first of `count` transfers, with its fee and nonce. Exits if either cannot be had. */
struct lg_tx tx_first_transfer(uint64_t count);
/* Signs and writes a transfer, and moves it on to the next nonce. */
void tx_pay(struct lg_tx *tx, bool say_it);
