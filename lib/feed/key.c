#include "feed/key.h"

#include <nettle/eddsa.h>
#include <sodium.h>
#include <stdio.h>

#include "base/text.h"
#include "crypto/ed25519.h"

#define LONGEST_PURPOSE 32

static const char *const prefixes[] = { [LG_ED25519] = "ed25519:", [LG_ED448] = "ed448:" };

size_t lg_feed_key_size(enum lg_feed_key_kind kind)
{
	return kind == LG_ED448 ? ED448_KEY_SIZE : crypto_sign_PUBLICKEYBYTES;
}

struct lg_feed_key lg_feed_key_of(enum lg_feed_key_kind kind, const uint8_t *bytes)
{
	struct lg_feed_key key = { .kind = (uint8_t)kind };

	memcpy(key.bytes, bytes, lg_feed_key_size(kind));
	return key;
}

static struct lg_span span_of(const struct lg_feed_key *key)
{
	return (struct lg_span){ key->bytes, lg_feed_key_size(key->kind) };
}

void lg_feed_signer_init(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 const uint8_t *secret)
{
	uint8_t pair[crypto_sign_SECRETKEYBYTES];

	*signer = (struct lg_feed_signer){ .key.kind = (uint8_t)kind };
	memcpy(signer->secret, secret, lg_feed_key_size(kind));
	if (kind == LG_ED448)
		ed448_shake256_public_key(signer->key.bytes, secret);
	else
		crypto_sign_seed_keypair(signer->key.bytes, pair, secret);
	sodium_memzero(pair, sizeof pair);
}

void lg_feed_signer_draw(struct lg_feed_signer *signer, enum lg_feed_key_kind kind,
			 lg_random_fill *random)
{
	uint8_t secret[LG_FEED_KEY_MAX_SIZE];

	random(secret, sizeof secret);
	lg_feed_signer_init(signer, kind, secret);
	sodium_memzero(secret, sizeof secret);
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
	lg_cbor_into(reader, key.bytes, lg_feed_key_size(key.kind), "a public key");
	return key;
}

void lg_put_feed_key(struct lg_buf *buf, const struct lg_feed_key *key)
{
	lg_put_cbor_array(buf, 2);
	lg_put_cbor_uint(buf, key->kind);
	lg_put_cbor_bytes(buf, span_of(key));
}

struct lg_span lg_feed_signature_span(const struct lg_feed_signature *signature,
				      const struct lg_feed_key *signer)
{
	return (struct lg_span){ signature->bytes, 2 * lg_feed_key_size(signer->kind) };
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

	snprintf(out.text, sizeof out.text, "%s%s", prefixes[key->kind], lg_hex(span_of(key)).text);
	return out;
}

bool lg_feed_key_parse(const char *text, struct lg_feed_key *key)
{
	for (enum lg_feed_key_kind kind = LG_ED25519; kind <= LG_ED448; kind++) {
		size_t len = strlen(prefixes[kind]);
		const char *hex = strncasecmp(text, prefixes[kind], len) == 0 ? text + len : text;

		*key = (struct lg_feed_key){ .kind = (uint8_t)kind };
		if (lg_hex_parse(lg_span_text(hex), key->bytes, lg_feed_key_size(kind)))
			return true;
	}
	return false;
}
