/* The consensus rules on one transaction, and its effect. */
#pragma once

#include "chain/state.h"

#define LG_VOTES_PER_VOTER 64

enum lg_leniency {
	LG_EXACT = 0,
	LG_NONCE_MAY_LEAD = 1, /* a transfer that waits for others */
	LG_KEYS_ARE_KNOWN = 2, /* a vote whose candidate was found eligible before */
};

/* Every rule but the one on its signature, which comes after these. `leniency` holds flags. */
LG_MUST_USE enum lg_rule lg_tx_check(const struct lg_draft *draft, const struct lg_tx *tx,
				     unsigned leniency);
/* The rule that the transaction breaks if its signature is bad. Not for a mint. */
enum lg_rule lg_tx_signature_rule(const struct lg_tx *tx);

/* The transaction must have passed lg_tx_check with LG_EXACT. */
void lg_tx_apply(struct lg_draft *draft, const struct lg_tx *tx);
