/*
 * Hashes and scalars for the vector code, and the choice between its two checks. A signature R, S
 * of message M under key A is valid if its points are allowed, S is below the group's order L, and
 * E = [8]([k]A + R - [S]B) is the neutral point, where k = SHA-512(R, A, M).
 *
 * A batch tests the sum of every [z]E, each with a weight z of its own. Multiplying by 8 leaves
 * each E in the group of prime order L. So valid signatures always pass. If one E is not neutral,
 * then whatever the others are, at most one of the 2^128 values of its z makes the sum neutral.
 *
 * The weights are hashed from every byte of the batch. To aim at them a forger would have to know
 * them first, and any change to a key, message or signature draws them all anew. Each batch that
 * is tried thus passes with a chance of 2^-128, so it is less work to find a secret key.
 * It also means that no random source is needed, and that a verdict can always be repeated.
 */
#include "crypto/batch.h"

#include <sodium.h>

#include "base/memory.h"
#include "crypto/vector_code.h"

#define POINT_SIZE crypto_core_ed25519_BYTES
#define WEIGHT_SIZE 16
#define WEIGHTS_PER_HASH (sizeof(struct lg_hash) / WEIGHT_SIZE)
/* A batch has a fixed cost, which this many vectors of signatures repay. */
#define MIN_VECTORS_FOR_BATCH 3

_Static_assert(sizeof(struct lg_signed) == 160, "a batch is hashed as it lies in memory");

/* Little-endian, as are all processors that have vector code here. */
union scalar {
	uint8_t bytes[crypto_core_ed25519_SCALARBYTES];
	uint64_t words[4];
};

static const union scalar order = { .words = { 0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0,
					       0x1000000000000000 } };

static union scalar s_of(const struct lg_signed *item)
{
	union scalar s;

	memcpy(&s, item->signature.bytes + POINT_SIZE, sizeof s);
	return s;
}

static bool is_below_order(union scalar s)
{
	for (size_t i = LG_COUNT(s.words); i-- > 0;)
		if (s.words[i] != order.words[i])
			return s.words[i] < order.words[i];
	return false;
}

/* As plain numbers, which is much quicker than modulo L. Returns the carry. */
static uint64_t add(union scalar *sum, union scalar addition)
{
	uint64_t carry = 0;

	for (size_t i = 0; i < LG_COUNT(sum->words); i++) {
		uint64_t *word = &sum->words[i];

		carry = __builtin_add_overflow(*word, carry, word);
		carry += __builtin_add_overflow(*word, addition.words[i], word);
	}
	return carry;
}

/* The sum overflows only for a scalar far above L. */
static struct lg_digits digits_of(union scalar scalar)
{
	struct lg_digits digits;

	add(&scalar, (union scalar){ .words = { LG_DIGIT_BIAS, LG_DIGIT_BIAS, LG_DIGIT_BIAS,
						LG_DIGIT_BIAS } });
	memcpy(&digits, &scalar, sizeof digits);
	return digits;
}

static void hash_challenges(const struct lg_signed *items, size_t count, struct lg_hash *challenges)
{
	struct lg_hasher hasher = { 0 };
	uint8_t points[2 * POINT_SIZE];

	for (size_t i = 0; i < count; i++) {
		memcpy(points, items[i].signature.bytes, POINT_SIZE);
		memcpy(points + POINT_SIZE, items[i].key.bytes, POINT_SIZE);
		lg_hasher_add(&hasher, LG_SPAN_OF(points), LG_SPAN_OF(items[i].message),
			      &challenges[i]);
	}
	lg_hasher_flush(&hasher);
}

/* 64 bytes modulo L. */
static union scalar reduced(const void *wide)
{
	union scalar scalar;

	crypto_core_ed25519_scalar_reduce(scalar.bytes, wide);
	return scalar;
}

static struct lg_equation equation_of(const struct lg_signed *item, union scalar times_a)
{
	struct lg_equation equation = { .times_a = digits_of(times_a) };

	memcpy(equation.a, item->key.bytes, POINT_SIZE);
	memcpy(equation.r, item->signature.bytes, POINT_SIZE);
	return equation;
}

