/* ECDSA on P-521 over a SHA-512 digest, with which the board signs sporks. nettle does the sums. */
#pragma once

#include "crypto/hash.h"

#define LG_P521_KEY_DIGITS 262
#define LG_P521_SECRET_SIZE 65

/* A public key as it travels: x and then y, in 131 lower-case hex digits each. */
struct lg_p521_key {
	char text[LG_P521_KEY_DIGITS + 1];
};

static inline struct lg_span lg_p521_key_span(const struct lg_p521_key *key)
{
	return (struct lg_span){ (const uint8_t *)key->text, LG_P521_KEY_DIGITS };
}

/* False unless `text` is in exactly that form, and is a point of the curve. */
LG_MUST_USE bool lg_p521_key_parse(struct lg_span text, struct lg_p521_key *key);
/* False for a secret of zero. */
LG_MUST_USE bool lg_p521_key_of(const uint8_t secret[LG_P521_SECRET_SIZE], struct lg_p521_key *key);

/* `signature` must be the shortest DER. Either of the two values of s passes. */
LG_MUST_USE bool lg_p521_verify(const struct lg_p521_key *key, const struct lg_hash *digest,
				struct lg_span signature);
/* Whether it is the shortest DER, and has the lower of the two values of s. */
bool lg_p521_is_low(struct lg_span signature);

struct lg_p521_signer {
	struct lg_p521_key key;
	const uint8_t *secret; /* borrowed: LG_P521_SECRET_SIZE bytes */
	void (*random)(void *out, size_t len);
};

/* Appends a signature in the low form. */
void lg_p521_sign(struct lg_buf *out, const struct lg_p521_signer *signer,
		  const struct lg_hash *digest);
