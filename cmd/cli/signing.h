/* What the programs that sign transactions share. */
#pragma once

#include "cli/cli.h"
#include "wire/signing.h"

/* One line for people, such as "a transfer of 1.50000000 from ... to ..., fee ..., nonce 0". */
struct cli_phrase cli_tx_words(const struct lg_tx *tx);

/* Says on standard error what was signed, its id, and for which chain. */
void cli_say_signed(const struct lg_tx *tx, const struct lg_hash *chain_id);

/* --address, --to and --signature. */
extern const struct cli_option cli_claim_options[];
/*
 * Makes the claim that those options describe, and exits if the address did not sign it. Without
 * --signature it prints the text that the legacy wallet must sign, and is false.
 */
LG_MUST_USE bool cli_make_claim(const struct lg_hash *chain_id, struct lg_tx *tx);

/* --key, --candidate, --add and --remove. */
extern const struct cli_option cli_vote_options[];
/* The vote that those options describe, without round or signature. Exits on bad usage. */
struct lg_tx cli_unsigned_vote(void);
