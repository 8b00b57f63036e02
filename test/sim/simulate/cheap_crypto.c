/*
 * Cheap stand-ins for signatures and hashes, which would take two thirds of a run's
 * time. The linker's --wrap puts them in place, in the simulator alone (see sim.mk).
 *
 * A stand-in signature is a mix of the public key and the message, so it holds for just that pair
 * and a forgery fails as before. Anyone could compute one, but the adversary signs only through
 * lg_sign, with its own keys.
 */
#include "sim/simulate/cheap_crypto.h"

#include <gnutls/crypto.h>
#include <nettle/sha2.h>
#include <sodium.h>
#include <string.h>

#include "crypto/cpu.h"
#include "crypto/ed25519.h"
#include "crypto/p521.h"

__typeof__(crypto_sign_detached) WRAPPER(crypto_sign_detached), ORIGINAL(crypto_sign_detached);
__typeof__(crypto_sign_verify_detached) WRAPPER(crypto_sign_verify_detached),
	ORIGINAL(crypto_sign_verify_detached);
__typeof__(crypto_generichash) WRAPPER(crypto_generichash), ORIGINAL(crypto_generichash);
__typeof__(crypto_shorthash) WRAPPER(crypto_shorthash), ORIGINAL(crypto_shorthash);

__typeof__(nettle_sha512_update) WRAPPER(nettle_sha512_update), ORIGINAL(nettle_sha512_update);
__typeof__(nettle_sha512_digest) WRAPPER(nettle_sha512_digest), ORIGINAL(nettle_sha512_digest);
__typeof__(gnutls_hash_fast) WRAPPER(gnutls_hash_fast), ORIGINAL(gnutls_hash_fast);

__typeof__(lg_key_is_eligible) WRAPPER(lg_key_is_eligible), ORIGINAL(lg_key_is_eligible);
__typeof__(lg_p521_sign) WRAPPER(lg_p521_sign), ORIGINAL(lg_p521_sign);
__typeof__(lg_p521_verify) WRAPPER(lg_p521_verify), ORIGINAL(lg_p521_verify);

static bool uses_real_crypto;

void use_real_crypto(bool is_real)
{
	uses_real_crypto = is_real;
	/* Our own vector code has no stand-in. */
	lg_cpu_limit(is_real ? LG_CPU_IFMA : LG_CPU_PORTABLE);
}

/* It can be undone, so a change of one word always shows. */
static uint64_t stir(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0xbf58476d1ce4e5b9;
	return state ^ state >> 29;
}

static uint64_t absorb(uint64_t state, const uint8_t *bytes, size_t len)
{
	uint64_t word = 0;

	state = stir(state, len + 1);
	for (; len >= sizeof word; bytes += sizeof word, len -= sizeof word) {
		memcpy(&word, bytes, sizeof word);
		state = stir(state, word);
	}
	for (word = 0; len > 0; len--)
		word = word << 8 | *bytes++;
	return stir(stir(state, word), 0);
}

/* `len` is a multiple of 8. */
static void squeeze(uint64_t state, uint8_t *out, size_t len)
{
	for (size_t done = 0; done < len; done += sizeof state) {
		uint64_t word = stir(stir(state, done), state);

		memcpy(out + done, &word, sizeof word);
	}
}

static void sign(uint8_t *signature, const uint8_t *message, size_t len, const uint8_t *key)
{
	squeeze(absorb(absorb(0, key, sizeof(struct lg_key)), message, len), signature,
		crypto_sign_BYTES);
	/* Out of range for Ed25519, so that lg_verify's second try refuses a forgery at once. */
	signature[crypto_sign_BYTES - 1] = 0xff;
}

int wrapped_crypto_sign_detached(unsigned char *signature, unsigned long long *signature_len,
				 const unsigned char *message, unsigned long long len,
				 const unsigned char *secret)
{
	if (uses_real_crypto)
		return original_crypto_sign_detached(signature, signature_len, message, len,
						     secret);
	sign(signature, message, len, secret + offsetof(struct lg_signer, key));
	return 0;
}

