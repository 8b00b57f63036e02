/* What the node can tell of a payment before it is sent: the fee to offer, and what looks wrong. */
#pragma once

#include "ledger-ctl/ask.h"
#include "wire/tx.h"

struct fees {
	int64_t required; /* by the node itself */
	int64_t of_peers; /* what its peers say that they require, or 0 */
};

/* Ends the program on failure. `info` is the answer to /ledger. */
struct fees ask_fees(const json_t *info);
/* The first of the two, or 0 if the node does not tell. */
int64_t try_required_fee(void);
/* The higher of the two, but the peers are followed only as far as the brake on fees lets them. */
int64_t default_fee(struct fees fees, int64_t amount);

/* On a terminal, warns if the chain has never seen the address. True if it did. */
bool point_out_if_new(const struct lg_address *recipient);

/*
 * The checks of a batch. What the node cannot be asked is left unchecked, or under --strict ends
 * the program. Start one with `can_ask`.
 */
struct advice {
	bool can_ask;
	bool knows_fee;
	int64_t required_fee;
	size_t doubts, recipients_asked, new_recipients;
};

struct sender {
	bool is_known; /* otherwise the rest is 0 */
	int64_t balance, nonce;
	int64_t next_nonce; /* the first that is neither used nor waiting */
	json_t *later;	    /* the answer that lists its transfers from `nonce` on */
};

struct sender look_up_sender(struct advice *advice, const struct lg_key *key);
/* Raises the doubts about the sender's transfers, in the order of their nonces. Frees `later`. */
void check_transfers(struct advice *advice, struct sender *sender, struct lg_tx *const *txs,
		     size_t count);
