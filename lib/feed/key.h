/* The keys of feeds, and signatures that hold in one network only. */
#pragma once

#include "feed/cbor.h"

#define LG_FEED_KEY_MAX_SIZE 57

/* Names the network: the first 32 bytes of the chain id, unless the user says otherwise. */
struct lg_feed_cap {
	uint8_t bytes[32];
};

enum lg_feed_key_kind { LG_ED25519 = 1, LG_ED448 = 2 };

/* What a kind does not use of `bytes` is zero, here and in signatures. */
struct lg_feed_key {
	uint8_t kind;
	uint8_t bytes[LG_FEED_KEY_MAX_SIZE];
};

struct lg_feed_signature {
	uint8_t bytes[2 * LG_FEED_KEY_MAX_SIZE];
};

/* Wipe it with sodium_memzero. */
struct lg_feed_signer {
	struct lg_feed_key key;
	uint8_t secret[LG_FEED_KEY_MAX_SIZE];
};

/* Fills `out` with bytes that nobody can guess, as libsodium's randombytes_buf does. */
typedef void lg_random_fill(void *out, size_t len);

/* Of a public key and of a secret; a signature has twice as many bytes. */
size_t lg_feed_key_size(enum lg_feed_key_kind kind);
struct lg_feed_key lg_feed_key_of(enum lg_feed_key_kind kind, const uint8_t *bytes);

static inline bool lg_feed_key_equal(const struct lg_feed_key *a, const struct lg_feed_key *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

void lg_feed_signer_init(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 const uint8_t *secret);
void lg_feed_signer_draw(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 lg_random_fill *random);

/* What is signed is `purpose`, of at most 32 characters, and the MAC of `message` under the cap. */
struct lg_feed_signature lg_feed_sign(const struct lg_feed_signer *signer,
				      const struct lg_feed_cap *cap, const char *purpose,
				      struct lg_span message);
LG_MUST_USE bool lg_feed_verify(const struct lg_feed_key *key, const struct lg_feed_cap *cap,
				const char *purpose, struct lg_span message,
				const struct lg_feed_signature *signature);

struct lg_feed_key lg_feed_key_read(struct lg_cbor *reader);
void lg_put_feed_key(struct lg_buf *buf, const struct lg_feed_key *key);
struct lg_feed_signature lg_feed_signature_read(struct lg_cbor *reader,
						const struct lg_feed_key *signer);
/* The bytes that the signer's kind uses. */
struct lg_span lg_feed_signature_span(const struct lg_feed_signature *signature,
				      const struct lg_feed_key *signer);

/* "ed25519:HEX" or "ed448:HEX". */
struct lg_feed_key_text {
	char text[128];
};
struct lg_feed_key_text lg_feed_key_text(const struct lg_feed_key *key);
/* Also takes the hex alone, whose length tells the kind. */
LG_MUST_USE bool lg_feed_key_parse(const char *text, struct lg_feed_key *key);
