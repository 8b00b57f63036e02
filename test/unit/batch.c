/*
 * The lane check and the batch check against lg_verify, on every path that the processor has. For a
 * long run, give the number of random signatures and a seed: build/test/unit/batch 3400000 7
 */
#include "crypto/batch.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/rng.h"
#include "crypto/cpu.h"
#include "support/unit.h"
#include "support/vectors.h"

#define MAX_ITEMS 400
#define SECRETS 64
#define SMALL_POINTS 8

static struct lg_rng rng = { 1 };
static uint64_t random_signatures = 3000;
static enum lg_cpu_path best;

#define FOR_EACH_PATH(path)                                                                        \
	for (enum lg_cpu_path path = LG_CPU_AVX2; lg_cpu_limit(path), (path) <= best; (path)++)

/* Making signatures of every kind */

/* A key or a nonce: its point is [scalar]B, plus perhaps a point of small order. */
struct secret {
	uint8_t scalar[32], point[32];
};

static struct secret secrets[SECRETS], small[SMALL_POINTS];

enum kind {
	ORDINARY,
	MIXED_KEY,
	MIXED_R,
	BOTH_MIXED,
	SMALL_R,
	/* These are invalid, although the equation holds. */
	SMALL_KEY,
	LAX_KEY,
	LAX_R,
	S_PLUS_ORDER,
	/* And for these it fails. */
	S_IS_ORDER,
	HIGH_BITS_IN_S,
	RANDOM_KEY,
	RANDOM_R,
	FLIPPED_BIT,
	KINDS,
};

static bool is_valid(enum kind kind)
{
	return kind <= SMALL_R;
}

static size_t below(size_t bound)
{
	return (size_t)lg_rng_below(&rng, bound);
}

static void draw_scalar(uint8_t scalar[32])
{
	uint8_t wide[64];

	lg_rng_fill(&rng, wide, sizeof wide);
	crypto_core_ed25519_scalar_reduce(scalar, wide);
}

static void renew(struct secret *secret)
{
	draw_scalar(secret->scalar);
	assert_int_equal(crypto_scalarmult_ed25519_base_noclamp(secret->point, secret->scalar), 0);
}

static void mix(struct secret *secret)
{
	const uint8_t *addition = small[1 + below(SMALL_POINTS - 1)].point;

	assert_int_equal(crypto_core_ed25519_add(secret->point, secret->point, addition), 0);
}

/* A point of small order whose y is p or p + 1, or whose x is 0 and marked as odd. */
static struct secret lax(void)
{
	struct secret secret = small[below(2) * 4];

	if (below(3) == 0) {
		secret.point[31] |= 0x80;
	} else {
		memset(secret.point, 0xff, sizeof secret.point);
		secret.point[0] = (uint8_t)(0xed + below(2));
		secret.point[31] = below(2) ? 0x7f : 0xff;
	}
	return secret;
}

static struct lg_signed sign_with(const struct secret *key, const struct secret *nonce)
{
	struct lg_signed item;
	uint8_t k[32], *s = item.signature.bytes + 32;

	lg_rng_fill(&rng, &item.message, sizeof item.message);
	memcpy(item.key.bytes, key->point, 32);
	memcpy(item.signature.bytes, nonce->point, 32);

	struct lg_span parts[] = { LG_SPAN_OF(nonce->point), LG_SPAN_OF(item.key),
				   LG_SPAN_OF(item.message) };
	struct lg_hash challenge = lg_hash_of_parts(parts, LG_COUNT(parts));

	crypto_core_ed25519_scalar_reduce(k, challenge.bytes);
	crypto_core_ed25519_scalar_mul(s, k, key->scalar);
	crypto_core_ed25519_scalar_add(s, s, nonce->scalar);
	return item;
}

static void add_order(uint8_t s[32], size_t times)
{
	uint8_t order[32];

	crypto_core_ed25519_scalar_negate(order, (uint8_t[32]){ 1 });
	sodium_increment(order, sizeof order);
	while (times-- > 0)
		sodium_add(s, order, sizeof order);
}

static struct lg_signed make(enum kind kind)
{
	if (below(8) == 0)
		renew(&secrets[below(SECRETS)]);

