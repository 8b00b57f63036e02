/* The two hashes and the two signature schemes of feeds, with their CBOR and text forms. */
#include "feed/crypto.h"

#include <nettle/eddsa.h>
#include <nettle/sha2.h>
#include <sodium.h>
#include <stdio.h>

#include "base/text.h"

/* Hashes */

static const char *const hash_prefixes[] = { [LG_BLAKE2B] = "blake2b:", [LG_SHA256] = "sha256:" };

struct lg_digest lg_digest_of(enum lg_digest_alg alg, struct lg_span bytes)
{
	struct lg_digest digest = { .alg = (uint8_t)alg };
	struct sha256_ctx sha256;

	if (alg == LG_BLAKE2B) {
		crypto_generichash(digest.bytes, sizeof digest.bytes, bytes.p, bytes.len, NULL, 0);
		return digest;
	}
	sha256_init(&sha256);
	sha256_update(&sha256, bytes.len, bytes.p);
	sha256_digest(&sha256, sizeof digest.bytes, digest.bytes);
	return digest;
}

bool lg_digest_matches(const struct lg_digest *digest, struct lg_span bytes)
{
	struct lg_digest actual = lg_digest_of(digest->alg, bytes);

	return lg_digest_equal(digest, &actual);
}

struct lg_digest lg_digest_read(struct lg_cbor *reader)
{
	uint64_t alg = lg_cbor_uint(reader, 0, UINT64_MAX, "a hash algorithm");
	struct lg_digest digest = { .alg = (uint8_t)alg };

	if (alg != LG_BLAKE2B && alg != LG_SHA256)
		lg_cbor_refuse(reader, "hash algorithm %" PRIu64 " is unsupported", alg);
	lg_cbor_into(reader, digest.bytes, sizeof digest.bytes, "a digest");
	return digest;
}

void lg_put_digest(struct lg_buf *buf, const struct lg_digest *digest)
{
	lg_put_cbor_uint(buf, digest->alg);
	lg_put_cbor_bytes(buf, LG_SPAN_OF(digest->bytes));
}

struct lg_digest_text lg_digest_text(const struct lg_digest *digest)
{
	struct lg_digest_text out;

	snprintf(out.text, sizeof out.text, "%s%s", hash_prefixes[digest->alg],
		 LG_HEX(digest->bytes));
	return out;
}

bool lg_digest_parse(const char *text, struct lg_digest *digest)
{
	for (digest->alg = LG_BLAKE2B; digest->alg <= LG_SHA256; digest->alg++) {
		size_t len = strlen(hash_prefixes[digest->alg]);

		if (strncasecmp(text, hash_prefixes[digest->alg], len) == 0)
			return lg_hex_parse(lg_span_text(text + len), digest->bytes,
					    sizeof digest->bytes);
	}
	return false;
}

struct lg_feed_blob lg_feed_blob_of(enum lg_digest_alg alg, struct lg_span bytes)
{
	return (struct lg_feed_blob){ lg_digest_of(alg, bytes), bytes.len };
}

struct lg_feed_blob lg_feed_blob_read(struct lg_cbor *reader, uint64_t min, uint64_t max)
{
	struct lg_feed_blob blob;

	lg_cbor_array(reader, 3, 3, "a blob's name");
	blob.digest = lg_digest_read(reader);
	blob.size = lg_cbor_uint(reader, min, max, "a blob's size");
	return blob;
}

void lg_put_feed_blob(struct lg_buf *buf, const struct lg_feed_blob *blob)
{
	lg_put_cbor_array(buf, 3);
	lg_put_digest(buf, &blob->digest);
	lg_put_cbor_uint(buf, blob->size);
}

/* Keys and signatures */

#define LONGEST_PURPOSE 32

static const char *const key_prefixes[] = { [LG_ED25519] = "ed25519:", [LG_ED448] = "ed448:" };

/* The size of a public key and of a secret. A signature has twice as many bytes. */
static size_t key_size(enum lg_feed_key_kind kind)
{
	return kind == LG_ED448 ? ED448_KEY_SIZE : crypto_sign_PUBLICKEYBYTES;
}

struct lg_feed_key lg_feed_key_of(const struct lg_key *ledger_key)
{
	struct lg_feed_key key = { .kind = LG_ED25519 };

	memcpy(key.bytes, ledger_key, sizeof *ledger_key);
	return key;
}

struct lg_span lg_feed_key_span(const struct lg_feed_key *key)
{
	return (struct lg_span){ key->bytes, key_size(key->kind) };
}

