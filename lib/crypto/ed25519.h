/* Ed25519 as the ledger uses it: the message is always a hash, and verification is cofactored. */
#pragma once

#include "crypto/hash.h"

struct lg_key {
	uint8_t bytes[32];
};

struct lg_signature {
	uint8_t bytes[64];
};

/* A secret. Laid out as libsodium's secret key; wipe it with sodium_memzero. */
struct lg_signer {
	uint8_t seed[32];
	struct lg_key key;
};

/* All that a verdict depends on, so that checks can be gathered, cached and spread over cores. */
struct lg_signed {
	struct lg_key key;
	struct lg_hash message;
	struct lg_signature signature;
};

void lg_signer_from_seed(struct lg_signer *signer, const uint8_t seed[32]);
struct lg_signature lg_sign(const struct lg_signer *signer, const struct lg_hash *message);

/* Accepts all that libsodium does, and also what holds only after multiplying by the cofactor. */
LG_MUST_USE bool lg_verify(const struct lg_signed *item);

/* Whether the key may be a validator's: canonical, and of prime order. */
LG_MUST_USE bool lg_key_is_eligible(const struct lg_key *key);

static inline int lg_key_compare(const struct lg_key *a, const struct lg_key *b)
{
	return memcmp(a, b, sizeof *a);
}

static inline bool lg_key_equal(const struct lg_key *a, const struct lg_key *b)
{
	return lg_key_compare(a, b) == 0;
}
