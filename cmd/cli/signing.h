/* What the programs that sign transactions share. */
#pragma once

#include "wire/signing.h"

/* One line for people, such as "a transfer of 1.50000000 from ... to ..., fee ..., nonce 0". */
struct cli_tx_words {
	char text[256];
};
struct cli_tx_words cli_tx_words(const struct lg_tx *tx);

/* Warns, and is true, if the address is an account that no key file can open. */
bool cli_warn_if_keyless(const struct lg_address *recipient);

/* Says on standard error what was signed, its id, and for which chain. */
void cli_say_signed(const struct lg_tx *tx, const struct lg_hash *chain_id);

/* Prints the text that the legacy wallet must sign, and the command for it. */
void cli_print_claim_request(const struct lg_address *legacy, const struct lg_key *recipient,
			     const struct lg_hash *chain_id);
/* The claim that a wallet's signature makes. LG_EINVALID unless `legacy` signed that very text. */
LG_MUST_USE bool cli_claim_of(const struct lg_address *legacy, const struct lg_key *recipient,
			      const struct lg_hash *chain_id, const char *base64, struct lg_tx *tx,
			      struct lg_error *error);
