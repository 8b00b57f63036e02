/*
 * The hashes and keys of feeds. Each names its algorithm, so a feed can change its hash at any
 * entry. A signature holds in one network only, which the cap names.
 */
#pragma once

#include "crypto/ed25519.h"
#include "feed/cbor.h"

/* Hashes */

enum lg_digest_alg { LG_BLAKE2B = 1, LG_SHA256 = 2 };

struct lg_digest {
	uint8_t alg;
	uint8_t bytes[32];
};

struct lg_digest lg_digest_of(enum lg_digest_alg alg, struct lg_span bytes);
bool lg_digest_matches(const struct lg_digest *digest, struct lg_span bytes);

static inline bool lg_digest_equal(const struct lg_digest *a, const struct lg_digest *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* The two items alg and digest, which are part of several arrays. */
struct lg_digest lg_digest_read(struct lg_cbor *reader);
void lg_put_digest(struct lg_buf *buf, const struct lg_digest *digest);

/* "blake2b:HEX" or "sha256:HEX". */
struct lg_digest_text {
	char text[80];
};
struct lg_digest_text lg_digest_text(const struct lg_digest *digest);
LG_MUST_USE bool lg_digest_parse(const char *text, struct lg_digest *digest);

/* Content or an attachment, by the hash and size of its plain bytes. */
struct lg_feed_blob {
	struct lg_digest digest;
	uint64_t size;
};

struct lg_feed_blob lg_feed_blob_of(enum lg_digest_alg alg, struct lg_span bytes);
struct lg_feed_blob lg_feed_blob_read(struct lg_cbor *reader, uint64_t min, uint64_t max);
void lg_put_feed_blob(struct lg_buf *buf, const struct lg_feed_blob *blob);

/* Keys and signatures */

#define LG_FEED_KEY_MAX_SIZE 57

/* Names the network: the first 32 bytes of the chain id, unless the user says otherwise. */
struct lg_feed_cap {
	uint8_t bytes[32];
};

enum lg_feed_key_kind { LG_ED25519 = 1, LG_ED448 = 2 };

/* The bytes that a kind does not use are zero, here and in signatures. */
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

struct lg_feed_key lg_feed_key_of(const struct lg_key *ledger_key);
/* The bytes that the key's kind uses. */
struct lg_span lg_feed_key_span(const struct lg_feed_key *key);

static inline bool lg_feed_key_equal(const struct lg_feed_key *a, const struct lg_feed_key *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* The secret has 32 bytes for Ed25519, and 57 for Ed448. */
void lg_feed_signer_init(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 const uint8_t *secret);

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
/* Also takes the hex alone, whose length tells the kind. Fails with LG_ECONFIG. */
LG_MUST_USE bool lg_feed_key_parse(const char *text, struct lg_feed_key *key,
				   struct lg_error *error);
