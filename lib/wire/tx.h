/* Transactions. Decoding checks the form and no signature. */
#pragma once

#include "crypto/legacy.h"
#include "wire/address.h"
#include "wire/rule.h"

#define LG_TX_MAX_SIZE 163

enum lg_tx_kind { LG_TX_MINT = 1, LG_TX_VOTE = 2, LG_TX_CLAIM = 3, LG_TX_TRANSFER = 4 };
enum lg_vote_action { LG_VOTE_ADD = 1, LG_VOTE_REMOVE = 2 };

/* Names a mint or a claim. The ledger accepts each reference only once. */
struct lg_reference {
	uint8_t bytes[32];
};

struct lg_mint {
	struct lg_address recipient;
	int64_t amount;
	struct lg_reference reference;
};

struct lg_vote {
	struct lg_key voter;
	struct lg_key candidate;
	enum lg_vote_action action;
	int64_t round;
	struct lg_signature signature;
};

struct lg_claim {
	uint8_t legacy_key[LG_LEGACY_KEY_MAX_SIZE]; /* its first byte tells its length */
	struct lg_key recipient;
	uint8_t signature[LG_LEGACY_SIGNATURE_SIZE];
};

struct lg_transfer {
	struct lg_key sender;
	struct lg_address recipient;
	int64_t amount;
	int64_t fee;
	int64_t nonce;
	struct lg_signature signature;
};

/* It holds no pointers, so it can be copied freely. */
struct lg_tx {
	enum lg_tx_kind kind;
	union {
		struct lg_mint mint;
		struct lg_vote vote;
		struct lg_claim claim;
		struct lg_transfer transfer;
	};
};

/* `bytes` must be exactly one transaction. */
LG_MUST_USE enum lg_rule lg_tx_decode(struct lg_span bytes, struct lg_tx *tx);

/*
 * Takes the next transaction off a run that has been checked, such as a decoded block's, and
 * returns its bytes; an empty span at the end. `tx` may be NULL.
 */
struct lg_span lg_tx_next(struct lg_span *run, struct lg_tx *tx);

/* Returns the length. */
size_t lg_tx_encode(const struct lg_tx *tx, uint8_t out[LG_TX_MAX_SIZE]);
void lg_put_tx(struct lg_buf *buf, const struct lg_tx *tx);

/* The hash of the encoding. */
struct lg_hash lg_tx_id(const struct lg_tx *tx);

/* "mint", "vote", "claim" or "transfer". */
const char *lg_tx_kind_name(enum lg_tx_kind kind);

struct lg_span lg_claim_key(const struct lg_claim *claim);
/* The legacy address that the claim's key owns. */
struct lg_address lg_claim_address(const struct lg_claim *claim);

/* The references of a policy's mint entry, and of the claim of a legacy address. */
struct lg_reference lg_mint_reference(const struct lg_address *recipient, uint32_t number);
struct lg_reference lg_claim_reference(const struct lg_hash *snapshot_hash,
				       const struct lg_address *legacy);