void lg_verify_in_lanes(const struct lg_signed *items, size_t count, bool *valid)
{
	const struct lg_vector_code *code = lg_vector_code();
	struct lg_equation equations[LG_HASHER_LANES];
	struct lg_hash challenges[LG_HASHER_LANES];

	for (size_t lanes; count > 0; items += lanes, valid += lanes, count -= lanes) {
		lanes = LG_MIN(count, code->lanes);
		hash_challenges(items, lanes, challenges);
		for (size_t i = 0; i < lanes; i++) {
			equations[i] = equation_of(&items[i], reduced(&challenges[i]));
			equations[i].times_b = digits_of(s_of(&items[i]));
		}
		code->check_lanes(equations, lanes, valid);
		for (size_t i = 0; i < lanes; i++)
			valid[i] = valid[i] && is_below_order(s_of(&items[i]));
	}
}

/* WEIGHT_SIZE bytes for each, which the caller frees. */
static uint8_t *draw_weights(const struct lg_signed *items, size_t count)
{
	size_t hash_count = (count + WEIGHTS_PER_HASH - 1) / WEIGHTS_PER_HASH;
	struct lg_hash *hashes = lg_alloc(hash_count, sizeof *hashes), seed;
	struct lg_hasher hasher = { 0 };

	crypto_generichash(seed.bytes, sizeof seed, (const uint8_t *)items, count * sizeof *items,
			   NULL, 0);
	for (uint64_t i = 0; i < hash_count; i++)
		lg_hasher_add(&hasher, LG_SPAN_OF(seed), LG_SPAN_OF(i), &hashes[i]);
	lg_hasher_flush(&hasher);
	return (uint8_t *)hashes;
}

/*
 * The drawn bytes are taken as the weight's digits, so that it needs no window for a last carry.
 * Returns the weight that they stand for, plus L, as it may be negative.
 */
static union scalar weight_of(const uint8_t drawn[WEIGHT_SIZE], struct lg_digits *digits)
{
	static const union scalar minus_bias = { .words = { -LG_DIGIT_BIAS, ~LG_DIGIT_BIAS,
							    UINT64_MAX, UINT64_MAX } };
	union scalar z = { 0 };

	memcpy(z.bytes, drawn, WEIGHT_SIZE);
	*digits = (struct lg_digits){ { z.words[0], z.words[1], LG_DIGIT_BIAS, LG_DIGIT_BIAS } };
	add(&z, order);
	add(&z, minus_bias);
	return z;
}

bool lg_verify_as_batch(const struct lg_signed *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_below_order(s_of(&items[i])))
			return false;

	struct lg_equation *equations = lg_realloc(NULL, count, sizeof *equations);
	struct lg_hash *challenges = lg_realloc(NULL, count, sizeof *challenges);
	uint8_t *weights = draw_weights(items, count);
	union scalar sum_of_zs[2] = { 0 }; /* the lower and the upper half */

	hash_challenges(items, count, challenges);
	for (size_t i = 0; i < count; i++) {
		struct lg_digits times_r;
		union scalar z = weight_of(&weights[i * WEIGHT_SIZE], &times_r);
		union scalar k = reduced(&challenges[i]), s = s_of(&items[i]), zk, zs;

		crypto_core_ed25519_scalar_mul(zk.bytes, z.bytes, k.bytes);
		crypto_core_ed25519_scalar_mul(zs.bytes, z.bytes, s.bytes);
		sum_of_zs[1].words[0] += add(&sum_of_zs[0], zs);
		equations[i] = equation_of(&items[i], zk);
		equations[i].times_r = times_r;
	}

	struct lg_digits times_b = digits_of(reduced(sum_of_zs));
	bool holds = lg_vector_code()->check_sum(equations, count, &times_b);

	free(equations);
	free(challenges);
	free(weights);
	return holds;
}

size_t lg_verify_many(const struct lg_signed *items, size_t count)
{
	const struct lg_vector_code *code = lg_vector_code();

	if (code != NULL && count >= MIN_VECTORS_FOR_BATCH * code->lanes &&
	    lg_verify_as_batch(items, count))
		return count;
	for (size_t first = 0, lanes; first < count; first += lanes) {
		bool valid[LG_HASHER_LANES] = { false };

		lanes = code != NULL ? LG_MIN(count - first, code->lanes) : 1;
		/* libsodium is as quick for a single one. */
		if (lanes > 1)
			lg_verify_in_lanes(&items[first], lanes, valid);
		for (size_t i = 0; i < lanes; i++)
			if (!valid[i] && !lg_verify(&items[first + i]))
				return first + i;
	}
	return count;
}
