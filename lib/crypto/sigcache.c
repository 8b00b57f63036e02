/* A set-associative cache: a digest picks its set, and replaces the oldest entry there. */
#include "crypto/sigcache.h"

#include <sodium.h>
#include <stdatomic.h>

#include "base/memory.h"

#define WAYS 16

/* Stands for key, message and signature together. */
struct digest {
	uint8_t bytes[crypto_generichash_BYTES];
};

/* A thread that finds a set busy passes it by, and at worst checks a signature again. */
struct set {
	atomic_bool busy;
	uint8_t oldest;
	struct digest digests[WAYS];
};

struct lg_sigcache {
	_Atomic uint64_t misses;
	size_t set_count;
	struct set *sets;
};

struct lg_sigcache *lg_sigcache_new(size_t entries)
{
	struct lg_sigcache *cache = LG_NEW(struct lg_sigcache);

	cache->set_count = LG_MAX(entries / WAYS, 1);
	cache->sets = lg_alloc(cache->set_count, sizeof *cache->sets);
	return cache;
}

void lg_sigcache_free(struct lg_sigcache *cache)
{
	if (cache == NULL)
		return;
	free(cache->sets);
	free(cache);
}

static struct set *enter(struct lg_sigcache *cache, const struct digest *digest)
{
	struct set *set = &cache->sets[lg_load_be(digest->bytes, 8) % cache->set_count];

	return atomic_exchange_explicit(&set->busy, true, memory_order_acquire) ? NULL : set;
}

static void leave(struct set *set)
{
	atomic_store_explicit(&set->busy, false, memory_order_release);
}

static bool knows(struct lg_sigcache *cache, const struct digest *digest)
{
	struct set *set = enter(cache, digest);
	bool found = false;

	if (set == NULL)
		return false;
	for (size_t way = 0; way < WAYS && !found; way++)
		found = memcmp(&set->digests[way], digest, sizeof *digest) == 0;
	leave(set);
	return found;
}

/* Returns `valid`. */
static bool learn(struct lg_sigcache *cache, const struct digest *digest, bool valid)
{
	struct set *set = valid ? enter(cache, digest) : NULL;

	atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
	if (set != NULL) {
		set->digests[set->oldest] = *digest;
		set->oldest = (uint8_t)((set->oldest + 1) % WAYS);
		leave(set);
	}
	return valid;
}

bool lg_sigcache_verify(struct lg_sigcache *cache, const struct lg_signed *item)
{
	struct digest digest;

	if (cache == NULL)
		return lg_verify(item);
	crypto_generichash(digest.bytes, sizeof digest, (const uint8_t *)item, sizeof *item, NULL,
			   0);
	return knows(cache, &digest) || learn(cache, &digest, lg_verify(item));
}

bool lg_sigcache_verify_legacy(struct lg_sigcache *cache, struct lg_span key, const char *text,
			       const uint8_t signature[LG_LEGACY_SIGNATURE_SIZE])
{
	if (cache == NULL)
		return lg_legacy_verify(key, text, signature);

	/* Another hash function than above, so neither kind can pass for the other. */
	struct lg_span parts[] = { { signature, LG_LEGACY_SIGNATURE_SIZE },
				   { (const uint8_t *)text, strlen(text) + 1 },
				   key };
	struct lg_hash hash = lg_hash_of_parts(parts, LG_COUNT(parts));
	struct digest digest;

	memcpy(&digest, &hash, sizeof digest);
	return knows(cache, &digest) ||
	       learn(cache, &digest, lg_legacy_verify(key, text, signature));
}

uint64_t lg_sigcache_misses(const struct lg_sigcache *cache)
{
	return atomic_load_explicit(&cache->misses, memory_order_relaxed);
}
