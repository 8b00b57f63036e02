/* libsodium's check comes first. Only what it refuses is tried again with the cofactor. */
#include "crypto/ed25519.h"

#include <sodium.h>

#define POINT_SIZE crypto_core_ed25519_BYTES
#define SCALAR_SIZE crypto_core_ed25519_SCALARBYTES
#define COFACTOR_DOUBLINGS 3

_Static_assert(sizeof(struct lg_signer) == crypto_sign_SECRETKEYBYTES, "it is libsodium's key");

struct point {
	uint8_t bytes[POINT_SIZE];
};

static const struct point neutral = { { 1 } };

void lg_signer_from_seed(struct lg_signer *signer, const uint8_t seed[32])
{
	struct lg_signer made; /* `seed` may lie inside *signer */
	struct lg_key key;

	crypto_sign_seed_keypair(key.bytes, (uint8_t *)&made, seed);
	*signer = made;
	sodium_memzero(&made, sizeof made);
}

struct lg_signature lg_sign(const struct lg_signer *signer, const struct lg_hash *message)
{
	struct lg_signature signature;

	crypto_sign_detached(signature.bytes, NULL, message->bytes, sizeof *message,
			     (const uint8_t *)signer);
	return signature;
}

static bool same_point(const struct point *a, const struct point *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* Both are known to be points, so this cannot fail. */
static struct point add(struct point a, struct point b)
{
	struct point sum = neutral;

	crypto_core_ed25519_add(sum.bytes, a.bytes, b.bytes);
	return sum;
}

/* libsodium reads lax encodings but writes only canonical ones, so adding nothing tells which. */
static bool decode_canonical(const uint8_t bytes[POINT_SIZE], struct point *point)
{
	return crypto_core_ed25519_add(point->bytes, bytes, neutral.bytes) == 0 &&
	       memcmp(point->bytes, bytes, POINT_SIZE) == 0;
}

static struct point times_cofactor(struct point point)
{
	for (int i = 0; i < COFACTOR_DOUBLINGS; i++)
		point = add(point, point);
	return point;
}

/* `point` is of prime order, so libsodium fails only to report a neutral product. */
static struct point multiply(const uint8_t scalar[SCALAR_SIZE], struct point point)
{
	struct point product;

	if (crypto_scalarmult_ed25519_noclamp(product.bytes, scalar, point.bytes) != 0)
		return neutral;
	return product;
}

static struct point multiply_base(const uint8_t scalar[SCALAR_SIZE])
{
	struct point product;

	if (crypto_scalarmult_ed25519_base_noclamp(product.bytes, scalar) != 0)
		return neutral;
	return product;
}

static bool is_reduced(const uint8_t scalar[SCALAR_SIZE])
{
	uint8_t wide[crypto_core_ed25519_NONREDUCEDSCALARBYTES] = { 0 };
	uint8_t reduced[SCALAR_SIZE];

	memcpy(wide, scalar, SCALAR_SIZE);
	crypto_core_ed25519_scalar_reduce(reduced, wide);
	return memcmp(reduced, scalar, SCALAR_SIZE) == 0;
}

/* [8][S]B = [8]R + [k][8]A, in the letters of RFC 8032. */
static bool verify_cofactored(const struct lg_signed *item)
{
	const uint8_t *s = item->signature.bytes + POINT_SIZE;
	struct point a, r;

	if (!is_reduced(s) || !decode_canonical(item->key.bytes, &a) ||
	    !decode_canonical(item->signature.bytes, &r))
		return false;

	struct point cleared_a = times_cofactor(a);

	if (same_point(&cleared_a, &neutral))
		return false;

	struct lg_span parts[] = { LG_SPAN_OF(r), LG_SPAN_OF(a), LG_SPAN_OF(item->message) };
	struct lg_hash challenge = lg_hash_of_parts(parts, LG_COUNT(parts));
	uint8_t k[SCALAR_SIZE];

	crypto_core_ed25519_scalar_reduce(k, challenge.bytes);

	struct point left = times_cofactor(multiply_base(s));
	struct point right = add(times_cofactor(r), multiply(k, cleared_a));

	return same_point(&left, &right);
}

bool lg_verify(const struct lg_signed *item)
{
	return crypto_sign_verify_detached(item->signature.bytes, item->message.bytes,
					   sizeof item->message, item->key.bytes) == 0 ||
	       verify_cofactored(item);
}

/*
 * Some releases of crypto_core_ed25519_is_valid_point miss a component of order 2. Multiplying by
 * 8 and then by its inverse removes any small component, so only a key without one comes back.
 */
bool lg_key_is_eligible(const struct lg_key *key)
{
	static const uint8_t cofactor[SCALAR_SIZE] = { 1 << COFACTOR_DOUBLINGS };
	uint8_t inverse[SCALAR_SIZE];
	struct point point;

	if (!decode_canonical(key->bytes, &point) || same_point(&point, &neutral))
		return false;
	crypto_core_ed25519_scalar_invert(inverse, cofactor);

	struct point restored = multiply(inverse, times_cofactor(point));

	return same_point(&restored, &point);
}