	struct secret key = secrets[below(SECRETS)], nonce = secrets[below(SECRETS)];

	if (kind == MIXED_KEY || kind == BOTH_MIXED)
		mix(&key);
	if (kind == MIXED_R || kind == BOTH_MIXED)
		mix(&nonce);
	if (kind == SMALL_KEY || kind == LAX_KEY)
		key = kind == LAX_KEY ? lax() : small[below(SMALL_POINTS)];
	if (kind == SMALL_R || kind == LAX_R)
		nonce = kind == LAX_R ? lax() : small[below(SMALL_POINTS)];
	if (kind == RANDOM_KEY || kind == RANDOM_R)
		lg_rng_fill(&rng, kind == RANDOM_KEY ? key.point : nonce.point, 32);

	struct lg_signed item = sign_with(&key, &nonce);
	uint8_t *s = item.signature.bytes + 32;

	if (kind == S_IS_ORDER)
		memset(s, 0, 32);
	if (kind == S_IS_ORDER || kind == S_PLUS_ORDER)
		add_order(s, kind == S_IS_ORDER || below(2) ? 1 : 1 + below(14));
	if (kind == HIGH_BITS_IN_S)
		s[31] |= (uint8_t)(0x20 << below(3));
	if (kind == FLIPPED_BIT)
		((uint8_t *)&item)[below(sizeof item)] ^= (uint8_t)(1 << below(8));
	return item;
}

static struct lg_signed items[MAX_ITEMS];

static void make_valid_items(size_t count)
{
	for (size_t i = 0; i < count; i++)
		items[i] = make(i % 4 == 0 ? (enum kind)below(SMALL_R + 1) : ORDINARY);
}

/* The tests */

/* `bad` is the place of the only invalid one, or `count`. */
static void assert_verdicts(size_t count, size_t bad)
{
	bool valid[MAX_ITEMS];

	lg_verify_in_lanes(items, count, valid);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(valid[i], i != bad);
	assert_int_equal(lg_verify_as_batch(items, count), bad == count);
}

TEST(the_vectors_get_their_verdicts)
{
	json_t *vectors = vector_json("ledger/ed25519.json"), *item;
	size_t i;

	make_valid_items(2);
	json_array_foreach (vector_array(vectors, "signatures"), i, item) {
		vector_fill(item, "key", &items[1].key, sizeof items->key);
		vector_fill(item, "message", &items[1].message, sizeof items->message);
		vector_fill(item, "signature", &items[1].signature, sizeof items->signature);
		FOR_EACH_PATH (path)
			assert_verdicts(2, json_is_true(json_object_get(item, "valid")) ? 2 : 1);
	}
	json_decref(vectors);
}

TEST(each_kind_gets_its_verdict_in_each_lane_of_a_full_or_part_filled_vector)
{
	for (enum kind kind = ORDINARY; kind < KINDS; kind++) {
		for (size_t place = 0; place < 10; place++) {
			size_t count = place + 1 + below(10 - place);

			make_valid_items(count);
			items[place] = make(kind);
			FOR_EACH_PATH (path)
				assert_verdicts(count, is_valid(kind) ? count : place);
		}
	}
}

/* With equal weights, an S that is too large would make up for one that is too small. */
TEST(errors_that_cancel_do_not_pass_as_a_batch)
{
	uint8_t error[32];

	for (size_t distance = 1; distance <= 17; distance++) {
		size_t count = distance < 17 ? 20 : 200, first = below(count - distance);
		uint8_t *more = items[first].signature.bytes + 32;
		uint8_t *less = items[first + distance].signature.bytes + 32;

		make_valid_items(count);
		if (distance % 2 == 0)
			items[first + distance] = items[first];
		draw_scalar(error);
		crypto_core_ed25519_scalar_add(more, more, error);
		crypto_core_ed25519_scalar_sub(less, less, error);
		FOR_EACH_PATH (path) {
			assert_false(lg_verify_as_batch(items, count));
			assert_int_equal(lg_verify_many(items, count), first);
		}
	}
}

TEST(a_batch_of_one_signature_many_times_over_is_valid)
{
	items[0] = make(BOTH_MIXED);
	for (size_t i = 1; i < 200; i++)
		items[i] = items[0];
	FOR_EACH_PATH (path)
		assert_true(lg_verify_as_batch(items, 200));
}