void lg_feed_signer_init(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 const uint8_t *secret)
{
	uint8_t pair[crypto_sign_SECRETKEYBYTES];

	*signer = (struct lg_feed_signer){ .key.kind = (uint8_t)kind };
	memcpy(signer->secret, secret, key_size(kind));
	if (kind == LG_ED448)
		ed448_shake256_public_key(signer->key.bytes, secret);
	else
		crypto_sign_seed_keypair(signer->key.bytes, pair, secret);
	sodium_memzero(pair, sizeof pair);
}

struct preimage {
	uint8_t bytes[LONGEST_PURPOSE + crypto_auth_BYTES];
	size_t len;
};

static struct preimage preimage_of(const struct lg_feed_cap *cap, const char *purpose,
				   struct lg_span message)
{
	struct preimage preimage = { .len = strnlen(purpose, LONGEST_PURPOSE) };

	memcpy(preimage.bytes, purpose, preimage.len);
	crypto_auth(preimage.bytes + preimage.len, message.p, message.len, cap->bytes);
	preimage.len += crypto_auth_BYTES;
	return preimage;
}

struct lg_feed_signature lg_feed_sign(const struct lg_feed_signer *signer,
				      const struct lg_feed_cap *cap, const char *purpose,
				      struct lg_span message)
{
	struct preimage preimage = preimage_of(cap, purpose, message);
	struct lg_feed_signature signature = { 0 };
	struct lg_signer pair;

	if (signer->key.kind == LG_ED448) {
		ed448_shake256_sign(signer->key.bytes, signer->secret, preimage.len, preimage.bytes,
				    signature.bytes);
		return signature;
	}
	memcpy(pair.seed, signer->secret, sizeof pair.seed);
	memcpy(pair.key.bytes, signer->key.bytes, sizeof pair.key);
	crypto_sign_detached(signature.bytes, NULL, preimage.bytes, preimage.len,
			     (const uint8_t *)&pair);
	sodium_memzero(&pair, sizeof pair);
	return signature;
}

bool lg_feed_verify(const struct lg_feed_key *key, const struct lg_feed_cap *cap,
		    const char *purpose, struct lg_span message,
		    const struct lg_feed_signature *signature)
{
	struct preimage preimage = preimage_of(cap, purpose, message);

	if (key->kind == LG_ED448)
		return ed448_shake256_verify(key->bytes, preimage.len, preimage.bytes,
					     signature->bytes) == 1;
	return crypto_sign_verify_detached(signature->bytes, preimage.bytes, preimage.len,
					   key->bytes) == 0;
}

struct lg_feed_key lg_feed_key_read(struct lg_cbor *reader)
{
	lg_cbor_array(reader, 2, 2, "a key");

	uint64_t kind = lg_cbor_uint(reader, 0, UINT64_MAX, "a key's kind");
	struct lg_feed_key key = { .kind = (uint8_t)kind };

	if (kind != LG_ED25519 && kind != LG_ED448)
		lg_cbor_refuse(reader, "key kind %" PRIu64 " is unsupported", kind);
	lg_cbor_into(reader, key.bytes, key_size(key.kind), "a public key");
	return key;
}

void lg_put_feed_key(struct lg_buf *buf, const struct lg_feed_key *key)
{
	lg_put_cbor_array(buf, 2);
	lg_put_cbor_uint(buf, key->kind);
	lg_put_cbor_bytes(buf, lg_feed_key_span(key));
}

struct lg_span lg_feed_signature_span(const struct lg_feed_signature *signature,
				      const struct lg_feed_key *signer)
{
	return (struct lg_span){ signature->bytes, 2 * key_size(signer->kind) };
}

struct lg_feed_signature lg_feed_signature_read(struct lg_cbor *reader,
						const struct lg_feed_key *signer)
{
	struct lg_feed_signature signature = { 0 };

	lg_cbor_into(reader, signature.bytes, lg_feed_signature_span(&signature, signer).len,
		     "a signature");
	return signature;
}

struct lg_feed_key_text lg_feed_key_text(const struct lg_feed_key *key)
{
	struct lg_feed_key_text out;

	snprintf(out.text, sizeof out.text, "%s%s", key_prefixes[key->kind],
		 lg_hex(lg_feed_key_span(key)).text);
	return out;
}

bool lg_feed_key_parse(const char *text, struct lg_feed_key *key, struct lg_error *error)
{
	for (enum lg_feed_key_kind kind = LG_ED25519; kind <= LG_ED448; kind++) {
		size_t len = strlen(key_prefixes[kind]);
		const char *hex =
			strncasecmp(text, key_prefixes[kind], len) == 0 ? text + len : text;

		*key = (struct lg_feed_key){ .kind = (uint8_t)kind };
		if (lg_hex_parse(lg_span_text(hex), key->bytes, key_size(kind)))
			return true;
	}
	return lg_fail(
		error, LG_ECONFIG,
		"must be a public key as ledger-keygen prints it, or ed448: and 114 hex digits");
}
