/* Legacy signatures through libsecp256k1, over the message form that wallets sign. */
#include "crypto/legacy.h"

#include <assert.h>
#include <nettle/sha2.h>
#include <secp256k1_recovery.h>

#define COMPRESSED_KEY_SIZE 33
#define UNCOMPRESSED_KEY_PREFIX 4
#define RECOVERY_IDS 4

/* The first header byte for a form of key; the recovery id is added to it. */
static int first_header(bool compressed)
{
	return compressed ? 31 : 27;
}

static bool header_suits(uint8_t header, bool compressed)
{
	return header >= first_header(compressed) &&
	       header < first_header(compressed) + RECOVERY_IDS;
}

static void hash_counted(struct sha256_ctx *context, const char *text)
{
	uint8_t len = (uint8_t)strlen(text);

	assert(strlen(text) < 253);
	sha256_update(context, 1, &len);
	sha256_update(context, len, (const uint8_t *)text);
}

static void digest_of(const char *text, uint8_t digest[SHA256_DIGEST_SIZE])
{
	struct sha256_ctx context;

	sha256_init(&context);
	hash_counted(&context, "DarkNet Signed Message:\n");
	hash_counted(&context, text);
	sha256_digest(&context, SHA256_DIGEST_SIZE, digest);
	sha256_update(&context, SHA256_DIGEST_SIZE, digest);
	sha256_digest(&context, SHA256_DIGEST_SIZE, digest);
}

bool lg_legacy_verify(struct lg_span key, const char *text,
		      const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE])
{
	const secp256k1_context *context = secp256k1_context_static;
	bool compressed = key.len == COMPRESSED_KEY_SIZE;
	uint8_t digest[SHA256_DIGEST_SIZE];
	secp256k1_ecdsa_signature parsed;
	secp256k1_pubkey point;

	/* The library would also take the hybrid forms of a key. It refuses a high s by itself. */
	if (!header_suits(signature[0], compressed) ||
	    (!compressed && key.p[0] != UNCOMPRESSED_KEY_PREFIX))
		return false;
	digest_of(text, digest);
	return secp256k1_ec_pubkey_parse(context, &point, key.p, key.len) &&
	       secp256k1_ecdsa_signature_parse_compact(context, &parsed, signature + 1) &&
	       secp256k1_ecdsa_verify(context, &parsed, digest, &point);
}

bool lg_legacy_recover(const char *text, const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE],
		       uint8_t key[LG_LEGACY_KEY_MAX_SIZE])
{
	const secp256k1_context *context = secp256k1_context_static;
	bool compressed = header_suits(signature[0], true);
	secp256k1_ecdsa_recoverable_signature parsed;
	uint8_t digest[SHA256_DIGEST_SIZE];
	size_t len = LG_LEGACY_KEY_MAX_SIZE;
	secp256k1_pubkey point;

	digest_of(text, digest);
	memset(key, 0, len);
	return header_suits(signature[0], compressed) &&
	       secp256k1_ecdsa_recoverable_signature_parse_compact(
		       context, &parsed, signature + 1, signature[0] - first_header(compressed)) &&
	       secp256k1_ecdsa_recover(context, &point, &parsed, digest) &&
	       secp256k1_ec_pubkey_serialize(context, key, &len, &point,
					     compressed ? SECP256K1_EC_COMPRESSED
							: SECP256K1_EC_UNCOMPRESSED) &&
	       lg_legacy_verify((struct lg_span){ key, len }, text, signature);
}

void lg_legacy_lower_s(uint8_t signature[LG_LEGACY_SIGNATURE_SIZE])
{
	const secp256k1_context *context = secp256k1_context_static;
	secp256k1_ecdsa_signature parsed;

	if (!secp256k1_ecdsa_signature_parse_compact(context, &parsed, signature + 1) ||
	    !secp256k1_ecdsa_signature_normalize(context, &parsed, &parsed))
		return;
	secp256k1_ecdsa_signature_serialize_compact(context, signature + 1, &parsed);
	/* Negating s flips the low bit of the recovery id. */
	signature[0] = (uint8_t)(((signature[0] - first_header(false)) ^ 1) + first_header(false));
}

bool lg_legacy_sign(const uint8_t secret[LG_LEGACY_SECRET_SIZE], bool compressed, const char *text,
		    uint8_t signature[LG_LEGACY_SIGNATURE_SIZE])
{
	secp256k1_context *context = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
	secp256k1_ecdsa_recoverable_signature made;
	uint8_t digest[SHA256_DIGEST_SIZE];
	int recovery_id = 0;

	digest_of(text, digest);
	bool done = secp256k1_ecdsa_sign_recoverable(context, &made, digest, secret, NULL, NULL) &&
		    secp256k1_ecdsa_recoverable_signature_serialize_compact(context, signature + 1,
									    &recovery_id, &made);

	signature[0] = (uint8_t)(first_header(compressed) + recovery_id);
	secp256k1_context_destroy(context);
	return done;
}