TEST(the_first_bad_one_is_found_among_any_number_on_every_path)
{
	static const size_t counts[] = { 0, 1, 2, 5, 9, 12, 24, 25, 161 };

	for (size_t i = 0; i < LG_COUNT(counts); i++) {
		size_t count = counts[i], bad = below(count + 1);

		make_valid_items(count);
		FOR_EACH_PATH (path)
			assert_int_equal(lg_verify_many(items, count), count);
		for (size_t place = bad; place < count; place += 3)
			items[place] = make(FLIPPED_BIT);
		FOR_EACH_PATH (path)
			assert_int_equal(lg_verify_many(items, count), bad);
		lg_cpu_limit(LG_CPU_PORTABLE);
		assert_int_equal(lg_verify_many(items, count), bad);
	}
}

/* The valid ones pass as a batch, and a part of them fails with one invalid one put among them. */
static void compare_batches(const bool *valid, size_t count)
{
	static struct lg_signed batch[MAX_ITEMS];
	const struct lg_signed *bad = NULL;
	size_t good = 0;

	for (size_t i = 0; i < count; i++) {
		if (valid[i])
			batch[good++] = items[i];
		else
			bad = &items[i];
	}
	if (good == 0)
		return;
	FOR_EACH_PATH (path)
		assert_true(lg_verify_as_batch(batch, good));
	if (bad == NULL)
		return;
	good = below(8) == 0 ? good : 1 + below(LG_MIN(good, 16));
	batch[below(good)] = *bad;
	FOR_EACH_PATH (path)
		assert_false(lg_verify_as_batch(batch, good));
}

TEST(random_signatures_get_the_verdicts_of_libsodium_and_the_cofactor)
{
	bool valid[MAX_ITEMS], found[MAX_ITEMS];
	uint64_t done = 0, refused = 0;

	for (size_t round = 1; done < random_signatures; round++) {
		size_t count = 1 + below(MAX_ITEMS);

		for (size_t i = 0; i < count; i++) {
			enum kind kind = below(10) == 0 ? (enum kind)below(KINDS) : ORDINARY;

			items[i] = make(kind);
			valid[i] = lg_verify(&items[i]);
			assert_int_equal(valid[i], is_valid(kind));
			refused += !valid[i];
		}
		FOR_EACH_PATH (path) {
			lg_verify_in_lanes(items, count, found);
			assert_memory_equal(found, valid, count);
		}
		compare_batches(valid, count);
		done += count;
		if (round % 1000 == 0 || done >= random_signatures)
			fprintf(stderr,
				"# %" PRIu64 " signatures, %" PRIu64
				" invalid, on each of %d paths\n",
				done, refused, (int)best);
	}
}

static int set_up(void **fixture)
{
	static const char of_order_8[] =
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a";
	int failed = sodium_hex2bin(small[1].point, 32, of_order_8, 64, NULL, NULL, NULL);

	(void)fixture;
	small[0].point[0] = 1;
	for (size_t i = 2; i < SMALL_POINTS; i++)
		failed |=
			crypto_core_ed25519_add(small[i].point, small[i - 1].point, small[1].point);
	for (size_t i = 0; i < SECRETS; i++)
		renew(&secrets[i]);
	return failed;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_vectors_get_their_verdicts),
		cmocka_unit_test(
			each_kind_gets_its_verdict_in_each_lane_of_a_full_or_part_filled_vector),
		cmocka_unit_test(errors_that_cancel_do_not_pass_as_a_batch),
		cmocka_unit_test(a_batch_of_one_signature_many_times_over_is_valid),
		cmocka_unit_test(the_first_bad_one_is_found_among_any_number_on_every_path),
		cmocka_unit_test(random_signatures_get_the_verdicts_of_libsodium_and_the_cofactor),
	};

	if (argc == 3) {
		random_signatures = strtoull(argv[1], NULL, 10);
		rng.state = strtoull(argv[2], NULL, 10);
	}
	best = lg_cpu_path();
	return sodium_init() < 0 || cmocka_run_group_tests(tests, set_up, NULL);
}
