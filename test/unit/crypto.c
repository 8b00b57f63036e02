#include <sodium.h>

#include "base/rng.h"
#include "crypto/cpu.h"
#include "crypto/merkle.h"
#include "crypto/sigcache.h"
#include "support/unit.h"
#include "support/vectors.h"
#include "wire/crc32c.h"

TEST(signatures_get_the_cofactored_verdict_with_and_without_the_cache)
{
	json_t *vectors = vector_json("ledger/ed25519.json"), *item;
	struct lg_sigcache *cache = lg_sigcache_new(1024);
	struct lg_signed what;
	size_t i;

	json_array_foreach (vector_array(vectors, "signatures"), i, item) {
		bool valid = json_is_true(json_object_get(item, "valid"));

		vector_fill(item, "key", &what.key, sizeof what.key);
		vector_fill(item, "message", &what.message, sizeof what.message);
		vector_fill(item, "signature", &what.signature, sizeof what.signature);
		if (lg_verify(&what) != valid || lg_sigcache_verify(cache, &what) != valid ||
		    lg_sigcache_verify(cache, &what) != valid)
			fail_msg("%s: %s", vector_text(item, "group"), vector_text(item, "name"));
	}
	lg_sigcache_free(cache);
	json_decref(vectors);
}

TEST(only_keys_of_prime_order_are_eligible)
{
	json_t *vectors = vector_json("ledger/ed25519.json"), *item;
	struct lg_key key;
	size_t i;

	json_array_foreach (vector_array(vectors, "keys"), i, item) {
		vector_fill(item, "key", &key, sizeof key);
		if (lg_key_is_eligible(&key) != json_is_true(json_object_get(item, "eligible")))
			fail_msg("%s", vector_text(item, "name"));
	}
	json_decref(vectors);
}

TEST(the_cache_answers_only_for_the_very_key_message_and_signature)
{
	struct lg_sigcache *cache = lg_sigcache_new(1024);
	struct lg_signed what = { .message = { { 1 } } };
	struct lg_signer signer;

	lg_signer_from_seed(&signer, (uint8_t[32]){ 7 });
	what.key = signer.key;
	what.signature = lg_sign(&signer, &what.message);
	assert_true(lg_sigcache_verify(cache, &what));
	assert_true(lg_sigcache_verify(cache, &what));
	assert_int_equal(lg_sigcache_misses(cache), 1);
	for (size_t byte = 0; byte < sizeof what; byte++) {
		struct lg_signed changed = what;

		((uint8_t *)&changed)[byte] ^= 1;
		assert_false(lg_sigcache_verify(cache, &changed));
	}
	lg_sigcache_free(cache);
}

static void hash_every_length(enum lg_cpu_path path)
{
	static struct lg_hash hashes[LG_HASHER_MAX_INPUT + 1];
	static struct lg_hasher hasher;
	uint8_t bytes[2 * LG_HASHER_MAX_INPUT];

	lg_cpu_limit(path);
	if (lg_cpu_path() != path)
		skip();
	lg_rng_fill(&(struct lg_rng){ 1 }, bytes, sizeof bytes);
	/* Each stride leaves another number of lanes empty. */
	for (size_t stride = 1; stride <= LG_HASHER_LANES + 1; stride++) {
		memset(hashes, 0, sizeof hashes);
		for (size_t len = 0; len < LG_COUNT(hashes); len++) {
			size_t head = len / stride;

			lg_hasher_add(&hasher, (struct lg_span){ bytes + len, head },
				      (struct lg_span){ bytes + len + head, len - head },
				      &hashes[len]);
			if (len % stride == 0)
				lg_hasher_flush(&hasher);
		}
		lg_hasher_flush(&hasher);
		for (size_t len = 0; len < LG_COUNT(hashes); len++) {
			struct lg_hash expected = lg_hash_of((struct lg_span){ bytes + len, len });

			assert_memory_equal(&hashes[len], &expected, sizeof expected);
		}
	}
}

TEST(the_portable_hasher_agrees_with_gnutls)
{
	hash_every_length(LG_CPU_PORTABLE);
}

TEST(the_avx2_hasher_agrees_with_gnutls)
{
	hash_every_length(LG_CPU_AVX2);
}

TEST(the_avx512_hasher_agrees_with_gnutls)
{
	hash_every_length(LG_CPU_AVX512);
}

TEST(a_merkle_path_proves_its_leaf_at_its_place_only)
{
	struct lg_hash leaves[19];
	struct lg_merkle_path path;

	lg_rng_fill(&(struct lg_rng){ 2 }, leaves, sizeof leaves);
	for (size_t count = 2; count <= LG_COUNT(leaves); count++) {
		struct lg_hash root = lg_merkle_root(leaves, count);

		for (size_t i = 0; i < count; i++) {
			lg_merkle_path(leaves, count, i, &path);
			assert_true(lg_merkle_path_holds(&path, &leaves[i], &root));
			assert_false(lg_merkle_path_holds(&path, &leaves[(i + 1) % count], &root));
			path.index = (i + 1) % count;
			assert_false(lg_merkle_path_holds(&path, &leaves[i], &root));
		}
	}
}

TEST(the_portable_crc_agrees_with_the_processors_at_every_length_and_alignment)
{
	struct lg_rng rng = { 1 };
	uint8_t bytes[200];

	assert_int_equal(lg_crc32c_portable(lg_span_text("123456789")), 0xe3069283);
	lg_rng_fill(&rng, bytes, sizeof bytes);
	for (size_t start = 0; start < 8; start++) {
		for (size_t len = 0; start + len <= sizeof bytes; len++) {
			struct lg_span part = { bytes + start, len };

			assert_int_equal(lg_crc32c_portable(part), lg_crc32c(part));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_get_the_cofactored_verdict_with_and_without_the_cache),
		cmocka_unit_test(only_keys_of_prime_order_are_eligible),
		cmocka_unit_test(the_cache_answers_only_for_the_very_key_message_and_signature),
		cmocka_unit_test(the_portable_hasher_agrees_with_gnutls),
		cmocka_unit_test(the_avx2_hasher_agrees_with_gnutls),
		cmocka_unit_test(the_avx512_hasher_agrees_with_gnutls),
		cmocka_unit_test(
			the_portable_crc_agrees_with_the_processors_at_every_length_and_alignment),
		cmocka_unit_test(a_merkle_path_proves_its_leaf_at_its_place_only),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