int wrapped_crypto_sign_verify_detached(const unsigned char *signature,
					const unsigned char *message, unsigned long long len,
					const unsigned char *key)
{
	uint8_t right[crypto_sign_BYTES];

	if (uses_real_crypto)
		return original_crypto_sign_verify_detached(signature, message, len, key);
	sign(right, message, len, key);
	return memcmp(right, signature, sizeof right) == 0 ? 0 : -1;
}

/* In DER and in the low form: r is 0x01 and then the mix, and s is 1. */
static void sign_for_board(struct lg_buf *out, const struct lg_p521_key *key,
			   const struct lg_hash *digest)
{
	uint64_t mix = absorb(absorb(0, lg_p521_key_span(key).p, LG_P521_KEY_DIGITS), digest->bytes,
			      sizeof digest->bytes);

	lg_put(out, "\x30\x0e\x02\x09\x01", 5);
	lg_put(out, &mix, sizeof mix);
	lg_put(out, "\x02\x01\x01", 3);
}

void wrapped_lg_p521_sign(struct lg_buf *out, const struct lg_p521_signer *signer,
			  const struct lg_hash *digest)
{
	if (uses_real_crypto)
		original_lg_p521_sign(out, signer, digest);
	else
		sign_for_board(out, &signer->key, digest);
}

bool wrapped_lg_p521_verify(const struct lg_p521_key *key, const struct lg_hash *digest,
			    struct lg_span signature)
{
	struct lg_buf right = { 0 };

	if (uses_real_crypto)
		return original_lg_p521_verify(key, digest, signature);
	sign_for_board(&right, key, digest);

	bool holds = lg_span_equal(lg_buf_span(&right), signature);

	lg_buf_free(&right);
	return holds;
}

int wrapped_crypto_generichash(unsigned char *out, size_t out_len, const unsigned char *in,
			       unsigned long long len, const unsigned char *key, size_t key_len)
{
	if (uses_real_crypto)
		return original_crypto_generichash(out, out_len, in, len, key, key_len);
	squeeze(absorb(absorb(0, key, key_len), in, len), out, out_len);
	return 0;
}

int wrapped_crypto_shorthash(unsigned char *out, const unsigned char *in, unsigned long long len,
			     const unsigned char *key)
{
	if (uses_real_crypto)
		return original_crypto_shorthash(out, in, len, key);
	squeeze(absorb(absorb(0, key, crypto_shorthash_KEYBYTES), in, len), out,
		crypto_shorthash_BYTES);
	return 0;
}

/* Block by block, so that it does not matter how the input is cut into parts. */
void wrapped_nettle_sha512_update(struct sha512_ctx *context, size_t len, const uint8_t *bytes)
{
	if (uses_real_crypto) {
		original_nettle_sha512_update(context, len, bytes);
		return;
	}
	for (size_t part; len > 0; bytes += part, len -= part) {
		part = LG_MIN(len, sizeof context->block - context->index);
		memcpy(context->block + context->index, bytes, part);
		context->index = (unsigned)((context->index + part) % sizeof context->block);
		if (context->index == 0)
			context->state[0] =
				absorb(context->state[0], context->block, sizeof context->block);
	}
}

void wrapped_nettle_sha512_digest(struct sha512_ctx *context, size_t len, uint8_t *out)
{
	if (uses_real_crypto)
		original_nettle_sha512_digest(context, len, out);
	else
		squeeze(absorb(context->state[0], context->block, context->index), out, len);
}

int wrapped_gnutls_hash_fast(gnutls_digest_algorithm_t algorithm, const void *bytes, size_t len,
			     void *out)
{
	if (uses_real_crypto || algorithm != GNUTLS_DIG_SHA512)
		return original_gnutls_hash_fast(algorithm, bytes, len, out);

	struct lg_hash hash = lg_hash_of((struct lg_span){ bytes, len });

	memcpy(out, &hash, sizeof hash);
	return 0;
}

/* The real answer, but a run has one candidate and asks about it again and again. */
bool wrapped_lg_key_is_eligible(const struct lg_key *key)
{
	static struct lg_key last_key;
	static bool was_eligible;

	if (!was_eligible || !lg_key_equal(key, &last_key))
		was_eligible = original_lg_key_is_eligible(key);
	last_key = *key;
	return was_eligible;
}
